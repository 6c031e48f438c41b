//! Tables of Arrow's C interface in host memory.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use arrow::array::{ArrayData, RecordBatch, RecordBatchOptions, StructArray};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};

use crate::{Error, Result};

/// The columns of a table, which is an array of structs.
pub fn import_schema(schema: &FFI_ArrowSchema) -> Result<SchemaRef> {
    if schema.release().is_none() {
        return Err(Error::invalid("the data was released or taken already"));
    }
    let unreadable = |error| match schema.children().find(|column| DataType::try_from(*column).is_err()) {
        Some(column) => {
            let name = column.name().unwrap_or_default();
            Error::invalid(format!("column `{name}` has a type that is not one of Arrow's own: {error}"))
                .with_help("cast it first: Polars' Int128, for one, to Int64 or a decimal")
        }
        None => malformed(error),
    };
    match DataType::try_from(schema).map_err(unreadable)? {
        DataType::Struct(fields) => Ok(Arc::new(Schema::new(fields))),
        _ => {
            Err(Error::invalid("the data is a single column, not a table").with_help("put it in a table, with a name"))
        }
    }
}

/// Checks lengths, but not every offset: a session does that when it takes the batch.
///
/// # Safety
/// `array` must be structs with the fields of `schema`, and not released.
pub unsafe fn import_batch(mut array: FFI_ArrowArray, schema: &SchemaRef) -> Result<RecordBatch> {
    let data_type = DataType::Struct(schema.fields().clone());
    // SAFETY: the caller vouches for the type, and the array is ours.
    let data = unsafe {
        drop_buffers_of_nulls((&raw mut array).cast(), &data_type);
        from_ffi_and_data_type(array, data_type).map(with_plain_empties).map_err(malformed)?
    };
    for (field, column) in schema.fields().iter().zip(data.child_data()) {
        column
            .validate()
            .map_err(|error| Error::invalid(format!("column `{}` is malformed: {error}", field.name())))?;
        if column.len() < data.offset() + data.len() {
            return Err(Error::invalid(format!("column `{}` is shorter than its table", field.name())));
        }
    }
    if data.null_count() > 0 {
        return Err(Error::invalid("a row of a table cannot be NULL as a whole"));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
    RecordBatch::try_new_with_options(schema.clone(), StructArray::from(data).into_parts().1, &options)
        .map_err(malformed)
}

fn malformed(error: ArrowError) -> Error {
    Error::invalid(format!("the Arrow data is malformed: {error}"))
}

/// How the C interface's array starts.
#[repr(C)]
struct Head {
    _length_nulls_offset: [i64; 3],
    n_buffers: i64,
    n_children: i64,
    _buffers: *const c_void,
    children: *const *mut Head,
}

/// An array of no lists or strings may have any offset, and pyarrow leaves stale ones, which Arrow's checks refuse.
fn with_plain_empties(data: ArrayData) -> ArrayData {
    if data.is_empty() {
        return ArrayData::new_empty(data.data_type());
    }
    let children = data.child_data().iter().cloned().map(with_plain_empties).collect();
    // SAFETY: each child keeps its type and length, so the array is as valid as it was.
    unsafe { data.into_builder().child_data(children).build_unchecked() }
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
