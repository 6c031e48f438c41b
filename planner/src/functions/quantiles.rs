//! Exact quantiles, each by selecting a rank or two.

use segfuse_ir::{Binary, Nullable, Op, Result, Scalar, Type, Unary, Value};

use super::Definition::Aggregate;
use super::Method::{Ranked, Whole};
use super::{Aggregation, Bind, Definition, Function};
use crate::bind::Arguments;
use crate::expr::{ExprId, Exprs};
use crate::lower::{Call, Group, Lowered, Ranking};
use crate::types::{SqlType, TIME};

/// Up to this many places, a quantile's digits times any count of values fit 64 bits.
const NARROW_PLACES: usize = 6;
const MAX_PLACES: usize = 18;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["median"],
        parameters: &["x"],
        doc: "`quantile_cont(x, 0.5)`; for text and the like, `quantile_disc(x, 0.5)`.",
        example: ("median(y)", "30.0"),
        definition: selected(bind_median, middle),
    },
    Function {
        names: &["quantile_cont", "percentile_cont"],
        parameters: &["x", "q"],
        doc: "The value at position (n - 1) q in order, interpolated: a DOUBLE for integers, a timestamp for dates, \
              and else of the type of `x`. `q` is a constant from 0 to 1, or a list of them. \
              Written `percentile_cont(q) WITHIN GROUP (ORDER BY x)`; with \
              `DESC` or a negative `q`, it counts from the top.",
        example: ("quantile_cont(x, [0.25, 0.75])", "[1.75, 3.25]"),
        definition: selected(
            |a| interpolated(a).and_then(|ty| per_fraction(a, ty)),
            |c, ranking| {
                each_fraction(c, ranking, |q, from_top| {
                    continuous(c, ranking, c.scalar(Scalar::float(Type::F64, q)), from_top)
                })
            },
        ),
    },
    Function {
        names: &["quantile_disc", "quantile", "percentile_disc"],
        parameters: &["x", "q"],
        doc: "The value at position ceil(n q) in order, or the first; `q` is as for `quantile_cont`.",
        example: ("percentile_disc(0.25) WITHIN GROUP (ORDER BY x DESC)", "7"),
        definition: selected(
            |a| a.comparable(0).and_then(|ty| per_fraction(a, ty)),
            |c, ranking| each_fraction(c, ranking, |q, from_top| discrete(c, ranking, q, from_top)),
        ),
    },
    Function {
        names: &["mad"],
        parameters: &["x"],
        doc: "The median absolute deviation from the median; for times, an interval.",
        example: ("mad(x)", "0.5"),
        definition: Aggregate(Aggregation {
            inputs: 1,
            skips_nulls: true,
            bind: |a| interpolated(a).and_then(|ty| deviations(a, ty)),
            method: Whole { how: "as a selection", expand: mad_of_group },
        }),
    },
];

const fn selected(bind: Bind, expand: fn(&Call, Ranking) -> Lowered) -> Definition {
    Aggregate(Aggregation { inputs: 1, skips_nulls: true, bind, method: Ranked(expand) })
}

/// Times deviate by microseconds.
fn deviations(a: &mut Arguments, ty: SqlType) -> Result<SqlType> {
    match ty {
        SqlType::Temporal(_) => {
            a.cast_input(0, &if ty.is_time() { TIME } else { ty.timestamp() }).map(|()| SqlType::Interval)
        }
        _ => Ok(ty),
    }
}

fn mad_of_group(c: &Call, group: &Group) -> Lowered {
    mad(c, c.ranking(&group.rows, c.item_type(0)), |centre, ty| {
        let deviations = c.map(group.rows.clone(), move |c, x, _| Nullable {
            value: c.abs(c.sub(point_like(c, x.value, centre), centre)),
            ..x
        });
        c.ranking(&deviations, ty)
    })
}

/// An argument of `mad`, on the scale of its `centre`.
pub fn point_like(c: &Call, value: Value, centre: Value) -> Value {
    c.cast(c.type_of(centre), if *c.item_type(0) == SqlType::Interval { c.elapsed(c.span(value)) } else { value })
}

/// `deviations` ranks the distances, which are of the given type, of `values` from a centre.
pub fn mad(c: &Call, values: Ranking, deviations: impl FnOnce(Value, &SqlType) -> Ranking) -> Lowered {
    let ty = c.item_type(0);
    let centre = median(c, values, ty).value;
    let centre = if *ty == SqlType::Interval { c.elapsed_of_rank(centre) } else { centre };
    let ty = if ty.is_temporal() { &TIME } else { c.result_type() };
    let deviation = median(c, deviations(centre, ty), ty);
    match c.result_type() {
        SqlType::Interval => Nullable { value: c.interval(c.span_of_micros(deviation.value)), ..deviation }.into(),
        _ => deviation.into(),
    }
}

fn is_continuous(ty: &SqlType) -> bool {
    ty.is_number() || ty.is_decimal() || ty.is_temporal() || *ty == SqlType::Null
}

fn interpolated(a: &mut Arguments) -> Result<SqlType> {
    match a.expect(0, "a number or a time", is_continuous)? {
        ty if ty.is_decimal() => Ok(ty),
        ty if ty.is_temporal() => a.continuous_time(0),
        ty => Ok(ty.floating()),
    }
}

fn bind_median(a: &mut Arguments) -> Result<SqlType> {
    if is_continuous(&a.ty(0)) { interpolated(a) } else { a.comparable(0) }
}

fn middle(c: &Call, ranking: Ranking) -> Lowered {
    let value = match c.item_type(0) {
        ty if is_continuous(ty) => as_result(c, median(c, ranking, ty).value),
        _ => discrete(c, ranking, 0.5, false),
    };
    Nullable { value, valid: c.gt(ranking.count, 0) }.into()
}

fn fractions(exprs: &Exprs, id: ExprId) -> Option<Vec<f64>> {
    let ids = exprs.call(id).filter(|call| call.0 == "list_value").map_or(std::slice::from_ref(&id), |call| call.1);
    ids.iter().map(|id| exprs.number(*id).filter(|q| q.abs() <= 1.0)).collect()
}

/// `ty`, or a list of it for a list of fractions.
fn per_fraction(a: &mut Arguments, ty: SqlType) -> Result<SqlType> {
    let id = a.values[1];
    fractions(a.exprs(), id).ok_or_else(|| a.wrong_value(1, "a constant quantile from 0 to 1"))?;
    Ok(if a.ty(1).is_list() { ty.list() } else { ty })
}

fn each_fraction(c: &Call, ranking: Ranking, quantile: impl Fn(f64, bool) -> Value) -> Lowered {
    let from_top = c.exprs.aggregate(c.id).is_some_and(|(aggregate, _)| aggregate.from_top);
    let fractions = fractions(&c.exprs, c.arguments()[1]).unwrap_or_default();
    let item = |index: usize| c.present(quantile(fractions[index].abs(), from_top != (fractions[index] < 0.0)));
    let value = match c.result_type() {
        SqlType::List(ty) => c.list_of(fractions.len(), c.null(ty).flat(), item).into(),
        _ => item(0).into(),
    };
    c.only_if(c.gt(ranking.count, 0), value)
}

fn median(c: &Call, ranking: Ranking, ty: &SqlType) -> Nullable {
    let last = c.sub(ranking.count, 1);
    let fraction = c.choose(c.ne(c.rem(last, 2), 0), c.op(Op::Const(Scalar::float(Type::F64, 0.5))), 0);
    Nullable { value: interpolate(c, ranking, ty, c.div(last, 2), fraction, false), valid: c.gt(ranking.count, 0) }
}

fn continuous(c: &Call, ranking: Ranking, q: Value, from_top: bool) -> Value {
    let position = c.mul(c.double(c.sub(ranking.count, 1)), q);
    let floor = c.unary(Unary::Floor, position);
    let lower = c.cast(Type::I64, if from_top { c.unary(Unary::Ceil, position) } else { floor });
    let rank = c.counted(lower, ranking.count, from_top);
    as_result(c, interpolate(c, ranking, c.item_type(0), rank, c.sub(position, floor), from_top))
}

/// Between the value of `rank` and the next, `fraction` of the way from the lower one, or from the higher. For
/// intervals, a rank.
fn interpolate(c: &Call, ranking: Ranking, ty: &SqlType, rank: Value, fraction: Value, from_top: bool) -> Value {
    let point = |rank| match ty {
        SqlType::Interval => c.elapsed_of_rank(rank),
        SqlType::Decimal { .. } | SqlType::Temporal(_) => c.unrank(rank, ty),
        _ => c.double(rank),
    };
    let (low, high) = (point(c.select(ranking, rank)), point(c.select_next(ranking, rank)));
    let (from, to) = if from_top { (high, low) } else { (low, high) };
    if c.type_of(low).is_float() {
        let between = c.add(c.mul(from, c.sub(c.constant(Type::F64, 1), fraction)), c.mul(to, fraction));
        return c.cast(c.result_type().machine(), c.choose(c.or(c.eq(fraction, 0), c.eq(low, high)), low, between));
    }
    let [from, to] = [from, to].map(|end| c.cast(Type::I128, end));
    if ty.is_decimal() {
        return c.cast(ty.machine(), decimal_between(c, from, to, fraction));
    }
    let step = c.unary(Unary::RoundHalfAway, c.mul(c.double(c.sub(to, from)), fraction));
    let between = c.cast(Type::I64, c.add(from, c.cast(Type::I128, step)));
    match ty {
        SqlType::Interval => {
            c.choose(c.eq(fraction, 0), c.select(ranking, rank), c.rank_of_span(c.span_of_micros(between)))
        }
        _ => between,
    }
}

/// Truncated, and exact for a fraction of up to twelve places.
fn decimal_between(c: &Call, from: Value, to: Value, fraction: Value) -> Value {
    const UNIT: i128 = 10_i128.pow(12);
    let units = c.cast(Type::I128, c.unary(Unary::RoundHalfEven, c.mul(fraction, UNIT)));
    // The distance is taken in two parts, so that neither product overflows.
    let [high, low] =
        [Binary::Div, Binary::Rem].map(|op| c.mul(c.sub(c.binary(op, to, UNIT), c.binary(op, from, UNIT)), units));
    let (low, rest) = c.floor_divide(low, UNIT);
    let floor = c.add(from, c.add(high, low));
    c.add(floor, c.cast(Type::I128, c.and(c.lt(floor, 0), c.ne(rest, 0))))
}

/// What [`interpolate`] gave, as the call's result.
fn as_result(c: &Call, point: Value) -> Value {
    if *c.result_type().item() == SqlType::Interval { c.unrank(point, &SqlType::Interval) } else { point }
}

/// The rank is worked out in integers from the decimal that was written, as 0.07 × 100 is over 7 in floating point.
fn discrete(c: &Call, ranking: Ranking, q: f64, from_top: bool) -> Value {
    let text = q.to_string();
    let (whole, places) = text.split_once('.').unwrap_or((&text, ""));
    let places = &places[..places.len().min(MAX_PLACES)];
    let ty = if places.len() <= NARROW_PLACES { Type::I64 } else { Type::I128 };
    let number = |value: i128| c.cast(ty, c.scalar(Scalar::integer(Type::I64, value)));
    let digits = number(format!("{whole}{places}").parse().unwrap_or(0));
    let unit = number(10_i128.pow(places.len() as u32));
    let rank = c.cast(Type::I64, c.div(c.max(c.sub(c.mul(c.cast(ty, ranking.count), digits), 1), 0), unit));
    c.unrank(c.select(ranking, c.counted(rank, ranking.count, from_top)), c.item_type(0))
}
