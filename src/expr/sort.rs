//! Keys to sort by.

use segfuse_planner::query;

use super::{Expr, IntoColumn, Operands};
use crate::Result;

/// A value to sort by, and its direction. A column's name or an [`Expr`] alone sorts ascending, with NULLs last.
#[derive(Clone, Debug)]
#[must_use]
pub struct SortKey {
    expr: Expr,
    descending: bool,
    nulls_first: bool,
}

impl Expr {
    /// Sorts from the least value up.
    pub fn asc(self) -> SortKey {
        SortKey { expr: self, descending: false, nulls_first: false }
    }

    /// Sorts from the greatest value down. NULLs still come last.
    pub fn desc(self) -> SortKey {
        SortKey { descending: true, ..self.asc() }
    }
}

impl SortKey {
    /// Puts NULLs before all values.
    pub fn nulls_first(self) -> Self {
        Self { nulls_first: true, ..self }
    }
}

impl<T: IntoColumn> From<T> for SortKey {
    #[track_caller]
    fn from(column: T) -> Self {
        column.into_column().asc()
    }
}

/// A loop, since a closure would hide the caller from errors.
#[track_caller]
pub(crate) fn into_sort_keys(keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Vec<SortKey> {
    let mut all = vec![];
    for key in keys {
        all.push(key.into());
    }
    all
}

impl Operands {
    pub fn sort_keys(&mut self, keys: Vec<SortKey>) -> Result<Vec<query::SortKey>> {
        let keys = keys.into_iter().map(|SortKey { expr, descending, nulls_first }| {
            Ok(query::SortKey { expr: self.take(expr)?, descending, nulls_first })
        });
        keys.collect()
    }
}
