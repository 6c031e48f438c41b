//! The one join that backends know. The planner composes every other kind from it.

use crate::{ColumnType, Type};

/// Each left row, in order: once for each right row that it matches, or once if there is none.
///
/// The result has the `left` columns, the `right` columns, and a last `Bool` column that says whether the row matched.
/// Where it did not, the right columns are arbitrary, but NULL only if the right input has NULLs there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Join {
    /// At least one pair of a left and a right column, both flat and of one type. Rows match if every pair is equal in
    /// value order; a NULL equals nothing.
    pub keys: Vec<(usize, usize)>,
    pub matches: Matches,
    pub left: Vec<usize>,
    pub right: Vec<usize>,
}

/// Which of a left row's matches a join gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matches {
    /// In any order.
    All,
    /// One, so that the result has exactly the left input's rows.
    Any,
}

impl Join {
    /// The types of the result's columns, given those of the inputs'.
    pub fn output_types(&self, left: &[ColumnType], right: &[ColumnType]) -> Vec<ColumnType> {
        let (left, right) = (self.left.iter().map(|it| left[*it]), self.right.iter().map(|it| right[*it]));
        left.chain(right).chain([ColumnType::Flat(Type::Bool)]).collect()
    }
}
