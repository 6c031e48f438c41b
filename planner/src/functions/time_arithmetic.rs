//! Arithmetic on dates, times, timestamps and intervals: the operators, and rounding to units.

use arrow::datatypes::{DataType, TimeUnit};
use segfuse_ir::{Binary, Error, Result, Type, Value};

use super::Definition::{Macro, Scalar};
use super::Function;
use super::time_parts::Unit;
use crate::bind::Arguments;
use crate::expr::ExprId;
use crate::lower::{Call, Clock, DAY, Lowered, Span};
use crate::types::{BIGINT, DATE, DOUBLE, SqlType, TIME, TIMESTAMP, parse_zone};

/// Where buckets start: Monday, 3 January 2000; or for months, that January.
const ORIGIN_DAY: i128 = 10_959;
const ORIGIN_MONTH: i128 = 2000 * 12;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["date_trunc", "datetrunc"],
        parameters: &["unit", "x"],
        doc: "The timestamp at which the `unit` of `x` begins: a constant from `'microsecond'` to `'millennium'`.",
        example: ("date_trunc('week', DATE '2021-01-03')", "2020-12-28T00:00:00"),
        definition: Scalar { bind: |a| unit(a).and_then(|()| a.moment(1)).map(|ty| ty.timestamp()), expand: truncate },
    },
    Function {
        names: &["time_bucket"],
        parameters: &["width", "x", "origin?"],
        doc: "The start of the bucket that holds `x`. Buckets lie end to end, in UTC, from `origin`; or from Monday, \
              3 January 2000 (for months, from that month's start), moved by `origin` if it is an interval.",
        example: ("time_bucket(INTERVAL 15 MINUTE, TIMESTAMP '2021-01-03 04:35:06')", "2021-01-03T04:30:00"),
        definition: Macro(bucket),
    },
    Function {
        names: &["date_diff", "datediff"],
        parameters: &["unit", "start", "end"],
        doc: "How many times a `unit` begins after `start`, up to `end`; for weeks, how many whole ones lie between \
              their days.",
        example: ("date_diff('month', DATE '2021-01-31', DATE '2021-02-01')", "1"),
        definition: Scalar {
            bind: difference_in_units,
            expand: |c| c.strict(|[_, start, end]| units_between(c, start, end)),
        },
    },
    Function {
        names: &["date_add"],
        parameters: &["x", "interval"],
        doc: "`x + interval`.",
        example: ("date_add(DATE '2020-01-31', INTERVAL 1 MONTH)", "2020-02-29T00:00:00"),
        definition: Macro(|a| a.call("+", a.values.clone())),
    },
    Function {
        names: &["last_day"],
        parameters: &["x"],
        doc: "The last date of its month.",
        example: ("last_day(DATE '2020-02-03')", "2020-02-29"),
        definition: Scalar {
            bind: |a| a.moment(0).map(|_| DATE),
            expand: |c| c.strict(|[x]| c.date(c.last_day_of(c.month_of(c.clock(x, c.item_type(0)).days).0))),
        },
    },
    Function {
        names: &["timezone"],
        parameters: &["zone", "x"],
        doc: "What a clock in the constant `zone` shows at a TIMESTAMPTZ; of a TIMESTAMP, the instant at which it \
              shows that. Written `x AT TIME ZONE zone`.",
        example: ("TIMESTAMPTZ '2021-07-01 12:00:00+00' AT TIME ZONE 'Asia/Tokyo'", "2021-07-01T21:00:00"),
        definition: Macro(at_time_zone),
    },
];

/// Binds `+` or `-` of which an operand is temporal.
pub fn bind_sum(a: &mut Arguments, subtracts: bool) -> Result<SqlType> {
    if a.len() == 1 {
        a.expansion = Some(|c| c.strict(|[x]| c.checked_interval(negated(c, c.span(x)))));
        return a.temporal(0, "a number or an interval", SqlType::is_interval);
    }
    let is_base = |ty: SqlType| ty.is_moment() || ty.is_time() && !a.ty(0).is_moment();
    if !subtracts && (is_base(a.ty(1)) && !a.ty(0).is_moment() || !a.ty(0).is_temporal()) {
        a.values.swap(0, 1);
    }
    // What has no type of its own is an interval to add, or a moment to count from.
    for (index, other) in [(0, a.ty(1)), (1, a.ty(0))] {
        if a.is_untyped(index) {
            a.cast(index, &if subtracts && !other.is_interval() || index == 0 { other } else { SqlType::Interval })?;
        }
    }
    let (x, y) = (a.temporal(0, "a date, time, timestamp or interval", |_| true)?, a.ty(1));
    if y.is_interval() {
        a.expansion = Some(if subtracts { |c| moved(c, true) } else { |c| moved(c, false) });
        let ty = if x.is_date() { TIMESTAMP } else { x };
        a.cast(1, &SqlType::Interval)?;
        return a.cast(0, &ty).map(|()| ty);
    }
    if x.is_date() && y.is_integer() {
        a.expansion = Some(if subtracts { |c| days_later(c, -1) } else { |c| days_later(c, 1) });
        return a.positions(1).map(|()| DATE);
    }
    if x.is_date() && y.is_time() && !subtracts {
        a.expansion = Some(|c| c.strict(|[x, y]| c.checked_add(x, y)));
        return a.cast(0, &TIMESTAMP).and_then(|()| a.cast(1, &TIME)).map(|()| TIMESTAMP);
    }
    if x.is_date() && y.is_date() && subtracts {
        a.expansion = Some(|c| c.strict(|[x, y]| c.sub(c.cast(Type::I64, x), c.cast(Type::I64, y))));
        return a.cast_all(DATE).map(|_| BIGINT);
    }
    if x.is_moment() && y.is_moment() && subtracts {
        a.expansion = Some(time_between);
        return a.cast_all(a.common_type()?.timestamp()).map(|_| SqlType::Interval);
    }
    Err(Error::invalid(if subtracts {
        format!("cannot subtract {y} from {x}")
    } else {
        format!("cannot add {y} to {x}")
    }))
}

/// Binds `*` or `/` of which an operand is temporal.
pub fn bind_product(a: &mut Arguments, divides: bool) -> Result<SqlType> {
    if !divides && a.ty(1).is_interval() {
        a.values.swap(0, 1);
    }
    a.temporal(0, "a number or an interval", SqlType::is_interval)?;
    let is_exact = a.number(1)?.is_integer() && !divides;
    a.expansion = Some(if divides { divided } else { multiplied });
    a.cast(1, &if is_exact { BIGINT } else { DOUBLE }).map(|()| SqlType::Interval)
}

fn negated(c: &Call, span: Span) -> Span {
    span.parts().map(|part| c.sub(c.int(0), part)).into()
}

fn moved(c: &Call, backward: bool) -> Lowered {
    c.strict(|[x, y]| {
        let (ty, span) = (c.result_type(), if backward { negated(c, c.span(y)) } else { c.span(y) });
        match ty {
            SqlType::Interval => {
                let (a, b) = (c.span(x).parts(), span.parts());
                c.checked_interval([0, 1, 2].map(|part| c.add(a[part], b[part])).into())
            }
            _ if ty.is_time() => c.floor_divide(c.add(x, span.micros), DAY).1,
            _ if ty.ticks_per_day() == Some(DAY) => c.shifted(x, ty, span),
            _ => {
                let (micros, nanos) = c.floor_divide(x, 1000);
                c.checked_add(c.checked_mul(c.shifted(micros, ty, span), c.int(1000)), nanos)
            }
        }
    })
}

fn days_later(c: &Call, sign: i128) -> Lowered {
    c.strict(|[date, days]| c.date(c.checked_add(c.cast(Type::I64, date), c.mul(days, sign))))
}

fn time_between(c: &Call) -> Lowered {
    c.strict(|[end, start]| {
        c.out_of_range(c.binary(Binary::SubOverflows, end, start));
        c.interval(c.span_of_micros(c.sub(end, start)))
    })
}

fn multiplied(c: &Call) -> Lowered {
    c.strict(|[x, factor]| {
        let parts = c.span(x).parts();
        if !c.type_of(factor).is_float() {
            return c.checked_interval(
                parts.map(|it| if c.is_nothing(it) { it } else { c.checked_mul(it, factor) }).into(),
            );
        }
        c.out_of_range(c.not(c.is_finite(factor)));
        c.checked_interval(c.scaled_span(parts, |part| c.mul(part, factor)))
    })
}

fn divided(c: &Call) -> Lowered {
    c.strict(|[x, divisor]| {
        c.fail(c.eq(divisor, 0), "division by zero");
        c.checked_interval(c.scaled_span(c.span(x).parts(), |part| c.div(part, divisor)))
    })
}

fn unit(a: &mut Arguments) -> Result<()> {
    Unit::named(&a.constant_text(0)?).map(drop).ok_or_else(|| a.wrong_value(0, "a unit of time, such as 'month'"))
}

/// What [`unit`] checked.
fn unit_of(c: &Call) -> Unit {
    c.exprs.text(c.arguments()[0]).and_then(Unit::named).unwrap_or(Unit::Days(1))
}

/// The instant at which a unit shorter than a day begins.
fn start_of(c: &Call, x: Value, ty: &SqlType, length: i128) -> Value {
    let micros = c.micros(x, ty);
    c.sub(micros, c.floor_divide(c.wall_time(micros, ty), length).1)
}

fn truncate(c: &Call) -> Lowered {
    c.strict(|[_, x]| {
        let days = c.clock(x, c.item_type(1)).days;
        let days = match unit_of(c) {
            Unit::Micros(length) if !c.item_type(1).is_date() => return start_of(c, x, c.item_type(1), length),
            Unit::Months(length) => c.first_day_of(c.mul(c.floor_divide(c.month_of(days).0, length).0, length)),
            Unit::Days(7) => c.sub(days, c.days_since_monday(days)),
            _ => days,
        };
        c.timestamp(Clock { days, micros: c.int(0) }, c.result_type())
    })
}

fn difference_in_units(a: &mut Arguments) -> Result<SqlType> {
    unit(a)?;
    let within_a_day = matches!(Unit::named(&a.constant_text(0)?), Some(Unit::Micros(_)));
    let takes = |ty: &SqlType| ty.is_moment() || ty.is_time() && within_a_day;
    let (start, end) = (a.temporal(1, "a date or timestamp", takes)?, a.temporal(2, "a date or timestamp", takes)?);
    let common = start.unify(&end).ok_or_else(|| a.wrong_type(2, &format!("another {start}")))?;
    let common = if within_a_day && common.is_date() { TIMESTAMP } else { common };
    a.cast(1, &common).and_then(|()| a.cast(2, &common)).map(|()| BIGINT)
}

fn units_between(c: &Call, start: Value, end: Value) -> Value {
    let ty = c.item_type(1);
    let difference = |of: &dyn Fn(Value) -> Value| c.sub(of(end), of(start));
    match unit_of(c) {
        Unit::Months(length) => difference(&|x| c.floor_divide(c.month_of(c.clock(x, ty).days).0, length).0),
        Unit::Days(length) => c.div(difference(&|x| c.clock(x, ty).days), length),
        Unit::Micros(length) => difference(&|x| c.floor_divide(start_of(c, x, ty, length), length).0),
    }
}

fn bucket(a: &mut Arguments) -> Result<ExprId> {
    a.interval(0)?;
    let ty = a.moment(1)?;
    let timestamp = ty.timestamp();
    a.cast(1, &timestamp)?;
    if a.len() == 3 {
        if a.constant_text(2).is_ok_and(|zone| parse_zone(&zone).is_ok()) {
            let error = Error::unsupported("`time_bucket` with a time zone");
            return Err(error.with_help("`x AT TIME ZONE zone` gives wall times, which can be put in buckets"));
        }
        let origin = a.temporal(2, "a date, timestamp or interval", |ty| !ty.is_time())?;
        a.cast(2, if origin.is_moment() { &timestamp } else { &origin })?;
    }
    let start = a.expanded(timestamp, |c| match c.len() {
        2 => c.strict(|[width, x]| bucket_start(c, width, x, None)),
        _ if c.item_type(2).is_moment() => c.strict(|[width, x, origin]| bucket_start(c, width, x, Some(origin))),
        _ => c.strict(|[width, x, offset]| {
            let x = c.shifted(x, &TIMESTAMP, negated(c, c.span(offset)));
            c.shifted(bucket_start(c, width, x, None), &TIMESTAMP, c.span(offset))
        }),
    });
    let place = a.place;
    if ty.is_date() { a.exprs().cast(start, &DATE, place) } else { Ok(start) }
}

fn bucket_start(c: &Call, width: Value, x: Value, origin: Option<Value>) -> Value {
    let width = c.span(width);
    let length = c.elapsed(Span { months: c.int(0), ..width });
    let is_months = c.and(c.gt(width.months, 0), c.eq(length, 0));
    let is_fixed = c.and(c.eq(width.months, 0), c.gt(length, 0));
    c.fail(c.not(c.or(is_months, is_fixed)), "a bucket's width must be positive, and either months or days and less");
    let rounded = |value, origin, step| c.sub(value, c.floor_divide(c.sub(value, origin), step).1);
    let fixed = rounded(x, origin.unwrap_or_else(|| c.int(ORIGIN_DAY * DAY)), length);
    if c.is_nothing(width.months) {
        return fixed;
    }
    let month = |micros| c.month_of(c.floor_divide(micros, DAY).0).0;
    let first = rounded(month(x), origin.map_or_else(|| c.int(ORIGIN_MONTH), month), width.months);
    c.choose(is_months, c.mul(c.first_day_of(first), DAY), fixed)
}

fn at_time_zone(a: &mut Arguments) -> Result<ExprId> {
    let zone = a.constant_text(0)?;
    parse_zone(&zone)?;
    let ty = a.moment(1)?;
    let zoned = |zone: &str| SqlType::Temporal(DataType::Timestamp(TimeUnit::Microsecond, Some(zone.into())));
    a.cast(1, &zoned(&zone))?;
    a.cast(1, &if ty.zone().is_some() { TIMESTAMP } else { zoned("UTC") }).map(|()| a.values[1])
}
