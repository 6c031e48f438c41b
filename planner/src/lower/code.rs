//! A program builder whose calls nest, with the parameters and side tables that the program declares.

use std::cell::RefCell;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use petgraph::graph::NodeIndex;
use segfuse_ir::{
    Binary, Builder, ColumnType, DomainId, Level, Nullable, Op, Part, Reducer, Reduction, Scalar, Sink, Type, Unary,
    Value,
};

use crate::{Encoding, Formula, Parameter, SideTable};

#[derive(PartialEq)]
pub enum Table {
    Side(SideTable),
    /// The result of an output operator, whose step is looked up when the stage is finished.
    Subquery(NodeIndex),
    /// A table of codes or handles, some of which the table numbered `after` makes.
    Derived {
        table: SideTable,
        after: Option<usize>,
    },
    /// A formula of the columns that a helper stage with this sink stores.
    Computed {
        formula: Arc<Formula>,
        sink: Sink,
        what: String,
    },
}

impl Table {
    pub fn maps_text_to_text(&self) -> bool {
        let Self::Derived { table: SideTable::Mapped { formula, .. }, .. } = self else { return false };
        [&formula.inputs()[0], &formula.result()].map(Encoding::of) == [Encoding::Text; 2]
    }
}

pub struct Code {
    pub builder: RefCell<Builder>,
    pub parameters: RefCell<Vec<Parameter>>,
    pub tables: RefCell<Vec<Table>>,
    declared: RefCell<HashMap<Parameter, Value>>,
    pub always: Value,
    pub never: Value,
}

/// A value, or a number that becomes a constant of its neighbour's type.
pub trait Operand {
    fn beside(self, code: &Code, neighbour: Value) -> Value;
}

impl Operand for Value {
    fn beside(self, _: &Code, _: Value) -> Value {
        self
    }
}

impl Operand for i128 {
    fn beside(self, code: &Code, neighbour: Value) -> Value {
        code.constant(code.type_of(neighbour), self)
    }
}

impl Operand for f64 {
    fn beside(self, code: &Code, neighbour: Value) -> Value {
        code.op(Op::Const(Scalar::float(code.type_of(neighbour), self)))
    }
}

macro_rules! binary_operations {
    ($($name:ident: $op:ident),*) => {
        $(pub fn $name(&self, a: Value, b: impl Operand) -> Value {
            self.binary(Binary::$op, a, b)
        })*
    };
}

impl Code {
    pub fn new(columns: Vec<ColumnType>) -> Self {
        let mut builder = Builder::new(columns);
        let (always, never) = (builder.bool(true), builder.bool(false));
        let (parameters, tables, declared) = Default::default();
        Self { builder: builder.into(), parameters, tables, declared, always, never }
    }

    pub fn op(&self, op: Op) -> Value {
        self.builder.borrow_mut().add(op)
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.builder.borrow()[value].ty
    }

    pub fn is_per_element(&self, value: Value) -> bool {
        matches!(self.builder.borrow()[value].level, Level::Element(_))
    }

    pub fn has_domains(&self) -> bool {
        self.builder.borrow().domains().len() > 0
    }

    pub fn domain_len(&self, domain: DomainId) -> Value {
        self.builder.borrow()[domain].len
    }

    pub fn constant(&self, ty: Type, value: i128) -> Value {
        self.op(Op::Const(Scalar::integer(ty, value)))
    }

    /// A constant position or length.
    pub fn int(&self, value: i128) -> Value {
        self.constant(Type::I64, value)
    }

    pub fn parameter(&self, parameter: Parameter) -> Value {
        *self.declared.borrow_mut().entry(parameter).or_insert_with_key(|parameter| {
            self.parameters.borrow_mut().push(parameter.clone());
            let ty = if let Parameter::Scalar(scalar) = parameter { scalar.ty() } else { Type::U32 };
            self.builder.borrow_mut().parameter(ty)
        })
    }

    pub fn scalar(&self, scalar: Scalar) -> Value {
        self.parameter(Parameter::Scalar(scalar))
    }

    /// The value of a constant or a parameter. What a program does with this must not vary with every value, or a
    /// changed literal would compile a new kernel.
    pub fn known(&self, value: Value) -> Option<Scalar> {
        match self.builder.borrow()[value].op {
            Op::Const(scalar) => Some(scalar),
            Op::Parameter(index) => match self.parameters.borrow()[index] {
                Parameter::Scalar(scalar) => Some(scalar),
                Parameter::Text(_) => None,
            },
            _ => None,
        }
    }

    pub fn lookup(&self, table: Table, ty: Type, index: Value) -> Nullable {
        let mut tables = self.tables.borrow_mut();
        let has_nulls = !matches!(&table, Table::Side(SideTable::Constants(array)) if array.null_count() == 0);
        let table = tables.iter().position(|other| *other == table).unwrap_or_else(|| {
            tables.push(table);
            self.builder.borrow_mut().table(ty)
        });
        let read = |part| self.op(Op::Lookup { table, part, index });
        Nullable { value: read(Part::Value), valid: if has_nulls { read(Part::Valid) } else { self.always } }
    }

    pub fn unary(&self, op: Unary, a: Value) -> Value {
        self.op(Op::Unary(op, a))
    }

    pub fn binary(&self, op: Binary, a: Value, b: impl Operand) -> Value {
        self.op(Op::Binary(op, a, b.beside(self, a)))
    }

    binary_operations!(add: Add, sub: Sub, mul: Mul, div: Div, rem: Rem, min: Min, max: Max);
    binary_operations!(eq: Eq, ne: Ne, lt: Lt, le: Le);

    pub fn gt(&self, a: Value, b: impl Operand) -> Value {
        self.lt(b.beside(self, a), a)
    }

    pub fn ge(&self, a: Value, b: impl Operand) -> Value {
        self.le(b.beside(self, a), a)
    }

    pub fn and(&self, a: Value, b: Value) -> Value {
        // Most validities and guards are true, and this spares them the builder's hashing.
        if a == self.always || b == self.always { a.max(b) } else { self.binary(Binary::And, a, b) }
    }

    pub fn or(&self, a: Value, b: Value) -> Value {
        self.binary(Binary::Or, a, b)
    }

    pub fn not(&self, a: Value) -> Value {
        self.unary(Unary::Not, a)
    }

    pub fn abs(&self, a: Value) -> Value {
        self.unary(Unary::Abs, a)
    }

    /// The quotient by a positive divisor, rounded down, and the remainder.
    pub fn floor_divide(&self, a: Value, divisor: impl Operand) -> (Value, Value) {
        let divisor = divisor.beside(self, a);
        let quotient = self.div(a, divisor);
        let quotient = self.sub(quotient, self.cast(self.type_of(a), self.lt(a, self.mul(quotient, divisor))));
        (quotient, self.sub(a, self.mul(quotient, divisor)))
    }

    /// The quotient by a positive constant, rounded half away from zero.
    pub fn round_divide(&self, a: Value, divisor: i128) -> Value {
        let (quotient, half) = (self.div(a, divisor), (divisor + 1) / 2);
        let rest = self.sub(a, self.mul(quotient, divisor));
        let [up, down] = [self.ge(rest, half), self.le(rest, -half)].map(|flag| self.cast(self.type_of(a), flag));
        self.sub(self.add(quotient, up), down)
    }

    /// Whether `a` lies strictly between `-limit` and `limit`.
    pub fn is_within(&self, a: Value, limit: i128) -> Value {
        self.and(self.gt(a, -limit), self.lt(a, limit))
    }

    /// Whether `a` is the constant zero.
    pub fn is_nothing(&self, a: Value) -> bool {
        self.builder.borrow().constant(a).is_some_and(|scalar| scalar.to_i128() == 0)
    }

    pub fn is_finite(&self, a: Value) -> Value {
        self.lt(self.abs(a), f64::INFINITY)
    }

    pub fn cast(&self, ty: Type, a: Value) -> Value {
        self.op(Op::Cast(ty, a))
    }

    pub fn double(&self, a: Value) -> Value {
        self.cast(Type::F64, a)
    }

    pub fn choose(&self, condition: Value, then: Value, otherwise: impl Operand) -> Value {
        self.op(Op::If { condition, then, otherwise: otherwise.beside(self, then) })
    }

    pub fn reduce(&self, domain: DomainId, reducer: Reducer, value: Value, mask: Value) -> Value {
        self.op(Op::Reduce(domain, Reduction { reducer, value, mask }))
    }

    pub fn at(&self, array: Value, index: Value) -> Value {
        self.op(Op::At { array, index })
    }

    /// A binary search with no branches: the last position below `2^steps` at which `holds` does, or zero.
    pub fn last_position(&self, steps: u32, holds: impl Fn(Value) -> Value) -> Value {
        (0..steps).rev().fold(self.int(0), |low, step| {
            let middle = self.add(low, 1_i128 << step);
            self.choose(holds(middle), middle, low)
        })
    }

    /// A value that is never NULL.
    pub fn present(&self, value: Value) -> Nullable {
        Nullable { value, valid: self.always }
    }

    pub fn choose_nullable(&self, condition: Value, then: Nullable, otherwise: Nullable) -> Nullable {
        Nullable {
            value: self.choose(condition, then.value, otherwise.value),
            valid: self.choose(condition, then.valid, otherwise.valid),
        }
    }

    /// Whether `a` and `b` are equal or both NULL.
    pub fn same(&self, a: Nullable, b: Nullable) -> Value {
        self.choose(a.valid, self.and(b.valid, self.eq(a.value, b.value)), self.not(b.valid))
    }

    /// Whether a boolean is true, and so not NULL.
    pub fn truth(&self, flag: Nullable) -> Value {
        let is_implied =
            matches!(self.builder.borrow()[flag.valid].op, Op::Binary(Binary::Or, a, _) if a == flag.value);
        if is_implied { flag.value } else { self.and(flag.valid, flag.value) }
    }

    /// `condition`, or plain true if it holds wherever `fact` does.
    pub fn assuming(&self, fact: Value, condition: Value) -> Value {
        if condition == self.always || fact == self.always {
            return condition;
        }
        let facts = self.conjuncts(fact, true);
        if self.conjuncts(condition, false).is_subset(&facts) { self.always } else { condition }
    }

    /// `item`, for use only where `fact` holds.
    pub fn given(&self, fact: Value, item: Nullable) -> Nullable {
        Nullable { valid: self.assuming(fact, item.valid), ..item }
    }

    fn conjuncts(&self, condition: Value, through_checks: bool) -> HashSet<Value> {
        let builder = self.builder.borrow();
        let (mut pending, mut seen, mut conjuncts) = (vec![condition], HashSet::new(), HashSet::new());
        while let Some(value) = pending.pop() {
            match builder[value].op {
                _ if !seen.insert(value) => {}
                Op::Binary(Binary::And, a, b) => pending.extend([a, b]),
                Op::Check { value, .. } if through_checks => pending.push(value),
                _ => _ = conjuncts.insert(value),
            }
        }
        conjuncts
    }
}
