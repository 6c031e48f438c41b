//! Drops an ORDER BY under a grouping that has no aggregate that observes order.

use petgraph::graph::NodeIndex;

use crate::expr::Over;
use crate::logical::{LogicalPlan, Operator};

pub fn rewrite(plan: &mut LogicalPlan, node: NodeIndex) -> Option<()> {
    let Operator::Group { .. } = plan.graph[node] else { return None };
    let sort = plan.under_filters(node)?;
    let is_whole_sort = matches!(&plan.graph[sort], Operator::Sort(sort) if sort.keeps_all_rows());
    let observes =
        |id| plan.exprs.aggregate(id).is_some_and(|(it, _)| it.over == Over::Groups(node) && it.order.is_some());
    (is_whole_sort && !plan.exprs.ids().any(observes)).then(|| plan.bypass(sort))
}
