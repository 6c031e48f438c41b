//! Works out, from the result down, what each operator's rows are needed for. What nothing needs is never read or
//! computed: a column, an aggregate, a whole subquery.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;

use crate::expr::{ExprId, Exprs, Kind, Node};
use crate::logical::{LogicalPlan, Operator, Sort, Windows};

#[derive(Clone, Copy)]
pub struct Need {
    pub expr: ExprId,
    /// Whether it is evaluated for every row, so that a stage that stores it may raise its faults at once.
    pub certain: bool,
}

#[derive(Default)]
pub struct Demand {
    pub consumers: usize,
    /// What is needed of the operator's rows.
    pub results: Vec<Need>,
    /// What it evaluates on its input's rows.
    pub reads: Vec<Need>,
    /// For a join or a union, the same for each input.
    pub sides: Vec<Vec<Need>>,
}

/// The operators that the result needs, each after those that it reads. An operator asks its input only
/// for values that `may_pass`, and computes the others from their arguments.
pub fn demands(plan: &LogicalPlan, may_pass: &dyn Fn(&Node) -> bool) -> BTreeMap<NodeIndex, Demand> {
    let exprs = &plan.exprs;
    let mut pending = BTreeMap::from_iter(plan.graph.node_indices().next_back().map(|root| (root, Demand::default())));
    let mut demands = BTreeMap::new();
    while let Some((node, Demand { consumers, results, .. })) = pending.pop_last() {
        let mut subqueries = vec![];
        let mut split =
            |needs: &[Need], take: &dyn Fn(&Node) -> bool| split_finding(exprs, needs, take, &mut subqueries);
        let operator = &plan.graph[node];
        let results = match operator {
            Operator::Scan { .. } | Operator::Constants { .. } => split(&results, &Node::is_column),
            Operator::Sort(sort) if limits_before_computing(plan, node, sort) => {
                split(&uncertain(&results), &Node::is_column)
            }
            Operator::Sort(sort) if !sort.keeps_all_rows() => split(&uncertain(&results), &|_| true),
            _ => split(&results, &|_| true),
        };
        let earlier = |it: &Node| it.facts.origin < Some(node);
        let reads = match operator {
            Operator::Scan { .. } | Operator::Constants { .. } | Operator::Join(_) | Operator::Union => vec![],
            Operator::Output(columns) => certain(columns),
            Operator::Filter(conditions) if conditions.is_empty() => results.clone(),
            Operator::Filter(conditions) => [uncertain(&results), in_turn(conditions)].concat(),
            Operator::Sort(sort) => {
                [results.clone(), certain(&Vec::from_iter(sort.keys.iter().map(|key| key.0)))].concat()
            }
            Operator::Unnest { lists, filter, .. } => {
                let later = [results.clone(), certain(filter)].concat();
                [certain(lists), split(&uncertain(&later), &earlier)].concat()
            }
            Operator::Window(Windows { keys, filter, tie_breaker, .. }) => {
                let later = uncertain(&[results.clone(), certain(filter)].concat());
                let mut reads = vec![];
                for need in split(&later, &|it| earlier(it) || it.is_column()) {
                    match exprs.window(need.expr).filter(|call| call.window.operator == Some(node)) {
                        Some(call) => {
                            reads.extend(certain(&[&keys[..], &call.inputs()].concat()));
                            reads.extend(certain(&[*tie_breaker]).into_iter().filter(|_| call.sees_ties()));
                        }
                        None => reads.push(need),
                    }
                }
                reads.retain(|need| exprs[need.expr].facts.origin != Some(node));
                reads
            }
            Operator::Group { keys } => {
                let mut reads = certain(keys);
                for (_, parts) in split(&results, &Node::is_column).iter().filter_map(|need| exprs.aggregate(need.expr))
                {
                    let values = parts.inputs.iter().chain(parts.keys);
                    reads.extend(values.map(|expr| Need { expr: *expr, certain: parts.filter.is_none() }));
                    reads.extend(certain(parts.filter.as_slice()));
                }
                reads
            }
        };
        let inputs = plan.inputs(node);
        let sides: Vec<_> = match operator {
            Operator::Join(_) | Operator::Union => {
                let columns = split(&results, &Node::is_column);
                (0..inputs.len()).map(|side| of_side(exprs, operator, &columns, side)).collect()
            }
            _ => vec![],
        };
        for (side, input) in inputs.into_iter().enumerate() {
            // An operator joins for its own `IN (SELECT ...)`, so no expression that holds one is handed down.
            let needs = split(sides.get(side).unwrap_or(&reads), &|it| {
                it.facts.origin <= Some(input) && !it.facts.has_member && may_pass(it)
            });
            let demand = pending.entry(input).or_default();
            demand.results.extend(needs);
            demand.consumers += 1;
        }
        subqueries.into_iter().for_each(|output| _ = pending.entry(output).or_default());
        demands.insert(node, Demand { consumers, results, reads, sides });
    }
    demands
}

/// What a join or a union evaluates on the rows of one input, given which of its `columns` are needed.
fn of_side(exprs: &Exprs, operator: &Operator, columns: &[Need], side: usize) -> Vec<Need> {
    let Operator::Join(join) = operator else {
        return columns.iter().map(|it| Need { expr: exprs[it.expr].arguments[side], ..*it }).collect();
    };
    let own = columns.iter().filter(|it| matches!(exprs[it.expr].kind, Kind::Column { index, .. } if index == side));
    let own = own.map(|it| Need { expr: exprs[it.expr].arguments[0], certain: false });
    join.keys.iter().map(|pair| Need { expr: pair[side], certain: true }).chain(own).collect()
}

/// Whether a LIMIT can be taken straight from a scan, so that the select list is computed for its few rows only.
fn limits_before_computing(plan: &LogicalPlan, node: NodeIndex, sort: &Sort) -> bool {
    let is_flat = |expr: ExprId| !plan.exprs[expr].facts.has_lists;
    let mut inputs = std::iter::successors(plan.input(node), |input| plan.input(*input));
    sort.limit.is_some()
        && sort.keys.iter().all(|(key, _)| is_flat(*key))
        && inputs.all(|input| match &plan.graph[input] {
            Operator::Filter(conditions) => conditions.iter().all(|condition| is_flat(*condition)),
            Operator::Scan { .. } => true,
            _ => false,
        })
}

pub fn certain(exprs: &[ExprId]) -> Vec<Need> {
    exprs.iter().map(|expr| Need { expr: *expr, certain: true }).collect()
}

/// Conditions, each of which guards those after it.
fn in_turn(conditions: &[ExprId]) -> Vec<Need> {
    conditions.iter().enumerate().map(|(index, expr)| Need { expr: *expr, certain: index == 0 }).collect()
}

pub fn uncertain(needs: &[Need]) -> Vec<Need> {
    needs.iter().map(|need| Need { certain: false, ..*need }).collect()
}

/// The largest parts of `needs` that `take` accepts and that could be a column, once each and in order.
pub fn split(exprs: &Exprs, needs: &[Need], take: &dyn Fn(&Node) -> bool) -> Vec<Need> {
    split_finding(exprs, needs, take, &mut vec![])
}

/// As [`split`], noting the subqueries that it passes.
fn split_finding(exprs: &Exprs, needs: &[Need], take: &dyn Fn(&Node) -> bool, found: &mut Vec<NodeIndex>) -> Vec<Need> {
    let mut parts: Vec<Need> = vec![];
    let mut seen = HashMap::<ExprId, Option<usize>>::new();
    let mut pending: Vec<_> = needs.iter().rev().copied().collect();
    while let Some(need) = pending.pop() {
        let node = &exprs[need.expr];
        if let Some(part) = seen.get(&need.expr) {
            part.iter().for_each(|part| parts[*part].certain |= need.certain);
            continue;
        }
        let is_value = node.facts.reads_rows && node.facts.lambdas == 0 && !matches!(node.kind, Kind::Lambda { .. });
        let is_taken = is_value && take(node);
        seen.insert(need.expr, is_taken.then_some(parts.len()));
        match node.kind {
            _ if is_taken => parts.push(need),
            _ if node.facts.origin.is_none() || node.is_column() => {}
            _ => {
                if let Kind::Subquery(output) | Kind::Member(output) = node.kind {
                    found.push(output);
                }
                pending.extend(node.arguments.iter().rev().map(|expr| Need { expr: *expr, certain: false }));
            }
        }
    }
    parts
}
