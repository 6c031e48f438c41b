//! Aggregates that are one reduction, or two.

use segfuse_ir::{self as ir, Nullable, Reducer, Reduction, Result, Type, Value};

use super::Definition::Aggregate;
use super::Method::{Count, Merge, Whole};
use super::{Aggregation, Bind, Definition, Function, decimals};
use crate::bind::Arguments;
use crate::lower::{Call, Group, Lowered};
use crate::types::{BIGINT, BOOLEAN, DOUBLE, SqlType};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["count"],
        parameters: &["x?"],
        doc: "The number of values; of `*`, the number of rows.",
        example: ("count(x)", "4"),
        definition: Aggregate(Aggregation { inputs: 1, skips_nulls: true, bind: |_| Ok(BIGINT), method: Count }),
    },
    Function {
        names: &["count_if", "countif"],
        parameters: &["x"],
        doc: "The number of values that are true.",
        example: ("count_if(x > 1)", "3"),
        definition: merged(|a| flag(a).map(|_| BIGINT), |_, inputs, mask| of(Reducer::Sum, inputs[0].value, mask), sum),
    },
    Function {
        names: &["sum"],
        parameters: &["x"],
        doc: "The sum: a DOUBLE for floats. For integers an exact BIGINT (UBIGINT if unsigned), and for decimals one of \
              38 digits, or an error.",
        example: ("sum(x)", "12"),
        definition: merged(
            |a| {
                a.expect(0, "a number", |ty| matches!(ty, SqlType::Machine(_)) || ty.is_decimal()).map(|ty| ty.summed())
            },
            |c, inputs, mask| sums(c, inputs[0].value, mask),
            sum,
        ),
    },
    Function {
        names: &["avg", "mean"],
        parameters: &["x"],
        doc: "The mean: a DOUBLE for numbers; also of dates, times, timestamps and intervals.",
        example: ("avg(x)", "3.0"),
        definition: merged(averaged, sums_and_count, mean),
    },
    Function {
        names: &["product"],
        parameters: &["x"],
        doc: "The product, as a DOUBLE.",
        example: ("product(x)", "28.0"),
        definition: merged(statistic, |c, inputs, mask| of(Reducer::Product, c.double(inputs[0].value), mask), itself),
    },
    Function {
        names: &["min"],
        parameters: &["x", "n?"],
        doc: "The least value; with a constant `n`, a list of the `n` least.",
        example: ("min(x, 2)", "[1, 2]"),
        definition: Aggregate(Aggregation {
            inputs: 1,
            skips_nulls: true,
            bind: |a| extreme_type(a, &LEAST),
            method: Merge { partials: |c, inputs, mask| ranked(c, Reducer::Min, inputs, mask), finish: itself },
        }),
    },
    Function {
        names: &["max"],
        parameters: &["x", "n?"],
        doc: "The greatest value; with a constant `n`, a list of the `n` greatest.",
        example: ("max(x)", "7"),
        definition: Aggregate(Aggregation {
            inputs: 1,
            skips_nulls: true,
            bind: |a| extreme_type(a, &GREATEST),
            method: Merge { partials: |c, inputs, mask| ranked(c, Reducer::Max, inputs, mask), finish: itself },
        }),
    },
    Function {
        names: &["bool_and"],
        parameters: &["x"],
        doc: "Whether all values are true.",
        example: ("bool_and(x > 1)", "false"),
        definition: merged(flag, |c, inputs, mask| of(Reducer::Min, c.cast(Type::Bool, inputs[0].value), mask), itself),
    },
    Function {
        names: &["bool_or"],
        parameters: &["x"],
        doc: "Whether any value is true.",
        example: ("bool_or(x > 1)", "true"),
        definition: merged(flag, |c, inputs, mask| of(Reducer::Max, c.cast(Type::Bool, inputs[0].value), mask), itself),
    },
];

/// `min(x, n)`, which does not merge as `min(x)` does.
static LEAST: Aggregation = Aggregation {
    inputs: 1,
    skips_nulls: true,
    bind: |a| a.comparable(0),
    method: Whole { how: "as a top-k", expand: |c, group| extremes(c, group, false) },
};

static GREATEST: Aggregation =
    Aggregation { method: Whole { how: "as a top-k", expand: |c, group| extremes(c, group, true) }, ..LEAST };

/// The value of a scalar subquery's one row.
pub static ONLY: Aggregation = Aggregation {
    inputs: 1,
    skips_nulls: false,
    bind: |a| Ok(a.ty(0)),
    method: Merge {
        partials: |c, inputs, rows| {
            let mask = c.and(rows, inputs[0].valid);
            let reducer = if c.type_of(inputs[0].value) == Type::I128 { Reducer::Sum } else { Reducer::Max };
            [vec![Reduction::count(rows), Reduction::count(mask)], of(reducer, inputs[0].value, mask)].concat()
        },
        finish: |c, results| {
            c.fail(c.gt(results[0], 1), "a scalar subquery gave more than one row");
            Nullable { value: results[2], valid: c.gt(results[1], 0) }
        },
    },
};

/// An aggregate of one input that merges.
pub const fn merged(
    bind: Bind,
    partials: fn(&Call, &[Nullable], Value) -> Vec<Reduction>,
    finish: fn(&Call, &[Value]) -> Nullable,
) -> Definition {
    Aggregate(Aggregation { inputs: 1, skips_nulls: true, bind, method: Merge { partials, finish } })
}

/// A DOUBLE from numbers.
pub fn statistic(a: &mut Arguments) -> Result<SqlType> {
    (0..a.len()).try_for_each(|index| a.number(index).map(drop)).map(|()| DOUBLE)
}

fn flag(a: &mut Arguments) -> Result<SqlType> {
    a.expect(0, "a BOOLEAN", |ty| *ty == BOOLEAN).map(|_| BOOLEAN)
}

fn extreme_type(a: &mut Arguments, several: &'static Aggregation) -> Result<SqlType> {
    let ty = a.comparable(0)?;
    if a.len() == 1 {
        return Ok(ty);
    }
    a.variant = Some(several);
    constant_count(a, 1).map(|()| ty.list())
}

/// Checks the `n` of an aggregate that gives `n` values.
pub fn constant_count(a: &mut Arguments, index: usize) -> Result<()> {
    let id = a.values[index];
    match a.exprs().whole_number(id) {
        Some(1..=0xFFFF_FFFF) => Ok(()),
        _ => Err(a.wrong_value(index, "a constant count from 1 to 4294967295")),
    }
}

/// What [`constant_count`] checked.
pub fn count_at(c: &Call, index: usize) -> Value {
    c.scalar(ir::Scalar::integer(Type::I64, c.exprs.whole_number(c.arguments()[index]).unwrap_or(0)))
}

fn of(reducer: Reducer, value: Value, mask: Value) -> Vec<Reduction> {
    vec![Reduction { reducer, value, mask }]
}

fn ranked(c: &Call, reducer: Reducer, inputs: &[Nullable], mask: Value) -> Vec<Reduction> {
    of(reducer, c.wide_rank(inputs[0].value, c.result_type()), mask)
}

fn itself(c: &Call, results: &[Value]) -> Nullable {
    c.present(c.unrank(results[0], c.result_type()))
}

/// A sum of 128-bit values may wrap, which a rough sum beside it shows.
fn sums(c: &Call, value: Value, mask: Value) -> Vec<Reduction> {
    let rough = (c.type_of(value) == Type::I128).then(|| c.double(value));
    [value].into_iter().chain(rough).flat_map(|value| of(Reducer::Sum, value, mask)).collect()
}

fn check_wrapping(c: &Call, sums: &[Value]) {
    sums[1..].iter().for_each(|rough| c.overflow(c.not(c.is_within(*rough, i128::MAX)), "a sum"));
}

fn averaged(a: &mut Arguments) -> Result<SqlType> {
    match a.ty(0) {
        ty if ty.is_decimal() => Ok(DOUBLE),
        ty if ty.is_temporal() => a.continuous_time(0),
        _ => statistic(a),
    }
}

fn sums_and_count(c: &Call, inputs: &[Nullable], mask: Value) -> Vec<Reduction> {
    let sums = match c.result_type() {
        SqlType::Interval => {
            c.span(inputs[0].value).parts().iter().flat_map(|it| of(Reducer::Sum, *it, mask)).collect()
        }
        _ => sums(c, inputs[0].value, mask),
    };
    [sums, vec![Reduction::count(mask)]].concat()
}

fn mean(c: &Call, results: &[Value]) -> Nullable {
    let (sums, count) = (&results[..results.len() - 1], results[results.len() - 1]);
    c.present(match (c.item_type(0), sums) {
        (SqlType::Interval, &[months, days, micros]) => c.interval(c.mean_span([months, days, micros], count)),
        (ty @ SqlType::Temporal(_), _) => {
            let count = c.cast(Type::I128, count);
            c.cast(ty.machine(), c.floor_divide(c.add(sums[0], c.div(c.sub(count, 1), 2)), count).0)
        }
        (SqlType::Decimal { scale, .. }, _) => {
            check_wrapping(c, sums);
            c.div(c.double(sums[0]), c.mul(c.double(count), 10_i128.pow((*scale).into())))
        }
        _ => c.div(c.double(sums[0]), c.double(count)),
    })
}

fn sum(c: &Call, results: &[Value]) -> Nullable {
    check_wrapping(c, results);
    c.present(narrow_sum(c, results[0]))
}

/// An exact sum in the type of the call's result.
pub fn narrow_sum(c: &Call, sum: Value) -> Value {
    let (value, fits) = c.narrow(sum, c.result_type().machine());
    c.overflow(c.or(c.not(fits), decimals::overflows(c, value)), "a sum");
    value
}

fn extremes(c: &Call, group: &Group, descending: bool) -> Lowered {
    let top = c.top(&group.rows.clone().without_nulls(), c.item_type(0), descending, count_at(c, 1));
    c.only_if(c.gt(top.len, 0), top.into())
}
