//! Builds programs, sharing equal instructions and folding trivial ones on the way.

use std::ops::Deref;

use hashbrown::HashMap;

use crate::{
    Binary, ColumnType, Domain, DomainId, Error, Level, Node, Op, Part, Program, Result, Scalar, Sink, Stage,
    Statistic, Type, Unary, Value, fold,
};

/// A program under construction. Adding never fails: [`Self::finish`] reports what was malformed.
#[derive(Clone, Debug, Default)]
pub struct Builder {
    program: Program,
    interned: HashMap<Op, Value>,
    /// The fault of each checked value, condition and message.
    checks: HashMap<(Value, Value, String), usize>,
}

impl Deref for Builder {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.program
    }
}

/// Reopens a program; its values keep their names.
impl From<Program> for Builder {
    fn from(program: Program) -> Self {
        Self {
            interned: program.nodes().map(|(value, node)| (node.op.clone(), value)).collect(),
            program,
            ..Self::default()
        }
    }
}

impl Builder {
    pub fn new(columns: Vec<ColumnType>) -> Self {
        Program { columns, ..Program::default() }.into()
    }

    /// The value of `op`, which may be one that exists already.
    pub fn add(&mut self, op: Op) -> Value {
        if let Some(value) = self.interned.get(&op).copied().or_else(|| fold::simplify(self, &op)) {
            return value;
        }
        let value = Value(self.program.nodes.len() as u32);
        self.program.nodes.push(Node { ty: self.type_of(&op), level: self.level_of(&op), op: op.clone() });
        self.interned.insert(op, value);
        value
    }

    /// The domain `0..len`; see [`Domain`].
    pub fn domain(&mut self, len: Value, bound: Value) -> DomainId {
        let domains = &mut self.program.domains;
        DomainId(position_or_push(domains, Domain { len, bound }) as u32)
    }

    /// Declares the next parameter.
    pub fn parameter(&mut self, ty: Type) -> Value {
        self.program.parameters.push(ty);
        self.add(Op::Parameter(self.parameters.len() - 1))
    }

    /// Declares the next side table.
    pub fn table(&mut self, ty: Type) -> usize {
        self.program.tables.push(ty);
        self.tables.len() - 1
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.add(Op::Const(Scalar::bool(value)))
    }

    /// A constant of any type.
    pub fn integer(&mut self, ty: Type, value: i128) -> Value {
        self.add(Op::Const(Scalar::integer(ty, value)))
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.add(Op::Const(Scalar::float(ty, value)))
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.add(Op::Unary(op, a))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.add(Op::Binary(op, a, b))
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::And, a, b)
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Or, a, b)
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.unary(Unary::Not, a)
    }

    pub fn cast(&mut self, ty: Type, a: Value) -> Value {
        self.add(Op::Cast(ty, a))
    }

    pub fn choose(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.add(Op::If { condition, then, otherwise })
    }

    /// `value`, failing with `error` where `failed` holds. Errors with one message share the place of the first that
    /// was raised on the same condition, so that a repeated expression is still computed once.
    pub fn check(&mut self, value: Value, failed: Value, error: Error) -> Value {
        let known = self.checks.entry((value, failed, error.message().to_owned()));
        let fault = *known.or_insert_with(|| {
            self.program.faults.push(error);
            self.program.faults.len() - 1
        });
        self.add(Op::Check { value, failed, fault })
    }

    /// The verified stage, with only the instructions and domains that `keep` and `sink` need.
    /// Columns, parameters, side tables and faults keep their numbers.
    pub fn finish(&self, keep: Value, mut sink: Sink) -> Result<Stage> {
        let (values, domains) = sink.reads();
        let sizes = domains.iter().flat_map(|domain| [self[*domain].len, self[*domain].bound]);
        let needed = self.needed_by(values.into_iter().chain(sizes).chain([keep]));

        let Program { columns, parameters, tables, faults, .. } = &self.program;
        let (columns, parameters, tables, faults) =
            (columns.clone(), parameters.clone(), tables.clone(), faults.clone());
        let mut pruned = Self::from(Program { columns, parameters, tables, faults, ..Program::default() });
        let mut renamed = vec![keep; needed.len()];
        let rename_domain = |pruned: &mut Self, renamed: &[Value], domain: &mut DomainId| {
            *domain = pruned.domain(renamed[self[*domain].len.index()], renamed[self[*domain].bound.index()]);
        };
        for (value, node) in self.nodes().filter(|(value, _)| needed[value.index()]) {
            let mut op = node.op.clone();
            op.operands_mut().into_iter().for_each(|operand| *operand = renamed[operand.index()]);
            op.domain_mut().into_iter().for_each(|domain| rename_domain(&mut pruned, &renamed, domain));
            renamed[value.index()] = pruned.add(op);
        }
        let (values, domains) = sink.reads_mut();
        values.into_iter().for_each(|value| *value = renamed[value.index()]);
        domains.into_iter().for_each(|domain| rename_domain(&mut pruned, &renamed, domain));

        let stage = Stage { program: pruned.program, keep: renamed[keep.index()], sink };
        stage.verify()?;
        Ok(stage)
    }

    fn type_of(&self, op: &Op) -> Type {
        match op {
            Op::Const(scalar) => scalar.ty(),
            Op::Parameter(parameter) => self.parameters[*parameter],
            Op::Row | Op::Span { .. } | Op::Position(_) | Op::Order { .. } | Op::Count(_) | Op::Search { .. } => {
                Type::I64
            }
            Op::Column { part: Part::Valid, .. }
            | Op::Element { part: Part::Valid, .. }
            | Op::Lookup { part: Part::Valid, .. } => Type::Bool,
            Op::Column { column, .. } | Op::Element { column, .. } => self.columns[*column].element(),
            Op::Lookup { table, .. } => self.tables[*table],
            Op::Unary(Unary::OrderKey, a) => self[*a].ty.key(),
            Op::Binary(op, ..) if op.is_predicate() => Type::Bool,
            Op::Cast(ty, _) | Op::State { ty, .. } => *ty,
            Op::Reduce(_, r)
            | Op::Total(r)
            | Op::Scan(_, r)
            | Op::Frame { reduction: r, .. }
            | Op::Slide { statistic: Statistic::Distinct(r), .. } => r.reducer.result(self[r.value].ty),
            Op::Fold { states, result, .. } => self[states[*result].state].ty,
            Op::Unary(_, value)
            | Op::Binary(_, value, _)
            | Op::If { then: value, .. }
            | Op::Check { value, .. }
            | Op::Ranking { value, .. }
            | Op::Sorted { value, .. }
            | Op::Compact { value, .. }
            | Op::FrameSelect { value, .. }
            | Op::Slide { statistic: Statistic::Mode(value) | Statistic::Deviation { centre: value, .. }, .. }
            | Op::Select { ranking: value, .. }
            | Op::At { array: value, .. } => self[*value].ty,
        }
    }

    fn level_of(&self, op: &Op) -> Level {
        let highest = |floor| {
            let levels = op.operands().into_iter().map(|operand| self[operand].level);
            levels.fold(floor, |highest, level| match (highest, level) {
                (_, Level::Constant | Level::Array) | (Level::Element(_) | Level::Total, _) => highest,
                _ => level,
            })
        };
        match op {
            Op::Position(domain) | Op::State { domain, .. } => Level::Element(*domain),
            Op::Row | Op::Column { .. } | Op::Span { .. } | Op::Reduce(..) | Op::Fold { .. } => Level::Segment,
            Op::Count(_) | Op::Select { .. } => Level::Segment,
            Op::Element { .. } | Op::At { .. } | Op::Search { .. } => highest(Level::Segment),
            Op::Ranking { .. }
            | Op::Sorted { .. }
            | Op::Order { .. }
            | Op::Compact { .. }
            | Op::Scan(..)
            | Op::Frame { .. }
            | Op::FrameSelect { .. }
            | Op::Slide { .. } => Level::Array,
            Op::Total(_) => Level::Total,
            _ => highest(Level::Constant),
        }
    }
}

/// Where `item` stands in `items`, to which it is added if it is new.
pub fn position_or_push<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
