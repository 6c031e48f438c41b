//! The builder's expressions. They make the same unbound tree as SQL does.

mod aggregate;
mod caller;
mod case;
mod list;
mod literal;
mod operators;
mod sort;
mod window;

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::DataType;
use segfuse_planner::query::{self, Call, ExprKind, Item, Name};
use segfuse_sql::{check_depth, plain_call};

pub use self::aggregate::count_rows;
pub use self::caller::called_from;
pub(crate) use self::caller::caller;
pub use self::case::{Case, When, when};
pub use self::list::{ListExpr, list};
pub use self::literal::{lit, null, param};
pub use self::sort::SortKey;
pub(crate) use self::sort::into_sort_keys;
pub use self::window::{Window, WindowBound, dense_rank, rank, row_number};
use crate::{Error, Frame, Result};

/// A column, a constant, or something computed from them.
///
/// Where a method takes `impl Into<Expr>`, a number or a string is a constant; a column is [`col`]. The operators
/// `+ - * / %` are SQL's, so `/` is floating division, and `!` is NOT.
#[derive(Clone, Debug)]
#[must_use]
pub struct Expr {
    node: Result<query::Expr>,
    depth: usize,
    alias: Option<Name>,
    /// Whether the aggregate that takes this sees each value once.
    distinct: bool,
}

/// A column's name or an [`Expr`].
pub trait IntoColumn: sealed::Sealed {
    /// The column of this name, or the expression as it is.
    fn into_column(self) -> Expr;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Expr {}
    impl<T: AsRef<str>> Sealed for T {}
}

impl IntoColumn for Expr {
    #[track_caller]
    fn into_column(self) -> Expr {
        self
    }
}

impl<T: AsRef<str>> IntoColumn for T {
    #[track_caller]
    fn into_column(self) -> Expr {
        col(self.as_ref())
    }
}

/// The column of that name, in any case.
#[track_caller]
pub fn col(column: &str) -> Expr {
    let name = name(column);
    Expr::compose(|_| Ok(ExprKind::Column { table: None, name }))
}

/// A loop, since a closure would hide the caller from errors.
#[track_caller]
pub(crate) fn into_columns(columns: impl IntoIterator<Item = impl IntoColumn>) -> Vec<Expr> {
    let mut exprs = vec![];
    for column in columns {
        exprs.push(column.into_column());
    }
    exprs
}

/// Any function that SQL has, aggregates included.
#[track_caller]
pub fn call(function: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let function = name(function);
    Expr::compose(|operands| {
        let mut arguments: Vec<_> = arguments.into_iter().collect();
        let distinct = arguments.first_mut().is_some_and(|first| std::mem::take(&mut first.distinct));
        Ok(ExprKind::Call(Call { distinct, ..plain_call(function, operands.take_all(arguments)?) }))
    })
}

impl Expr {
    /// Names the column that this becomes.
    pub fn alias(self, alias: &str) -> Self {
        Self { alias: Some(name(alias)), ..self }
    }

    /// The value as another type. The query fails if one does not fit.
    #[track_caller]
    pub fn cast(self, to: DataType) -> Self {
        Self::compose(|operands| Ok(ExprKind::Cast { expr: operands.take(self)?, to, lenient: false }))
    }

    /// The value as another type, or NULL if it does not fit.
    #[track_caller]
    pub fn try_cast(self, to: DataType) -> Self {
        Self::compose(|operands| Ok(ExprKind::Cast { expr: operands.take(self)?, to, lenient: true }))
    }

    /// Whether the value is among those of `frame`, which has one column. This is SQL's `IN (SELECT ...)`: if the value
    /// is not found and a NULL is, the answer is NULL. The frame's tables are looked up as for [`Frame::scalar`].
    #[track_caller]
    pub fn is_in_frame(self, frame: &Frame) -> Self {
        Self::subquery(frame, Some(self))
    }

    /// The one value of `frame`, or whether `value` is among its values.
    #[track_caller]
    pub(crate) fn subquery(frame: &Frame, value: Option<Self>) -> Self {
        Self::compose(|operands| {
            let query = frame.nested(operands)?;
            Ok(match value {
                Some(value) => ExprKind::InSubquery { value: operands.take(value)?, query },
                None => ExprKind::Subquery(query),
            })
        })
    }

    #[track_caller]
    fn compose(build: impl FnOnce(&mut Operands) -> Result<ExprKind>) -> Self {
        let (mut operands, place) = (Operands::default(), caller());
        let kind = build(&mut operands).and_then(|kind| check_depth(operands.depth + 1).map(|()| kind));
        let node = kind.map(|kind| query::Expr { kind: Arc::new(kind), place });
        Self { node, depth: operands.depth + 1, alias: None, distinct: false }
    }
}

/// The name of the column that this becomes: its alias, or else about what it would be in SQL.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.alias, &self.node) {
            (Some(alias), _) => f.pad(&alias.text),
            (None, Ok(node)) => f.pad(&node.default_name()),
            (None, Err(error)) => write!(f, "<{}>", error.message()),
        }
    }
}

/// Unwraps the expressions that go into a larger one or into a frame's step, and notes how deep they are.
#[derive(Default)]
pub(crate) struct Operands {
    pub depth: usize,
}

impl Operands {
    pub fn take(&mut self, expr: Expr) -> Result<query::Expr> {
        self.depth = self.depth.max(expr.depth);
        if expr.distinct { Err(Error::invalid("`distinct` must be followed by an aggregate")) } else { expr.node }
    }

    pub fn take_all(&mut self, exprs: Vec<Expr>) -> Result<Vec<query::Expr>> {
        exprs.into_iter().map(|expr| self.take(expr)).collect()
    }

    pub fn item(&mut self, mut expr: Expr) -> Result<Item> {
        Ok(Item::Expr { alias: expr.alias.take(), expr: self.take(expr)? })
    }
}

#[track_caller]
pub(crate) fn name(text: &str) -> Name {
    Name { text: text.into(), place: caller() }
}

/// Methods that call a function on `self` and their arguments.
macro_rules! methods {
    ($($(#[$doc:meta])* $method:ident($($argument:ident),*) = $function:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self $(, $argument: impl Into<Expr>)*) -> Expr {
            $crate::call($function, [self.into() $(, $argument.into())*])
        }
    )*};
}
use methods;
