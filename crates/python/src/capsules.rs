//! Arrow's PyCapsule interface, in both directions. No buffer is copied.
#![allow(unsafe_code)]

use std::ffi::CStr;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use segfuse::arrow::array::RecordBatchReader;
use segfuse::arrow::datatypes::{DataType, Schema};
use segfuse::arrow::error::ArrowError;
use segfuse::arrow::ffi::FFI_ArrowSchema;
use segfuse::arrow::ffi_stream::FFI_ArrowArrayStream;
use segfuse::{Error, Result};

use crate::errors::exception;
use crate::import;

pub const SCHEMA: &CStr = c"arrow_schema";
const STREAM: &CStr = c"arrow_array_stream";

/// Moves the stream out of its capsule.
pub fn take_stream(capsule: &Bound<PyCapsule>) -> PyResult<FFI_ArrowArrayStream> {
    let pointer = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds a stream, which its consumer may move.
    Ok(unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) })
}

pub fn read_stream(stream: FFI_ArrowArrayStream) -> Result<impl RecordBatchReader> {
    import::Reader::new(stream)
}

pub fn data_type(capsule: &Bound<PyCapsule>) -> PyResult<DataType> {
    let pointer = capsule.pointer_checked(Some(SCHEMA))?;
    // SAFETY: a capsule of this name holds a schema, for as long as it lives.
    let schema: &FFI_ArrowSchema = unsafe { pointer.cast().as_ref() };
    DataType::try_from(schema).map_err(|error| exception(capsule.py(), unreadable(error)))
}

pub fn unreadable(error: ArrowError) -> Error {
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
