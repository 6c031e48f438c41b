//! Takes lists of any layout apart, and puts them together around new items.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericListArray, OffsetSizeTrait};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};
use segfuse_ir::{Context, Error, Result};

pub(super) fn item_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => Some(item.data_type()),
        _ => None,
    }
}

/// Where each list starts in the child array, and where the last ends.
enum Offsets<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
    Every(usize),
}

impl Offsets<'_> {
    fn at(&self, row: usize) -> usize {
        match self {
            Self::Narrow(offsets) => offsets[row] as usize,
            Self::Wide(offsets) => offsets[row] as usize,
            Self::Every(size) => row * size,
        }
    }
}

fn parts(array: &ArrayRef) -> Option<(Offsets<'_>, &ArrayRef)> {
    let narrow = array.as_list_opt().map(|lists| (Offsets::Narrow(lists.value_offsets()), lists.values()));
    let wide = array.as_list_opt().map(|lists| (Offsets::Wide(lists.value_offsets()), lists.values()));
    let fixed =
        array.as_fixed_size_list_opt().map(|lists| (Offsets::Every(lists.value_length() as usize), lists.values()));
    narrow.or(wide).or(fixed)
}

/// The part of its child that a list array spans. A sliced array keeps the whole child.
pub(crate) fn list_span(array: &ArrayRef) -> Option<Range<usize>> {
    parts(array).map(|(offsets, _)| offsets.at(0)..offsets.at(array.len()))
}

/// The items that a list array spans, those under NULL lists included.
pub(crate) fn list_items(array: &ArrayRef) -> Option<ArrayRef> {
    let ((_, child), span) = parts(array).zip(list_span(array))?;
    Some(child.slice(span.start, span.len()))
}

/// `lists` with `items` in place of its [`list_items`], whose count must fit an `O`. If it is flat, just the items.
pub(super) fn with_items<O: OffsetSizeTrait>(lists: &ArrayRef, items: ArrayRef, context: &Context) -> Result<ArrayRef> {
    let Some((old, _)) = parts(lists) else { return Ok(items) };
    let first = old.at(0);
    let offsets = match lists.as_list_opt::<O>() {
        Some(same) if first == 0 => same.offsets().clone(),
        _ => {
            let mut offsets = context.allocate(lists.len() + 1)?;
            offsets.extend((0..=lists.len()).map(|row| O::usize_as(old.at(row) - first)));
            OffsetBuffer::new(offsets.into())
        }
    };
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Ok(Arc::new(GenericListArray::try_new(field, offsets, items, lists.nulls().cloned()).map_err(Error::internal)?))
}
