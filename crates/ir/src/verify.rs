//! Checks that a stage is well typed and mixes no levels, so that backends need not.

use crate::{
    Binary, ColumnType, Elements, Error, Level, Node, Nullable, Op, Output, Part, Program, Reducer, Reduction, Result,
    Sink, Stage, Statistic, Type, Unary, Value,
};

impl Stage {
    pub(crate) fn verify(&self) -> Result<()> {
        let program = &self.program;
        let malformed = |what: String| Err(Error::internal(format!("{what} is malformed in\n{self}")));
        if let Some((value, _)) = program.nodes().find(|(_, node)| !program.is_well_formed(node)) {
            return malformed(value.to_string());
        }
        let is_size = |value| program.is(value, Type::I64, Level::Segment);
        if let Some((id, _)) = program.domains().find(|(_, domain)| !is_size(domain.len) || !is_size(domain.bound)) {
            return malformed(id.to_string());
        }
        if !program.is(self.keep, Type::Bool, Level::Segment) || !self.sink_is_well_formed() {
            return malformed("the sink".into());
        }
        Ok(())
    }

    fn sink_is_well_formed(&self) -> bool {
        let program = &self.program;
        let is_flat = program.domains.is_empty();
        let per_row = |column: &Nullable| program.is_nullable(column, Level::Segment);
        let is_key = |key: &Nullable| per_row(key) && program[key.value].ty != Type::I128;
        let is_output = |column: &Output, level| match column {
            Output::Carried(column) => *column < program.columns.len(),
            Output::Flat(column) => program.is_nullable(column, level),
            Output::List { over, item, valid } => {
                level == Level::Segment
                    && program.ranges_over(*over, item.value)
                    && program.is_nullable(item, Level::Element(over.domain))
                    && program.is(*valid, Type::Bool, level)
            }
        };
        match &self.sink {
            Sink::Rows(columns) => columns.iter().all(|column| is_output(column, Level::Segment)),
            Sink::Unnest { over, columns } => {
                program.is_true(self.keep)
                    && program.ranges_over(*over, over.mask)
                    && columns.iter().all(|column| is_output(column, Level::Element(over.domain)))
            }
            Sink::Total(columns) => {
                program.is_true(self.keep) && columns.iter().all(|column| program.is_nullable(column, Level::Total))
            }
            Sink::Partition { keys, payloads } => is_flat && keys.iter().all(is_key) && payloads.iter().all(per_row),
            Sink::HashAggregate { keys, reductions } => {
                is_flat
                    && !keys.is_empty()
                    && keys.iter().all(is_key)
                    && reductions.iter().all(|reduction| program.reduces(*reduction, Level::Segment))
            }
            Sink::Sort { keys, columns, .. } => {
                is_flat
                    && keys.iter().all(|key| program.is_sort_key(*key) && program.within(*key, Level::Segment))
                    && columns.iter().all(|column| *column < program.columns.len())
            }
        }
    }
}

impl Program {
    /// Whether `value` can be read where there is one value for each `level`.
    fn within(&self, value: Value, level: Level) -> bool {
        match (self[value].level, level) {
            (Level::Constant, _) | (Level::Segment, Level::Element(_)) => true,
            (own, _) => own == level && own != Level::Array,
        }
    }

    fn is(&self, value: Value, ty: Type, level: Level) -> bool {
        self[value].ty == ty && self.within(value, level)
    }

    fn is_nullable(&self, column: &Nullable, level: Level) -> bool {
        self.within(column.value, level) && self.is(column.valid, Type::Bool, level)
    }

    fn is_sort_key(&self, key: Value) -> bool {
        self[key].ty.is_unsigned() || self[key].ty == Type::Bool
    }

    fn ranges_over(&self, over: Elements, value: Value) -> bool {
        self.is_nullable(&Nullable { value, valid: over.mask }, Level::Element(over.domain))
    }

    fn reduces(&self, Reduction { reducer, value, mask }: Reduction, level: Level) -> bool {
        self.is_nullable(&Nullable { value, valid: mask }, level)
            && match reducer {
                Reducer::Count | Reducer::Sum | Reducer::Min | Reducer::Max => true,
                Reducer::Product => self[value].ty == Type::F64,
                Reducer::CoMoment(other) => self[value].ty == Type::F64 && self.is(other, Type::F64, level),
            }
    }

    fn is_well_formed(&self, &Node { ref op, ty, level }: &Node) -> bool {
        let is_list = |column: usize| matches!(self.columns[column], ColumnType::List(_));
        let is_ranking = |array: Value| matches!(self[array].op, Op::Ranking { .. });
        let is_array = |array: Value| self[array].level == Level::Array;
        let is_index = |index| self.is(index, Type::I64, level);
        let are_positions =
            |values: &[Value], domain| values.iter().all(|value| self.is(*value, Type::I64, Level::Element(domain)));
        match *op {
            Op::Const(_) | Op::Parameter(_) | Op::Row | Op::Position(_) | Op::State { .. } => true,
            Op::Column { column, part } => part == Part::Valid || !is_list(column),
            Op::Span { column } => is_list(column),
            Op::Element { column, index, .. } => is_list(column) && is_index(index) && level != Level::Total,
            Op::Lookup { index, .. } => is_index(index),
            Op::Unary(op, a) => self.within(a, level) && unary_accepts(op, self[a].ty),
            Op::Binary(op, a, b) => {
                self.within(a, level) && self.is(b, self[a].ty, level) && binary_accepts(op, self[a].ty)
            }
            Op::Cast(_, a) => self.within(a, level),
            Op::If { condition, then, otherwise } => {
                self.is(condition, Type::Bool, level) && self.within(then, level) && self.is(otherwise, ty, level)
            }
            Op::Check { value, failed, fault } => {
                self.within(value, level) && self.is(failed, Type::Bool, level) && fault < self.faults.len()
            }
            Op::Reduce(domain, reduction) | Op::Scan(domain, reduction) => {
                self.reduces(reduction, Level::Element(domain))
            }
            Op::Frame { domain, reduction, start, end } => {
                self.reduces(reduction, Level::Element(domain)) && are_positions(&[start, end], domain)
            }
            Op::FrameSelect { over, value, start, end, rank } => {
                self.ranges_over(over, value) && ty != Type::I128 && are_positions(&[start, end, rank], over.domain)
            }
            Op::Slide { over, key, start, end, statistic, .. } => {
                let level = Level::Element(over.domain);
                let fits = match statistic {
                    Statistic::Mode(value) => self.within(value, level),
                    Statistic::Distinct(reduction) => self.reduces(reduction, level),
                    Statistic::Deviation { centre, rank } => {
                        let is_number = matches!(ty, Type::I64 | Type::F64) && self[key].ty == ty;
                        is_number && self.within(centre, level) && are_positions(&[rank], over.domain)
                    }
                };
                fits && self.ranges_over(over, key)
                    && self[key].ty != Type::I128
                    && are_positions(&[start, end], over.domain)
            }
            Op::Search { array, value } => {
                is_array(array) && !is_ranking(array) && self.is(value, self[array].ty, level) && level != Level::Total
            }
            Op::Total(reduction) => self.reduces(reduction, Level::Segment),
            Op::Ranking { over, value } | Op::Sorted { over, value } => {
                self.ranges_over(over, value) && ty != Type::I128
            }
            Op::Compact { over, value } => self.ranges_over(over, value),
            Op::Order { over, key } => self.ranges_over(over, key) && self.is_sort_key(key),
            Op::Select { ranking, rank, .. } => is_ranking(ranking) && is_index(rank),
            Op::Count(array) => is_array(array),
            Op::At { array, index } => {
                is_array(array) && !is_ranking(array) && is_index(index) && level != Level::Total
            }
            Op::Fold { over, ref states, .. } => states.iter().all(|s| {
                matches!(self[s.state].op, Op::State { domain, .. } if domain == over.domain)
                    && self.is(s.initial, self[s.state].ty, Level::Segment)
                    && self[s.next].ty == self[s.state].ty
                    && self.ranges_over(over, s.next)
            }),
        }
    }
}

fn unary_accepts(op: Unary, ty: Type) -> bool {
    use Unary::*;
    match op {
        Not => !ty.is_float(),
        Neg | Abs => ty != Type::Bool,
        OrderKey => ty != Type::I128,
        Floor | Ceil | Trunc | RoundHalfEven | RoundHalfAway | Sqrt => ty.is_float(),
        _ => ty == Type::F64,
    }
}

fn binary_accepts(op: Binary, ty: Type) -> bool {
    use Binary::*;
    match op {
        Add | Sub | Mul | Div | Rem => ty != Type::Bool,
        And | Or | Xor => !ty.is_float(),
        Pow | Atan2 | MulError => ty == Type::F64,
        AddOverflows | SubOverflows | MulOverflows => ty.is_integer(),
        Min | Max | Eq | Ne | Lt | Le => true,
    }
}
