//! Stages: a segment program, and the sink that turns its values into a table.

use crate::{ColumnType, DomainId, Elements, Op, Program, Reducer, Reduction, Statistic, Type, Value};

/// One pass from a table to a table. [`Builder::finish`](crate::Builder::finish) makes one.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Holds nothing that `keep` and `sink` do not need.
    pub program: Program,
    /// Which segments reach the sink. The program runs for the others too.
    pub keep: Value,
    pub sink: Sink,
}

/// A value with its validity. A constant `true` validity gives a column with no NULLs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Nullable {
    pub value: Value,
    pub valid: Value,
}

/// One column of a stage's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Output {
    /// An input column, as it is.
    Carried(usize),
    Flat(Nullable),
    /// The kept elements, in order. Where `valid` is false, the list is NULL, whatever it spans.
    List {
        over: Elements,
        item: Nullable,
        valid: Value,
    },
}

/// What a stage makes. The last three sinks take programs with no domains.
///
/// A key's value is zero where it is NULL, and keys are equal when their validities are and their values are in value
/// order. Groups come in any order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sink {
    /// A row for each kept segment, in order.
    Rows(Vec<Output>),
    /// A row for each kept element, in order; segment values and carried columns repeat. No column is an
    /// [`Output::List`], and `keep` is constant `true`: the domain or the mask drops segments.
    Unnest { over: Elements, columns: Vec<Output> },
    /// One row of totals. `keep` is constant `true`: the totals' masks drop segments.
    Total(Vec<Nullable>),
    /// A row for each group: its keys, then for each payload a list of the group's values, in an order that is
    /// arbitrary but the same for all payloads. With no keys there is one row, even of no input, and order is kept.
    Partition { keys: Vec<Nullable>, payloads: Vec<Nullable> },
    /// A row for each group: its keys (at least one), then each reduction's result, which is never NULL.
    HashAggregate { keys: Vec<Nullable>, reductions: Vec<Reduction> },
    /// The input `columns` of the kept rows, sorted stably by unsigned or boolean `keys` (the first is the most
    /// significant), less the first `offset` rows and any past `limit`. With no keys, order is kept.
    Sort { keys: Vec<Value>, columns: Vec<usize>, offset: u64, limit: Option<u64> },
}

/// How a stage's input may be cut into parts whose results, laid end to end, are the whole result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    Anywhere,
    ByKey,
    Never,
}

/// Of each group of a partition, only the first `rows` in the order of one payload are wanted, and those that tie with
/// the last of them or are NULL. Others may be left out.
#[derive(Clone, Copy, Debug)]
pub struct GroupTop {
    pub payload: usize,
    pub descending: bool,
    pub rows: usize,
}

impl Stage {
    /// The name that plans and profiles give this kind of stage.
    pub fn kind(&self) -> &'static str {
        match self.sink {
            Sink::Rows(_) | Sink::Unnest { .. } | Sink::Total(_) => "program",
            Sink::Partition { .. } => "partition",
            Sink::HashAggregate { .. } => "hash_aggregate",
            Sink::Sort { .. } => "sort",
        }
    }

    /// Why no GPU can run this stage, if none can.
    pub fn cpu_only(&self) -> Option<&'static str> {
        let is_wide_extreme = |it: Reduction| {
            matches!(it.reducer, Reducer::Min | Reducer::Max) && self.program[it.value].ty == Type::I128
        };
        if self.reductions().any(is_wide_extreme) {
            return Some("an extreme of 128-bit values has no kernel");
        }
        self.program.nodes().find_map(|(_, node)| match node.op {
            Op::FrameSelect { .. } | Op::Slide { statistic: Statistic::Deviation { .. }, .. } => {
                Some("a rolling quantile or mad has no kernel")
            }
            // Atomic products retry, and a wide frame would have every thread contend for one.
            Op::Slide { statistic: Statistic::Distinct(Reduction { reducer: Reducer::Product, .. }), .. } => {
                Some("a rolling DISTINCT product has no kernel")
            }
            Op::Slide { advances: false, .. } => {
                Some("a mode or DISTINCT over a frame that can move back has no kernel")
            }
            _ => None,
        })
    }

    fn reductions(&self) -> impl Iterator<Item = Reduction> {
        let of_sink = if let Sink::HashAggregate { reductions, .. } = &self.sink { &reductions[..] } else { &[] };
        let of_program = self.program.nodes().filter_map(|(_, node)| match node.op {
            Op::Reduce(_, reduction)
            | Op::Total(reduction)
            | Op::Scan(_, reduction)
            | Op::Frame { reduction, .. }
            | Op::Slide { statistic: Statistic::Distinct(reduction), .. } => Some(reduction),
            _ => None,
        });
        of_program.chain(of_sink.iter().copied())
    }

    pub fn split(&self) -> Split {
        match &self.sink {
            Sink::Rows(_) | Sink::Unnest { .. } => Split::Anywhere,
            Sink::Partition { keys, .. } | Sink::HashAggregate { keys, .. } if !keys.is_empty() => Split::ByKey,
            _ => Split::Never,
        }
    }

    /// The types of the result's columns.
    pub fn output_types(&self) -> Vec<ColumnType> {
        let program = &self.program;
        let flat = |column: &Nullable| ColumnType::Flat(program[column.value].ty);
        let list = |item: &Nullable| ColumnType::List(program[item.value].ty);
        match &self.sink {
            Sink::Rows(columns) | Sink::Unnest { columns, .. } => columns
                .iter()
                .map(|column| match column {
                    Output::Carried(column) => program.columns[*column],
                    Output::Flat(column) => flat(column),
                    Output::List { item, .. } => list(item),
                })
                .collect(),
            Sink::Total(columns) => columns.iter().map(flat).collect(),
            Sink::Partition { keys, payloads } => keys.iter().map(flat).chain(payloads.iter().map(list)).collect(),
            Sink::HashAggregate { keys, reductions } => {
                let results = reductions.iter().map(|r| ColumnType::Flat(r.reducer.result(program[r.value].ty)));
                keys.iter().map(flat).chain(results).collect()
            }
            Sink::Sort { columns, .. } => columns.iter().map(|column| program.columns[*column]).collect(),
        }
    }
}

impl Sink {
    /// The values and the domains that the sink reads.
    pub fn reads(&self) -> (Vec<Value>, Vec<DomainId>) {
        let mut sink = self.clone();
        let (values, domains) = sink.reads_mut();
        (values.into_iter().map(|value| *value).collect(), domains.into_iter().map(|domain| *domain).collect())
    }

    pub fn reads_mut(&mut self) -> (Vec<&mut Value>, Vec<&mut DomainId>) {
        let (mut values, mut nullables, mut sets, mut outputs) = (vec![], vec![], vec![], vec![]);
        match self {
            Self::Rows(columns) => outputs.extend(columns),
            Self::Unnest { over, columns } => {
                sets.push(over);
                outputs.extend(columns);
            }
            Self::Total(columns) => nullables.extend(columns),
            Self::Partition { keys, payloads } => nullables.extend(keys.iter_mut().chain(payloads)),
            Self::HashAggregate { keys, reductions } => {
                nullables.extend(keys);
                values.extend(reductions.iter_mut().flat_map(Reduction::operands_mut));
            }
            Self::Sort { keys, .. } => values.extend(keys),
        }
        for output in outputs {
            match output {
                Output::Carried(_) => {}
                Output::Flat(column) => nullables.push(column),
                Output::List { over, item, valid } => {
                    sets.push(over);
                    nullables.push(item);
                    values.push(valid);
                }
            }
        }
        values.extend(nullables.into_iter().flat_map(|Nullable { value, valid }| [value, valid]));
        let (masks, domains): (Vec<_>, _) = sets.into_iter().map(|Elements { mask, domain }| (mask, domain)).unzip();
        values.extend(masks);
        (values, domains)
    }
}
