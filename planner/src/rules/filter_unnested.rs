//! Moves a filter into the unnest or the windows under it, so that dropped elements never become rows.

use petgraph::graph::NodeIndex;

use crate::logical::{LogicalPlan, Operator, Windows};

pub fn rewrite(plan: &mut LogicalPlan, node: NodeIndex) -> Option<()> {
    let Operator::Filter(conditions) = &plan.graph[node] else { return None };
    let (input, mut conditions) = (plan.private_input(node)?, conditions.clone());
    let (Operator::Unnest { filter, .. } | Operator::Window(Windows { filter, .. })) = &mut plan.graph[input] else {
        return None;
    };
    // That stage cannot walk a list for each element, nor wait for a later subquery or a join.
    let facts = conditions.iter().map(|condition| plan.exprs[*condition].facts);
    let moved = facts.take_while(|it| it.list_origin < Some(input) && it.origin <= Some(input) && !it.has_member);
    filter.extend(conditions.drain(..moved.count()));
    plan.reduce_filter(node, conditions);
    Some(())
}
