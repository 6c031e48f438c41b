//! One value as text, the same in every format.

use std::fmt::Write;
use std::io;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, IntervalMonthDayNanoArray, StringArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, ArrayFormatterFactory, DisplayIndex, FormatOptions, FormatResult};

const OPTIONS: FormatOptions = FormatOptions::new()
    .with_null("NULL")
    .with_display_error(false)
    .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
    .with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f%:z"))
    .with_formatter_factory(Some(&SpellIntervals));

/// Spells a column's values.
pub(super) struct Speller<'a> {
    formatter: ArrayFormatter<'a>,
    nulls: Option<NullBuffer>,
}

impl<'a> Speller<'a> {
    /// Text within a list or a struct is in quotes.
    pub fn new(column: &'a dyn Array) -> io::Result<Self> {
        Self::quoting(column, column.data_type().is_nested())
    }

    pub fn quoting(column: &'a dyn Array, quotes_text: bool) -> io::Result<Self> {
        let options = OPTIONS.with_quoted_strings(quotes_text);
        let own = SpellIntervals.create_array_formatter(column, &options, None).transpose();
        let formatter = own.unwrap_or_else(|| ArrayFormatter::try_new(column, &options)).map_err(io::Error::other)?;
        Ok(Self { formatter, nulls: column.logical_nulls() })
    }

    /// Replaces `text` with a row's value, unless that is NULL.
    pub fn spell<'t>(&self, row: usize, text: &'t mut String) -> io::Result<Option<&'t str>> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(None);
        }
        text.clear();
        self.formatter.value(row).write(text).map_err(io::Error::other)?;
        Ok(Some(text))
    }

    pub fn text(&self, row: usize) -> io::Result<Option<String>> {
        Ok(self.spell(row, &mut String::new())?.map(String::from))
    }
}

/// A column's values as text.
pub fn spelt(column: &dyn Array) -> io::Result<ArrayRef> {
    let speller = Speller::new(column)?;
    Ok(Arc::new((0..column.len()).map(|row| speller.text(row)).collect::<io::Result<StringArray>>()?))
}

/// As SQL does: `1 year 2 days 03:04:05.5`.
#[derive(Debug)]
struct SpellIntervals;

impl ArrayFormatterFactory for SpellIntervals {
    fn create_array_formatter<'a>(
        &self,
        array: &'a dyn Array,
        _: &FormatOptions<'a>,
        _: Option<&'a Field>,
    ) -> Result<Option<ArrayFormatter<'a>>, ArrowError> {
        if !matches!(array.data_type(), DataType::Interval(_) | DataType::Duration(_)) {
            return Ok(None);
        }
        let intervals = cast(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
        let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>().clone();
        // A duration of centuries does not fit, and keeps Arrow's own spelling.
        let fits = intervals.null_count() == array.null_count();
        Ok(fits.then(|| ArrayFormatter::new(Box::new(Intervals(intervals)), false)))
    }
}

struct Intervals(IntervalMonthDayNanoArray);

impl DisplayIndex for Intervals {
    fn write(&self, row: usize, f: &mut dyn Write) -> FormatResult {
        if self.0.is_null(row) {
            return Ok(f.write_str("NULL")?);
        }
        let IntervalMonthDayNano { months, days, nanoseconds } = self.0.value(row);
        let counts = [(months / 12, "year"), (months % 12, "month"), (days, "day")].into_iter().filter(|it| it.0 != 0);
        let plural = |count: i32| if count.unsigned_abs() == 1 { "" } else { "s" };
        let mut parts: Vec<_> = counts.map(|(count, unit)| format!("{count} {unit}{}", plural(count))).collect();
        if nanoseconds != 0 || parts.is_empty() {
            let (sign, nanos) = (if nanoseconds < 0 { "-" } else { "" }, nanoseconds.unsigned_abs());
            let (seconds, fraction) = (nanos / 1_000_000_000, format!(".{:09}", nanos % 1_000_000_000));
            let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
            parts.push(format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60));
        }
        Ok(f.write_str(&parts.join(" "))?)
    }
}
