//! Window functions, as programs over a partition: a segment that holds a list for each value that they read.

mod aggregate;
mod partition;
mod sorted;

use petgraph::graph::NodeIndex;
use segfuse_ir::Nullable;

pub use self::partition::{Partition, Top};
pub use self::sorted::{Kept, Sorted};
use crate::expr::{Direction, ExprId, Exprs, Kind};
use crate::lower::Call;

/// A function with its OVER clause; [`Self::parts`] tells its arguments apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Window {
    /// `None` until the block's windows have their operators.
    pub operator: Option<NodeIndex>,
    /// How many keys its partitions have.
    pub partition: usize,
    pub order: Vec<Direction>,
    /// Where each row's frame starts and ends.
    pub frame: [Bound; 2],
    pub ignore_nulls: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Bound {
    Unbounded,
    /// This many rows after the current one.
    Rows(i64),
    /// This many groups of peers after the current row's.
    Groups(i64),
    /// Where the key reaches a limit.
    Value,
}

pub struct WindowParts<'a> {
    pub function: ExprId,
    pub partition: &'a [ExprId],
    pub order: &'a [ExprId],
    /// For each [`Bound::Value`], the key and then the limit, in one type.
    pub limits: &'a [ExprId],
}

impl Window {
    pub fn parts<'a>(&self, arguments: &'a [ExprId]) -> WindowParts<'a> {
        let (partition, rest) = arguments[1..].split_at(self.partition);
        let (order, limits) = rest.split_at(self.order.len());
        WindowParts { function: arguments[0], partition, order, limits }
    }
}

/// A function that only windows have.
pub struct Analytic {
    pub reads: Reads,
    /// Gives the value at each place of a sorted partition.
    pub expand: fn(&Call, &Sorted, &WindowCall) -> Nullable,
}

/// What a function's value depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reads {
    /// Where the row's peers stand in the partition.
    Peers,
    /// Where the row itself stands.
    Place,
    /// The values of its first argument in the partition.
    Neighbours,
    /// The values of its first argument in the frame.
    Frame,
}

/// How a window is computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// As an aggregate of the whole partition, which need not be sorted.
    Whole,
    /// By scans and searches of the sorted partition.
    Sorted,
    /// By making each row's frame a segment, in a stage of its own. That takes time in proportion to the frame.
    EachFrame,
}

pub type Order = Vec<(ExprId, Direction)>;

/// A window, taken apart.
pub struct WindowCall<'a> {
    pub id: ExprId,
    pub window: &'a Window,
    pub parts: WindowParts<'a>,
    exprs: &'a Exprs,
}

impl Exprs {
    pub fn window(&self, id: ExprId) -> Option<WindowCall<'_>> {
        let Kind::Window(window) = &self[id].kind else { return None };
        Some(WindowCall { id, window, parts: window.parts(&self[id].arguments), exprs: self })
    }
}

impl WindowCall<'_> {
    pub fn name(&self) -> &'static str {
        match &self.exprs[self.parts.function].kind {
            Kind::Analytic(function) => function.name,
            _ => self.exprs.aggregate(self.parts.function).map_or("", |(aggregate, _)| aggregate.function.name),
        }
    }

    pub fn order(&self) -> Order {
        self.parts.order.iter().copied().zip(self.window.order.iter().copied()).collect()
    }

    pub fn way(&self) -> Way {
        match self.exprs.aggregate(self.parts.function) {
            Some(_) if self.window.frame == [Bound::Unbounded; 2] => Way::Whole,
            Some(_) if self.technique().is_none() => Way::EachFrame,
            _ => Way::Sorted,
        }
    }

    /// What the function reads of each row.
    pub fn operands(&self) -> Vec<ExprId> {
        match self.exprs.aggregate(self.parts.function) {
            Some((_, parts)) => [parts.inputs, parts.filter.as_slice(), parts.keys].concat(),
            None => self.exprs[self.parts.function].arguments.clone(),
        }
    }

    /// All that it reads of each row, but for the keys of its partitions.
    pub fn inputs(&self) -> Vec<ExprId> {
        let is_ordered = self.way() != Way::Whole || self.sees_ties();
        [&self.operands()[..], if is_ordered { self.parts.order } else { &[] }, self.parts.limits].concat()
    }

    pub fn counts_rows(&self) -> bool {
        self.window.frame.iter().any(|bound| matches!(bound, Bound::Rows(_)))
    }

    /// Whether its values depend on the order of rows that its keys leave tied.
    pub fn sees_ties(&self) -> bool {
        match &self.exprs[self.parts.function].kind {
            Kind::Analytic(function) => function.definition.reads != Reads::Peers,
            kind => self.counts_rows() || matches!(kind, Kind::Aggregate(aggregate) if aggregate.order.is_some()),
        }
    }
}
