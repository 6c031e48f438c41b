//! The unbound query: what SQL and the builder both produce. Names are unresolved and nothing has a type.

use std::any::Any;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::datatypes::DataType;
use segfuse_ir::Place;

use crate::Files;

/// A table-valued query. An `Arc` that is reached twice (a CTE, a cloned frame) is one node of the plan.
#[derive(Debug, PartialEq)]
pub enum Query {
    /// A table of the catalog, known in FROM by its own name.
    Table(Name),
    File(Files),
    Cached(Cached),
    /// Rows of constant expressions, with columns `col0`, `col1` and so on.
    Values(Vec<Vec<Expr>>),
    /// `input AS name(columns...)`; fewer names than columns leave the rest as they are.
    Alias {
        input: Arc<Query>,
        name: Name,
        columns: Vec<Name>,
    },
    /// `input, unnest(list) [WITH ORDINALITY] AS name(columns...)`; with no input, the list's elements alone.
    /// With no `columns`, the elements are called `name`, and answer to the name of the table `function` too.
    Unnest {
        input: Option<Arc<Query>>,
        list: Expr,
        ordinality: bool,
        function: Name,
        name: Name,
        columns: Vec<Name>,
    },
    Select(Box<Select>),
    Join(Box<Join>),
    /// The rows of two or more queries, whose columns go together by position, or `by_name`.
    Combined {
        operator: SetOperator,
        by_name: bool,
        inputs: Vec<Arc<Query>>,
        place: Place,
    },
}

/// A cached frame's rows, which only the catalog can read. They live as long as a query does.
#[derive(Clone, Debug)]
pub struct Cached(pub Arc<dyn Any + Send + Sync>);

impl PartialEq for Cached {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Debug, PartialEq)]
pub struct Join {
    pub tables: [Arc<Query>; 2],
    pub kind: JoinKind,
    pub condition: JoinCondition,
    pub rules: JoinRules,
    pub place: Place,
}

/// Whose rules a join follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinRules {
    Sql,
    /// Its tables have no names, so namesakes get a suffix; and a number is no condition.
    Builder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JoinCondition {
    On(Expr),
    /// With no names, every pair of rows matches.
    Using(Vec<Name>),
    Natural,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    UnionAll,
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Parquet,
    Arrow,
    Csv,
    Json,
}

/// One SELECT block. Each step of the builder makes one.
#[derive(Debug, Default, PartialEq)]
pub struct Select {
    /// One row of no columns if absent.
    pub from: Option<Arc<Query>>,
    pub filter: Option<Expr>,
    pub group_by: GroupBy,
    pub having: Option<Expr>,
    pub qualify: Option<Expr>,
    pub items: Vec<Item>,
    /// Whether an item takes the place of an earlier one of its name.
    pub replaces: bool,
    pub distinct: bool,
    pub order_by: Vec<SortKey>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
}

#[derive(Debug, Default, PartialEq)]
pub enum GroupBy {
    /// The block still aggregates, to one row, if it holds an aggregate or HAVING.
    #[default]
    None,
    All,
    /// A set holds positions in `keys`. Plain keys are one set; ROLLUP and CUBE arrive spelled out.
    Sets {
        keys: Vec<Expr>,
        sets: Vec<Vec<usize>>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Expr {
        expr: Expr,
        alias: Option<Name>,
    },
    /// `[table.]* [EXCLUDE (...)]`
    Star {
        table: Option<Name>,
        /// Columns, each perhaps with its table.
        exclude: Vec<(Option<Name>, Name)>,
        place: Place,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    /// [`ExprKind::Star`] for ORDER BY ALL.
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

/// An identifier as written. Names match whatever their case, an exact match first.
#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub text: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: Arc<ExprKind>,
    pub place: Place,
}

#[derive(Debug, PartialEq)]
pub enum ExprKind {
    /// A lambda's argument, a column or an alias, in that order.
    Column {
        table: Option<Name>,
        name: Name,
    },
    /// A select item by its one-based position: a whole number alone in SQL's GROUP BY or ORDER BY.
    Ordinal(u64),
    Literal(Literal),
    /// `$number`, which must have been given its constant `value` before the query is planned.
    Parameter {
        number: NonZeroUsize,
        value: Option<Expr>,
    },
    /// The `*` of `count(*)`, and ORDER BY ALL.
    Star,
    /// A function or operator. Operators are functions with these names:
    /// `+ - * / // % ^ = <> < <= > >= || and or not`, `-` of one argument, `is null`, `is not null`,
    /// `is distinct from`, `is not distinct from`, `between` (value, low, high) and `in` (value, candidates...).
    /// Other syntax becomes `list_value`, `list_extract`, `list_contains`, `list_slice` (an omitted bound is 1 or -1)
    /// and `unnest`; `x.f(y)` becomes `f(x, y)`.
    Call(Call),
    Lambda {
        parameters: Vec<Name>,
        body: Expr,
    },
    /// The searched form; `CASE x WHEN ...` arrives as comparisons.
    Case {
        arms: Vec<(Expr, Expr)>,
        otherwise: Option<Expr>,
    },
    /// A failure gives NULL if `lenient`, as in TRY_CAST.
    Cast {
        expr: Expr,
        to: DataType,
        lenient: bool,
    },
    /// An uncorrelated subquery of one column and at most one row.
    Subquery(Arc<Query>),
    /// `value IN (query)`, of an uncorrelated query of one column.
    InSubquery {
        value: Expr,
        query: Arc<Query>,
    },
    /// `call OVER (window)`; a named window arrives spelled out.
    Over {
        call: Call,
        ignore_nulls: bool,
        window: Window,
    },
    /// The builder's step-by-step form. Only as an aggregate's argument, or inside another such step: the group's
    /// values of `expr`, less those that fail a filter, or in an order. It binds as FILTER and ORDER BY do.
    Grouped {
        expr: Expr,
        filter: Option<Expr>,
        order_by: Vec<SortKey>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
    /// ORDER BY inside the parentheses.
    pub order_by: Vec<SortKey>,
    pub within_group: Vec<SortKey>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    /// If absent, the rows up to the current one's last peer.
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnits {
    Rows,
    Range,
    Groups,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FrameBound {
    Unbounded,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Bool(bool),
    /// Takes the type of what it meets, if it fits.
    Integer(i128),
    /// Digits with a point and no exponent: `digits / 10^scale`. The builder's floats arrive as their shortest
    /// decimal form where that fits.
    Decimal {
        digits: i128,
        scale: u8,
    },
    Double(f64),
    Text(String),
}
