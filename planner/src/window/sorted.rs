//! A partition's rows in order. A row's *place* counts from zero, and its *peers* are the rows that tie with it.

use segfuse_ir::{DomainId, Elements, Nullable, Op, Reducer, Reduction, Value};

use super::{Bound, Order, Partition, WindowCall};
use crate::expr::{Direction, ExprId, Kind};
use crate::lower::{Call, Fault, List, Lowering};

pub struct Sorted<'a> {
    pub code: &'a Lowering,
    partition: Partition<'a>,
    pub order: Order,
    /// For each place, the row's position in the partition.
    pub(super) positions: List,
    pub domain: DomainId,
    pub place: Value,
    pub len: Value,
}

/// The rows of a sorted partition that a mask keeps, numbered from zero.
pub struct Kept<'a> {
    rows: &'a Sorted<'a>,
    mask: Value,
}

impl<'a> Sorted<'a> {
    pub(super) fn new(partition: Partition<'a>, order: Order, positions: List) -> Self {
        let (code, len) = (partition.code, positions.len);
        let (domain, place) = code.domain_of(len, positions.bound);
        Self { code, partition, order, positions, domain, place, len }
    }

    pub fn all(&self) -> Elements {
        Elements { domain: self.domain, mask: self.code.always }
    }

    pub(super) fn position(&self, place: Value) -> Value {
        self.code.element(&self.positions, place).item.value
    }

    pub fn read(&self, expr: ExprId, place: Value) -> Nullable {
        self.partition.read(expr, self.position(place))
    }

    pub(super) fn sort_keys(&self, order: &[(ExprId, Direction)], place: Value) -> Vec<Value> {
        self.partition.sort_keys(order, self.position(place))
    }

    /// The value of a window of this order at each place.
    pub fn value(&self, call: &WindowCall) -> Nullable {
        let function = Call::new(self.code, call.parts.function);
        match &self.code.exprs[function.id].kind {
            Kind::Analytic(analytic) => (analytic.definition.expand)(&function, self, call),
            _ => self.aggregate(&function, call),
        }
    }

    /// The same, at each place of another order.
    pub fn value_among(&self, others: &Sorted, call: &WindowCall) -> Nullable {
        let code = self.code;
        let (item, faults) = code.catch(|| self.value(call));
        let place = code.element(&code.inverse(&self.positions), others.position(others.place)).item.value;
        let moved = |value| code.elsewhere(self.all(), value, place);
        code.throw(faults.into_iter().map(|fault| Fault { failed: moved(fault.failed), ..fault }));
        Nullable { value: moved(item.value), valid: moved(item.valid) }
    }

    pub fn kept(&self, mask: Value) -> Kept<'_> {
        Kept { rows: self, mask }
    }

    /// The first row of each group of peers.
    pub fn groups(&self) -> Kept<'_> {
        self.kept(self.code.starts_keys(self.place, |place| self.sort_keys(&self.order, place)))
    }

    /// Where the group of peers starts that is `offset` groups after the row's own.
    pub fn group_start(&self, offset: Value) -> Value {
        let (code, groups) = (self.code, self.groups());
        let group = code.max(code.add(code.sub(groups.before(code.add(self.place, 1)), 1), offset), 0);
        code.choose(code.lt(group, groups.len()), groups.place(group), self.len)
    }

    /// The first place of each row's frame, and the place after its last. They are in order, and within the partition.
    pub fn frame(&self, call: &WindowCall) -> [Value; 2] {
        let (code, mut limits) = (self.code, call.parts.limits.chunks(2));
        let [start, end] = [0, 1].map(|side: usize| {
            let past = |offset| code.add(if offset == 0 { code.int(0) } else { code.whole(offset) }, side as i128);
            match call.window.frame[side] {
                Bound::Unbounded => [code.int(0), self.len][side],
                Bound::Rows(0) => code.add(self.place, side as i128),
                Bound::Rows(offset) => code.min(code.max(code.add(self.place, past(offset)), 0), self.len),
                Bound::Groups(offset) => self.group_start(past(offset)),
                Bound::Value => {
                    limits.next().map_or(self.len, |pair| self.search(pair[0], pair[1], call.window.order[0], side))
                }
            }
        });
        [start, if call.window.frame.contains(&Bound::Unbounded) { end } else { code.max(start, end) }]
    }

    /// The first place whose key reaches `limit`, or for the second `side`, passes it. A NULL has only its peers.
    fn search(&self, key: ExprId, limit: ExprId, direction: Direction, side: usize) -> Value {
        let (code, item) = (self.code, self.read(key, self.place));
        let [key, limit] = [item, self.read(limit, self.place)]
            .map(|it| code.sort_keys(code.present(it.value), &code.exprs[key].ty, direction)[0]);
        let array = code.op(Op::Compact { over: Elements { mask: item.valid, ..self.all() }, value: key });
        let (count, below) = (code.op(Op::Count(array)), |value| code.op(Op::Search { array, value }));
        let next = code.add(limit, 1);
        let found = if side == 0 { below(limit) } else { code.choose(code.eq(next, 0), count, below(next)) };
        let nulls = code.sub(self.len, count);
        match direction.nulls_first {
            true => code.choose(item.valid, code.add(nulls, found), [code.int(0), nulls][side]),
            false => code.choose(item.valid, found, [count, self.len][side]),
        }
    }

    /// The reduction of the places before `end`, of which there must be one unless it is a count or a sum.
    fn prefix(&self, reduction: Reduction, end: Value) -> Value {
        let code = self.code;
        if reduction == Reduction::count(code.always) {
            return end;
        }
        code.at(code.op(Op::Scan(self.domain, reduction)), code.sub(end, 1))
    }

    /// The reduction of each frame; arbitrary for an empty one, unless it is a count.
    pub(super) fn reduce(&self, reduction: Reduction, [start, end]: [Value; 2]) -> Value {
        let code = self.code;
        let is_exact_sum = reduction.reducer == Reducer::Sum && !code.type_of(reduction.value).is_float();
        if start == code.int(0) {
            self.prefix(reduction, end)
        } else if is_exact_sum || reduction.reducer == Reducer::Count {
            code.sub(self.prefix(reduction, end), self.prefix(reduction, start))
        } else {
            code.at(code.op(Op::Frame { domain: self.domain, reduction, start, end }), self.place)
        }
    }
}

impl Kept<'_> {
    /// How many stand before `place`.
    pub fn before(&self, place: Value) -> Value {
        self.rows.prefix(Reduction::count(self.mask), place)
    }

    pub fn len(&self) -> Value {
        self.before(self.rows.len)
    }

    /// The place of the one with this `number`.
    pub fn place(&self, number: Value) -> Value {
        let Sorted { code, domain, place, .. } = *self.rows;
        if self.mask == code.always {
            number
        } else {
            code.elsewhere(Elements { domain, mask: self.mask }, place, number)
        }
    }
}

impl Lowering {
    /// Whether `place` is the first, or has other `keys` than the one before.
    pub(super) fn starts_keys(&self, place: Value, keys: impl Fn(Value) -> Vec<Value>) -> Value {
        let pairs = keys(place).into_iter().zip(keys(self.sub(place, 1)));
        pairs.fold(self.eq(place, 0), |starts, (own, before)| self.or(starts, self.ne(own, before)))
    }
}
