//! Gives a CSV column the first type that all of its values have. Nothing is decided from a sample.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, StringArray, UInt64Array};
use arrow::array::{TimestampMicrosecondArray, timezone::Tz};
use arrow::compute::kernels::cast_utils::{Parser, string_to_datetime};
use arrow::datatypes::{DataType, Date32Type, TimeUnit};
use rayon::prelude::*;

const UTC: &str = "+00:00";
const DATE_LENGTH: usize = "2013-01-01".len();

pub(super) fn typed(parts: Vec<StringArray>) -> (DataType, Vec<ArrayRef>) {
    let timestamp = |zone| DataType::Timestamp(TimeUnit::Microsecond, zone);
    let candidates = [
        DataType::Int64,
        DataType::UInt64,
        DataType::Float64,
        DataType::Boolean,
        DataType::Date32,
        timestamp(None),
        timestamp(Some(UTC.into())),
    ];
    let has_values = parts.iter().flatten().any(|text| present(text).is_some());
    let parse_all =
        |ty: DataType| parts.par_iter().map(|part| parse(part, &ty)).collect::<Option<_>>().map(|all| (ty, all));
    let parsed = candidates.into_iter().filter(|_| has_values).find_map(parse_all);
    parsed.unwrap_or_else(|| (DataType::Utf8, parts.into_iter().map(|part| Arc::new(part) as ArrayRef).collect()))
}

/// `texts` as `ty`, unless one of them is something else.
pub(super) fn parse(texts: &StringArray, ty: &DataType) -> Option<ArrayRef> {
    Some(match ty {
        DataType::Int64 => Arc::new(parse_each::<Int64Array, _>(texts, number)?),
        DataType::UInt64 => Arc::new(parse_each::<UInt64Array, _>(texts, number)?),
        DataType::Float64 => Arc::new(parse_each::<Float64Array, _>(texts, float)?),
        DataType::Boolean => {
            Arc::new(parse_each::<BooleanArray, _>(texts, |text| text.to_lowercase().parse::<bool>().ok())?)
        }
        DataType::Date32 => Arc::new(parse_each::<Date32Array, _>(texts, date)?),
        DataType::Timestamp(_, zone) => {
            let utc = UTC.parse().ok()?;
            let instants =
                parse_each::<TimestampMicrosecondArray, _>(texts, |text| micros(text, zone.is_some(), &utc))?;
            Arc::new(instants.with_timezone_opt(zone.clone()))
        }
        _ => return None,
    })
}

fn parse_each<A: FromIterator<Option<T>>, T>(texts: &StringArray, parse: impl Fn(&str) -> Option<T>) -> Option<A> {
    let values = texts.iter().map(|text| present(text).map_or(Some(None), |text| parse(text).map(Some)));
    // Arrow collects only from iterators that never stop early.
    Some(values.collect::<Option<Vec<_>>>()?.into_iter().collect())
}

/// The value, unless it is a usual spelling of a missing one. In a text column those stay text: NA is also Namibia.
fn present(text: Option<&str>) -> Option<&str> {
    let missing =
        |text: &str| ["", "NA", "N/A", "#N/A", "NULL", "None", "\\N"].iter().any(|m| m.eq_ignore_ascii_case(text));
    text.map(str::trim_ascii).filter(|text| !missing(text))
}

/// A leading zero marks a code, such as a postcode.
fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    match text.as_bytes() {
        [b'0', b'0'..=b'9', ..] => None,
        _ => text.parse().ok(),
    }
}

/// A whole number too long for 64 bits is an identifier, which a float would round.
fn float(text: &str) -> Option<f64> {
    let too_long = text.len() >= 20 && text.bytes().all(|byte| byte.is_ascii_digit()) && text.parse::<u64>().is_err();
    number(text).filter(|_| !too_long)
}

fn date(text: &str) -> Option<i32> {
    Date32Type::parse(text).filter(|_| text.len() == DATE_LENGTH && text.as_bytes()[4] == b'-')
}

fn micros(text: &str, zone_allowed: bool, utc: &Tz) -> Option<i64> {
    let time = text.get(DATE_LENGTH + 1..).unwrap_or("");
    let has_zone = time.bytes().any(|byte| !matches!(byte, b'0'..=b'9' | b':' | b'.'));
    string_to_datetime(utc, text).ok().filter(|_| zone_allowed || !has_zone).map(|instant| instant.timestamp_micros())
}
