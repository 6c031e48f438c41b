//! Moves whole rows of Arrow arrays, lists included.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{concat, take};
use arrow::datatypes::UInt32Type;
use segfuse_ir::{ColumnType, Context, Error, Result};

use super::{Buffer, flat_array, list_array, to_large_list};

/// The `U32` `rows` of a flat column or a `LargeList`.
pub fn take_rows(array: &ArrayRef, rows: &ArrayRef, context: &Context) -> Result<ArrayRef> {
    context.expect(rows.len() * array.data_type().primitive_width().unwrap_or(1))?;
    if let Some(lists) = array.as_list_opt::<i64>() {
        // A list that repeats for each of its elements grows to their square, and Arrow aborts if it finds no room.
        let lengths = rows.as_primitive::<UInt32Type>().values().iter().map(|row| lists.value_length(*row as usize));
        let elements = lengths.fold(0_usize, |total, len| total.saturating_add(len as usize));
        context.expect(elements.saturating_mul(lists.value_type().primitive_width().unwrap_or(1)))?;
    }
    take(array, rows, None).map_err(Error::internal)
}

/// At least one array, end to end: a flat column or a `LargeList`.
pub fn concatenate<'a>(arrays: impl Iterator<Item = &'a ArrayRef>, context: &Context) -> Result<ArrayRef> {
    let arrays = arrays.map(|array| to_large_list(array, context)).collect::<Result<Vec<_>>>()?;
    if let [only] = &arrays[..] {
        return Ok(Arc::clone(only));
    }
    concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>()).map_err(Error::internal)
}

/// One row that is not NULL: a zero, or an empty list.
pub fn placeholder(ty: ColumnType) -> Result<ArrayRef> {
    let mut zero = Buffer::scratch(ty.element().bytes());
    zero.values_mut::<u8>().fill(0);
    let zero = flat_array(ty.element(), zero, None)?;
    Ok(if matches!(ty, ColumnType::List(_)) { list_array(vec![0, 0].into(), zero, None) } else { zero })
}
