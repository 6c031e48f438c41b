//! Functions that make dates, times, timestamps and intervals of numbers.

use arrow::datatypes::{DataType, TimeUnit};
use segfuse_ir::{Result, Type, Unary, Value};

use super::Definition::{Macro, Scalar};
use super::Function;
use super::time_parts::Unit;
use crate::bind::Arguments;
use crate::lower::{Call, Clock, HOUR, Lowered, MINUTE, SECOND};
use crate::types::{DATE, DOUBLE, SqlType, TIME, TIMESTAMP};

/// A DATE reaches nearly this far from year 0.
const MAX_YEARS: i128 = 6_000_000;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["date"],
        parameters: &["x"],
        doc: "`x::DATE`.",
        example: ("date(TIMESTAMP '2020-02-29 04:05:06')", "2020-02-29"),
        definition: Macro(|a| a.cast(0, &DATE).map(|()| a.values[0])),
    },
    Function {
        names: &["make_date"],
        parameters: &["year", "month?", "day?"],
        doc: "The date; of one number, that many days after 1970.",
        example: ("make_date(2020, 2, 29)", "2020-02-29"),
        definition: Scalar {
            bind: |a| a.count_is(&[1, 3]).and_then(|()| a.positions(0)).map(|()| DATE),
            expand: |c| match c.len() {
                1 => c.strict(|[days]| c.date(days)),
                _ => c.strict(|fields| c.date(days_of(c, fields))),
            },
        },
    },
    Function {
        names: &["make_time"],
        parameters: &["hour", "minute", "seconds"],
        doc: "The time of day.",
        example: ("make_time(4, 5, 6.5)", "04:05:06.500"),
        definition: Scalar {
            bind: |a| ending_in_seconds(a).map(|()| TIME),
            expand: |c| c.strict(|fields| micros_of(c, fields)),
        },
    },
    Function {
        names: &["make_timestamp"],
        parameters: &["year", "month?", "day?", "hour?", "minute?", "seconds?"],
        doc: "The timestamp; of one number, that many microseconds after 1970.",
        example: ("make_timestamp(2020, 2, 29, 4, 5, 6)", "2020-02-29T04:05:06"),
        definition: Scalar {
            bind: |a| {
                a.count_is(&[1, 6])?;
                if a.len() == 1 { a.positions(0) } else { ending_in_seconds(a) }.map(|()| TIMESTAMP)
            },
            expand: timestamp,
        },
    },
    Function {
        names: &["to_timestamp"],
        parameters: &["seconds"],
        doc: "The TIMESTAMPTZ that many seconds after 1970.",
        example: ("to_timestamp(60)::TEXT", "1970-01-01 00:01:00+00"),
        definition: Scalar {
            bind: |a| {
                fractional(a).map(|_| SqlType::Temporal(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))))
            },
            expand: |c| c.strict(|[seconds]| rounded_micros(c, seconds, SECOND)),
        },
    },
    Function {
        names: &["to_years"],
        parameters: &["n"],
        doc: "An interval of `n` years. Written `INTERVAL (n) YEAR`, as the others below are.",
        example: ("to_years(2)::TEXT", "2 years"),
        definition: Scalar { bind: counted, expand: |c| interval_of(c, Unit::Months(12)) },
    },
    Function {
        names: &["to_quarters"],
        parameters: &["n"],
        doc: "An interval of `n` quarters.",
        example: ("to_quarters(2)::TEXT", "6 months"),
        definition: Scalar { bind: counted, expand: |c| interval_of(c, Unit::Months(3)) },
    },
    Function {
        names: &["to_months"],
        parameters: &["n"],
        doc: "An interval of `n` months.",
        example: ("to_months(2)::TEXT", "2 months"),
        definition: Scalar { bind: counted, expand: |c| interval_of(c, Unit::Months(1)) },
    },
    Function {
        names: &["to_weeks"],
        parameters: &["n"],
        doc: "An interval of `n` weeks.",
        example: ("to_weeks(2)::TEXT", "14 days"),
        definition: Scalar { bind: counted, expand: |c| interval_of(c, Unit::Days(7)) },
    },
    Function {
        names: &["to_days"],
        parameters: &["n"],
        doc: "An interval of `n` days.",
        example: ("to_days(2)::TEXT", "2 days"),
        definition: Scalar { bind: counted, expand: |c| interval_of(c, Unit::Days(1)) },
    },
    Function {
        names: &["to_hours"],
        parameters: &["n"],
        doc: "An interval of `n` hours.",
        example: ("to_hours(2)::TEXT", "02:00:00"),
        definition: Scalar { bind: counted, expand: |c| interval_of(c, Unit::Micros(HOUR)) },
    },
    Function {
        names: &["to_minutes"],
        parameters: &["n"],
        doc: "An interval of `n` minutes.",
        example: ("to_minutes(2)::TEXT", "00:02:00"),
        definition: Scalar { bind: counted, expand: |c| interval_of(c, Unit::Micros(MINUTE)) },
    },
    Function {
        names: &["to_seconds"],
        parameters: &["n"],
        doc: "An interval of `n` seconds, with their fraction.",
        example: ("to_seconds(2)::TEXT", "00:00:02"),
        definition: Scalar { bind: fractional, expand: |c| interval_of(c, Unit::Micros(SECOND)) },
    },
    Function {
        names: &["to_milliseconds"],
        parameters: &["n"],
        doc: "An interval of `n` milliseconds, with their fraction.",
        example: ("to_milliseconds(2)::TEXT", "00:00:00.002"),
        definition: Scalar { bind: fractional, expand: |c| interval_of(c, Unit::Micros(1000)) },
    },
    Function {
        names: &["to_microseconds"],
        parameters: &["n"],
        doc: "An interval of `n` microseconds.",
        example: ("to_microseconds(2)::TEXT", "00:00:00.000002"),
        definition: Scalar { bind: counted, expand: |c| interval_of(c, Unit::Micros(1)) },
    },
];

fn counted(a: &mut Arguments) -> Result<SqlType> {
    a.positions(0).map(|()| SqlType::Interval)
}

fn fractional(a: &mut Arguments) -> Result<SqlType> {
    if a.number(0)?.is_integer() { counted(a) } else { a.cast(0, &DOUBLE).map(|()| SqlType::Interval) }
}

fn ending_in_seconds(a: &mut Arguments) -> Result<()> {
    let last = a.len() - 1;
    a.integers(0..last)?;
    a.number(last).and_then(|_| a.cast(last, &DOUBLE))
}

/// A count of units that have so many microseconds.
fn rounded_micros(c: &Call, count: Value, unit: i128) -> Value {
    if !c.type_of(count).is_float() {
        return c.checked_mul(count, c.int(unit));
    }
    let (micros, fits) = c.narrow(c.unary(Unary::RoundHalfAway, c.mul(count, unit)), Type::I64);
    c.out_of_range(c.not(fits));
    micros
}

fn interval_of(c: &Call, unit: Unit) -> Lowered {
    c.strict(|[count]| {
        let none = c.int(0);
        let parts = match unit {
            Unit::Months(length) => [c.checked_mul(count, c.int(length)), none, none],
            Unit::Days(length) => [none, c.checked_mul(count, c.int(length)), none],
            Unit::Micros(length) => [none, none, rounded_micros(c, count, length)],
        };
        c.checked_interval(parts.into())
    })
}

fn is_between(c: &Call, value: Value, low: i128, high: i128) -> Value {
    c.and(c.ge(value, low), c.le(value, high))
}

fn days_of(c: &Call, [year, month, day]: [Value; 3]) -> Value {
    let months = c.add(c.mul(year, 12), c.sub(month, 1));
    let days = c.add(c.first_day_of(months), c.sub(day, 1));
    let is_month = c.and(c.is_within(year, MAX_YEARS), is_between(c, month, 1, 12));
    let is_day = c.and(is_between(c, day, 1, 31), c.le(days, c.last_day_of(months)));
    c.fail(c.not(c.and(is_month, is_day)), "a year, month and day are no date");
    days
}

fn micros_of(c: &Call, [hour, minute, seconds]: [Value; 3]) -> Value {
    let micros = c.add(c.add(c.mul(hour, HOUR), c.mul(minute, MINUTE)), rounded_micros(c, seconds, SECOND));
    let fit = c.and(c.and(is_between(c, hour, 0, 24), is_between(c, minute, 0, 59)), is_between(c, seconds, 0, 60));
    c.fail(c.not(c.and(fit, c.le(micros, 24 * HOUR))), "an hour, minute and seconds are no time");
    micros
}

fn timestamp(c: &Call) -> Lowered {
    if c.len() == 1 {
        return c.argument(0);
    }
    c.strict(|[year, month, day, hour, minute, seconds]| {
        let clock = Clock { days: days_of(c, [year, month, day]), micros: micros_of(c, [hour, minute, seconds]) };
        c.timestamp(clock, &TIMESTAMP)
    })
}
