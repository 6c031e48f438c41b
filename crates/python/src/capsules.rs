//! Arrow's PyCapsule interface, in both directions. No buffer is copied.
#![allow(unsafe_code)]

use std::ffi::CStr;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use segfuse::arrow::array::{ArrayData, AsArray, RecordBatch, RecordBatchReader, make_array};
use segfuse::arrow::datatypes::{DataType, Schema};
use segfuse::arrow::error::ArrowError;
use segfuse::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use segfuse::arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use segfuse::{Error, Result};

use crate::errors::exception;

const SCHEMA: &CStr = c"arrow_schema";
const ARRAY: &CStr = c"arrow_array";
const STREAM: &CStr = c"arrow_array_stream";

/// Moves the stream out of its capsule.
pub fn take_stream(capsule: &Bound<PyCapsule>) -> PyResult<FFI_ArrowArrayStream> {
    let pointer = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds a stream, which its consumer may move.
    Ok(unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) })
}

pub fn read_stream(stream: FFI_ArrowArrayStream) -> Result<RecordBatchStreamReader> {
    RecordBatchStreamReader::try_new(stream).map_err(|error| match error.to_string().contains("as a Schema") {
        true => not_a_table(),
        false => unreadable(error),
    })
}

/// Moves an array of structs out of its capsule. Its buffers are unchecked until a session takes the batch.
pub fn take_batch(schema: &Bound<PyCapsule>, array: &Bound<PyCapsule>) -> PyResult<RecordBatch> {
    let (py, pointer) = (array.py(), array.pointer_checked(Some(ARRAY))?);
    let data: ArrayData = with_schema(schema, |schema| {
        // SAFETY: a capsule of this name holds an array of that schema, which its consumer may move.
        unsafe {
            match FFI_ArrowArray::from_raw(pointer.cast().as_ptr()) {
                array if array.is_released() => Err(ArrowError::CDataInterface("the array was taken already".into())),
                array => from_ffi(array, schema),
            }
        }
    })?;
    let rows = make_array(data);
    let rows = rows.as_struct_opt().filter(|_| rows.null_count() == 0);
    rows.map(RecordBatch::from).ok_or_else(|| exception(py, not_a_table()))
}

pub fn data_type(capsule: &Bound<PyCapsule>) -> PyResult<DataType> {
    with_schema(capsule, |schema| DataType::try_from(schema))
}

fn with_schema<T>(
    capsule: &Bound<PyCapsule>,
    read: impl FnOnce(&FFI_ArrowSchema) -> Result<T, ArrowError>,
) -> PyResult<T> {
    let pointer = capsule.pointer_checked(Some(SCHEMA))?;
    // SAFETY: a capsule of this name holds a schema, for as long as it lives.
    read(unsafe { pointer.cast().as_ref() }).map_err(|error| exception(capsule.py(), unreadable(error)))
}

fn not_a_table() -> Error {
    Error::invalid("the data is a single column, not a table").with_help("give it a name: {\"x\": column}")
}

fn unreadable(error: ArrowError) -> Error {
    Error::invalid(format!("cannot take the Arrow data: {error}"))
}

pub fn of_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    PyCapsule::new_with_value(py, exported(py, schema)?, SCHEMA)
}

pub fn of_stream(py: Python, reader: impl RecordBatchReader + Send + 'static) -> PyResult<Bound<PyCapsule>> {
    // Within the stream's callbacks, a schema that cannot be exported would end the process.
    exported(py, &reader.schema())?;
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
}

fn exported(py: Python, schema: &Schema) -> PyResult<FFI_ArrowSchema> {
    let refusal = |error| exception(py, Error::invalid(format!("cannot hand over the result: {error}")));
    FFI_ArrowSchema::try_from(schema).map_err(refusal)
}
