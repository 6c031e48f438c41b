//! Finds `row_number() OVER (...) <= k` and its kin, so that only the first rows of each partition are sorted.

use petgraph::graph::NodeIndex;

use crate::expr::{ExprId, Exprs};
use crate::logical::{LogicalPlan, Operator};
use crate::window::{Way, WindowCall};

pub fn rewrite(plan: &mut LogicalPlan, node: NodeIndex) -> Option<()> {
    let Operator::Window(windows) = &mut plan.graph[node] else { return None };
    let exprs = &plan.exprs;
    let own = |id: ExprId| exprs.window(id).filter(|call| call.window.operator == Some(node));
    let is_rank = |call: WindowCall| !call.parts.order.is_empty() && matches!(call.name(), "row_number" | "rank");
    let limits = exprs.conjuncts(&windows.filter).into_iter().filter_map(|condition| upper_limit(exprs, condition));
    let (rank, limit) = limits.filter(|(value, _)| own(*value).is_some_and(is_rank)).min_by_key(|(_, limit)| *limit)?;

    let order = own(rank)?.order();
    let ignores_the_rest = |call: WindowCall| {
        call.way() == Way::Whole || call.order() == order && matches!(call.name(), "row_number" | "rank" | "dense_rank")
    };
    windows.top = exprs.ids().filter_map(own).all(ignores_the_rest).then_some((rank, limit));
    Some(())
}

/// A value, and the greatest that it can be where `condition` holds.
fn upper_limit(exprs: &Exprs, condition: ExprId) -> Option<(ExprId, i64)> {
    let (value, limit) = match exprs.call(condition)? {
        ("<=" | "=", &[value, limit]) if let Some(limit) = exprs.whole_number(limit) => (value, limit),
        (">=" | "=", &[limit, value]) => (value, exprs.whole_number(limit)?),
        ("<", &[value, limit]) | (">", &[limit, value]) => (value, exprs.whole_number(limit)? - 1),
        _ => return None,
    };
    Some((value, limit.max(1).try_into().ok()?))
}
