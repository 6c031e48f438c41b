//! Optional rewrites of the logical plan, and the driver that owns their traversal.
//!
//! Pruning, hoisting out of lambdas and folding a closing sum into its input's stage are no rules: they follow from
//! how expressions are lowered and fused.

mod filter_inputs;
mod filter_unnested;
mod index_smaller;
mod limit_sorted;
mod scan_bounds;
mod select_element;
mod sort_gathered;
mod top_k;
mod top_ranked;
mod trimmed_sum;
mod unobserved_list_order;
mod unobserved_row_order;

use petgraph::graph::NodeIndex;
use segfuse_ir::{Context, Error, Result};

use crate::expr::{ExprId, Exprs};
use crate::logical::LogicalPlan;

enum Rule {
    /// Gives an equal expression, of one whose arguments are rewritten already.
    Expression(fn(&mut Exprs, ExprId) -> Option<ExprId>),
    /// Changes an operator or its neighbours, if it applies. It may remove operators, but adds none.
    Operator(fn(&mut LogicalPlan, NodeIndex) -> Option<()>),
}

const RULES: [(&str, Rule); 12] = [
    ("sort_gathered", Rule::Expression(sort_gathered::rewrite)),
    ("unobserved_list_order", Rule::Expression(unobserved_list_order::rewrite)),
    ("select_element", Rule::Expression(select_element::rewrite)),
    ("trimmed_sum", Rule::Expression(trimmed_sum::rewrite)),
    ("top_k", Rule::Expression(top_k::rewrite)),
    ("limit_sorted", Rule::Operator(limit_sorted::rewrite)),
    ("unobserved_row_order", Rule::Operator(unobserved_row_order::rewrite)),
    ("filter_inputs", Rule::Operator(filter_inputs::rewrite)),
    ("index_smaller", Rule::Operator(index_smaller::rewrite)),
    ("filter_unnested", Rule::Operator(filter_unnested::rewrite)),
    ("top_ranked", Rule::Operator(top_ranked::rewrite)),
    ("scan_bounds", Rule::Operator(scan_bounds::rewrite)),
];

/// Runs each rule once over the plan, and shows `observe` the plan after each.
pub fn rewrite(
    plan: &mut LogicalPlan,
    context: &Context,
    mut observe: impl FnMut(&'static str, &LogicalPlan),
) -> Result<()> {
    let nodes: Vec<_> = plan.graph.node_indices().collect();
    for (name, rule) in RULES {
        context.proceed()?;
        match rule {
            Rule::Expression(rewrite) => rewrite_expressions(plan, name, rewrite)?,
            Rule::Operator(rewrite) => {
                for node in &nodes {
                    plan.graph.contains_node(*node).then(|| rewrite(plan, *node));
                }
            }
        }
        observe(name, plan);
    }
    Ok(())
}

fn rewrite_expressions(
    plan: &mut LogicalPlan,
    name: &str,
    rewrite: fn(&mut Exprs, ExprId) -> Option<ExprId>,
) -> Result<()> {
    let exprs = &mut plan.exprs;
    let mut rewritten: Vec<ExprId> = vec![];
    for id in exprs.ids() {
        let arguments = exprs[id].arguments.iter().map(|argument| rewritten[argument.index()]);
        let is_unchanged = arguments.clone().eq(exprs[id].arguments.iter().copied());
        let current = if is_unchanged { id } else { exprs.with_arguments(id, arguments.collect()) };
        let result = rewrite(exprs, current).unwrap_or(current);
        if exprs[result].ty != exprs[id].ty {
            return Err(Error::internal(format!("the rule {name} changed the type of `{}`", exprs.brief(id))));
        }
        rewritten.push(result);
    }
    for id in plan.graph.node_weights_mut().flat_map(|operator| operator.exprs_mut()) {
        *id = rewritten[id.index()];
    }
    Ok(())
}
