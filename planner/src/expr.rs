//! Bound expressions: one graph for the whole query, in which equal expressions are one node.
//!
//! A name that refers to a select item stands for the item's expression itself. So a plan needs no projections, rules
//! see through subqueries and CTEs, and where a value is computed is left to fusion.

use std::hash::{Hash, Hasher};
use std::ops::Index;
use std::sync::Arc;

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use recursive::recursive;
use segfuse_ir::{Place, Scalar};

use crate::conditions::cannot_fail;
use crate::functions::{Aggregation, Expand};
use crate::query::Literal;
use crate::types::SqlType;
use crate::window::{Analytic, Window};

/// Names an expression; its arguments have lower numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExprId(u32);

impl ExprId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A NULL, a text, or a number that has yet to take the type of what it meets.
    Literal(Literal),
    Constant(Scalar),
    /// A column that an operator makes: of a table, a group's key, an unnested element. That of a join or a union has
    /// arguments, which say what it is in the operator's inputs.
    Column {
        operator: NodeIndex,
        index: usize,
    },
    /// An argument of the lambda that has `depth` lambdas around it.
    Argument {
        depth: u32,
        index: usize,
    },
    /// Its one argument is the body.
    Lambda {
        depth: u32,
        parameters: usize,
    },
    Call(Named<Expand>),
    Cast {
        lenient: bool,
    },
    /// Conditions and results in turn, then the result otherwise.
    Case,
    /// The value that an output operator of at most one row gives. For a list, the operator gives a row for each item,
    /// and the one argument is the list's length.
    Subquery(NodeIndex),
    /// Whether its arguments are the columns of one of an output operator's rows; never NULL. The operator that reads
    /// it first joins its input to that output.
    Member(NodeIndex),
    Aggregate(Aggregate),
    /// `grouping(keys...)`, until the block's groups have their operators.
    Grouping,
    Window(Window),
    /// A function that only windows have. Like an aggregate over a frame, it is a window's first argument.
    Analytic(Named<&'static Analytic>),
    /// An `unnest` in a select list, until its operator exists.
    Unnest,
}

/// A function, known by its name.
#[derive(Clone, Copy)]
pub struct Named<T> {
    pub name: &'static str,
    pub definition: T,
}

impl<T> PartialEq for Named<T> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl<T> Eq for Named<T> {}

impl<T> Hash for Named<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Eq for Literal {}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Integer(digits) | Self::Decimal { digits, .. } => digits.hash(state),
            Self::Text(text) => text.hash(state),
            Self::Null | Self::Bool(_) | Self::Double(_) => {}
        }
    }
}

/// A call of an aggregate; [`Self::parts`] tells its arguments apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub function: Named<&'static Aggregation>,
    pub over: Over,
    pub distinct: bool,
    pub filtered: bool,
    /// Whether quantiles count from the greatest value.
    pub from_top: bool,
    /// One for each ORDER BY key, after which input order decides. `None` if nothing observes the order.
    pub order: Option<Vec<Direction>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Over {
    /// The elements of the lists that are its inputs.
    Lists,
    /// The groups of the block being bound, until their operator exists.
    Block,
    Groups(NodeIndex),
    /// The frames of the window whose first argument it is.
    Frame,
}

pub struct AggregateParts<'a> {
    pub inputs: &'a [ExprId],
    pub constants: &'a [ExprId],
    pub filter: Option<ExprId>,
    pub keys: &'a [ExprId],
}

impl Aggregate {
    /// Over the groups of `operator`, with no DISTINCT, FILTER or ORDER BY.
    pub fn plain(function: Named<&'static Aggregation>, operator: NodeIndex) -> Self {
        Self { function, over: Over::Groups(operator), distinct: false, filtered: false, from_top: false, order: None }
    }

    pub fn parts<'a>(&self, arguments: &'a [ExprId]) -> AggregateParts<'a> {
        let (rest, keys) = arguments.split_at(arguments.len() - self.order.as_ref().map_or(0, Vec::len));
        let (rest, filter) = rest.split_at(rest.len() - usize::from(self.filtered));
        let (inputs, constants) = rest.split_at(self.function.definition.inputs.min(rest.len()));
        AggregateParts { inputs, constants, filter: filter.first().copied(), keys }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

pub struct Node {
    pub kind: Kind,
    pub arguments: Vec<ExprId>,
    pub ty: SqlType,
    /// Where it was first written.
    pub place: Place,
    /// The name of a column or argument, or a lambda's parameters.
    pub label: Option<Arc<str>>,
    pub facts: Facts,
}

/// What holds of an expression and all that it reads. A group's aggregate counts as a column, as does a window.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub depth: u32,
    /// A bit for each enclosing lambda whose arguments it reads.
    pub lambdas: u32,
    pub reads_rows: bool,
    /// The latest operator that it reads.
    pub origin: Option<NodeIndex>,
    pub has_lists: bool,
    /// The latest operator read by a part that makes or walks a list.
    pub list_origin: Option<NodeIndex>,
    pub has_block_aggregate: bool,
    pub has_unnest: bool,
    /// Whether it holds a window that has no operator yet.
    pub has_block_window: bool,
    pub has_member: bool,
    /// False only if no row can make it fail. A column may bring faults along from its operator's input.
    pub may_fail: bool,
}

impl Node {
    /// Whether an operator makes this: a column, a group's aggregate, or a window.
    pub fn is_column(&self) -> bool {
        matches!(
            self.kind,
            Kind::Column { .. }
                | Kind::Aggregate(Aggregate { over: Over::Groups(_), .. })
                | Kind::Window(Window { operator: Some(_), .. })
        )
    }
}

#[derive(Default)]
pub struct Exprs {
    nodes: Vec<Node>,
    interned: HashMap<(Kind, Vec<ExprId>, SqlType), ExprId>,
}

impl Exprs {
    pub fn add(&mut self, kind: Kind, arguments: Vec<ExprId>, ty: SqlType, place: &Place) -> ExprId {
        let key = (kind, arguments, ty);
        if let Some(id) = self.interned.get(&key) {
            return *id;
        }
        let id = ExprId(self.nodes.len() as u32);
        let (kind, arguments, ty) = key.clone();
        let facts = self.facts(&kind, &arguments, &ty);
        self.nodes.push(Node { kind, arguments, ty, place: place.clone(), label: None, facts });
        self.interned.insert(key, id);
        id
    }

    pub fn labelled(&mut self, id: ExprId, label: Arc<str>) -> ExprId {
        self.nodes[id.index()].label.get_or_insert(label);
        id
    }

    /// Gives a column another name; what is computed keeps its own spelling.
    pub fn rename(&mut self, id: ExprId, name: Arc<str>) {
        self.nodes[id.index()].label.iter_mut().for_each(|label| *label = name.clone());
    }

    pub fn column(&mut self, operator: NodeIndex, index: usize, ty: SqlType, label: Arc<str>) -> ExprId {
        let id = self.add(Kind::Column { operator, index }, vec![], ty, &Place::default());
        self.labelled(id, label)
    }

    /// An expression of the type and place of `id`.
    pub fn like(&mut self, id: ExprId, kind: Kind, arguments: Vec<ExprId>) -> ExprId {
        let Node { ty, place, label, .. } = &self[id];
        let (ty, place, label) = (ty.clone(), place.clone(), label.clone());
        let new = self.add(kind, arguments, ty, &place);
        label.map_or(new, |label| self.labelled(new, label))
    }

    pub fn with_arguments(&mut self, id: ExprId, arguments: Vec<ExprId>) -> ExprId {
        if self[id].arguments == arguments { id } else { self.like(id, self[id].kind.clone(), arguments) }
    }

    pub fn with_argument(&mut self, id: ExprId, index: usize, argument: ExprId) -> ExprId {
        let mut arguments = self[id].arguments.clone();
        arguments[index] = argument;
        self.with_arguments(id, arguments)
    }

    /// A call of one of the planner's own functions, which no query can name.
    pub fn derived(&mut self, name: &'static str, definition: Expand, arguments: Vec<ExprId>, ty: SqlType) -> ExprId {
        let place = self[arguments[0]].place.clone();
        self.add(Kind::Call(Named { name, definition }), arguments, ty, &place)
    }

    /// `id`, with what `replace` gives in place of the largest parts that it gives anything for. `done` remembers them.
    #[recursive]
    pub fn replaced(
        &mut self,
        id: ExprId,
        done: &mut HashMap<ExprId, ExprId>,
        replace: &mut dyn FnMut(&mut Self, ExprId) -> Option<ExprId>,
    ) -> ExprId {
        if let Some(result) = done.get(&id) {
            return *result;
        }
        let result = replace(self, id).unwrap_or_else(|| {
            let arguments = self[id].arguments.clone().into_iter().map(|it| self.replaced(it, done, replace)).collect();
            self.with_arguments(id, arguments)
        });
        done.insert(id, result);
        result
    }

    /// An aggregate that may take its rows in any order.
    pub fn without_order(&mut self, id: ExprId) -> ExprId {
        let Some((aggregate, parts)) = self.aggregate(id) else { return id };
        let arguments = [parts.inputs, parts.constants, parts.filter.as_slice()].concat();
        self.like(id, Kind::Aggregate(Aggregate { order: None, ..aggregate.clone() }), arguments)
    }

    /// Every expression so far, each after its arguments.
    pub fn ids(&self) -> impl Iterator<Item = ExprId> + use<> {
        (0..self.nodes.len() as u32).map(ExprId)
    }

    /// The name of the function that `id` calls, and its arguments.
    pub fn call(&self, id: ExprId) -> Option<(&'static str, &[ExprId])> {
        match &self[id].kind {
            Kind::Call(function) => Some((function.name, &self[id].arguments)),
            _ => None,
        }
    }

    pub fn aggregate(&self, id: ExprId) -> Option<(&Aggregate, AggregateParts<'_>)> {
        match &self[id].kind {
            Kind::Aggregate(aggregate) => Some((aggregate, aggregate.parts(&self[id].arguments))),
            _ => None,
        }
    }

    fn facts(&self, kind: &Kind, arguments: &[ExprId], ty: &SqlType) -> Facts {
        let mut facts = arguments.iter().map(|id| self[*id].facts).fold(Facts::default(), |a, b| Facts {
            depth: a.depth.max(b.depth + 1),
            lambdas: a.lambdas | b.lambdas,
            reads_rows: a.reads_rows || b.reads_rows,
            origin: a.origin.max(b.origin),
            has_lists: a.has_lists || b.has_lists,
            list_origin: a.list_origin.max(b.list_origin),
            has_block_aggregate: a.has_block_aggregate || b.has_block_aggregate,
            has_unnest: a.has_unnest || b.has_unnest,
            has_block_window: a.has_block_window || b.has_block_window,
            has_member: a.has_member || b.has_member,
            may_fail: a.may_fail || b.may_fail,
        });
        facts.may_fail |= !cannot_fail(self, kind, arguments, ty);
        let mut walks_list = arguments.iter().any(|id| self[*id].ty.is_list());
        match kind {
            Kind::Column { operator, .. }
            | Kind::Aggregate(Aggregate { over: Over::Groups(operator), .. })
            | Kind::Window(Window { operator: Some(operator), .. }) => {
                let Facts { depth, may_fail, .. } = facts;
                facts = Facts { depth, may_fail, reads_rows: true, origin: Some(*operator), ..Facts::default() };
                walks_list = false;
            }
            Kind::Aggregate(Aggregate { over: Over::Block, .. }) | Kind::Grouping => {
                (facts.has_block_aggregate, facts.reads_rows) = (true, true);
            }
            Kind::Window(_) | Kind::Analytic(_) | Kind::Aggregate(Aggregate { over: Over::Frame, .. }) => {
                (facts.has_block_window, facts.reads_rows) = (true, true);
            }
            Kind::Member(operator) => {
                (facts.has_member, facts.reads_rows) = (true, true);
                facts.origin = facts.origin.max(Some(*operator));
            }
            Kind::Unnest => (facts.has_unnest, facts.reads_rows) = (true, true),
            Kind::Subquery(operator) => facts.origin = Some(*operator),
            Kind::Argument { depth, .. } => facts.lambdas = 1 << depth,
            Kind::Lambda { depth, .. } => facts.lambdas &= !(1 << depth),
            Kind::Call(function) if function.name == "list_extract" => walks_list = false,
            _ => {}
        }
        if walks_list || ty.is_list() {
            (facts.has_lists, facts.list_origin) = (true, facts.origin);
        }
        facts
    }
}

impl Index<ExprId> for Exprs {
    type Output = Node;

    fn index(&self, id: ExprId) -> &Node {
        &self.nodes[id.index()]
    }
}
