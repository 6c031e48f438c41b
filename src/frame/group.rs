//! Grouping a frame's rows.

use segfuse_ir::position_or_push;
use segfuse_planner::query;

use super::{Frame, items};
use crate::expr::into_columns;
use crate::{Expr, IntoColumn, Result};

/// A frame's groups, waiting for their aggregates. [`Frame::group_by`] makes one.
#[derive(Clone, Debug)]
#[must_use = "call `agg` to get a frame"]
pub struct GroupBy {
    frame: Frame,
    keys: Vec<Expr>,
    /// Positions in `keys`.
    sets: Result<Vec<Vec<usize>>>,
}

impl Frame {
    /// Groups the rows that are equal in all `keys`.
    #[track_caller]
    pub fn group_by(&self, keys: impl IntoIterator<Item = impl IntoColumn>) -> GroupBy {
        let keys = into_columns(keys);
        GroupBy { frame: self.clone(), sets: Ok(vec![(0..keys.len()).collect()]), keys }
    }

    /// Groups the rows by each of several `sets` of columns in turn: SQL's `GROUPING SETS`. A group has NULL for the
    /// keys that its set lacks; `call("grouping", keys)` among the aggregates says which those are.
    #[track_caller]
    pub fn group_by_sets<'a>(&self, sets: impl IntoIterator<Item = impl IntoIterator<Item = &'a str>>) -> GroupBy {
        let mut names = vec![];
        let sets = sets.into_iter().map(|set| set.into_iter().map(|name| position_or_push(&mut names, name)).collect());
        let sets: Vec<_> = sets.collect();
        GroupBy { sets: segfuse_sql::check_sets(sets.len()).map(|()| sets), ..self.group_by(names) }
    }
}

impl GroupBy {
    /// Groups by all the keys, by all but the last, and so on down to none, as [`Frame::group_by_sets`] would.
    pub fn rollup(self) -> Self {
        Self { sets: segfuse_sql::rollup(&self.each_key()), ..self }
    }

    /// Groups by every choice among the keys, as [`Frame::group_by_sets`] would.
    pub fn cube(self) -> Self {
        Self { sets: segfuse_sql::cube(&self.each_key()), ..self }
    }

    fn each_key(&self) -> Vec<Vec<Vec<usize>>> {
        (0..self.keys.len()).map(|key| vec![vec![key]]).collect()
    }

    /// A row for each group, in any order: its keys, then these aggregates.
    pub fn agg(&self, aggregates: impl IntoIterator<Item = Expr>) -> Frame {
        if self.keys.is_empty() && self.sets.as_ref().is_ok_and(|sets| sets.len() <= 1) {
            return self.frame.select(aggregates);
        }
        self.frame.step(|select, operands| {
            select.group_by =
                query::GroupBy::Sets { keys: operands.take_all(self.keys.clone())?, sets: self.sets.clone()? };
            select.items = items(self.keys.iter().cloned().chain(aggregates), operands)?;
            Ok(())
        })
    }
}
