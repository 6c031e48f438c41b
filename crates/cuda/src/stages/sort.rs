//! ORDER BY and LIMIT: the whole table is one segment, a program orders its positions, and the rows follow.

use std::ops::Range;

use segfuse_ir::{
    Binary, Builder, ColumnType, Elements, Op, Output, Part, Reduction, Result, Scalar, Stage, Type, Unary, Value,
};
use segfuse_kernels::tuning::{THRESHOLD_KEYS, TOP_N_DIVISOR};

use super::gather::Positions;
use super::{Bindings, every_row, never_null, reopen};
use crate::table::Column;
use crate::{DeviceTable, Run};

impl Run<'_> {
    /// The input `columns` at the kept rows whose ranks are in `window`.
    pub(super) fn sort(
        &mut self,
        ordering: Ordering,
        window: Range<u64>,
        bindings: &Bindings,
        input: &DeviceTable,
    ) -> Result<DeviceTable> {
        let mut builder = reopen(ordering.stage);
        let needed: Vec<_> = ordering.reads().map(|value| never_null(&mut builder, value)).collect();
        let needed = self.evaluate(builder, &needed, bindings, input)?;
        let segment = self.as_one_segment(needed)?;

        let is_top_n = !ordering.keys.is_empty() && window.end < input.rows as u64 / TOP_N_DIVISOR;
        if is_top_n {
            self.context.note_strategy("top_n");
        }
        let parameters =
            [window.start, window.end].map(|rank| Scalar::integer(Type::I64, rank.min(input.rows as u64).into()));
        let bindings = Bindings { parameters: &parameters, tables: &[] };
        let ordered = self.segments(&ordering.program(is_top_n)?, &bindings, &segment)?.columns.remove(0);
        let count = ordered.value_count(1);
        match ordering.lone_column() {
            Some(_) => Ok(DeviceTable { rows: count, columns: vec![Column::flat(ordered.values)] }),
            None => self.gather(&input.project(ordering.columns), &Positions { buffer: ordered.values.data, count }),
        }
    }
}

/// What a sort stage orders, and by what.
#[derive(Clone, Copy)]
pub(super) struct Ordering<'a> {
    pub stage: &'a Stage,
    pub keys: &'a [Value],
    pub columns: &'a [usize],
    pub is_limited: bool,
}

impl Ordering<'_> {
    /// The value of the one column of a table that is sorted by itself, and whether descending. Its values can be
    /// sorted in place of positions, which moves a third of the bytes and needs no gather. Equal rows cannot be told apart,
    /// but for the sign of a zero.
    fn lone_column(self) -> Option<(Value, bool)> {
        let (program, &[key], &[column], false) = (&self.stage.program, self.keys, self.columns, self.is_limited)
        else {
            return None;
        };
        let operand = |op, value: Value| {
            if let Op::Unary(own, operand) = program[value].op
                && own == op
            {
                Some(operand)
            } else {
                None
            }
        };
        let ascending = operand(Unary::Not, key).unwrap_or(key);
        let value = operand(Unary::OrderKey, ascending).unwrap_or(ascending);
        (program[value].op == Op::Column { column, part: Part::Value }).then_some((value, ascending != key))
    }

    /// What the program reads as lists: the keys, then the filter if there is one or nothing else.
    fn reads(self) -> impl Iterator<Item = Value> {
        let keys = self.lone_column().map_or_else(|| self.keys.to_vec(), |(value, _)| vec![value]);
        let keep = self.stage.keep;
        keys.into_iter().chain((self.keys.is_empty() || !self.stage.program.is_true(keep)).then_some(keep))
    }

    /// Gives the positions, or the lone column's values, whose ranks lie between the program's two parameters.
    pub fn program(self, is_top_n: bool) -> Result<Stage> {
        let mut builder =
            Builder::new(self.reads().map(|value| ColumnType::List(self.stage.program[value].ty)).collect());
        let (b, keys) = (&mut builder, self.keys.len());
        let (start, end) = (b.parameter(Type::I64), b.parameter(Type::I64));
        let rows = b.add(Op::Span { column: 0 });
        let all = b.domain(rows, rows);
        let position = b.add(Op::Position(all));
        let mask = if b.columns.len() > keys { read(b, keys, position) } else { b.bool(true) };
        let mut over = Elements { domain: all, mask };
        if is_top_n {
            over.mask = may_rank_before(b, over, keys.min(THRESHOLD_KEYS), end);
        }
        let arrays = match self.lone_column() {
            Some(_) => {
                let value = read(b, 0, position);
                vec![b.add(Op::Sorted { over, value })]
            }
            None if keys == 0 => vec![b.add(Op::Compact { over, value: position })],
            None => order_by_keys(b, over, keys),
        };

        let count = b.add(Op::Count(arrays[arrays.len() - 1]));
        let [start, end] = [start, end].map(|rank| b.binary(Binary::Min, rank, count));
        let len = b.binary(Binary::Sub, end, start);
        let over = Elements { domain: b.domain(len, rows), mask: b.bool(true) };
        let position = b.add(Op::Position(over.domain));
        let mut rank = b.binary(Binary::Add, position, start);
        if let Some((_, true)) = self.lone_column() {
            let before_the_end = b.not(rank);
            rank = b.binary(Binary::Add, count, before_the_end);
        }
        let item = follow(b, &arrays, rank);
        let item = never_null(b, item);
        every_row(b, vec![Output::List { over, item, valid: item.valid }])
    }
}

/// Stable sorts, least significant key first. Each array holds positions in the one before it.
fn order_by_keys(b: &mut Builder, mut over: Elements, keys: usize) -> Vec<Value> {
    let (mut arrays, rows) = (Vec::new(), b[over.domain].bound);
    for column in (0..keys).rev() {
        let position = b.add(Op::Position(over.domain));
        let row = follow(b, &arrays, position);
        let key = read(b, column, row);
        let order = b.add(Op::Order { over, key });
        let count = b.add(Op::Count(order));
        over = Elements { domain: b.domain(count, rows), mask: b.bool(true) };
        arrays.push(order);
    }
    arrays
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
