//! Window functions.

use segfuse_planner::query::{self, ExprKind, FrameBound, FrameUnits};

use super::{Expr, IntoColumn, Operands, SortKey, call, into_columns, into_sort_keys, methods};
use crate::{Error, Result};

/// The rows that a function sees from each row: SQL's `OVER (...)`.
///
/// With no order, those are the row's whole partition. With an order and no frame, they are the rows up to the last
/// one that ties with it.
///
/// ```
/// use segfuse::WindowBound::{CurrentRow, Preceding};
/// use segfuse::{Session, Window, col, lit};
///
/// let last_three = Window::new().order_by(["i"]).rows(Preceding(lit(2)), CurrentRow);
/// let numbers = Session::new().sql("FROM range(10) AS t(i)")?;
/// let sums = numbers.with_columns([col("i").sum().over(&last_three).alias("recent")]);
/// assert_eq!(sums.filter(col("recent").gt(20)).collect()?[0].num_rows(), 2);
/// # Ok::<(), segfuse::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Window {
    partition_by: Vec<Expr>,
    order_by: Vec<SortKey>,
    frame: Option<(FrameUnits, WindowBound, WindowBound)>,
    ignore_nulls: bool,
}

/// One end of a [`Window`]'s frame, which includes both.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum WindowBound {
    /// The partition's first row as a start, and its last as an end.
    Unbounded,
    /// A constant distance before the row.
    Preceding(Expr),
    /// The row itself; in a frame of a range or of groups, with all that tie with it.
    CurrentRow,
    /// A constant distance after the row.
    Following(Expr),
}

impl Window {
    /// All rows as one partition, in the input's order.
    pub fn new() -> Self {
        Self::default()
    }

    /// Rows see only those that are equal to them in all `keys`.
    #[track_caller]
    pub fn partition_by(self, keys: impl IntoIterator<Item = impl IntoColumn>) -> Self {
        Self { partition_by: into_columns(keys), ..self }
    }

    /// Puts each partition in order of `keys`.
    #[track_caller]
    pub fn order_by(self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Self {
        Self { order_by: into_sort_keys(keys), ..self }
    }

    /// A frame whose distances count rows.
    pub fn rows(self, start: WindowBound, end: WindowBound) -> Self {
        Self { frame: Some((FrameUnits::Rows, start, end)), ..self }
    }

    /// A frame whose distances are differences in the one key of the order: numbers, or for times,
    /// intervals such as `lit("3 days")`.
    pub fn range(self, start: WindowBound, end: WindowBound) -> Self {
        Self { frame: Some((FrameUnits::Range, start, end)), ..self }
    }

    /// A frame whose distances count groups of rows that tie.
    pub fn groups(self, start: WindowBound, end: WindowBound) -> Self {
        Self { frame: Some((FrameUnits::Groups, start, end)), ..self }
    }

    /// Has [`lag`](Expr::lag), [`lead`](Expr::lead), [`first`](Expr::first), [`last`](Expr::last) and `nth_value` pass
    /// over NULLs. This is SQL's `IGNORE NULLS`.
    pub fn ignore_nulls(self) -> Self {
        Self { ignore_nulls: true, ..self }
    }
}

/// Before [`over`](Expr::over): the row's position in its partition, from one.
#[track_caller]
pub fn row_number() -> Expr {
    call("row_number", [])
}

/// Before [`over`](Expr::over): the [`row_number`] of the first row that ties with this one.
#[track_caller]
pub fn rank() -> Expr {
    call("rank", [])
}

/// Before [`over`](Expr::over): as [`rank`], with no gaps after ties.
#[track_caller]
pub fn dense_rank() -> Expr {
    call("dense_rank", [])
}

impl Expr {
    methods! {
        /// Before [`over`](Self::over): the value that many `rows` earlier, or NULL.
        lag(rows) = "lag";
        /// Before [`over`](Self::over): the value that many `rows` later, or NULL.
        lead(rows) = "lead";
    }

    /// After an aggregate or a window function: its value for each row, from what `window` shows that row. To filter by
    /// it, first make it a column. A window with partitions or an order leaves the rows in any order.
    /// [`call`] gives the window functions that have no method, such as `ntile` and `percent_rank`.
    #[track_caller]
    pub fn over(self, window: &Window) -> Expr {
        let Window { partition_by, order_by, frame, ignore_nulls } = window.clone();
        Self::compose(|operands| {
            let function = operands.take(self)?;
            let ExprKind::Call(call) = &*function.kind else {
                return Err(Error::invalid("`over` must follow an aggregate or a window function").at(&function.place));
            };
            let frame = frame.map(|(units, start, end)| -> Result<_> {
                Ok(query::Frame { units, start: operands.bound(start)?, end: operands.bound(end)? })
            });
            let (frame, partition_by) = (frame.transpose()?, operands.take_all(partition_by)?);
            let window = query::Window { partition_by, order_by: operands.sort_keys(order_by)?, frame };
            Ok(ExprKind::Over { call: call.clone(), ignore_nulls, window })
        })
    }
}

impl Operands {
    fn bound(&mut self, bound: WindowBound) -> Result<FrameBound> {
        match bound {
            WindowBound::Unbounded => Ok(FrameBound::Unbounded),
            WindowBound::Preceding(distance) => self.take(distance).map(FrameBound::Preceding),
            WindowBound::CurrentRow => Ok(FrameBound::CurrentRow),
            WindowBound::Following(distance) => self.take(distance).map(FrameBound::Following),
        }
    }
}
