//! The parts of dates, times, timestamps and intervals. A timestamp with a zone is read in that zone.

use segfuse_ir::{Result, Type, Value};

use super::Definition::{Macro, Scalar};
use super::Function;
use crate::bind::Arguments;
use crate::expr::ExprId;
use crate::lower::{Call, Clock, DAY, HOUR, Lowered, MINUTE, SECOND, Span};
use crate::types::{BIGINT, DOUBLE, SqlType, TIMESTAMP};

/// The length of a unit of time.
#[derive(Clone, Copy)]
pub enum Unit {
    Months(i128),
    Days(i128),
    Micros(i128),
}

/// The spellings of each part, the first of which is its function's name; and its length, if it is a unit.
const PARTS: [(&str, Option<Unit>); 19] = [
    ("millennium millennia millenniums mil mils", Some(Unit::Months(12_000))),
    ("century centuries cent c", Some(Unit::Months(1_200))),
    ("decade decades dec decs", Some(Unit::Months(120))),
    ("year years yr yrs y", Some(Unit::Months(12))),
    ("quarter quarters", Some(Unit::Months(3))),
    ("month months mon mons", Some(Unit::Months(1))),
    ("week weeks w weekofyear", Some(Unit::Days(7))),
    ("day days d dayofmonth", Some(Unit::Days(1))),
    ("hour hours hr hrs h", Some(Unit::Micros(HOUR))),
    ("minute minutes min mins m", Some(Unit::Micros(MINUTE))),
    ("second seconds sec secs s", Some(Unit::Micros(SECOND))),
    ("millisecond milliseconds ms msec msecs", Some(Unit::Micros(1_000))),
    ("microsecond microseconds us usec usecs", Some(Unit::Micros(1))),
    ("dayofweek dow weekday", None),
    ("isodow", None),
    ("dayofyear doy", None),
    ("isoyear", None),
    ("yearweek", None),
    ("epoch", None),
];

fn part_named(word: &str) -> Option<(&'static str, Option<Unit>)> {
    let (names, unit) = PARTS.iter().find(|(names, _)| names.split(' ').any(|name| name.eq_ignore_ascii_case(word)))?;
    Some((names.split(' ').next()?, *unit))
}

impl Unit {
    pub fn named(word: &str) -> Option<Self> {
        part_named(word)?.1
    }
}

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["date_part", "datepart"],
        parameters: &["part", "x"],
        doc: "The function that the constant `part` names, of `x`; also by its plural or its usual short form. \
              Written `extract(part FROM x)`.",
        example: ("extract(doy FROM DATE '2021-01-03')", "3"),
        definition: Macro(date_part),
    },
    Function {
        names: &["year"],
        parameters: &["x"],
        doc: "The year; of an interval, its whole years.",
        example: ("year(DATE '2021-01-03')", "2021"),
        definition: Scalar {
            bind: of_calendar,
            expand: |c| calendar_part(c, |days| c.year_of(days), |span| c.div(span.months, 12)),
        },
    },
    Function {
        names: &["quarter"],
        parameters: &["x"],
        doc: "The quarter, from 1 to 4.",
        example: ("quarter(DATE '2021-01-03')", "1"),
        definition: Scalar {
            bind: of_date,
            expand: |c| date_part_by(c, |days| c.add(c.div(months_since_january(c, days), 3), 1)),
        },
    },
    Function {
        names: &["month"],
        parameters: &["x"],
        doc: "The month, from 1 to 12; of an interval, the months beyond its years.",
        example: ("month(DATE '2021-01-03')", "1"),
        definition: Scalar {
            bind: of_calendar,
            expand: |c| calendar_part(c, |days| c.add(months_since_january(c, days), 1), |span| c.rem(span.months, 12)),
        },
    },
    Function {
        names: &["day", "dayofmonth"],
        parameters: &["x"],
        doc: "The day of the month; of an interval, its days.",
        example: ("day(DATE '2021-01-03')", "3"),
        definition: Scalar {
            bind: of_calendar,
            expand: |c| calendar_part(c, |days| c.add(c.month_of(days).1, 1), |span| span.days),
        },
    },
    Function {
        names: &["hour"],
        parameters: &["x"],
        doc: "The hour.",
        example: ("hour(TIMESTAMP '2021-01-03 04:05:06.7')", "4"),
        definition: Scalar { bind: of_any, expand: |c| time_part(c, |micros| c.div(micros, HOUR)) },
    },
    Function {
        names: &["minute"],
        parameters: &["x"],
        doc: "The minute.",
        example: ("minute(TIMESTAMP '2021-01-03 04:05:06.7')", "5"),
        definition: Scalar { bind: of_any, expand: |c| time_part(c, |micros| c.rem(c.div(micros, MINUTE), 60)) },
    },
    Function {
        names: &["second"],
        parameters: &["x"],
        doc: "The whole seconds.",
        example: ("second(TIMESTAMP '2021-01-03 04:05:06.7')", "6"),
        definition: Scalar { bind: of_any, expand: |c| time_part(c, |micros| c.rem(c.div(micros, SECOND), 60)) },
    },
    Function {
        names: &["millisecond"],
        parameters: &["x"],
        doc: "The milliseconds since the minute began.",
        example: ("millisecond(TIMESTAMP '2021-01-03 04:05:06.7')", "6700"),
        definition: Scalar { bind: of_any, expand: |c| time_part(c, |micros| c.div(c.rem(micros, MINUTE), 1000)) },
    },
    Function {
        names: &["microsecond"],
        parameters: &["x"],
        doc: "The microseconds since the minute began.",
        example: ("microsecond(TIMESTAMP '2021-01-03 04:05:06.7')", "6700000"),
        definition: Scalar { bind: of_any, expand: |c| time_part(c, |micros| c.rem(micros, MINUTE)) },
    },
    Function {
        names: &["dayofweek", "weekday"],
        parameters: &["x"],
        doc: "From 0 for Sunday to 6.",
        example: ("dayofweek(DATE '2021-01-03')", "0"),
        definition: Scalar { bind: of_date, expand: |c| date_part_by(c, |days| c.days_since_monday(c.add(days, 1))) },
    },
    Function {
        names: &["isodow"],
        parameters: &["x"],
        doc: "From 1 for Monday to 7.",
        example: ("isodow(DATE '2021-01-03')", "7"),
        definition: Scalar { bind: of_date, expand: |c| date_part_by(c, |days| c.add(c.days_since_monday(days), 1)) },
    },
    Function {
        names: &["dayofyear"],
        parameters: &["x"],
        doc: "From 1 to 366.",
        example: ("dayofyear(DATE '2021-01-03')", "3"),
        definition: Scalar {
            bind: of_date,
            expand: |c| date_part_by(c, |days| c.add(days_since_new_year(c, days), 1)),
        },
    },
    Function {
        names: &["week", "weekofyear"],
        parameters: &["x"],
        doc: "The ISO week, which starts on Monday and belongs to its Thursday's year.",
        example: ("week(DATE '2021-01-03')", "53"),
        definition: Scalar { bind: of_date, expand: |c| date_part_by(c, |days| week(c, days)) },
    },
    Function {
        names: &["isoyear"],
        parameters: &["x"],
        doc: "The year of that week.",
        example: ("isoyear(DATE '2021-01-03')", "2020"),
        definition: Scalar { bind: of_date, expand: |c| date_part_by(c, |days| c.year_of(thursday(c, days))) },
    },
    Function {
        names: &["yearweek"],
        parameters: &["x"],
        doc: "Both, as one number.",
        example: ("yearweek(DATE '2021-01-03')", "202053"),
        definition: Scalar {
            bind: of_date,
            expand: |c| date_part_by(c, |days| c.add(c.mul(c.year_of(thursday(c, days)), 100), week(c, days))),
        },
    },
    Function {
        names: &["decade"],
        parameters: &["x"],
        doc: "The year over ten.",
        example: ("decade(DATE '2021-01-03')", "202"),
        definition: Scalar { bind: of_date, expand: |c| date_part_by(c, |days| c.div(c.year_of(days), 10)) },
    },
    Function {
        names: &["century"],
        parameters: &["x"],
        doc: "The century, the first of which starts with year 1.",
        example: ("century(DATE '2021-01-03')", "21"),
        definition: Scalar { bind: of_date, expand: |c| date_part_by(c, |days| ordinal(c, days, 100)) },
    },
    Function {
        names: &["millennium"],
        parameters: &["x"],
        doc: "The same for a thousand years.",
        example: ("millennium(DATE '2021-01-03')", "3"),
        definition: Scalar { bind: of_date, expand: |c| date_part_by(c, |days| ordinal(c, days, 1000)) },
    },
    Function {
        names: &["epoch"],
        parameters: &["x"],
        doc: "The seconds since 1970 in UTC, or since midnight. In an interval, a month has 30 days and a year \
              365.25.",
        example: ("epoch(INTERVAL 90 MINUTE)", "5400.0"),
        definition: Scalar { bind: |a| of_any(a).map(|_| DOUBLE), expand: |c| c.strict(|[x]| seconds(c, x)) },
    },
    Function {
        names: &["epoch_ms"],
        parameters: &["x"],
        doc: "The milliseconds since 1970 or in an interval; of an integer, the timestamp that has so many.",
        example: ("epoch_ms(DATE '1970-01-02')", "86400000"),
        definition: Scalar { bind: milliseconds, expand: |c| c.strict(|[x]| c.round_divide(microseconds(c, x), 1000)) },
    },
    Function {
        names: &["epoch_us"],
        parameters: &["x"],
        doc: "The microseconds.",
        example: ("epoch_us(INTERVAL 2 SECOND)", "2000000"),
        definition: Scalar { bind: of_any, expand: |c| c.strict(|[x]| microseconds(c, x)) },
    },
    Function {
        names: &["epoch_ns"],
        parameters: &["x"],
        doc: "The nanoseconds.",
        example: ("epoch_ns(INTERVAL 2 SECOND)", "2000000000"),
        definition: Scalar {
            bind: of_any,
            expand: |c| {
                c.strict(|[x]| {
                    if c.item_type(0).ticks_per_day() > Some(DAY) {
                        x
                    } else {
                        c.checked_mul(microseconds(c, x), c.int(1000))
                    }
                })
            },
        },
    },
];

fn date_part(a: &mut Arguments) -> Result<ExprId> {
    let word = a.constant_text(0)?;
    let unknown =
        || a.wrong_value(0, "a part of a date").suggesting(&word, PARTS.iter().flat_map(|it| it.0.split(' ')));
    let (function, _) = part_named(&word).ok_or_else(unknown)?;
    a.call(function, vec![a.values[1]])
}

fn of_date(a: &mut Arguments) -> Result<SqlType> {
    a.moment(0).map(|_| BIGINT)
}

fn of_calendar(a: &mut Arguments) -> Result<SqlType> {
    a.temporal(0, "a date, timestamp or interval", |ty| !ty.is_time()).map(|_| BIGINT)
}

fn of_any(a: &mut Arguments) -> Result<SqlType> {
    a.temporal(0, "a date, time, timestamp or interval", |_| true).map(|_| BIGINT)
}

fn milliseconds(a: &mut Arguments) -> Result<SqlType> {
    if !a.ty(0).is_integer() {
        return of_any(a);
    }
    a.expansion = Some(|c| c.strict(|[x]| c.checked_mul(x, c.int(1000))));
    a.positions(0).map(|()| TIMESTAMP)
}

fn part_by(c: &Call, of_clock: impl Fn(Clock) -> Value, of_span: impl Fn(Span) -> Value) -> Lowered {
    c.strict(|[x]| match c.item_type(0) {
        SqlType::Interval => of_span(c.span(x)),
        ty => of_clock(c.clock(x, ty)),
    })
}

fn calendar_part(c: &Call, of_days: impl Fn(Value) -> Value, of_span: impl Fn(Span) -> Value) -> Lowered {
    part_by(c, |clock| of_days(clock.days), of_span)
}

fn date_part_by(c: &Call, of_days: impl Fn(Value) -> Value) -> Lowered {
    c.strict(|[x]| of_days(c.clock(x, c.item_type(0)).days))
}

fn time_part(c: &Call, of_micros: impl Fn(Value) -> Value) -> Lowered {
    part_by(c, |clock| of_micros(clock.micros), |span| of_micros(span.micros))
}

fn months_since_january(c: &Call, days: Value) -> Value {
    c.floor_divide(c.month_of(days).0, 12).1
}

fn days_since_new_year(c: &Call, days: Value) -> Value {
    c.sub(days, c.first_day_of(c.mul(c.year_of(days), 12)))
}

fn thursday(c: &Call, days: Value) -> Value {
    c.add(c.sub(days, c.days_since_monday(days)), 3)
}

fn week(c: &Call, days: Value) -> Value {
    c.add(c.div(days_since_new_year(c, thursday(c, days)), 7), 1)
}

/// Which run of so many `years` a day is in. There is no zeroth.
fn ordinal(c: &Call, days: Value, years: i128) -> Value {
    let year = c.year_of(days);
    c.choose(c.gt(year, 0), c.add(c.div(c.sub(year, 1), years), 1), c.sub(c.div(year, years), 1))
}

fn microseconds(c: &Call, x: Value) -> Value {
    match c.item_type(0) {
        SqlType::Interval => c.elapsed(c.span(x)),
        ty if ty.is_date() => c.checked_mul(c.cast(Type::I64, x), c.int(DAY)),
        ty => c.micros(x, ty),
    }
}

fn seconds(c: &Call, x: Value) -> Value {
    // What a year has over twelve months of 30 days.
    const REST_OF_YEAR: i128 = 5 * DAY + 6 * HOUR;
    let micros = match c.item_type(0) {
        SqlType::Interval => c.add(microseconds(c, x), c.mul(c.div(c.span(x).months, 12), REST_OF_YEAR)),
        _ => microseconds(c, x),
    };
    c.div(c.double(micros), SECOND)
}
