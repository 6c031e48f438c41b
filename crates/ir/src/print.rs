//! Stages as text, for EXPLAIN and for snapshots.

use std::fmt::{self, Display, Formatter};

use crate::{
    DomainId, Elements, Level, Nullable, Op, Output, Part, Program, Reducer, Reduction, Scalar, Sink, Stage, Statistic,
    Type, Value,
};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&snake_case(self))
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for DomainId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "d{}", self.0)
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.ty() {
            Type::Bool => write!(f, "{}", self.to_i128() != 0),
            Type::F32 => write!(f, "{:?}", self.to_f64() as f32),
            Type::F64 => write!(f, "{:?}", self.to_f64()),
            _ => write!(f, "{}", self.to_i128()),
        }
    }
}

/// One line for each domain and instruction, then the sink. Constants and parameters are written where they are used.
impl Display for Stage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let printer = Printer(&self.program);
        for (value, node) in self.program.nodes() {
            if !matches!(node.op, Op::Const(_) | Op::Parameter(_)) {
                let shape = match node.level {
                    Level::Element(domain) => format!("[{domain}]"),
                    Level::Array => "[]".into(),
                    _ => String::new(),
                };
                writeln!(f, "{value}: {}{shape} = {}", node.ty, printer.op(&node.op))?;
            }
            for (id, domain) in self.program.domains().filter(|(_, domain)| domain.len.max(domain.bound) == value) {
                let bound = if domain.bound == domain.len {
                    String::new()
                } else {
                    format!(" within {}", printer.value(domain.bound))
                };
                writeln!(f, "{id} = 0..{}{bound}", printer.value(domain.len))?;
            }
        }
        write!(f, "{}{}", printer.sink(&self.sink), printer.condition(self.keep, "where"))
    }
}

struct Printer<'a>(&'a Program);

impl Printer<'_> {
    fn value(&self, value: Value) -> String {
        match &self.0[value].op {
            op @ (Op::Const(_) | Op::Parameter(_)) => self.op(op),
            _ => value.to_string(),
        }
    }

    fn condition(&self, condition: Value, word: &str) -> String {
        if self.0.is_true(condition) { String::new() } else { format!(" {word} {}", self.value(condition)) }
    }

    fn over(&self, over: Elements) -> String {
        format!("over {}{}", over.domain, self.condition(over.mask, "where"))
    }

    fn nullable(&self, column: &Nullable) -> String {
        self.value(column.value) + &self.condition(column.valid, "if")
    }

    fn reduction(&self, reduction: &Reduction) -> String {
        let value = self.value(reduction.value);
        let call = match reduction.reducer {
            Reducer::Count => "count()".into(),
            Reducer::CoMoment(other) => format!("co_moment({value}, {})", self.value(other)),
            reducer => format!("{}({value})", snake_case(&reducer)),
        };
        call + &self.condition(reduction.mask, "where")
    }

    fn op(&self, op: &Op) -> String {
        let v = |value: &Value| self.value(*value);
        let half = |part: &Part| if *part == Part::Valid { " is valid" } else { "" };
        match op {
            Op::Const(scalar) => scalar.to_string(),
            Op::Parameter(parameter) => format!("${parameter}"),
            Op::Row => "row".into(),
            Op::Column { column, part } => format!("#{column}{}", half(part)),
            Op::Span { column } => format!("span(#{column})"),
            Op::Element { column, part, index } => format!("#{column}[{}]{}", v(index), half(part)),
            Op::Lookup { table, part, index } => format!("table{table}[{}]{}", v(index), half(part)),
            Op::Position(_) => "position".into(),
            Op::Unary(op, a) => format!("{}({})", snake_case(op), v(a)),
            Op::Binary(op, a, b) => format!("{}({}, {})", snake_case(op), v(a), v(b)),
            Op::Cast(_, a) => format!("cast({})", v(a)),
            Op::If { condition, then, otherwise } => {
                format!("if {} then {} else {}", v(condition), v(then), v(otherwise))
            }
            Op::Check { value, failed, fault } => {
                let message = self.0.faults.get(*fault).map_or("", |error| error.message());
                format!("{}, failing where {}: {message}", v(value), v(failed))
            }
            Op::Reduce(domain, reduction) => format!("reduce {domain}: {}", self.reduction(reduction)),
            Op::Total(reduction) => format!("total: {}", self.reduction(reduction)),
            Op::Scan(domain, reduction) => format!("scan {domain}: {}", self.reduction(reduction)),
            Op::Ranking { over, value } => format!("ranking({}) {}", v(value), self.over(*over)),
            Op::Sorted { over, value } => format!("sorted({}) {}", v(value), self.over(*over)),
            Op::Order { over, key } => format!("order({}) {}", v(key), self.over(*over)),
            Op::Compact { over, value } => format!("compact({}) {}", v(value), self.over(*over)),
            Op::Select { ranking, rank, next } => {
                format!("select{}({ranking}, {})", if *next { "_next" } else { "" }, v(rank))
            }
            Op::Frame { domain, reduction, start, end } => {
                format!("frame {}..{} of {domain}: {}", v(start), v(end), self.reduction(reduction))
            }
            Op::FrameSelect { over, value, start, end, rank } => {
                format!("select({}, {}) in frame {}..{} {}", v(value), v(rank), v(start), v(end), self.over(*over))
            }
            Op::Slide { over, key, start, end, statistic, .. } => {
                let statistic = match statistic {
                    Statistic::Mode(value) => format!("{} at the mode", v(value)),
                    Statistic::Distinct(reduction) => format!("{} once for each", self.reduction(reduction)),
                    Statistic::Deviation { centre, rank } => format!("distance {} from {}", v(rank), v(centre)),
                };
                format!("slide({}) in frame {}..{} {}: {statistic}", v(key), v(start), v(end), self.over(*over))
            }
            Op::Search { array, value } => format!("search({array}, {})", v(value)),
            Op::Count(array) => format!("count({array})"),
            Op::At { array, index } => format!("{array}[{}]", v(index)),
            Op::State { id, .. } => format!("state {id}"),
            Op::Fold { over, states, result } => {
                let steps = list(states, |s| format!("{} from {} to {}", s.state, v(&s.initial), v(&s.next)));
                format!("last {} of fold({steps}) {}", states[*result].state, self.over(*over))
            }
        }
    }

    fn sink(&self, sink: &Sink) -> String {
        let nullables = |columns| list(columns, |column| self.nullable(column));
        let outputs = |columns| {
            list(columns, |column| match column {
                Output::Carried(column) => format!("#{column}"),
                Output::Flat(column) => self.nullable(column),
                Output::List { over, item, valid } => {
                    format!("[{} {}]{}", self.nullable(item), self.over(*over), self.condition(*valid, "if"))
                }
            })
        };
        match sink {
            Sink::Rows(columns) => format!("rows ({})", outputs(columns)),
            Sink::Unnest { over, columns } => format!("unnest ({}) {}", outputs(columns), self.over(*over)),
            Sink::Total(columns) => format!("total ({})", nullables(columns)),
            Sink::Partition { keys, payloads } => {
                format!("partition ({}) by ({})", nullables(payloads), nullables(keys))
            }
            Sink::HashAggregate { keys, reductions } => {
                format!("aggregate ({}) by ({})", list(reductions, |r| self.reduction(r)), nullables(keys))
            }
            Sink::Sort { keys, columns, offset, limit } => format!(
                "sort ({}) by ({}){}{}",
                list(columns, |column| format!("#{column}")),
                list(keys, |key| self.value(*key)),
                limit.map_or(String::new(), |limit| format!(" limit {limit}")),
                if *offset > 0 { format!(" offset {offset}") } else { String::new() },
            ),
        }
    }
}

fn list<T>(items: &[T], print: impl Fn(&T) -> String) -> String {
    items.iter().map(print).collect::<Vec<_>>().join(", ")
}

/// The name of a variant with no fields, as programs and the CUDA library spell it.
pub fn snake_case(variant: &impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
