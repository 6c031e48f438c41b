//! Dates and timestamps to text, and back.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, TimestampMicrosecondArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use chrono::format::{Item, Parsed, StrftimeItems, parse};
use chrono::{DateTime, FixedOffset, NaiveDateTime, Offset, TimeZone};
use segfuse_ir::{Error, Result};

use super::Definition::{Host, Macro};
use super::printing::utc_offset;
use super::{Function, Inputs, host};
use crate::bind::Arguments;
use crate::expr::ExprId;
use crate::query::Literal;
use crate::types::{SqlType, parse_zone};

const DAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
const MONTHS: &str = "January February March April May June July August September October November December";

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["strftime"],
        parameters: &["x", "format"],
        doc: "A date or timestamp in a constant `format` of C's kind, in which `%g`, `%f` and `%n` are the milli-, \
              micro- and nanoseconds, and `%-d` has no padding.",
        example: ("strftime(DATE '2021-01-03', '%a %-d %b %Y')", "Sun 3 Jan 2021"),
        definition: host(formatting, format),
    },
    Function {
        names: &["strptime"],
        parameters: &["text", "format"],
        doc: "The timestamp that `text` spells in that `format`, or an error. With `%z`, a TIMESTAMPTZ.",
        example: ("strptime('3/1/2021', '%d/%m/%Y')", "2021-01-03T00:00:00"),
        definition: Host { bind: parsing, kernel: read, failure: Some("a text does not fit the format of strptime") },
    },
    Function {
        names: &["try_strptime"],
        parameters: &["text", "format"],
        doc: "The same, with NULL for the error.",
        example: ("try_strptime('soon', '%Y')", "NULL"),
        definition: host(parsing, read),
    },
    Function {
        names: &["dayname"],
        parameters: &["x"],
        doc: "The English name of its weekday.",
        example: ("dayname(DATE '2021-01-03')", "Sunday"),
        definition: Macro(|a| name_of(a, "isodow", DAYS)),
    },
    Function {
        names: &["monthname"],
        parameters: &["x"],
        doc: "The English name of its month.",
        example: ("monthname(DATE '2021-01-03')", "January"),
        definition: Macro(|a| name_of(a, "month", MONTHS)),
    },
];

fn name_of(a: &mut Arguments, part: &str, names: &str) -> Result<ExprId> {
    a.moment(0)?;
    let names = names.split(' ').map(|name| a.literal(Literal::Text(name.into()))).collect();
    let arguments = vec![a.call("list_value", names)?, a.call(part, a.values.clone())?];
    a.call("list_extract", arguments)
}

/// What a clock in their zone shows at dates or timestamps, with its offset. None for one beyond the calendar.
pub fn wall_times(array: &ArrayRef) -> Result<Vec<Option<(NaiveDateTime, FixedOffset)>>> {
    const NANOS_PER_DAY: i128 = 86_400 * NANOS;
    const NANOS: i128 = 1_000_000_000;
    let ty = SqlType::of(array.data_type());
    let (zone, tick) =
        (parse_zone(ty.zone().map_or("+00:00", |zone| zone))?, NANOS_PER_DAY / ty.ticks_per_day().unwrap_or(1));
    let ticks =
        cast(array, &ty.machine().to_arrow()).and_then(|it| cast(&it, &DataType::Int64)).map_err(Error::internal)?;
    let wall_time = |ticks: Option<i64>| {
        let nanos = i128::from(ticks?) * tick;
        let seconds = nanos.div_euclid(NANOS).try_into().ok()?;
        let instant = DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS) as u32)?.naive_utc();
        let offset = zone.offset_from_utc_datetime(&instant).fix();
        Some((instant.checked_add_offset(offset)?, offset))
    };
    Ok(ticks.as_primitive::<Int64Type>().iter().map(wall_time).collect())
}

/// A format in chrono's spelling, in the parts between its `%z`s; none if it has an unknown specifier.
fn translated(format: &str, zone: &str) -> Option<Vec<String>> {
    let (mut letters, mut parts, mut part) = (format.chars(), vec![], String::new());
    while let Some(letter) = letters.next() {
        match if letter == '%' { Some(letters.next()?) } else { None } {
            None => part.push(letter),
            Some('z') => parts.push(std::mem::take(&mut part)),
            Some('Z') => part += zone,
            Some('g') => part += "%3f",
            Some('f') => part += "%6f",
            Some('n') => part += "%9f",
            Some('c') => part += "%F %T",
            Some('x') => part += "%F",
            Some('X') => part += "%T",
            Some('-') => part.extend(['%', '-', letters.next().filter(|it| "dHIjmMSy".contains(*it))?]),
            Some(other) => part.extend(['%', Some(other).filter(|it| "aAbBdFGhHIjmMpSTuUVwWyY%".contains(*it))?]),
        }
    }
    parts.push(part);
    Some(parts)
}

fn checked_format(a: &Arguments, index: usize) -> Result<Vec<String>> {
    translated(&a.constant_text(index)?, "").ok_or_else(|| a.wrong_value(index, "a format with known specifiers"))
}

/// The constant format of a kernel, translated.
fn format_of(inputs: &Inputs, zone: &str) -> Vec<String> {
    translated(inputs.arrays[1].as_string::<i32>().value(0), zone).unwrap_or_default()
}

fn formatting(a: &mut Arguments) -> Result<SqlType> {
    if a.ty(1).is_moment() {
        a.values.swap(0, 1);
    }
    a.moment(0)?;
    checked_format(a, 1).map(|_| SqlType::Text)
}

fn format(inputs: &Inputs) -> Result<ArrayRef> {
    let ty = SqlType::of(inputs.arrays[0].data_type());
    let (parts, times) = (format_of(inputs, ty.zone().map_or("", |zone| zone)), wall_times(&inputs.arrays[0])?);
    let parts: Vec<Vec<Item>> = parts.iter().map(|part| StrftimeItems::new(part).collect()).collect();
    inputs.texts(|row| {
        let ((time, offset), mut text) = (times[row.position(0)]?, String::new());
        for (index, items) in parts.iter().enumerate() {
            let offset = if index > 0 { utc_offset(offset) } else { String::new() };
            write!(text, "{offset}{}", time.format_with_items(items.iter())).ok()?;
        }
        Some(text)
    })
}

fn parsing(a: &mut Arguments) -> Result<SqlType> {
    a.texts(0..1)?;
    let has_offset = checked_format(a, 1)?.len() > 1;
    if a.constant_text(1)?.contains("%Z") {
        return Err(Error::unsupported("reading the name of a time zone with %Z"));
    }
    Ok(SqlType::Temporal(DataType::Timestamp(TimeUnit::Microsecond, has_offset.then(|| "UTC".into()))))
}

fn read(inputs: &Inputs) -> Result<ArrayRef> {
    // A fraction may have any number of digits.
    let format =
        [".%3f", ".%6f", ".%9f"].iter().fold(format_of(inputs, "").join("%#z"), |it, old| it.replace(old, "%.f"));
    let items: Vec<_> = StrftimeItems::new(&format).collect();
    let micros = inputs.each(|row| {
        let mut fields = Parsed::new();
        parse(&mut fields, row.text(0).trim(), items.iter()).ok()?;
        complete(&mut fields);
        let wall_time = fields.to_naive_date().ok()?.and_time(fields.to_naive_time().ok()?);
        Some(wall_time.and_utc().timestamp_micros() - i64::from(fields.offset().unwrap_or(0)) * 1_000_000)
    });
    Ok(Arc::new(micros.collect::<TimestampMicrosecondArray>().with_data_type(inputs.result.clone())))
}

/// What a text leaves out is that of the start of 1900. Setting a field that it gave changes nothing.
fn complete(fields: &mut Parsed) {
    if fields.year_mod_100().is_none() && fields.isoyear().is_none() {
        _ = fields.set_year(1900);
    }
    if fields.to_naive_date().is_err() {
        _ = (fields.set_month(1), fields.set_day(1));
    }
    _ = (fields.set_ampm(false), fields.set_hour12(12), fields.set_minute(0));
}
