//! Single values as C++: one statement each. The code around them has `row`, `inside` and `fault` in scope, and in an
//! element function the position `i`.

use std::collections::BTreeSet;

use segfuse_ir::{
    Binary, ColumnType, Level, Nullable, Op, Part, Program, Reducer, Reduction, Scalar, Type, Unary, Value, snake_case,
};

use crate::source::{Argument, Code, Field};

/// Writes a struct's functions, and collects the arguments that they use.
pub(crate) struct Writer<'a> {
    pub program: &'a Program,
    pub code: Code,
    arguments: BTreeSet<Argument>,
}

impl<'a> Writer<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, code: Code::default(), arguments: BTreeSet::new() }
    }

    /// The source up to the end of `struct Program`, which starts with `head`; and the struct's further arguments.
    pub fn finish(self, skeleton: &str, head: &Code, outputs: &[ColumnType]) -> (String, Vec<Argument>) {
        let mut source = Code::default();
        source.lines([&format!("#include \"{skeleton}\""), "", "struct Program {"]);
        source.append(head);
        source.lines(self.arguments.iter().map(|argument| argument.declaration(self.program, outputs)));
        source.append(&self.code);
        source.lines(["};", ""]);
        (source.finish(), self.arguments.into_iter().collect())
    }

    pub fn argument(&mut self, argument: Argument) -> String {
        self.arguments.insert(argument);
        argument.name()
    }

    /// How code refers to `value`.
    pub fn name(&self, value: Value) -> String {
        self.program.constant(value).map_or_else(|| value.to_string(), literal)
    }

    /// Defines `value`, which is no pass over elements.
    pub fn define(&mut self, value: Value) {
        if let Some(expression) = self.expression(value) {
            self.define_as(value, &expression);
        }
    }

    pub fn define_as(&mut self, value: Value, expression: &str) {
        self.code.line(format!("const {} {value} = {expression};", self.program[value].ty));
    }

    /// The values that `roots` need, found without passing through any that is not `wanted`.
    pub fn needed(&self, roots: impl IntoIterator<Item = Value>, wanted: impl Fn(Value) -> bool) -> BTreeSet<Value> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(value) = pending.pop() {
            if wanted(value) && found.insert(value) {
                pending.extend(self.program[value].op.operands());
            }
        }
        found
    }

    pub fn element_values(&self, roots: impl IntoIterator<Item = Value>) -> BTreeSet<Value> {
        self.needed(roots, |value| matches!(self.program[value].level, Level::Element(_)))
    }

    /// Defines where the row's list starts and how long it is, for each list column that the program reads.
    pub fn define_spans(&mut self) {
        let lists = self.program.nodes().filter_map(|(_, node)| match node.op {
            Op::Span { column } | Op::Element { column, .. } => Some(column),
            _ => None,
        });
        for column in lists.collect::<BTreeSet<_>>() {
            let offsets = self.argument(Argument::Input(column, Field::Offsets));
            self.code.line(format!("const i64 begin{column} = load({offsets}, row, inside);"));
            self.code.line(format!("const i64 span{column} = load({offsets}, row + 1, inside) - begin{column};"));
        }
    }

    /// The type of a reduction's accumulator, which counts in `index`.
    pub fn accumulator(&self, reduction: &Reduction, index: &str) -> String {
        let ty = self.program[reduction.value].ty;
        match reduction.reducer {
            Reducer::Count => format!("Count<{index}>"),
            Reducer::Sum => format!("Sum<{}>", Reducer::Sum.result(ty)),
            Reducer::Product => "Product".into(),
            Reducer::Min => format!("Min<{ty}>"),
            Reducer::Max => format!("Max<{ty}>"),
            Reducer::CoMoment(_) => "CoMoment".into(),
        }
    }

    /// Adds one element to `accumulator`, where `condition` and the reduction's mask hold.
    pub fn accumulate(&mut self, accumulator: &str, reduction: &Reduction, condition: &str) {
        let values = match reduction.reducer {
            Reducer::Count => vec![],
            Reducer::CoMoment(other) => vec![reduction.value, other],
            _ => vec![reduction.value],
        };
        let values: String = values.iter().map(|value| format!(", {}", self.name(*value))).collect();
        self.code.line(format!("{accumulator}.add({}{values});", self.both(condition, reduction.mask)));
    }

    pub fn both(&self, condition: &str, mask: Value) -> String {
        if self.program.is_true(mask) { condition.into() } else { format!("{condition} & {}", self.name(mask)) }
    }

    /// The values that store `column`, each with its output's field. Validity that always holds is not stored.
    pub fn stored(&self, column: Nullable, validity: Field) -> Vec<(Field, Value)> {
        let valid = (!self.program.is_true(column.valid)).then_some((validity, column.valid));
        [(Field::Values, column.value)].into_iter().chain(valid).collect()
    }

    fn expression(&mut self, value: Value) -> Option<String> {
        let program = self.program;
        let ty = program[value].ty;
        Some(match program[value].op {
            Op::Parameter(parameter) => self.argument(Argument::Parameter(parameter)),
            Op::Row => "row".into(),
            Op::Position(_) => "i".into(),
            Op::Span { column } => format!("span{column}"),
            Op::Column { column, part } => self.load(|field| Argument::Input(column, field), part, "row", "inside"),
            Op::Lookup { table, part, index } => {
                let (index, rows) = (self.name(index), self.argument(Argument::Table(table, Field::Rows)));
                self.load(|field| Argument::Table(table, field), part, &index, &format!("within({index}, {rows})"))
            }
            Op::Element { column, part, index } => self.element(column, part, index),
            Op::Unary(Unary::Not, a) => format!("{}{}", if ty == Type::Bool { '!' } else { '~' }, self.name(a)),
            Op::Unary(op, a) => format!("op::{}({})", snake_case(&op), self.name(a)),
            Op::Binary(Binary::And, a, b) => format!("{} & {}", self.name(a), self.name(b)),
            Op::Binary(Binary::Or, a, b) => format!("{} | {}", self.name(a), self.name(b)),
            Op::Binary(Binary::Xor, a, b) => format!("{} ^ {}", self.name(a), self.name(b)),
            Op::Binary(op, a, b) => format!("op::{}({}, {})", snake_case(&op), self.name(a), self.name(b)),
            Op::Cast(_, a) => format!("op::cast<{ty}>({})", self.name(a)),
            Op::If { condition, then, otherwise } => {
                format!("{} ? {} : {}", self.name(condition), self.name(then), self.name(otherwise))
            }
            Op::Check { value, failed, fault } => {
                format!("fault.check({}, {}, {fault})", self.name(value), self.both("inside", failed))
            }
            Op::Count(array) => format!("{array}.count"),
            Op::At { array, index } => format!("{array}.at({}, inside)", self.name(index)),
            Op::Search { array, value } => format!("search({array}, {}, inside)", self.name(value)),
            Op::Total(_) => format!("totals.{value}.result()"),
            _ => return None,
        })
    }

    fn load(&mut self, argument: impl Fn(Field) -> Argument, part: Part, index: &str, inside: &str) -> String {
        match part {
            Part::Value => format!("load({}, {index}, {inside})", self.argument(argument(Field::Values))),
            Part::Valid => format!("load_validity({}, {index}, {inside})", self.argument(argument(Field::Valid))),
        }
    }

    fn element(&mut self, column: usize, part: Part, index: Value) -> String {
        let program = self.program;
        let is_span = |size: Value| program[size].op == Op::Span { column };
        let (index, inside) = match program[index].op {
            Op::Position(domain) if is_span(program[domain].len) || is_span(program[domain].bound) => {
                ("i".into(), "inside".into())
            }
            _ => (self.name(index), format!("inside && within({}, span{column})", self.name(index))),
        };
        match part {
            Part::Value => {
                format!(
                    "load({} + begin{column}, {index}, {inside})",
                    self.argument(Argument::Input(column, Field::Values))
                )
            }
            Part::Valid => {
                let valid = self.argument(Argument::Input(column, Field::ItemValid));
                format!("load_validity({valid}, begin{column} + {index}, {inside})")
            }
        }
    }
}

fn literal(scalar: Scalar) -> String {
    let (ty, bits) = (scalar.ty(), scalar.to_bits());
    match ty {
        Type::Bool => scalar.to_string(),
        _ if ty.is_float() && scalar.to_f64().is_finite() => format!("{ty}({:?})", scalar.to_f64()),
        _ if ty.is_float() => format!("bit_cast<{ty}>({}({bits:#x}))", ty.key()),
        _ if i32::try_from(scalar.to_i128()).is_ok() => format!("{ty}({scalar})"),
        Type::I128 => format!("i128(u128({:#x}) << 64 | {:#x})", (bits >> 64) as u64, bits as u64),
        _ => format!("{ty}({:#x})", bits as u64),
    }
}
