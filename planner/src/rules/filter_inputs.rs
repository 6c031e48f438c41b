//! Moves a filter into the join or the union under it, and on down from there.

use petgraph::graph::NodeIndex;
use recursive::recursive;

use crate::logical::{LogicalPlan, Operator};

#[recursive]
pub fn rewrite(plan: &mut LogicalPlan, node: NodeIndex) -> Option<()> {
    let Operator::Filter(conditions) = &plan.graph[node] else { return None };
    let (input, conditions) = (plan.under_filters(node)?, conditions.clone());
    if conditions.is_empty() || !matches!(plan.graph[input], Operator::Join(_) | Operator::Union) {
        return None;
    }
    let rest = plan.absorb(input, &conditions);
    plan.reduce_filter(node, rest);
    plan.inputs(input).into_iter().for_each(|filter| _ = rewrite(plan, filter));
    Some(())
}
