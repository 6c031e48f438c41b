//! Joins a LIMIT to the ORDER BY under it, so that only the first rows are sorted.

use petgraph::graph::NodeIndex;

use crate::logical::{LogicalPlan, Operator, Sort};

pub fn rewrite(plan: &mut LogicalPlan, node: NodeIndex) -> Option<()> {
    let input = plan.private_input(node)?;
    let (Operator::Sort(outer), Operator::Sort(inner)) = (&plan.graph[node], &plan.graph[input]) else { return None };
    // Sorts are stable, so the inner keys break the outer keys' ties.
    let keys = inner.keeps_all_rows().then(|| [&outer.keys[..], &inner.keys].concat())?;
    plan.graph[node] = Operator::Sort(Sort { keys, ..*outer });
    plan.bypass(input);
    Some(())
}
