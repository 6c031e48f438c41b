//! The casts that the host makes: from text, to text, and between nested values.

use std::borrow::Cow;
use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, IntervalMonthDayNanoArray};
use arrow::compute::cast;
use arrow::compute::kernels::{cast_utils::string_to_time_nanoseconds, zip::zip};
use arrow::datatypes::{DataType, IntervalMonthDayNano};
use regex::{Captures, Regex};
use segfuse_ir::{Error, Result};

use super::printing::printed;
use super::time_parts::Unit;
use super::{Inputs, Kernel};
use crate::expr::Named;
use crate::lower::DAY;
use crate::types::{MAX_DIGITS, parse_zone};

pub const CAST: Named<Kernel> = Named { name: "cast", definition: convert };

fn convert(inputs: &Inputs) -> Result<ArrayRef> {
    match (inputs.arrays[0].data_type(), inputs.result) {
        (_, DataType::Utf8) => Ok(std::sync::Arc::new(printed(&inputs.arrays[0])?)),
        (DataType::Utf8, DataType::Interval(_)) => {
            inputs.values::<IntervalMonthDayNanoArray, _>(|row| parse_interval(row.text(0)))
        }
        (DataType::Utf8, to) => parse(inputs, to),
        (_, to) => cast(&inputs.arrays[0], to).map_err(Error::internal),
    }
}

fn parse(inputs: &Inputs, to: &DataType) -> Result<ArrayRef> {
    let texts = inputs.texts(|row| {
        let text = row.text(0).trim();
        Some(match to {
            DataType::Timestamp(_, Some(_)) => in_full(text),
            DataType::Timestamp(_, None) | DataType::Date32 | DataType::Date64 => in_full(wall_time(text)),
            DataType::Time32(_) | DataType::Time64(_) => wall_time(text).into(),
            _ => text.into(),
        })
    })?;
    let values = cast(&texts, to).map_err(Error::internal)?;
    if !to.is_integer() || values.null_count() == texts.null_count() {
        return Ok(values);
    }
    // An integer may be written with a point or an exponent, and is then rounded.
    let rounded = cast(&texts, &DataType::Decimal128(MAX_DIGITS, 0)).and_then(|rounded| cast(&rounded, to));
    let is_parsed = arrow::compute::is_not_null(&values).map_err(Error::internal)?;
    rounded.and_then(|rounded| zip(&is_parsed, &values, &rounded)).map_err(Error::internal)
}

/// `text` without a closing offset or time zone, by which Arrow would shift it to UTC.
fn wall_time(text: &str) -> &str {
    let Some(colon) = text.find(':') else { return text };
    let suffix = text[colon..].trim_start_matches(|c: char| c.is_ascii_digit() || c == ':' || c == '.');
    let zone = suffix.trim_start();
    let is_zone = !zone.is_empty() && (zone.eq_ignore_ascii_case("z") || parse_zone(zone).is_ok());
    if is_zone { &text[..text.len() - suffix.len()] } else { text }
}

/// Arrow's parser wants dashes, two digits in each part, and the seconds, all of which SQL may do without.
fn in_full(text: &str) -> Cow<'_, str> {
    static MOMENT: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ T](\d\d?):(\d\d?)(?::(\d\d?))?)?").ok());
    let is_full = matches!(
        text.as_bytes(),
        [_, _, _, _, b'-', _, _, b'-', _, _]
            | [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', _, _, b':', _, b'0'..=b'9', ..]
    );
    let Some(moment) = MOMENT.as_ref().filter(|_| !is_full) else { return text.into() };
    moment.replace(text, |parts: &Captures| {
        let [month, day, hour, minute, second] =
            [2, 3, 4, 5, 6].map(|part| parts.get(part).map_or("", |it| it.as_str()));
        let time = if hour.is_empty() { String::new() } else { format!(" {hour:0>2}:{minute:0>2}:{second:0>2}") };
        format!("{}-{month:0>2}-{day:0>2}{time}", &parts[1])
    })
}

/// Amounts with their units, then perhaps `hh:mm:ss`, then perhaps `ago`. A number alone is seconds.
fn parse_interval(text: &str) -> Option<IntervalMonthDayNano> {
    let text = text.trim().to_lowercase();
    let (mut rest, sign) = text.strip_suffix(" ago").map_or((&text[..], 1), |rest| (rest, -1));
    let mut total = [0_i128; 3];
    loop {
        let (number, after) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && !"+-.:".contains(c)).unwrap_or(rest.len()));
        let after = after.trim_start();
        let (word, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        let parts = match number.split_once(':') {
            Some((hours, minutes)) if word.is_empty() => {
                let nanos = string_to_time_nanoseconds(&format!("00:{minutes}")).ok()?;
                let micros = i128::from(if hours.starts_with('-') { -nanos } else { nanos }) / 1000;
                [0, 0, amount(hours, Unit::named("hour")?)?[2] + micros]
            }
            _ if word.is_empty() && number.len() == text.len() => amount(number, Unit::named("second")?)?,
            _ => amount(number, Unit::named(word)?)?,
        };
        total.iter_mut().zip(parts).for_each(|(total, part)| *total += sign * part);
        rest = after.trim_start();
        if rest.is_empty() {
            let [months, days, micros] = total;
            let nanos = (micros * 1000).try_into().ok()?;
            return Some(IntervalMonthDayNano::new(months.try_into().ok()?, days.try_into().ok()?, nanos));
        }
    }
}

/// Months, days and microseconds. The fraction of a month is days, and that of a day is microseconds.
fn amount(number: &str, unit: Unit) -> Option<[i128; 3]> {
    let count = number.parse::<f64>().ok().filter(|count| count.abs() < 1e18)?;
    let (months, days, micros) = match unit {
        Unit::Months(length) => (count * length as f64, 0.0, 0.0),
        Unit::Days(length) => (0.0, count * length as f64, 0.0),
        Unit::Micros(length) => (0.0, 0.0, count * length as f64),
    };
    let days = days + (months.fract() * 30.0).round();
    Some([months, days, (micros + days.fract() * DAY as f64).round()].map(|part| part as i128))
}
