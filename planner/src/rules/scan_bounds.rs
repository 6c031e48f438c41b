//! Tells a scan the ranges that the filters over it keep, so that it can skip row groups.

use petgraph::graph::NodeIndex;

use crate::ColumnBounds;
use crate::expr::{ExprId, Exprs, Kind};
use crate::logical::{LogicalPlan, Operator};
use crate::types::{SqlType, ticks_per_day};

pub fn rewrite(plan: &mut LogicalPlan, node: NodeIndex) -> Option<()> {
    let Operator::Filter(conditions) = &plan.graph[node] else { return None };
    let (scan, conditions) = (plan.under_filters(node)?, plan.exprs.conjuncts(conditions));
    let Operator::Scan { bounds, .. } = &mut plan.graph[scan] else { return None };
    let calls = conditions.into_iter().filter_map(|condition| plan.exprs.call(condition));
    bounds.extend(calls.filter_map(|(operator, arguments)| bounds_of(&plan.exprs, operator, arguments)));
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
