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
    Filter(ExprId),
    /// Its columns are the keys. Its aggregates are the expressions that name it.
    Group {
        keys: Vec<ExprId>,
    },
    /// Its columns are each list's element, then the position from one.
    Unnest {
        lists: Vec<ExprId>,
        ordinality: bool,
        filter: Option<ExprId>,
    },
    Sort(Sort),
    /// The result of the query, or of a scalar subquery.
    Output(Vec<ExprId>),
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
            Self::Scan { .. } | Self::Constants { .. } => vec![],
            Self::Filter(predicate) => vec![predicate],
            Self::Group { keys: exprs } | Self::Output(exprs) => exprs.iter_mut().collect(),
            Self::Unnest { lists, filter, .. } => lists.iter_mut().chain(filter).collect(),
            Self::Sort(sort) => sort.keys.iter_mut().map(|(key, _)| key).collect(),
        }
    }

    /// One line in the user's terms.
    pub fn describe(&self, exprs: &Exprs, print: impl Fn(&Exprs, ExprId) -> String) -> String {
        let list = |ids: &[ExprId]| ids.iter().map(|id| print(exprs, *id)).collect::<Vec<_>>().join(", ");
        match self {
            Self::Scan { table, bounds } => format!("scan {}{}", table.name, table.describe(bounds)),
            Self::Constants { rows, .. } => format!("values ({rows})"),
            Self::Filter(predicate) => format!("filter {}", print(exprs, *predicate)),
            Self::Group { keys } if keys.is_empty() => "group all rows".into(),
            Self::Group { keys } => format!("group by {}", list(keys)),
            Self::Unnest { lists, filter, .. } => {
                let filter = filter.map(|filter| format!(" where {}", print(exprs, filter)));
                format!("unnest {}{}", list(lists), filter.unwrap_or_default())
            }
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
    pub fn add(&mut self, operator: Operator, input: Option<NodeIndex>) -> NodeIndex {
        let node = self.graph.add_node(operator);
        input.into_iter().for_each(|input| _ = self.graph.add_edge(input, node, ()));
        node
    }

    pub fn input(&self, node: NodeIndex) -> Option<NodeIndex> {
        self.graph.neighbors_directed(node, Incoming).next()
    }

    /// The input of `node`, if nothing else reads it.
    pub fn private_input(&self, node: NodeIndex) -> Option<NodeIndex> {
        self.input(node).filter(|input| self.graph.neighbors_directed(*input, Outgoing).count() == 1)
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
            let input = self.input(node).map(|input| format!(" <- #{}", input.index())).unwrap_or_default();
            writeln!(f, "#{}{input}: {}", node.index(), self.graph[node].describe(&self.exprs, Exprs::sql))?;
        }
        Ok(())
    }
}
