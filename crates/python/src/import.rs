//! Batches from Arrow's C stream. Arrow's own reader refuses a Polars frame that has a column of only NULLs.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};

use segfuse::Result;
use segfuse::arrow::array::{RecordBatch, RecordBatchReader};
use segfuse::arrow::datatypes::SchemaRef;
use segfuse::arrow::error::ArrowError;
use segfuse::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use segfuse::arrow::ffi_stream::FFI_ArrowArrayStream;
use segfuse::internal::{import_batch, import_schema};

use crate::capsules::unreadable;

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
        Ok(Self { stream, schema: import_schema(&schema.map_err(unreadable)?)? })
    }
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        match fetch(self.stream.get_next(), &mut self.stream, FFI_ArrowArray::empty()) {
            Ok(end) if end.is_released() => None,
            Ok(array) => {
                // SAFETY: a stream's arrays are of its schema.
                let batch = unsafe { import_batch(array, &self.schema) };
                Some(batch.map_err(|error| ArrowError::ExternalError(error.into())))
            }
            Err(error) => Some(Err(error)),
        }
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
