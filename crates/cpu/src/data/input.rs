//! Reads Arrow arrays in place.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, downcast_primitive_array};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use segfuse_ir::{ColumnType, Context, Error, Part, Result, Type};

use super::{MISSING, Vector, list_array, pointwise};
use crate::simd;

/// Values that can be read by range or by address.
#[derive(Clone)]
pub enum Source<'a> {
    Plain(Vector<'a>),
    Bits(&'a BooleanBuffer),
    /// Values that were stored in a form that sorts, and are decoded as they are read.
    Encoded {
        stored: Vector<'a>,
        ty: Type,
        decode: for<'v> fn(Type, &Vector<'v>) -> Vector<'v>,
    },
}

impl<'a> Source<'a> {
    pub fn slice(&self, range: Range<usize>) -> Vector<'a> {
        match self {
            Self::Plain(vector) => vector.slice(range),
            Self::Bits(bits) => Vector::build(Type::Bool, range.len(), |out| {
                simd::unpack(&bits.slice(range.start, range.len()), out);
            }),
            Self::Encoded { stored, ty, decode } => decode(*ty, &stored.slice(range)),
        }
    }

    /// The values at `addresses`; zero at any that is out of range.
    pub fn gather(&self, addresses: &[usize]) -> Vector<'a> {
        match self {
            Self::Plain(vector) => vector.gather(addresses),
            Self::Bits(bits) => {
                Vector::collect(Type::Bool, addresses.iter().map(|at| u8::from(*at < bits.len() && bits.value(*at))))
            }
            Self::Encoded { stored, ty, decode } => {
                let present = Vector::collect(Type::Bool, addresses.iter().map(|at| u8::from(*at != MISSING)));
                let zero = Vector::integer(*ty, 0, addresses.len());
                pointwise::choose(&present, &decode(*ty, &stored.gather(addresses)), &zero)
            }
        }
    }

    fn validity(array: &'a dyn Array) -> Self {
        match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => Self::Bits(nulls.inner()),
            None => Self::Plain(Vector::integer(Type::Bool, 1, array.len())),
        }
    }
}

/// One column of a chunk, or a side table.
pub struct Column<'a> {
    /// The flat values, or the lists' elements.
    values: Source<'a>,
    values_valid: Source<'a>,
    rows_valid: Source<'a>,
    offsets: Offsets<'a>,
}

/// Where each row starts among a column's values. A flat column has one value for each row.
enum Offsets<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
    Every(usize),
}

impl<'a> Offsets<'a> {
    /// The offsets of `array`, and the values that they point into.
    fn of(array: &'a ArrayRef) -> (Self, &'a ArrayRef) {
        if let Some(lists) = array.as_list_opt::<i32>() {
            (Self::Narrow(lists.value_offsets()), lists.values())
        } else if let Some(lists) = array.as_list_opt::<i64>() {
            (Self::Wide(lists.value_offsets()), lists.values())
        } else if let Some(lists) = array.as_fixed_size_list_opt() {
            (Self::Every(lists.value_length() as usize), lists.values())
        } else {
            (Self::Every(1), array)
        }
    }

    #[inline]
    fn get(&self, row: usize) -> usize {
        match self {
            Self::Narrow(offsets) => offsets[row] as usize,
            Self::Wide(offsets) => offsets[row] as usize,
            Self::Every(len) => row * len,
        }
    }
}

impl<'a> Column<'a> {
    pub fn new(array: &'a ArrayRef, expected: ColumnType) -> Result<Self> {
        let mismatch = || Error::internal(format!("a stage expects {expected:?} and got {}", array.data_type()));
        let (offsets, items) = Offsets::of(array);
        let (ty, is_list) = (expected.element(), matches!(expected, ColumnType::List(_)));
        if *items.data_type() != ty.to_arrow() || is_list != array.data_type().is_nested() {
            return Err(mismatch());
        }
        let items = items.as_ref();
        let values = downcast_primitive_array!(
            items => Source::Plain(Vector::borrowed(ty, items.values().inner())),
            _ => Source::Bits(items.as_boolean().values())
        );
        Ok(Self { values, values_valid: Source::validity(items), rows_valid: Source::validity(array), offsets })
    }

    /// The values of a flat column, or the validity of any column's rows.
    pub fn rows(&self, part: Part) -> &Source<'a> {
        if part == Part::Value { &self.values } else { &self.rows_valid }
    }

    pub fn elements(&self, part: Part) -> &Source<'a> {
        if part == Part::Value { &self.values } else { &self.values_valid }
    }

    /// Where the list of `row` starts among the elements.
    #[inline]
    pub fn offset(&self, row: usize) -> usize {
        self.offsets.get(row)
    }
}

/// A list column of any layout as a `LargeList` that shares its elements; a flat column as it is.
pub fn to_large_list(array: &ArrayRef, context: &Context) -> Result<ArrayRef> {
    if !array.data_type().is_nested() {
        return Ok(Arc::clone(array));
    }
    let (offsets, items) = Offsets::of(array);
    let mut wide = context.allocate(array.len() + 1)?;
    wide.extend((0..=array.len()).map(|row| offsets.get(row) as i64));
    Ok(list_array(ScalarBuffer::from(wide), Arc::clone(items), array.nulls().cloned()))
}
