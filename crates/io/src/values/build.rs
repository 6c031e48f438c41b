//! Reads cells straight into Arrow arrays.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, BooleanBuilder, ListArray, NullBufferBuilder, PrimitiveBuilder, StringArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::kernels::cast_utils::{parse_decimal, parse_interval_month_day_nano};
use arrow::datatypes::*;

use super::{Cell, DateFormats, Reading, boolean, is_missing, list, moment, number};
use crate::csv::Cells;
use crate::{DecimalMark, Fallible};

/// A column in the making.
pub(crate) trait Builder {
    /// Gives nothing if the cell is not of the column's type.
    fn push(&mut self, cell: Cell) -> Option<()>;

    fn finish(&mut self) -> Fallible<ArrayRef>;

    /// What a cell must be, as in "is not a date".
    fn expected(&self) -> String;

    /// Fails with the first cell that is not of the type, and its place. One dynamic call serves many cells.
    fn extend<'a>(&mut self, mut cells: Cells<'a>) -> Result<(), (Cell<'a>, usize)> {
        cells.try_for_each(|(cell, at)| self.push(cell).ok_or((cell, at)))
    }
}

/// A builder with room for `rows`.
pub(crate) fn builder<'a>(
    reading: &Reading,
    formats: &'a DateFormats,
    keep_spaces: bool,
    rows: usize,
) -> Fallible<Box<dyn Builder + 'a>> {
    let &Reading { ref data_type, mark, order, .. } = reading;
    let blank = Blank { data_type, rows, mark };
    let date = move |text: &[u8]| {
        let day = formats.moment(text).filter(|moment| moment.nanos.unwrap_or(0) == 0)?;
        Some(day.date(order)?.to_epoch_days())
    };
    let instant = |per_unit: i128| {
        move |text: &[u8]| {
            let nanoseconds = formats.moment(text)?.nanoseconds(order)?;
            i64::try_from(nanoseconds.div_euclid(per_unit)).ok()
        }
    };
    Ok(match *data_type {
        DataType::Utf8 => Box::new(Texts { bytes: BinaryBuilder::with_capacity(rows, 8 * rows), keep_spaces }),
        DataType::Boolean => Box::new(BooleanBuilder::with_capacity(rows)),
        DataType::Int8 => blank.integers::<Int8Type>(),
        DataType::Int16 => blank.integers::<Int16Type>(),
        DataType::Int32 => blank.integers::<Int32Type>(),
        DataType::Int64 => blank.integers::<Int64Type>(),
        DataType::UInt8 => blank.integers::<UInt8Type>(),
        DataType::UInt16 => blank.integers::<UInt16Type>(),
        DataType::UInt32 => blank.integers::<UInt32Type>(),
        DataType::UInt64 => blank.integers::<UInt64Type>(),
        DataType::Float32 => blank.of::<Float32Type>("a number", move |text| number::float(text, mark)),
        DataType::Float64 => blank.of::<Float64Type>("a number", move |text| number::float(text, mark)),
        DataType::Decimal128(precision, scale) => {
            let parse =
                move |text: &[u8]| parse_decimal::<Decimal128Type>(&number::plain(text, mark)?, precision, scale).ok();
            blank.of::<Decimal128Type>(format!("a DECIMAL({precision},{scale})"), parse)
        }
        DataType::Date32 => blank.of::<Date32Type>("a date", date),
        DataType::Timestamp(TimeUnit::Second, _) => {
            blank.of::<TimestampSecondType>("a timestamp", instant(1_000_000_000))
        }
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            blank.of::<TimestampMillisecondType>("a timestamp", instant(1_000_000))
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            blank.of::<TimestampMicrosecondType>("a timestamp", instant(1_000))
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => blank.of::<TimestampNanosecondType>("a timestamp", instant(1)),
        DataType::Time64(TimeUnit::Microsecond) => {
            blank.of::<Time64MicrosecondType>("a time", |text| Some(moment::time(text)? / 1000))
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            let parse = |text: &[u8]| parse_interval_month_day_nano(str::from_utf8(text).ok()?).ok();
            blank.of::<IntervalMonthDayNanoType>("an interval", parse)
        }
        DataType::List(ref item) => {
            let item = Reading { data_type: item.data_type().clone(), mark: DecimalMark::Point, ..*reading };
            let items = builder(&item, formats, keep_spaces, rows)?;
            Box::new(Lists { items, ends: vec![0], valid: NullBufferBuilder::new(rows) })
        }
        _ => return Err(format!("text cannot be read as {data_type}").into()),
    })
}

/// What any column of fixed width starts from.
struct Blank<'a> {
    data_type: &'a DataType,
    rows: usize,
    mark: DecimalMark,
}

impl Blank<'_> {
    fn of<'a, T: ArrowPrimitiveType>(
        &self,
        expected: impl Into<String>,
        parse: impl Fn(&[u8]) -> Option<T::Native> + 'a,
    ) -> Box<dyn Builder + 'a> {
        let values = PrimitiveBuilder::<T>::with_capacity(self.rows).with_data_type(self.data_type.clone());
        Box::new(Primitives { values, parse, expected: expected.into() })
    }

    fn integers<'a, T: ArrowPrimitiveType<Native: TryFrom<i128>>>(&self) -> Box<dyn Builder + 'a> {
        let (mark, bits) = (self.mark, 8 * size_of::<T::Native>());
        let kind = if T::DATA_TYPE.is_signed_integer() { "a whole number" } else { "an unsigned whole number" };
        self.of::<T>(format!("{kind} of {bits} bits"), move |text| number::integer(text, mark)?.try_into().ok())
    }
}

/// The value, or NULL if it is spelt as a missing one.
#[inline]
fn or_missing<T>(cell: Cell, parse: impl FnOnce(&[u8]) -> Option<T>) -> Option<Option<T>> {
    let text = cell.bytes.trim_ascii();
    if let [] | [b'N', b'A'] = text {
        return Some(None);
    }
    parse(text).map(Some).or_else(|| is_missing(text).then_some(None))
}

struct Primitives<T: ArrowPrimitiveType, F> {
    values: PrimitiveBuilder<T>,
    parse: F,
    expected: String,
}

impl<T: ArrowPrimitiveType, F: Fn(&[u8]) -> Option<T::Native>> Builder for Primitives<T, F> {
    #[inline(always)]
    fn push(&mut self, cell: Cell) -> Option<()> {
        or_missing(cell, &self.parse).map(|value| self.values.append_option(value))
    }

    fn finish(&mut self) -> Fallible<ArrayRef> {
        Ok(Arc::new(self.values.finish()))
    }

    fn expected(&self) -> String {
        self.expected.clone()
    }
}

impl Builder for BooleanBuilder {
    fn push(&mut self, cell: Cell) -> Option<()> {
        let parse = |text: &[u8]| match &text.to_ascii_lowercase()[..] {
            b"1" | b"t" | b"y" | b"yes" => Some(true),
            b"0" | b"f" | b"n" | b"no" => Some(false),
            _ => None,
        };
        or_missing(cell, |text| boolean(text).or_else(|| parse(text))).map(|value| self.append_option(value))
    }

    fn finish(&mut self) -> Fallible<ArrayRef> {
        Ok(Arc::new(BooleanBuilder::finish(self)))
    }

    fn expected(&self) -> String {
        "true or false".into()
    }
}

struct Texts {
    bytes: BinaryBuilder,
    keep_spaces: bool,
}

impl Builder for Texts {
    #[inline(always)]
    fn push(&mut self, cell: Cell) -> Option<()> {
        let text = if cell.quoted || self.keep_spaces { cell.bytes } else { cell.bytes.trim_ascii() };
        self.bytes.append_option((cell.quoted || !text.is_empty()).then_some(text));
        Some(())
    }

    fn finish(&mut self) -> Fallible<ArrayRef> {
        Ok(Arc::new(StringArray::try_from_binary(self.bytes.finish())?))
    }

    fn expected(&self) -> String {
        "text".into()
    }
}

struct Lists<'a> {
    items: Box<dyn Builder + 'a>,
    ends: Vec<i32>,
    valid: NullBufferBuilder,
}

impl Builder for Lists<'_> {
    fn push(&mut self, cell: Cell) -> Option<()> {
        let mut end = *self.ends.last()?;
        let items = |text: &[u8]| {
            list::for_each_item(text, |item| {
                end += 1;
                self.items.push(if !item.quoted && is_missing(item.bytes) { Cell::bare(b"") } else { item })
            })
        };
        self.valid.append(or_missing(cell, items)?.is_some());
        self.ends.push(end);
        Some(())
    }

    fn finish(&mut self) -> Fallible<ArrayRef> {
        let (items, offsets) = (self.items.finish()?, OffsetBuffer::new(std::mem::take(&mut self.ends).into()));
        let field = Field::new_list_field(items.data_type().clone(), true);
        Ok(Arc::new(ListArray::try_new(field.into(), offsets, items, self.valid.finish())?))
    }

    fn expected(&self) -> String {
        format!("a list in which each item is {}", self.items.expected())
    }
}
