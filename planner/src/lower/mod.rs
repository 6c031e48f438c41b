//! Lowers bound expressions to the primitives of one segment program. All rules about NULL are applied here and in
//! the expansions of the function table.

mod calendar;
mod call;
mod cast;
mod code;
mod faults;
mod group;
mod host;
mod interval;
mod list;
mod order;
mod rank;
mod zone;

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};
use petgraph::graph::NodeIndex;
use recursive::recursive;
use segfuse_ir::{ColumnType, Error, Nullable, Op, Part, Value};

pub use self::calendar::{Clock, DAY, HOUR, MINUTE, SECOND};
pub use self::call::Call;
pub use self::code::{Code, Table};
pub use self::faults::{Cause, Fault};
pub use self::group::{Group, SortBy};
pub use self::interval::Span;
pub use self::list::{Element, List};
pub use self::order::{Ranked, Ranking};
use crate::Parameter;
use crate::expr::{ExprId, Exprs, Kind};
use crate::query::Literal;
use crate::types::SqlType;

/// The value of an expression in a program.
#[derive(Clone)]
pub enum Lowered {
    Flat(Nullable),
    List(List),
}

impl From<Nullable> for Lowered {
    fn from(flat: Nullable) -> Self {
        Self::Flat(flat)
    }
}

impl From<List> for Lowered {
    fn from(list: List) -> Self {
        Self::List(list)
    }
}

impl Lowered {
    pub fn valid(&self) -> Value {
        match self {
            Self::Flat(flat) => flat.valid,
            Self::List(list) => list.valid,
        }
    }

    /// The same value, with a simpler spelling of its validity.
    pub fn with_valid(mut self, valid: Value) -> Self {
        match &mut self {
            Self::Flat(flat) => flat.valid = valid,
            Self::List(list) => list.valid = valid,
        }
        self
    }

    pub fn flat(self) -> Nullable {
        let Self::Flat(flat) = self else { unreachable!("the binder let a list stand for a flat value") };
        flat
    }

    pub fn list(self) -> List {
        let Self::List(list) = self else { unreachable!("the binder let a flat value stand for a list") };
        list
    }
}

/// A column of a stage's input or result.
#[derive(Clone, Copy)]
pub struct Shape {
    pub ty: ColumnType,
    pub nullable: bool,
    pub nullable_items: bool,
}

/// Where an earlier stage left an expression: its column, and a boolean column for each fault not yet raised.
#[derive(Clone)]
pub struct Slot {
    pub column: usize,
    pub faults: Vec<(Cause, usize)>,
}

/// The values of the enclosing lambdas' arguments: the number of the innermost frame.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Environment(Option<usize>);

struct Frame {
    outer: Environment,
    depth: u32,
    arguments: Vec<Nullable>,
}

type Outcome = (Lowered, Vec<Fault>);

/// One stage's program under construction.
pub struct Lowering {
    code: Code,
    pub exprs: Rc<Exprs>,
    shapes: Vec<Shape>,
    slots: HashMap<ExprId, Slot>,
    /// The rows that have passed the filters so far.
    keep: Cell<Value>,
    outcomes: RefCell<HashMap<(ExprId, Environment), Outcome>>,
    frames: RefCell<Vec<Frame>>,
    /// The faults of what has been lowered, until something guards or raises them.
    pending: RefCell<Vec<Fault>>,
    /// The call being expanded, if it reads an enclosing lambda's argument.
    dependent: Cell<Option<ExprId>>,
    /// Lowering does not fail midway: the first thing that it cannot do waits here.
    pub refusal: RefCell<Option<Error>>,
    /// What has fused so far, for EXPLAIN.
    notes: RefCell<Vec<String>>,
    /// The parts of the structs and intervals that this program puts together.
    packed: RefCell<HashMap<Value, Vec<Nullable>>>,
    /// The step whose ranks of text are being read, if it is an earlier one.
    ranked_by: Cell<Option<usize>>,
}

impl Deref for Lowering {
    type Target = Code;

    fn deref(&self) -> &Code {
        &self.code
    }
}

impl Lowering {
    pub fn new(exprs: Rc<Exprs>, shapes: Vec<Shape>, slots: HashMap<ExprId, Slot>) -> Self {
        let code = Code::new(shapes.iter().map(|shape| shape.ty).collect());
        Self {
            keep: Cell::new(code.always),
            code,
            exprs,
            shapes,
            slots,
            outcomes: RefCell::default(),
            frames: RefCell::default(),
            pending: RefCell::default(),
            dependent: Cell::default(),
            refusal: RefCell::default(),
            notes: RefCell::default(),
            packed: RefCell::default(),
            ranked_by: Cell::default(),
        }
    }

    pub fn shapes(&self) -> &[Shape] {
        &self.shapes
    }

    pub fn slot(&self, id: ExprId) -> Option<&Slot> {
        self.slots.get(&id)
    }

    pub fn keep(&self) -> Value {
        self.keep.get()
    }

    pub fn note(&self, line: String) {
        self.notes.borrow_mut().push(line);
    }

    pub fn refuse(&self, error: Error) {
        self.refusal.borrow_mut().get_or_insert(error);
    }

    /// Each line once.
    pub fn take_notes(&self) -> Vec<String> {
        let notes = self.notes.take();
        let mut seen = HashSet::new();
        notes.iter().filter(|line| seen.insert(*line)).cloned().collect()
    }

    /// Drops the rows where `predicate` is not true.
    pub fn filter(&self, predicate: ExprId) {
        let (holds, faults) = self.catch(|| self.truth(self.row(predicate).flat()));
        self.keep.set(self.raise(self.and(self.keep(), holds), &faults, self.keep()));
        // Unless work on them has begun, lists are read afresh, so that they are empty in the dropped rows.
        if !self.has_domains() {
            let is_aggregate = |id| matches!(self.exprs[id].kind, Kind::Aggregate(_));
            self.outcomes.borrow_mut().retain(|(id, _), _| !self.exprs[*id].ty.is_list() || is_aggregate(*id));
        }
    }

    /// Gives a value to a column or aggregate of the operator that this stage belongs to.
    pub fn provide(&self, id: ExprId, value: impl FnOnce() -> Lowered) {
        let outcome = self.catch(value);
        self.outcomes.borrow_mut().insert((id, Environment::default()), outcome);
    }

    /// Lowers an expression that is inside no lambda.
    pub fn row(&self, id: ExprId) -> Lowered {
        self.lower(id, Environment::default())
    }

    /// An expression is lowered once for each set of arguments that it reads. So what reads none of a lambda's is a
    /// segment value, however deep inside the lambda it was written.
    #[recursive]
    fn lower(&self, id: ExprId, environment: Environment) -> Lowered {
        let lambdas = self.exprs[id].facts.lambdas;
        let key = (id, self.innermost(environment, lambdas));
        let known = self.outcomes.borrow().get(&key).cloned();
        let (value, faults) = known.unwrap_or_else(|| {
            let outer = self.dependent.replace((lambdas != 0).then_some(id));
            let outcome = self.catch(|| self.expand(&Call { lowering: self, id, environment: key.1 }));
            self.dependent.set(outer);
            self.outcomes.borrow_mut().insert(key, outcome.clone());
            outcome
        });
        self.throw(faults);
        value
    }

    /// The innermost frame of one of `lambdas`.
    fn innermost(&self, environment: Environment, lambdas: u32) -> Environment {
        let frames = self.frames.borrow();
        let mut enclosing = std::iter::successors(environment.0, |frame| frames[*frame].outer.0);
        Environment(enclosing.find(|frame| lambdas & (1 << frames[*frame].depth) != 0))
    }

    fn expand(&self, call: &Call) -> Lowered {
        if let Some(slot) = self.slot(call.id) {
            self.throw(self.stored_faults(slot));
            return self.read(slot.column);
        }
        let node = &self.exprs[call.id];
        let value = match &node.kind {
            Kind::Literal(Literal::Text(text)) => self.present(self.parameter(Parameter::Text(text.clone()))).into(),
            Kind::Literal(_) | Kind::Constant(_) => match self.exprs.scalar(call.id) {
                Some(scalar) => self.present(self.parameter(Parameter::Scalar(scalar))).into(),
                None => self.null(&node.ty),
            },
            Kind::Argument { index, .. } => {
                self.frames.borrow()[call.environment.0.unwrap_or(0)].arguments[*index].into()
            }
            Kind::Call(function) => (function.definition)(call),
            Kind::Cast { lenient } => call.converted(*lenient),
            Kind::Case => self.case(call),
            Kind::Subquery(output) => self.subquery(call, *output),
            Kind::Aggregate(aggregate) => call.aggregate_lists(aggregate),
            _ => unreachable!("`{}` has no value in this stage", self.exprs.sql(call.id)),
        };
        if matches!(node.kind, Kind::Call(_)) && node.facts.lambdas == 0 && self.exprs.is_notable(call.id) {
            self.note(self.exprs.brief(call.id));
        }
        let is_computed_list = |id: &ExprId| self.exprs[*id].ty.is_list() && !self.exprs[*id].arguments.is_empty();
        match value {
            Lowered::List(list) if node.facts.lambdas == 0 && node.arguments.iter().any(is_computed_list) => {
                self.stored_if_popular(list).into()
            }
            value => value,
        }
    }

    /// An input column.
    pub fn read(&self, column: usize) -> Lowered {
        let shape = self.shapes[column];
        let valid = if shape.nullable { self.op(Op::Column { column, part: Part::Valid }) } else { self.always };
        if let ColumnType::Flat(_) = shape.ty {
            return Nullable { value: self.op(Op::Column { column, part: Part::Value }), valid }.into();
        }
        let span = self.op(Op::Span { column });
        let len = self.choose(self.and(self.keep(), valid), span, 0);
        let item = move |code: &Lowering, index| Nullable {
            value: code.op(Op::Element { column, part: Part::Value, index }),
            valid: match shape.nullable_items {
                true => code.op(Op::Element { column, part: Part::Valid, index }),
                false => code.always,
            },
        };
        List::dense(valid, len, span, item).into()
    }

    pub fn stored_faults(&self, slot: &Slot) -> Vec<Fault> {
        let fault =
            |(cause, column): &(Cause, usize)| Fault { cause: cause.clone(), failed: self.read(*column).flat().value };
        slot.faults.iter().map(fault).collect()
    }

    pub fn null(&self, ty: &SqlType) -> Lowered {
        let null = Nullable { value: self.constant(ty.machine(), 0), valid: self.never };
        if ty.is_list() {
            List::dense(self.never, self.int(0), self.int(0), move |_, _| null).into()
        } else {
            null.into()
        }
    }

    /// `value` where `condition` holds, and NULL elsewhere.
    pub fn only_if(&self, condition: Value, value: Lowered) -> Lowered {
        match value {
            Lowered::Flat(flat) => Nullable { valid: self.and(flat.valid, condition), ..flat }.into(),
            Lowered::List(list) => self.list_only_if(condition, list).into(),
        }
    }

    fn subquery(&self, call: &Call, output: NodeIndex) -> Lowered {
        let ty = call.result_type().machine();
        let item = move |code: &Lowering, index| code.lookup(Table::Subquery(output), ty, index);
        if !call.result_type().is_list() {
            return item(self, self.int(0)).into();
        }
        let Nullable { value, valid } = call.flat(0);
        let len = self.choose(valid, value, 0);
        List::dense(valid, len, len, item).into()
    }

    fn case(&self, call: &Call) -> Lowered {
        let mut undecided = self.always;
        let mut arms = vec![];
        for index in (0..call.len() - 1).step_by(2) {
            let holds = self.guarded(undecided, || self.truth(call.flat(index)));
            arms.push((holds, self.guarded(self.and(undecided, holds), || call.argument(index + 1))));
            undecided = self.and(undecided, self.not(holds));
        }
        self.first_of(arms, self.guarded(undecided, || call.argument(call.len() - 1)))
    }

    /// The value of the first arm whose condition holds.
    pub fn first_of(&self, arms: Vec<(Value, Lowered)>, otherwise: Lowered) -> Lowered {
        arms.into_iter().rfold(otherwise, |otherwise, (condition, then)| match then {
            Lowered::Flat(then) => self.choose_nullable(condition, then, otherwise.flat()).into(),
            Lowered::List(then) => self.choose_list(condition, then, otherwise.list()).into(),
        })
    }
}
