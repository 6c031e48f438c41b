//! Exact quantiles, each by selecting a rank or two.

use segfuse_ir::{Nullable, Op, Result, Scalar, Type, Unary, Value};

use super::Definition::Aggregate;
use super::Method::{Ranked, Whole};
use super::{Aggregation, Bind, Definition, Function};
use crate::bind::Arguments;
use crate::expr::{ExprId, Exprs};
use crate::lower::{Call, Group, Lowered, Ranking};
use crate::types::SqlType;

/// Up to this many places, a quantile's digits times any count of values fit 64 bits.
const NARROW_PLACES: usize = 6;
const MAX_PLACES: usize = 18;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["median"],
        parameters: &["x"],
        doc: "`quantile_cont(x, 0.5)`.",
        example: ("median(y)", "30.0"),
        definition: selected(interpolated, |c, ranking| median(c, ranking).into()),
    },
    Function {
        names: &["quantile_cont", "percentile_cont"],
        parameters: &["x", "q"],
        doc: "The value at position (n - 1) q in order, interpolated: a FLOAT for FLOATs, else a DOUBLE. `q` is a \
              constant from 0 to 1, or a list of them. Written `percentile_cont(q) WITHIN GROUP (ORDER BY x)`; with \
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
        doc: "The median absolute deviation from the median.",
        example: ("mad(x)", "0.5"),
        definition: Aggregate(Aggregation {
            inputs: 1,
            skips_nulls: true,
            bind: interpolated,
            method: Whole { how: "as a selection", expand: mad },
        }),
    },
];

const fn selected(bind: Bind, expand: fn(&Call, Ranking) -> Lowered) -> Definition {
    Aggregate(Aggregation { inputs: 1, skips_nulls: true, bind, method: Ranked(expand) })
}

fn mad(c: &Call, group: &Group) -> Lowered {
    let (centre, ty) = (median(c, c.ranking(&group.rows, c.item_type(0))).value, c.result_type().machine());
    let deviation = move |c: &Call, x: Nullable, _| Nullable { value: c.abs(c.sub(c.cast(ty, x.value), centre)), ..x };
    median(c, c.ranking(&c.map(group.rows.clone(), deviation), c.result_type())).into()
}

fn interpolated(a: &mut Arguments) -> Result<SqlType> {
    a.number(0).map(|ty| ty.floating())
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

fn median(c: &Call, ranking: Ranking) -> Nullable {
    let last = c.sub(ranking.count, 1);
    let fraction = c.choose(c.ne(c.rem(last, 2), 0), c.op(Op::Const(Scalar::float(Type::F64, 0.5))), 0);
    Nullable { value: interpolate(c, ranking, c.div(last, 2), fraction, false), valid: c.gt(ranking.count, 0) }
}

fn continuous(c: &Call, ranking: Ranking, q: Value, from_top: bool) -> Value {
    let position = c.mul(c.double(c.sub(ranking.count, 1)), q);
    let floor = c.unary(Unary::Floor, position);
    let lower = c.cast(Type::I64, if from_top { c.unary(Unary::Ceil, position) } else { floor });
    interpolate(c, ranking, c.counted(lower, ranking.count, from_top), c.sub(position, floor), from_top)
}

/// Between the value of `rank` and the next, `fraction` of the way from the lower one, or from the higher.
fn interpolate(c: &Call, ranking: Ranking, rank: Value, fraction: Value, from_top: bool) -> Value {
    let (low, high) = (c.double(c.select(ranking, rank)), c.double(c.select_next(ranking, rank)));
    let (from, to) = if from_top { (high, low) } else { (low, high) };
    let between = c.add(c.mul(from, c.sub(c.constant(Type::F64, 1), fraction)), c.mul(to, fraction));
    c.cast(c.result_type().machine(), c.choose(c.or(c.eq(fraction, 0), c.eq(low, high)), low, between))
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
