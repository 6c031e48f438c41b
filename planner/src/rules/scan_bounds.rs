//! Tells a scan the ranges that the filters over it keep, so that it can skip row groups.

use petgraph::graph::NodeIndex;

use crate::ColumnBounds;
use crate::expr::{ExprId, Exprs, Kind};
use crate::logical::{LogicalPlan, Operator};
use crate::types::{SqlType, ticks_per_day};

/// Enough for any filter written by hand; shared parts could make the whole walk exponential.
const MAX_CONJUNCTS: usize = 256;

pub fn rewrite(plan: &mut LogicalPlan, node: NodeIndex) -> Option<()> {
    let Operator::Filter(predicate) = plan.graph[node] else { return None };
    let mut inputs = std::iter::successors(plan.private_input(node), |input| plan.private_input(*input));
    let scan = inputs.find(|input| !matches!(plan.graph[*input], Operator::Filter(_)))?;
    let Operator::Scan { bounds, .. } = &mut plan.graph[scan] else { return None };
    let mut pending = vec![predicate];
    for _ in 0..MAX_CONJUNCTS {
        match plan.exprs.call(pending.pop()?) {
            Some(("and", &[a, b])) => pending.extend([b, a]),
            Some((operator, arguments)) => bounds.extend(bounds_of(&plan.exprs, operator, arguments)),
            None => {}
        }
    }
    Some(())
}

fn bounds_of(exprs: &Exprs, operator: &str, arguments: &[ExprId]) -> Option<ColumnBounds> {
    let constant = |id: &ExprId| exprs.scalar(*id).map(|scalar| scalar.to_i128());
    let (column, operator, values) = match (operator, arguments) {
        ("<", [a, b]) if constant(a).is_some() => (b, ">", &arguments[..1]),
        ("<=", [a, b]) if constant(a).is_some() => (b, ">=", &arguments[..1]),
        (">", [a, b]) if constant(a).is_some() => (b, "<", &arguments[..1]),
        (">=", [a, b]) if constant(a).is_some() => (b, "<=", &arguments[..1]),
        _ => (arguments.first()?, operator, &arguments[1..]),
    };
    let Kind::Column { index: column, .. } = exprs[*column].kind else { return None };
    let is_moment = matches!(&exprs[arguments[0]].ty, SqlType::Temporal(ty) if ticks_per_day(ty).is_some());
    if !is_moment && !exprs[arguments[0]].ty.is_integer() {
        return None;
    }
    let values = values.iter().map(constant).collect::<Option<Vec<_>>>()?;
    let (least, greatest) = (*values.iter().min()?, *values.iter().max()?);
    let (low, high) = match operator {
        "=" | "in" => (least, greatest),
        "<" => (i128::MIN, greatest - 1),
        "<=" => (i128::MIN, greatest),
        ">" => (least + 1, i128::MAX),
        ">=" => (least, i128::MAX),
        _ => return None,
    };
    Some(ColumnBounds { column, low, high })
}
