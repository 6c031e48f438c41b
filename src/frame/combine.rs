//! Steps that take two frames.

use std::sync::Arc;

use segfuse_ir::Place;
use segfuse_planner::query::{self, Join, JoinCondition, Query, SetOperator};
use segfuse_sql::{check_depth, everything};

use super::Frame;
use crate::expr::{Operands, caller, name};
use crate::{Error, Expr, Result};

/// Which rows a join gives. A NULL key matches nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JoinKind {
    /// Each pair of rows that match.
    Inner,
    /// Those, and each left row that matches nothing, with NULL for the right columns.
    Left,
    /// Those, and each right row that matches nothing.
    Right,
    /// Those, and each row of either side that matches nothing.
    Full,
    /// The left rows that match, once each, with their own columns only.
    Semi,
    /// The left rows that match nothing.
    Anti,
}

impl Frame {
    /// Joins this frame, the left one, to `right` where both are equal in the columns `keys`: SQL's `USING`. The result
    /// has each key once, and rows in any order. Any other right column whose name is taken gets `_right` after it.
    ///
    /// ```
    /// use segfuse::{JoinKind, Session};
    ///
    /// let session = Session::new();
    /// let delays = session.sql("FROM (VALUES ('JFK', 12), ('LGA', 3), ('JFK', -4)) AS t(origin, delay)")?;
    /// let airports = session.sql("FROM (VALUES ('JFK', 'Kennedy')) AS t(origin, name)")?;
    /// assert_eq!(delays.join(&airports, JoinKind::Inner, ["origin"]).collect()?[0].num_rows(), 2);
    /// # Ok::<(), segfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn join(&self, right: &Self, kind: JoinKind, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut names = vec![];
        for key in keys {
            names.push(name(key.as_ref()));
        }
        self.joined(right, kind, |_| match names.is_empty() {
            true => Err(Error::invalid("`join` needs a key").with_help("`join_on` with `lit(true)` gives all pairs")),
            false => Ok(JoinCondition::Using(names)),
        })
    }

    /// Joins this frame to `right` where `condition` is true. A right column whose name is taken gets `_right` after
    /// it, in `condition` too. Unless that equates something of each side, every pair of rows is tried.
    #[track_caller]
    pub fn join_on(&self, right: &Self, kind: JoinKind, condition: Expr) -> Self {
        self.joined(right, kind, |operands| operands.take(condition).map(JoinCondition::On))
    }

    /// This frame's rows, then those of `other`. Columns go together by position, under this frame's names. With
    /// [`distinct`](Self::distinct) after it, this is SQL's `UNION`.
    #[track_caller]
    pub fn union_all(&self, other: &Self) -> Self {
        self.combined(other, SetOperator::UnionAll)
    }

    /// The distinct rows that `other` has too, in any order. Columns go together by position.
    #[track_caller]
    pub fn intersect(&self, other: &Self) -> Self {
        self.combined(other, SetOperator::Intersect)
    }

    /// The distinct rows that `other` lacks, in any order. Columns go together by position.
    #[track_caller]
    pub fn except(&self, other: &Self) -> Self {
        self.combined(other, SetOperator::Except)
    }

    #[track_caller]
    fn joined(
        &self,
        right: &Self,
        kind: JoinKind,
        condition: impl FnOnce(&mut Operands) -> Result<JoinCondition>,
    ) -> Self {
        let kind = match kind {
            JoinKind::Inner => query::JoinKind::Inner,
            JoinKind::Left => query::JoinKind::Left,
            JoinKind::Right => query::JoinKind::Right,
            JoinKind::Full => query::JoinKind::Full,
            JoinKind::Semi => query::JoinKind::Semi,
            JoinKind::Anti => query::JoinKind::Anti,
        };
        self.with(right, self.steps + 1, |tables, operands, place| {
            let join = Join { tables, kind, condition: condition(operands)?, rules: query::JoinRules::Builder, place };
            Ok(Query::Select(Box::new(everything(Arc::new(Query::Join(Box::new(join)))))))
        })
    }

    /// A chain of unions is one query, however long it is.
    #[track_caller]
    fn combined(&self, other: &Self, operator: SetOperator) -> Self {
        let earlier = match self.query.as_deref() {
            Ok(Query::Combined { operator: SetOperator::UnionAll, by_name: false, inputs, .. })
                if operator == SetOperator::UnionAll =>
            {
                Some(inputs)
            }
            _ => None,
        };
        self.with(other, self.steps + usize::from(earlier.is_none()), |[first, last], _, place| {
            let inputs = earlier.cloned().unwrap_or_else(|| vec![first]).into_iter().chain([last]).collect();
            Ok(Query::Combined { operator, by_name: false, inputs, place })
        })
    }

    /// What `build` makes of both queries, which is at least `steps` deep.
    #[track_caller]
    fn with(
        &self,
        other: &Self,
        steps: usize,
        build: impl FnOnce([Arc<Query>; 2], &mut Operands, Place) -> Result<Query>,
    ) -> Self {
        let (mut operands, steps, place) = (Operands::default(), steps.max(other.steps + 1), caller());
        let session = [self, other].map(|it| &it.session).into_iter().find(|it| self.suits(it) && other.suits(it));
        let query = self.query.clone().and_then(|own| {
            session.ok_or_else(|| Error::invalid("the two frames read tables of different sessions").at(&place))?;
            let query = build([own, other.query.clone()?], &mut operands, place.clone());
            check_depth(steps + operands.depth).and(query).map(Arc::new).map_err(|error| error.at(&place))
        });
        let size = self.size.max(other.size) + 8 + 4 * operands.depth;
        Self { steps, ..Self::new(session.unwrap_or(&self.session), query, size) }
    }
}
