//! The logical plan: a DAG of the operators that change which rows there are.

use std::fmt::{self, Display, Formatter};

use arrow::array::ArrayRef;
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::NodeIndex;
use petgraph::stable_graph::StableDiGraph;

use crate::expr::{Direction, ExprId, Exprs};
use crate::{ColumnBounds, Table};

pub enum Operator {
    Scan {
        table: Table,
        bounds: Vec<ColumnBounds>,
    },
    Constants {
        rows: usize,
        columns: Vec<ArrayRef>,
    },
    /// Applies each condition in turn. Its one column is each row's position among those of its input, on which the
    /// filters of a shared input agree.
    Filter(Vec<ExprId>),
    /// Its columns are the keys. Its aggregates are the expressions that name it.
    Group {
        keys: Vec<ExprId>,
    },
    /// Its columns are each list's element, then the position from one.
    Unnest {
        lists: Vec<ExprId>,
        ordinality: bool,
        filter: Vec<ExprId>,
    },
    Window(Windows),
    Join(Join),
    /// The rows of its inputs, end to end. Its columns have an argument for each input.
    Union,
    Sort(Sort),
    /// The result of the query, or of a scalar subquery.
    Output(Vec<ExprId>),
}

/// Columns 0 and 1 are the value of their argument in that input. Each input is a filter of the join's own.
pub struct Join {
    pub keeps: Keeps,
    /// Each is over the rows of the two inputs. With none, all pairs of rows match.
    pub keys: Vec<[ExprId; 2]>,
    /// The column that says whether a row of the first input matched.
    pub matched: ExprId,
    /// Whether backends should index the first input instead of the second.
    pub swapped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeps {
    /// The pairs of rows that match.
    Pairs,
    /// Those, and the first input's rows that match nothing.
    PairsAndRest,
    /// Each row of the first input, once.
    Rows,
}

/// Gives each row the values of the windows that name this operator, which all have one partitioning.
pub struct Windows {
    pub keys: Vec<ExprId>,
    /// Its columns: the row's position in the input, and whether it has passed `filter`.
    pub row: ExprId,
    pub kept: ExprId,
    /// What puts peers in order: the `row` of the block's first such operator, since each one shuffles the rows.
    pub tie_breaker: ExprId,
    pub filter: Vec<ExprId>,
    /// A rank, and the highest value of it that `filter` lets through.
    pub top: Option<(ExprId, i64)>,
}

#[derive(Clone)]
pub struct Sort {
    pub keys: Vec<(ExprId, Direction)>,
    pub offset: u64,
    pub limit: Option<u64>,
}

impl Sort {
    pub fn keeps_all_rows(&self) -> bool {
        self.offset == 0 && self.limit.is_none()
    }
}

impl Operator {
    pub fn exprs_mut(&mut self) -> Vec<&mut ExprId> {
        match self {
            Self::Scan { .. } | Self::Constants { .. } | Self::Union => vec![],
            Self::Filter(exprs) | Self::Group { keys: exprs } | Self::Output(exprs) => exprs.iter_mut().collect(),
            Self::Window(Windows { keys, filter, top, .. }) => {
                keys.iter_mut().chain(filter).chain(top.iter_mut().map(|(rank, _)| rank)).collect()
            }
            Self::Join(join) => join.keys.iter_mut().flatten().collect(),
            Self::Unnest { lists, filter, .. } => lists.iter_mut().chain(filter).collect(),
            Self::Sort(sort) => sort.keys.iter_mut().map(|(key, _)| key).collect(),
        }
    }

    /// One line in the user's terms.
    pub fn describe(&self, exprs: &Exprs, print: impl Fn(&Exprs, ExprId) -> String) -> String {
        let joined = |ids: &[ExprId], by| ids.iter().map(|id| print(exprs, *id)).collect::<Vec<_>>().join(by);
        let list = |ids: &[ExprId]| joined(ids, ", ");
        let only = |ids: &[ExprId]| if ids.is_empty() { String::new() } else { format!(" where {}", list(ids)) };
        match self {
            Self::Scan { table, bounds } => format!("scan {}{}", table.name, table.describe(bounds)),
            Self::Constants { rows, .. } => format!("values ({rows})"),
            Self::Filter(conditions) if conditions.is_empty() => "all rows".into(),
            Self::Filter(conditions) => format!("filter {}", list(conditions)),
            Self::Group { keys } if keys.is_empty() => "group all rows".into(),
            Self::Group { keys } => format!("group by {}", list(keys)),
            Self::Unnest { lists, filter, .. } => format!("unnest {}{}", list(lists), only(filter)),
            Self::Window(Windows { keys, filter, top, .. }) => {
                let keys = if keys.is_empty() { "all rows".into() } else { format!("partitions by {}", list(keys)) };
                let top = top.map(|(_, top)| format!(", each one's top {top}")).unwrap_or_default();
                format!("windows over {keys}{}{top}", only(filter))
            }
            Self::Join(Join { keeps, keys, .. }) => {
                let keys: Vec<_> = keys.iter().map(|pair| joined(pair, " = ")).collect();
                let kind = match keeps {
                    Keeps::Pairs => "inner join",
                    Keeps::PairsAndRest => "left join",
                    Keeps::Rows => "look for a match",
                };
                format!("{kind} on {}", if keys.is_empty() { "all pairs".into() } else { keys.join(", ") })
            }
            Self::Union => "union all".into(),
            Self::Sort(Sort { keys, offset, limit }) => {
                let keys: Vec<_> =
                    keys.iter().map(|(key, direction)| format!("{}{direction}", print(exprs, *key))).collect();
                let clauses = [
                    (!keys.is_empty()).then(|| format!("order by {}", keys.join(", "))),
                    limit.map(|limit| format!("limit {limit}")),
                    (*offset > 0).then(|| format!("offset {offset}")),
                ];
                clauses.into_iter().flatten().collect::<Vec<_>>().join(" ")
            }
            Self::Output(columns) => format!("output {}", list(columns)),
        }
    }
}

/// Edges lead from an operator to its consumers. An operator's number is higher than those of all that it reads, so
/// the last one is the result.
#[derive(Default)]
pub struct LogicalPlan {
    pub graph: StableDiGraph<Operator, ()>,
    pub exprs: Exprs,
}

impl LogicalPlan {
    pub fn add(&mut self, operator: Operator, inputs: impl IntoIterator<Item = NodeIndex>) -> NodeIndex {
        let node = self.graph.add_node(operator);
        inputs.into_iter().for_each(|input| _ = self.graph.add_edge(input, node, ()));
        node
    }

    /// Adds a join or a union. Each input gets a filter of its own, for the conditions that move there.
    pub fn add_over_filters(&mut self, operator: Operator, inputs: &[NodeIndex]) -> NodeIndex {
        let filters: Vec<_> = inputs.iter().map(|input| self.add(Operator::Filter(vec![]), [*input])).collect();
        self.add(operator, filters)
    }

    /// In the order in which they were given.
    pub fn inputs(&self, node: NodeIndex) -> Vec<NodeIndex> {
        let mut inputs: Vec<_> = self.graph.neighbors_directed(node, Incoming).collect();
        inputs.sort();
        inputs
    }

    /// The input of an operator that has one.
    pub fn input(&self, node: NodeIndex) -> Option<NodeIndex> {
        self.graph.neighbors_directed(node, Incoming).next()
    }

    /// The input of `node`, if nothing else reads it.
    pub fn private_input(&self, node: NodeIndex) -> Option<NodeIndex> {
        self.input(node).filter(|input| self.graph.neighbors_directed(*input, Outgoing).count() == 1)
    }

    /// The first operator under `node` that is no filter, if nothing else reads it or those between.
    pub fn under_filters(&self, node: NodeIndex) -> Option<NodeIndex> {
        let mut inputs = std::iter::successors(self.private_input(node), |input| self.private_input(*input));
        inputs.find(|input| !matches!(self.graph[*input], Operator::Filter(_)))
    }

    /// Leaves a filter only `conditions`, and takes it out if it then has no purpose.
    pub fn reduce_filter(&mut self, node: NodeIndex, conditions: Vec<ExprId>) {
        let mut consumers = self.graph.neighbors_directed(node, Outgoing);
        let is_side = consumers.any(|it| matches!(self.graph[it], Operator::Join(_) | Operator::Union));
        match conditions.is_empty() && !is_side {
            true => self.bypass(node),
            false => self.graph[node] = Operator::Filter(conditions),
        }
    }

    /// Takes `node` out, and gives its input to its consumers.
    pub fn bypass(&mut self, node: NodeIndex) {
        let consumers: Vec<_> = self.graph.neighbors_directed(node, Outgoing).collect();
        if let Some(input) = self.input(node) {
            consumers.into_iter().for_each(|consumer| _ = self.graph.add_edge(input, consumer, ()));
            self.graph.remove_node(node);
        }
    }
}

impl Display for LogicalPlan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for node in self.graph.node_indices() {
            let inputs: String = self.inputs(node).iter().map(|input| format!(" #{}", input.index())).collect();
            let input = if inputs.is_empty() { inputs } else { format!(" <-{inputs}") };
            writeln!(f, "#{}{input}: {}", node.index(), self.graph[node].describe(&self.exprs, Exprs::sql))?;
        }
        Ok(())
    }
}
