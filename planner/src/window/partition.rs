//! A partition's rows, in no order.

use hashbrown::HashMap;
use segfuse_ir::{Elements, Nullable, Op, Type, Value};

use super::{Sorted, WindowCall};
use crate::expr::{Direction, ExprId};
use crate::lower::{Call, Element, Fault, Group, List, Lowered, Lowering, Slot, SortBy};
use crate::tuning::SHORT_TOP;

/// The segments of a stage that reads a partitioning's result.
#[derive(Clone)]
pub struct Partition<'a> {
    pub code: &'a Lowering,
    /// As long as the partition; all its lists share this one's domain.
    shape: List,
    /// The stage's first column that is a payload, and where each expression is among the payloads.
    first: usize,
    payloads: &'a HashMap<ExprId, Slot>,
    /// The row's number in the input, if that has to break ties.
    tie_breaker: Option<ExprId>,
}

/// Only the first `rows` of each partition matter, and with `peers`, those that tie with the last.
#[derive(Clone, Copy)]
pub struct Top {
    pub rows: i64,
    pub peers: bool,
}

impl<'a> Partition<'a> {
    pub fn new(
        code: &'a Lowering,
        first: usize,
        payloads: &'a HashMap<ExprId, Slot>,
        tie_breaker: Option<ExprId>,
    ) -> Self {
        Self { code, shape: code.read(first).list(), first, payloads, tie_breaker }
    }

    fn payload(&self, column: usize) -> List {
        self.shape.reading(self.code.read(self.first + column).list())
    }

    /// The values of a payload, a key or a constant.
    pub fn list(&self, expr: ExprId) -> List {
        let Some(slot) = self.payloads.get(&expr) else {
            let item = self.code.row(expr).flat();
            return self.shape.with(move |code, _| Element { item, kept: code.always });
        };
        self.payload(slot.column)
    }

    /// The value of `expr` at `position`, with the faults that it has brought along.
    pub fn read(&self, expr: ExprId, position: Value) -> Nullable {
        let item = |list| self.code.element(&list, position).item;
        let faults = self.payloads.get(&expr).into_iter().flat_map(|slot| &slot.faults);
        let faults =
            faults.map(|(cause, column)| Fault { cause: cause.clone(), failed: item(self.payload(*column)).value });
        self.code.throw(faults.collect::<Vec<_>>());
        item(self.list(expr))
    }

    /// The keys of `order`, then the one that breaks its ties.
    fn total_order(&self, order: &[(ExprId, Direction)]) -> Vec<(ExprId, Direction)> {
        order.iter().copied().chain(self.tie_breaker.map(|row| (row, Direction::default()))).collect()
    }

    pub fn sort_keys(&self, order: &[(ExprId, Direction)], position: Value) -> Vec<Value> {
        let keys = |(key, direction): &(ExprId, Direction)| {
            self.code.sort_keys(self.read(*key, position), &self.code.exprs[*key].ty, *direction)
        };
        order.iter().flat_map(keys).collect()
    }

    /// The rows as they lie.
    pub fn unsorted(&self) -> Sorted<'a> {
        Sorted::new(self.clone(), vec![], self.shape.clone().positions())
    }

    pub fn sorted(&self, order: &[(ExprId, Direction)], top: Option<Top>) -> Sorted<'a> {
        let code = self.code;
        let rows = top.map_or_else(|| self.shape.clone(), |top| self.contenders(order[0], top.rows));
        let mut positions = code.permutation(&rows, |position| self.sort_keys(&self.total_order(order), position));
        if let Some(Top { rows, peers: false }) = top {
            positions.len = code.min(positions.len, code.whole(rows));
            positions.bound = if rows <= SHORT_TOP { code.int(SHORT_TOP.into()) } else { positions.bound };
        }
        Sorted::new(self.clone(), order.to_vec(), positions)
    }

    /// The rows that may be among the first `count`, judging by one key. That takes a selection, and no sort.
    fn contenders(&self, (key, direction): (ExprId, Direction), count: i64) -> List {
        let (code, keys, ty) = (self.code, self.list(key), self.code.exprs[key].ty.clone());
        let (ranking, count) = (code.ranking(&keys, &ty), code.whole(count));
        let last = code.counted(code.sub(code.min(count, ranking.count), 1), ranking.count, direction.descending);
        let threshold = code.select(ranking, last);
        let takes_nulls = if direction.nulls_first { code.always } else { code.lt(ranking.count, count) };
        keys.filtered(move |code, key, _| {
            let rank = code.wide_rank(key.value, &ty);
            let passes = if direction.descending { code.ge(rank, threshold) } else { code.le(rank, threshold) };
            code.choose(key.valid, passes, takes_nulls)
        })
    }

    /// An aggregate of the whole partition.
    pub fn aggregate(&self, call: &WindowCall) -> Lowered {
        let order = if call.sees_ties() { self.total_order(&call.order()) } else { vec![] };
        call.aggregate(self.code, self.shape.clone(), &order, |expr| self.list(expr))
    }
}

impl WindowCall<'_> {
    /// Its aggregate over a segment like `shape`, of which `list` gives each operand's values. `order` follows the
    /// aggregate's own.
    pub fn aggregate(
        &self,
        code: &Lowering,
        shape: List,
        order: &[(ExprId, Direction)],
        list: impl Fn(ExprId) -> List,
    ) -> Lowered {
        let Some((aggregate, parts)) = self.exprs.aggregate(self.parts.function) else {
            unreachable!("only an aggregate is computed over a segment")
        };
        let mut rows = parts.inputs.first().map_or_else(|| shape.positions(), |input| list(*input));
        if let Some(flags) = parts.filter.map(&list) {
            rows = rows.filtered(move |code, _, position| code.truth(code.element(&flags, position).item));
        }
        let own = parts.keys.iter().copied().zip(aggregate.order.iter().flatten().copied());
        let order = own.chain(order.iter().copied().filter(|_| !aggregate.distinct));
        let order = order.map(|(key, direction)| SortBy { list: list(key), ty: self.exprs[key].ty.clone(), direction });
        let group = Group { rows, second: parts.inputs.get(1).map(|input| list(*input)), order: order.collect() };
        Call::new(code, self.parts.function).aggregate(aggregate, group)
    }
}

impl Lowering {
    /// A user's count or offset.
    pub fn whole(&self, value: i64) -> Value {
        self.scalar(segfuse_ir::Scalar::integer(Type::I64, value.into()))
    }

    /// The inverse of a permutation of all positions.
    pub fn inverse(&self, positions: &List) -> List {
        self.permutation(positions, |at| vec![self.cast(Type::U64, self.element(positions, at).item.value)])
    }

    /// A value of the elements of `over`, at another `position`.
    pub fn elsewhere(&self, over: Elements, value: Value, position: Value) -> Value {
        if self.is_per_element(value) { self.at(self.op(Op::Compact { over, value }), position) } else { value }
    }
}
