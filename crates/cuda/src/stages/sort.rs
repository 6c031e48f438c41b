//! ORDER BY and LIMIT: the whole table is one segment, a program orders its positions, and the rows follow.

use std::ops::Range;

use segfuse_ir::{
    Binary, Builder, ColumnType, Elements, Op, Output, Part, Reduction, Result, Scalar, Stage, Type, Value,
};
use segfuse_kernels::tuning::TOP_N_DIVISOR;

use super::gather::Positions;
use super::{Bindings, every_row, never_null, reopen};
use crate::{DeviceTable, Run};

/// Keys that a top-n selects on. The first is often just a flag for NULLs.
const THRESHOLD_KEYS: usize = 2;

impl Run<'_> {
    /// The rows of `columns` whose ranks among the kept rows are in `window`.
    pub(super) fn sort(
        &mut self,
        stage: &Stage,
        keys: &[Value],
        window: Range<u64>,
        bindings: &Bindings,
        input: &DeviceTable,
        columns: &DeviceTable,
    ) -> Result<DeviceTable> {
        let mut builder = reopen(stage);
        let needed: Vec<_> = keys_and_filter(stage, keys).map(|value| never_null(&mut builder, value)).collect();
        let needed = self.evaluate(builder, &needed, bindings, input)?;
        let segment = self.as_one_segment(needed)?;

        let is_top_n = !keys.is_empty() && window.end < input.rows as u64 / TOP_N_DIVISOR;
        if is_top_n {
            self.context.note_strategy("top_n");
        }
        let parameters =
            [window.start, window.end].map(|rank| Scalar::integer(Type::I64, rank.min(input.rows as u64).into()));
        let bindings = Bindings { parameters: &parameters, tables: &[] };
        let ordered = self.segments(&ordering_of(stage, keys, is_top_n)?, &bindings, &segment)?.columns.remove(0);
        let count = ordered.offsets().map_or(0, |offsets| offsets.statistics.elements as usize);
        self.gather(columns, &Positions { buffer: ordered.values.data, count })
    }
}

/// The columns that the ordering reads: the keys, then the filter if there is one or nothing else.
fn keys_and_filter(stage: &Stage, keys: &[Value]) -> impl Iterator<Item = Value> {
    keys.iter().copied().chain((keys.is_empty() || !stage.program.is_true(stage.keep)).then_some(stage.keep))
}

/// A program over lists of `keys_and_filter`, which gives the positions whose ranks lie between its two parameters.
pub(super) fn ordering_of(stage: &Stage, keys: &[Value], is_top_n: bool) -> Result<Stage> {
    let mut builder =
        Builder::new(keys_and_filter(stage, keys).map(|value| ColumnType::List(stage.program[value].ty)).collect());
    let b = &mut builder;
    let (start, end) = (b.parameter(Type::I64), b.parameter(Type::I64));
    let rows = b.add(Op::Span { column: 0 });
    let all = b.domain(rows, rows);
    let position = b.add(Op::Position(all));
    let mask = if b.columns.len() > keys.len() { read(b, keys.len(), position) } else { b.bool(true) };
    let mut over = Elements { domain: all, mask };
    if is_top_n {
        over.mask = may_rank_before(b, over, keys.len().min(THRESHOLD_KEYS), end);
    }

    // Stable sorts, least significant key first. Each array leads to positions in the one before it.
    let mut arrays = Vec::new();
    for column in (0..keys.len()).rev() {
        let position = b.add(Op::Position(over.domain));
        let row = follow(b, &arrays, position);
        let key = read(b, column, row);
        let order = b.add(Op::Order { over, key });
        let count = b.add(Op::Count(order));
        over = Elements { domain: b.domain(count, rows), mask: b.bool(true) };
        arrays.push(order);
    }
    if keys.is_empty() {
        arrays.push(b.add(Op::Compact { over, value: position }));
    }

    let count = b.add(Op::Count(arrays[arrays.len() - 1]));
    let [start, end] = [start, end].map(|rank| b.binary(Binary::Min, rank, count));
    let len = b.binary(Binary::Sub, end, start);
    let over = Elements { domain: b.domain(len, rows), mask: b.bool(true) };
    let position = b.add(Op::Position(over.domain));
    let rank = b.binary(Binary::Add, position, start);
    let row = follow(b, &arrays, rank);
    let item = never_null(b, row);
    every_row(b, vec![Output::List { over, item, valid: item.valid }])
}

fn read(builder: &mut Builder, column: usize, index: Value) -> Value {
    builder.add(Op::Element { column, part: Part::Value, index })
}

fn follow(builder: &mut Builder, arrays: &[Value], index: Value) -> Value {
    arrays.iter().rev().fold(index, |index, array| builder.add(Op::At { array: *array, index }))
}

/// Keeps the rows that, by their first `keys` keys, come no later than the row of rank `end - 1`.
fn may_rank_before(b: &mut Builder, over: Elements, keys: usize, end: Value) -> Value {
    let (position, one) = (b.add(Op::Position(over.domain)), b.integer(Type::I64, 1));
    let (mut earlier, mut tied) = (b.bool(false), over.mask);
    for column in 0..keys {
        let key = read(b, column, position);
        let ranking = b.add(Op::Ranking { over: Elements { mask: tied, ..over }, value: key });
        let settled = if column == 0 {
            b.integer(Type::I64, 0)
        } else {
            b.add(Op::Reduce(over.domain, Reduction::count(earlier)))
        };
        let (open, count) = (b.binary(Binary::Sub, end, settled), b.add(Op::Count(ranking)));
        let taken = b.binary(Binary::Min, open, count);
        let rank = b.binary(Binary::Sub, taken, one);
        let threshold = b.add(Op::Select { ranking, rank, next: false });
        let [below, equal] = [Binary::Lt, Binary::Eq].map(|comparison| b.binary(comparison, key, threshold));
        let newly_earlier = b.and(tied, below);
        (earlier, tied) = (b.or(earlier, newly_earlier), b.and(tied, equal));
    }
    b.or(earlier, tied)
}
