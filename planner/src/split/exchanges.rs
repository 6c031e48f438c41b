//! Follows where each operator's rows lie, and so finds where they must change hands, or why they cannot.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use segfuse_ir::{Error, ErrorKind, Result};

use crate::expr::{ExprId, Exprs, Kind, Node};
use crate::fuse::{Demand, is_portable, merges, window_calls};
use crate::logical::{Join, Keeps, LogicalPlan, Operator, Sort, Windows};

/// Aggregates that need no order of the rows, but to settle ties.
const ORDER_SETTLES_TIES: [&str; 4] = ["arg_min", "arg_max", "mode", "any_value"];

/// How rows change hands.
#[derive(Clone)]
pub enum Exchange {
    /// All go to one place, from which any reader gets them.
    Whole,
    /// So do those that this sort keeps of each block.
    Top(Sort),
    /// They stay in blocks.
    Blocks,
    /// Those with equal keys come together.
    Keys(Vec<ExprId>),
    /// Each block is aggregated, and the states of a group come together.
    States,
}

#[derive(Default)]
pub struct Exchanges {
    /// Between an operator and the input with this position.
    pub before: HashMap<(NodeIndex, usize), Exchange>,
    /// Between an operator and all its readers.
    pub after: HashMap<NodeIndex, Exchange>,
}

/// Rows that lie in blocks or buckets.
#[derive(Clone, Default)]
struct Spread {
    /// All rows that agree in these lie together.
    dealt_by: Option<Vec<ExprId>>,
    /// Whether they are groups, and so are taken to be few enough for one place.
    are_groups: bool,
}

impl Exchanges {
    pub fn of(plan: &LogicalPlan, demands: &BTreeMap<NodeIndex, Demand>, in_blocks: &[usize]) -> Result<Self> {
        let mut walk = Walk { plan, exprs: &plan.exprs, demands, found: Self::default() };
        let mut spreads = HashMap::<NodeIndex, Option<Spread>>::new();
        for (&node, demand) in demands {
            let inputs: Vec<_> = plan.inputs(node).iter().map(|input| spreads[input].clone()).collect();
            let mut spread = match (&plan.graph[node], inputs.first().cloned().flatten()) {
                (Operator::Scan { table, .. }, _) => in_blocks.contains(&table.id).then(Spread::default),
                (Operator::Join(join), _) => walk.join(node, join, [inputs[0].clone(), inputs[1].clone()])?,
                (Operator::Union, _) => walk.union(node, &inputs),
                (Operator::Output(_), input) if demands.keys().next_back() != Some(&node) => {
                    walk.subquery(node, input)?
                }
                (_, None) => None,
                (Operator::Group { keys }, Some(input)) => walk.group(node, keys, input)?,
                (Operator::Window(windows), Some(input)) => walk.windows(node, windows, input)?,
                (Operator::Sort(sort), _) => walk.sort(node, sort),
                (Operator::Unnest { .. }, Some(input)) => Some(Spread { are_groups: false, ..input }),
                (_, input) => input,
            };
            if demand.consumers > 1 && !walk.is_repeatable(node) {
                walk.found.after.insert(node, if spread.is_some() { Exchange::Blocks } else { Exchange::Whole });
                spread.iter_mut().for_each(|spread| spread.dealt_by = None);
            }
            spreads.insert(node, spread);
        }
        Ok(walk.found)
    }
}

/// Each method gives the spread of an operator's rows: none if they are in one place.
struct Walk<'a> {
    plan: &'a LogicalPlan,
    exprs: &'a Exprs,
    demands: &'a BTreeMap<NodeIndex, Demand>,
    found: Exchanges,
}

impl Walk<'_> {
    fn exchange(&mut self, node: NodeIndex, exchange: Exchange) {
        self.found.before.insert((node, 0), exchange);
    }

    /// Whether several pieces may each compute the rows of `node`. Sums and ties could come out differently.
    fn is_repeatable(&self, node: NodeIndex) -> bool {
        std::iter::successors(Some(node), |node| self.plan.input(*node)).all(|node| {
            use Operator::*;
            matches!(self.plan.graph[node], Scan { .. } | Constants { .. } | Filter(_) | Unnest { .. })
        })
    }

    fn group(&mut self, node: NodeIndex, keys: &[ExprId], input: Spread) -> Result<Option<Spread>> {
        let exprs = self.exprs;
        let columns = crate::fuse::split(exprs, &self.demands[&node].results, &Node::is_column);
        let aggregates = columns.iter().filter_map(|need| Some((need.expr, exprs.aggregate(need.expr)?.0)));
        let mut unmerged = None;
        for (id, aggregate) in aggregates {
            // The one row of a scalar subquery: a second is enough to show that there are more.
            if aggregate.function.name == "only" {
                return Ok(self.sort(node, &Sort { keys: vec![], offset: 0, limit: Some(2) }));
            }
            let is_by_row_order = aggregate.order.as_ref().is_some_and(Vec::is_empty) && !aggregate.distinct;
            if is_by_row_order && !ORDER_SETTLES_TIES.contains(&aggregate.function.name) {
                return Err(self.unordered(id));
            }
            unmerged = unmerged.or((!merges(aggregate)).then_some(id));
        }
        let by_states = unmerged.is_none() && keys.iter().all(|key| is_portable(&exprs[*key]));
        if keys.is_empty() {
            let Some(id) = unmerged.filter(|_| !input.are_groups) else {
                self.exchange(node, if by_states { Exchange::States } else { Exchange::Whole });
                return Ok(None);
            };
            let is_distinct = exprs.aggregate(id).is_some_and(|(aggregate, _)| aggregate.distinct);
            return Err(self.needs_all_rows(id, "GROUP BY").with_help(match is_distinct {
                true => "aggregate a subquery with SELECT DISTINCT instead",
                false => "without keys, only counts, sums, means, extremes and moments are split",
            }));
        }
        let dealt_by =
            self.deal(node, keys, input, if by_states { Exchange::States } else { Exchange::Keys(keys.to_vec()) });
        let column = |key: &ExprId| {
            let kind = Kind::Column { operator: node, index: keys.iter().position(|other| other == key)? };
            exprs.ids().find(|id| exprs[*id].kind == kind)
        };
        Ok(Some(Spread { dealt_by: dealt_by.iter().map(column).collect(), are_groups: true }))
    }

    fn windows(&mut self, node: NodeIndex, windows: &Windows, input: Spread) -> Result<Option<Spread>> {
        let calls = window_calls(self.exprs, node, windows, &self.demands[&node]);
        let Some(first) = calls.first() else { return Ok(Some(input)) };
        if windows.keys.is_empty() && !input.are_groups {
            return Err(self.needs_all_rows(first.id, "PARTITION BY"));
        }
        let by_row_order = calls.iter().find(|call| {
            let aggregate = self.exprs.aggregate(call.parts.function).map(|(aggregate, _)| aggregate);
            let has_own_order = aggregate.is_some_and(|it| {
                it.distinct
                    || it.order.as_ref().is_some_and(|order| !order.is_empty())
                    || ORDER_SETTLES_TIES.contains(&it.function.name)
            });
            call.parts.order.is_empty() && (call.counts_rows() || call.sees_ties() && !has_own_order)
        });
        if let Some(call) = by_row_order {
            return Err(self.unordered(call.id));
        }
        if windows.keys.is_empty() {
            self.exchange(node, Exchange::Whole);
            return Ok(None);
        }
        let are_groups = input.are_groups;
        let dealt_by = self.deal(node, &windows.keys, input, Exchange::Keys(windows.keys.clone()));
        Ok(Some(Spread { dealt_by: Some(dealt_by), are_groups }))
    }

    /// Brings rows with equal `keys` together, unless they are already. Gives the keys by which they are then dealt.
    fn deal(&mut self, node: NodeIndex, keys: &[ExprId], input: Spread, exchange: Exchange) -> Vec<ExprId> {
        input.dealt_by.filter(|dealt_by| dealt_by.iter().all(|key| keys.contains(key))).unwrap_or_else(|| {
            self.exchange(node, exchange);
            keys.to_vec()
        })
    }

    fn sort(&mut self, node: NodeIndex, sort: &Sort) -> Option<Spread> {
        let limit = sort.limit.map(|limit| limit.saturating_add(sort.offset).min(i64::MAX as u64));
        let top = limit.map(|_| Exchange::Top(Sort { keys: sort.keys.clone(), offset: 0, limit }));
        self.exchange(node, top.unwrap_or(Exchange::Whole));
        None
    }

    fn subquery(&mut self, node: NodeIndex, input: Option<Spread>) -> Result<Option<Spread>> {
        if input.is_some_and(|input| !input.are_groups) {
            let error = refusal("every block would need all the rows of a subquery".into());
            return Err(error.with_help("a subquery with DISTINCT, GROUP BY or LIMIT is taken to be small"));
        }
        self.exchange(node, Exchange::Whole);
        Ok(None)
    }

    fn union(&mut self, node: NodeIndex, inputs: &[Option<Spread>]) -> Option<Spread> {
        inputs.iter().flatten().next()?;
        self.exchange(node, Exchange::Blocks);
        Some(Spread { dealt_by: None, are_groups: inputs.iter().flatten().all(|input| input.are_groups) })
    }

    /// One input stays where it lies, and gets all of the other.
    fn join(&mut self, node: NodeIndex, join: &Join, inputs: [Option<Spread>; 2]) -> Result<Option<Spread>> {
        // Rows that look up their own pairs by their number do so in the piece that found those.
        let filter = self.plan.inputs(node)[0];
        let is_number = |id: ExprId| self.exprs[id].kind == Kind::Column { operator: filter, index: 0 };
        if inputs.iter().all(Option::is_none) || join.keys.iter().any(|pair| is_number(pair[0])) {
            return Ok(inputs[0].clone());
        }
        let is_numbered = self.demands[&node].sides[0].iter().any(|need| is_number(need.expr));
        let size = |input: &Option<Spread>| input.as_ref().map(|input| !input.are_groups);
        let stays = usize::from(join.keeps == Keeps::Pairs && !is_numbered && size(&inputs[1]) > size(&inputs[0]));
        if size(&inputs[1 - stays]) == Some(true) {
            let error = refusal(match size(&inputs[stays]) {
                Some(true) => "both sides of a join are rows of a Dataset".into(),
                _ => "a join keeps rows by whether they match in any block of a Dataset".into(),
            });
            return Err(error.with_help(
                "the side that is looked up must be a table in memory, or have DISTINCT, GROUP BY or LIMIT",
            ));
        }
        self.found.before.insert((node, 1 - stays), Exchange::Whole);
        Ok(inputs[stays].as_ref().map(|input| Spread { dealt_by: None, are_groups: input.are_groups }))
    }

    fn needs_all_rows(&self, id: ExprId, clause: &str) -> Error {
        let reason = format!("`{}` has no {clause}, and would need every row in one place", self.exprs.brief(id));
        refusal(reason).at(&self.exprs[id].place)
    }

    fn unordered(&self, id: ExprId) -> Error {
        let reason = format!("`{}` depends on the order of the rows, and a Dataset keeps none", self.exprs.brief(id));
        refusal(reason).at(&self.exprs[id].place).with_help("give it an ORDER BY")
    }
}

fn refusal(reason: String) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the query cannot be split: {reason}"))
}
