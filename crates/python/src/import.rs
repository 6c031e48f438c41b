//! Batches from Arrow's C structures. Arrow's own reader refuses a Polars frame that has a column of only NULLs.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::sync::Arc;

use segfuse::arrow::array::{RecordBatch, RecordBatchOptions, RecordBatchReader, StructArray};
use segfuse::arrow::datatypes::{DataType, Schema, SchemaRef};
use segfuse::arrow::error::ArrowError;
use segfuse::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use segfuse::arrow::ffi_stream::FFI_ArrowArrayStream;
use segfuse::{Error, Result};

use crate::capsules::unreadable;

/// How the C interface's array starts.
#[repr(C)]
struct Head {
    _length_nulls_offset: [i64; 3],
    n_buffers: i64,
    n_children: i64,
    _buffers: *const c_void,
    children: *const *mut Head,
}

/// A table is an array of structs.
pub fn schema_of(rows: DataType) -> Result<SchemaRef> {
    match rows {
        DataType::Struct(fields) => Ok(Arc::new(Schema::new(fields))),
        _ => Err(Error::invalid("the data is a single column, not a table").with_help("name it: {\"x\": column}")),
    }
}

/// # Safety
/// Unless it is released, `array` must be structs with the fields of `schema`.
pub unsafe fn batch(mut array: FFI_ArrowArray, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    if array.is_released() {
        return Err(ArrowError::CDataInterface("the array was taken already".into()));
    }
    let data_type = DataType::Struct(schema.fields().clone());
    // SAFETY: the caller vouches for the type, and the array is ours.
    let data = unsafe {
        drop_buffers_of_nulls((&raw mut array).cast(), &data_type);
        from_ffi_and_data_type(array, data_type)?
    };
    if data.null_count() > 0 {
        return Err(ArrowError::CDataInterface("a row of a table cannot be NULL as a whole".into()));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
    RecordBatch::try_new_with_options(schema.clone(), StructArray::from(data).into_parts().1, &options)
}

/// An array of the null type has no buffers, but Polars counts one.
///
/// # Safety
/// `array` must be of that type, and nothing else may be reading it.
unsafe fn drop_buffers_of_nulls(array: *mut Head, data_type: &DataType) {
    use DataType::*;
    let children = match data_type {
        Struct(fields) => &fields[..],
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => std::slice::from_ref(item),
        _ => &[],
    };
    // SAFETY: the layout is the interface's, and so an array has as many children as it says.
    unsafe {
        if data_type.is_null() {
            (*array).n_buffers = 0;
        }
        for (index, child) in children.iter().enumerate().take((*array).n_children as usize) {
            drop_buffers_of_nulls(*(*array).children.add(index), child.data_type());
        }
    }
}

pub struct Reader {
    stream: FFI_ArrowArrayStream,
    schema: SchemaRef,
}

type Callback<T> = Option<unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> c_int>;

/// Has one of the stream's own callbacks fill `out`.
fn fetch<T>(callback: Callback<T>, stream: &mut FFI_ArrowArrayStream, mut out: T) -> Result<T, ArrowError> {
    let callback = callback.filter(|_| stream.release().is_some());
    let callback = callback.ok_or_else(|| ArrowError::CDataInterface("the stream was taken already".into()))?;
    // SAFETY: the stream is not released, and its last error, if it has one, is a C string.
    let cause = unsafe {
        if callback(stream, &mut out) == 0 {
            return Ok(out);
        }
        let text = stream.get_last_error().map(|last_error| last_error(stream)).filter(|text| !text.is_null());
        text.map_or("the stream failed".into(), |text| CStr::from_ptr(text).to_string_lossy())
    };
    Err(ArrowError::ExternalError(cause.into()))
}

impl Reader {
    pub fn new(mut stream: FFI_ArrowArrayStream) -> Result<Self> {
        let schema = fetch(stream.get_schema(), &mut stream, FFI_ArrowSchema::empty());
        let rows = schema.and_then(|schema| DataType::try_from(&schema)).map_err(unreadable)?;
        Ok(Self { stream, schema: schema_of(rows)? })
    }
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        match fetch(self.stream.get_next(), &mut self.stream, FFI_ArrowArray::empty()) {
            Ok(end) if end.is_released() => None,
            // SAFETY: a stream's arrays are of its schema.
            array => Some(array.and_then(|array| unsafe { batch(array, &self.schema) })),
        }
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
