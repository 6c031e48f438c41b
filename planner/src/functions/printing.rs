//! Values as text, in DuckDB's forms.

use std::fmt::Debug;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Float32Type, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, Time64NanosecondType, TimeUnit,
};
use chrono::{FixedOffset, Timelike};
use segfuse_ir::{Error, Result};

use super::formula::text_array;
use super::time_text::wall_times;
use crate::types::{SqlType, are_unnamed};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

pub fn printed(array: &ArrayRef) -> Result<StringArray> {
    let as_type = |data_type| cast(array, &data_type).map_err(Error::internal);
    let ty = SqlType::of(array.data_type());
    match array.data_type() {
        DataType::Float32 => text_array(array.as_primitive::<Float32Type>().iter().map(|it| it.map(float))),
        DataType::Float64 => text_array(array.as_primitive::<Float64Type>().iter().map(|it| it.map(float))),
        _ if ty.is_moment() => text_array(wall_times(array)?.into_iter().map(|moment| {
            let (time, offset) = moment?;
            let nanos = u64::from(time.num_seconds_from_midnight()) * NANOS_PER_SECOND + u64::from(time.nanosecond());
            let zone = ty.zone().map(|_| utc_offset(offset)).unwrap_or_default();
            Some(if ty.is_date() { time.date().to_string() } else { format!("{} {}{zone}", time.date(), clock(nanos)) })
        })),
        _ if ty.is_time() => {
            let nanos = as_type(DataType::Time64(TimeUnit::Nanosecond))?;
            text_array(nanos.as_primitive::<Time64NanosecondType>().iter().map(|it| it.map(|it| clock(it as u64))))
        }
        _ if ty.is_interval() => {
            let intervals = as_type(SqlType::Interval.to_arrow())?;
            text_array(intervals.as_primitive::<IntervalMonthDayNanoType>().iter().map(|it| it.map(interval)))
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            let items = nested(lists.values())?;
            let list = |ends: &[i32]| format!("[{}]", items[ends[0] as usize..ends[1] as usize].join(", "));
            text_array(
                lists.offsets().windows(2).enumerate().map(|(row, ends)| lists.is_valid(row).then(|| list(ends))),
            )
        }
        DataType::Struct(fields) => {
            let columns = array.as_struct().columns().iter().map(nested).collect::<Result<Vec<_>>>()?;
            let structure = |row: usize| {
                let values = columns.iter().map(|column| column[row].as_str());
                if are_unnamed(fields) {
                    return format!("({})", values.collect::<Vec<_>>().join(", "));
                }
                let named =
                    fields.iter().zip(values).map(|(field, value)| format!("{}: {value}", quoted(field.name())));
                format!("{{{}}}", named.collect::<Vec<_>>().join(", "))
            };
            text_array((0..array.len()).map(|row| array.is_valid(row).then(|| structure(row))))
        }
        _ => Ok(as_type(DataType::Utf8)?.as_string().clone()),
    }
}

/// Values as they stand inside a list or a struct: in quotes, if they could be misread.
fn nested(array: &ArrayRef) -> Result<Vec<String>> {
    let is_plain = |text: &str| {
        let is_marked = text.contains([',', ':', '=', '\'', '"', '(', ')', '[', ']', '{', '}']);
        array.data_type().is_nested()
            || !(is_marked || text.is_empty() || text.trim() != text || text.eq_ignore_ascii_case("null"))
    };
    let show = |text: &str| if is_plain(text) { text.to_owned() } else { quoted(text) };
    Ok(printed(array)?.iter().map(|text| text.map_or_else(|| "NULL".into(), show)).collect())
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

fn float(value: impl Debug) -> String {
    let text = format!("{value:?}").to_lowercase();
    match text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => text,
    }
}

fn clock(nanos: u64) -> String {
    let (seconds, fraction) = (nanos / NANOS_PER_SECOND, format!(".{:09}", nanos % NANOS_PER_SECOND));
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

pub fn utc_offset(offset: FixedOffset) -> String {
    let text = offset.to_string();
    text.strip_suffix(":00").unwrap_or(&text).to_owned()
}

fn interval(IntervalMonthDayNano { months, days, nanoseconds }: IntervalMonthDayNano) -> String {
    let amounts = [(months / 12, "year"), (months % 12, "month"), (days, "day")].into_iter().filter(|it| it.0 != 0);
    let amount =
        |(count, unit): (i32, _)| format!("{count} {unit}{}", if count.unsigned_abs() == 1 { "" } else { "s" });
    let mut parts: Vec<_> = amounts.map(amount).collect();
    if nanoseconds != 0 || parts.is_empty() {
        parts.push(format!("{}{}", if nanoseconds < 0 { "-" } else { "" }, clock(nanoseconds.unsigned_abs())));
    }
    parts.join(" ")
}
