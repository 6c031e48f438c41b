//! Moves a filter into the unnest under it, so that dropped elements never become rows.

use petgraph::graph::NodeIndex;

use crate::logical::{LogicalPlan, Operator};

pub fn rewrite(plan: &mut LogicalPlan, node: NodeIndex) -> Option<()> {
    let Operator::Filter(predicate) = plan.graph[node] else { return None };
    let (input, facts) = (plan.private_input(node)?, plan.exprs[predicate].facts);
    let Operator::Unnest { filter: filter @ None, .. } = &mut plan.graph[input] else { return None };
    // The unnest's stage cannot walk a list for each element, nor wait for a later subquery.
    *filter = Some((facts.list_origin < Some(input) && facts.origin <= Some(input)).then_some(predicate)?);
    plan.bypass(node);
    Some(())
}
