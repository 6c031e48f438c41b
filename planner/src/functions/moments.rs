//! Aggregates built on co-moments, which backends accumulate by a stable method.

use segfuse_ir::{Nullable, Reducer, Reduction, Unary, Value};

use super::Definition::Aggregate;
use super::Method::Merge;
use super::totals::{merged, statistic};
use super::{Aggregation, Definition, Function};
use crate::lower::Call;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["var_samp", "variance"],
        parameters: &["x"],
        doc: "The sample variance; NULL for one value.",
        example: ("round(var_samp(x), 3)", "7.333"),
        definition: merged(statistic, co_moment, sample),
    },
    Function {
        names: &["var_pop"],
        parameters: &["x"],
        doc: "The population variance.",
        example: ("round(var_pop(x), 3)", "5.5"),
        definition: merged(statistic, co_moment, population),
    },
    Function {
        names: &["stddev_samp", "stddev"],
        parameters: &["x"],
        doc: "The sample standard deviation; NULL for one value.",
        example: ("round(stddev_samp(x), 3)", "2.708"),
        definition: merged(statistic, co_moment, |c, results| root(c, sample(c, results))),
    },
    Function {
        names: &["stddev_pop"],
        parameters: &["x"],
        doc: "The population standard deviation.",
        example: ("round(stddev_pop(x), 3)", "2.345"),
        definition: merged(statistic, co_moment, |c, results| root(c, population(c, results))),
    },
    Function {
        names: &["covar_samp"],
        parameters: &["x", "y"],
        doc: "The sample covariance of the pairs with no NULL; NULL for one pair.",
        example: ("round(covar_samp(x, y), 3)", "-13.333"),
        definition: of_pairs(co_moment, sample),
    },
    Function {
        names: &["covar_pop"],
        parameters: &["x", "y"],
        doc: "The population covariance of the pairs with no NULL.",
        example: ("round(covar_pop(x, y), 3)", "-10.0"),
        definition: of_pairs(co_moment, population),
    },
    Function {
        names: &["corr"],
        parameters: &["x", "y"],
        doc: "Pearson's correlation of the pairs with no NULL; NaN if either side is constant.",
        example: ("round(corr(x, y), 3)", "-0.381"),
        definition: of_pairs(
            |c, inputs, mask| [inputs, &inputs[..1], &inputs[1..]].map(|inputs| co_moment(c, inputs, mask)[0]).into(),
            |c, results| {
                let [x, y] = [results[1], results[2]].map(|moment| c.unary(Unary::Sqrt, moment));
                c.present(c.div(results[0], c.mul(x, y)))
            },
        ),
    },
];

const fn of_pairs(
    partials: fn(&Call, &[Nullable], Value) -> Vec<Reduction>,
    finish: fn(&Call, &[Value]) -> Nullable,
) -> Definition {
    Aggregate(Aggregation { inputs: 2, skips_nulls: true, bind: statistic, method: Merge { partials, finish } })
}

/// Of the first input with the last, then the count.
fn co_moment(c: &Call, inputs: &[Nullable], mask: Value) -> Vec<Reduction> {
    let [value, other] = [inputs[0], inputs[inputs.len() - 1]].map(|input| c.double(input.value));
    vec![Reduction { reducer: Reducer::CoMoment(other), value, mask }, Reduction::count(mask)]
}

fn population(c: &Call, results: &[Value]) -> Nullable {
    c.present(c.div(results[0], c.double(results[1])))
}

fn sample(c: &Call, results: &[Value]) -> Nullable {
    Nullable { value: c.div(results[0], c.double(c.sub(results[1], 1))), valid: c.gt(results[1], 1) }
}

fn root(c: &Call, variance: Nullable) -> Nullable {
    Nullable { value: c.unary(Unary::Sqrt, variance.value), ..variance }
}
