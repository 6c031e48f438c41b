//! Has an inner join index the input that seems to be the smaller.

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use recursive::recursive;

use crate::logical::{Join, Keeps, LogicalPlan, Operator};

/// Guesses, for want of statistics.
const ROWS_OF_A_TABLE: f64 = 1e6;
const KEPT_BY_A_CONDITION: f64 = 0.5;
const ROWS_OF_A_GROUP: f64 = 10.0;
const ELEMENTS_OF_A_LIST: f64 = 10.0;

pub fn rewrite(plan: &mut LogicalPlan, node: NodeIndex) -> Option<()> {
    let Operator::Join(Join { keeps: Keeps::Pairs, .. }) = plan.graph[node] else { return None };
    let mut known = HashMap::new();
    let sizes: Vec<_> = plan.inputs(node).into_iter().map(|input| rows(plan, input, &mut known)).collect();
    let Operator::Join(join) = &mut plan.graph[node] else { return None };
    join.swapped = sizes[0] < sizes[1];
    Some(())
}

#[recursive]
fn rows(plan: &LogicalPlan, node: NodeIndex, known: &mut HashMap<NodeIndex, f64>) -> f64 {
    if let Some(rows) = known.get(&node) {
        return *rows;
    }
    let inputs: Vec<_> = plan.inputs(node).into_iter().map(|input| rows(plan, input, known)).collect();
    let estimate = match &plan.graph[node] {
        Operator::Scan { table, .. } => table.rows.map_or(ROWS_OF_A_TABLE, |rows| rows as f64),
        Operator::Constants { rows, .. } => *rows as f64,
        Operator::Filter(conditions) => conditions.iter().fold(inputs[0], |rows, _| rows * KEPT_BY_A_CONDITION),
        Operator::Group { keys } if keys.is_empty() => 1.0,
        Operator::Group { .. } => inputs[0] / ROWS_OF_A_GROUP,
        Operator::Unnest { lists, .. } => {
            // The length of a `range` is about its greatest constant.
            let bounds = plan.exprs.call(lists[0]).into_iter().flat_map(|(_, arguments)| arguments);
            inputs[0] * bounds.filter_map(|bound| plan.exprs.number(*bound)).fold(ELEMENTS_OF_A_LIST, f64::max)
        }
        Operator::Sort(sort) => sort.limit.map_or(inputs[0], |limit| inputs[0].min(limit as f64)),
        Operator::Join(Join { keeps: Keeps::Rows, .. }) | Operator::Window(_) | Operator::Output(_) => inputs[0],
        Operator::Join(join) if join.keys.is_empty() => inputs[0] * inputs[1],
        Operator::Join(_) => inputs[0].max(inputs[1]),
        Operator::Union => inputs.iter().sum(),
    };
    known.insert(node, estimate);
    estimate
}
