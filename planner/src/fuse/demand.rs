//! Works out, from the result down, what each operator's rows are needed for. What nothing needs is never read or
//! computed: a column, an aggregate, a whole subquery.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;

use crate::expr::{ExprId, Exprs, Kind, Node, Over};
use crate::logical::{LogicalPlan, Operator, Sort};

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
}

/// The operators that the result needs, each after those that it reads.
pub fn demands(plan: &LogicalPlan) -> BTreeMap<NodeIndex, Demand> {
    let exprs = &plan.exprs;
    let mut pending = BTreeMap::from_iter(plan.graph.node_indices().next_back().map(|root| (root, Demand::default())));
    let mut demands = BTreeMap::new();
    while let Some((node, Demand { consumers, results, .. })) = pending.pop_last() {
        let mut subqueries = vec![];
        let mut split =
            |needs: &[Need], take: &dyn Fn(&Node) -> bool| split_finding(exprs, needs, take, &mut subqueries);
        let operator = &plan.graph[node];
        let results = match operator {
            Operator::Scan { .. } | Operator::Constants { .. } => split(&results, &is_column),
            Operator::Sort(sort) if limits_before_computing(plan, node, sort) => {
                split(&uncertain(&results), &is_column)
            }
            _ => split(&results, &|_| true),
        };
        let earlier = |it: &Node| it.facts.origin < Some(node);
        let reads = match operator {
            Operator::Scan { .. } | Operator::Constants { .. } => vec![],
            Operator::Output(columns) => certain(columns),
            Operator::Filter(predicate) => [uncertain(&results), certain(&[*predicate])].concat(),
            Operator::Sort(sort) => {
                [results.clone(), certain(&Vec::from_iter(sort.keys.iter().map(|key| key.0)))].concat()
            }
            Operator::Unnest { lists, filter, .. } => {
                let later = [results.clone(), certain(filter.as_slice())].concat();
                [certain(lists), split(&uncertain(&later), &earlier)].concat()
            }
            Operator::Group { keys } => {
                let mut reads = certain(keys);
                for (_, parts) in split(&results, &is_column).iter().filter_map(|need| exprs.aggregate(need.expr)) {
                    let values = parts.inputs.iter().chain(parts.keys);
                    reads.extend(values.map(|expr| Need { expr: *expr, certain: parts.filter.is_none() }));
                    reads.extend(certain(parts.filter.as_slice()));
                }
                reads
            }
        };
        if let Some(input) = plan.input(node) {
            let needs = split(&reads, &|it| it.facts.origin <= Some(input));
            let demand = pending.entry(input).or_default();
            demand.results.extend(needs);
            demand.consumers += 1;
        }
        subqueries.into_iter().for_each(|output| _ = pending.entry(output).or_default());
        demands.insert(node, Demand { consumers, results, reads });
    }
    demands
}

/// Whether a LIMIT can be taken straight from a scan, so that the select list is computed for its few rows only.
fn limits_before_computing(plan: &LogicalPlan, node: NodeIndex, sort: &Sort) -> bool {
    let is_flat = |expr: ExprId| !plan.exprs[expr].facts.has_lists;
    let mut inputs = std::iter::successors(plan.input(node), |input| plan.input(*input));
    sort.limit.is_some()
        && sort.keys.iter().all(|(key, _)| is_flat(*key))
        && inputs.all(|input| match plan.graph[input] {
            Operator::Filter(predicate) => is_flat(predicate),
            Operator::Scan { .. } => true,
            _ => false,
        })
}

pub fn certain(exprs: &[ExprId]) -> Vec<Need> {
    exprs.iter().map(|expr| Need { expr: *expr, certain: true }).collect()
}

fn uncertain(needs: &[Need]) -> Vec<Need> {
    needs.iter().map(|need| Need { certain: false, ..*need }).collect()
}

/// Whether an operator makes this: a column, or a group's aggregate.
pub fn is_column(node: &Node) -> bool {
    match &node.kind {
        Kind::Aggregate(aggregate) => aggregate.over != Over::Lists,
        kind => matches!(kind, Kind::Column { .. }),
    }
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
            _ if node.facts.origin.is_none() || is_column(node) => {}
            _ => {
                if let Kind::Subquery(output) = node.kind {
                    found.push(output);
                }
                pending.extend(node.arguments.iter().rev().map(|expr| Need { expr: *expr, certain: false }));
            }
        }
    }
    parts
}
