//! Sorting and selecting within a list.

use segfuse_ir::{Elements, Nullable, Op, Statistic, Type, Unary, Value};

use super::{List, Lowering};
use crate::expr::Direction;
use crate::types::SqlType;

/// A top-k of up to this many gets a constant bound, so that its result needs no buffer as large as its input.
const SHORT_RESULT: i128 = 32;

/// The values of a list that are not NULL, ready to be selected from.
#[derive(Clone, Copy)]
pub struct Ranking {
    pub values: Ranked,
    pub count: Value,
}

#[derive(Clone, Copy)]
pub enum Ranked {
    /// An [`Op::Ranking`] of a whole segment.
    Segment(Value),
    /// The 128-bit values of a whole segment, of which `highs` ranks the high halves.
    Halves { over: Elements, highs: Value, halves: [Value; 2] },
    /// For each position of a domain, the values at positions `start..end`.
    Frames { over: Elements, value: Value, start: Value, end: Value },
    /// For each position, how far the values of such a frame lie from its `centre`, which has their type.
    Deviations { over: Elements, value: Value, start: Value, end: Value, centre: Value },
}

impl Lowering {
    /// Unsigned or boolean keys, the most significant first, that put `item` in its place.
    pub fn sort_keys(&self, item: Nullable, ty: &SqlType, direction: Direction) -> Vec<Value> {
        let ranks = match ty {
            SqlType::Interval => vec![self.elapsed(self.span(item.value))],
            _ if ty.machine() == Type::I128 => self.halves(item.value).into(),
            _ => vec![self.rank(item.value, ty)],
        };
        let ordered = |rank| {
            let key = if self.type_of(rank) == Type::Bool { rank } else { self.unary(Unary::OrderKey, rank) };
            if direction.descending { self.not(key) } else { key }
        };
        let keys: Vec<_> = ranks.into_iter().map(ordered).collect();
        if item.valid == self.always {
            return keys;
        }
        let null_key = if direction.nulls_first { item.valid } else { self.not(item.valid) };
        [null_key].into_iter().chain(keys.into_iter().map(|key| self.choose(item.valid, key, 0))).collect()
    }

    /// Joins neighbouring keys while they fit in one, since each costs a sort or a reduction.
    pub fn packed(&self, keys: Vec<Value>) -> Vec<Value> {
        let mut packs: Vec<(Value, usize)> = vec![];
        for key in keys {
            let bits = if self.type_of(key) == Type::Bool { 1 } else { 8 * self.type_of(key).bytes() };
            let fitting = packs.last().and_then(|(_, used)| {
                [Type::U8, Type::U16, Type::U32, Type::U64].into_iter().find(|ty| used + bits <= 8 * ty.bytes())
            });
            match fitting.zip(packs.last_mut()) {
                Some((ty, (high, used))) => {
                    *high = self.add(self.mul(self.cast(ty, *high), 1_i128 << bits), self.cast(ty, key));
                    *used += bits;
                }
                None => packs.push((key, bits)),
            }
        }
        packs.into_iter().map(|(key, _)| key).collect()
    }

    /// The positions of a list's elements, sorted stably by the keys at each.
    pub fn permutation(&self, list: &List, keys: impl Fn(Value) -> Vec<Value>) -> List {
        let count = self.walk(list, |_, _, position| self.packed(keys(position)).len());
        (0..count).rev().fold(list.clone().positions(), |positions, index| {
            let (over, position) = self.reread(|| self.elements(&positions));
            let order = self.op(Op::Order { over, key: self.reread(|| self.packed(keys(position.value))[index]) });
            list.rearranged(self.array_len(order, over), move |code, place| {
                code.reread(|| code.element(&positions, code.at(order, place))).item
            })
        })
    }

    /// The items of `list` at the positions that `positions` holds.
    pub fn permuted(&self, list: List, positions: List) -> List {
        positions.clone().with(move |code, place| {
            let position = code.element(&positions, place);
            super::Element { item: code.reread(|| code.element(&list, position.item.value)).item, ..position }
        })
    }

    /// Only the values are sorted: NULLs and the direction are arithmetic on positions.
    pub fn sorted(&self, list: &List, ty: &SqlType, direction: Direction) -> List {
        let (all, _) = self.elements(list);
        let (over, value) = self.values(list);
        let array = self.op(Op::Sorted { over, value: self.rank(value, ty) });
        let count = self.array_len(array, over);
        let has_nulls = over != all;
        let len = if has_nulls { self.count(all) } else { count };
        let ty = ty.clone();
        list.rearranged(len, move |code, position| {
            let (rank, valid) = code.past_nulls(position, count, len, direction);
            let index = code.counted(rank, count, direction.descending);
            Nullable {
                value: code.unrank(code.at(array, index), &ty),
                valid: if has_nulls { valid } else { code.always },
            }
        })
    }

    /// Which of `count` values stands at `position` of a sorted list of `len`, and whether a value does.
    fn past_nulls(&self, position: Value, count: Value, len: Value, direction: Direction) -> (Value, Value) {
        if direction.nulls_first && len != count {
            let rank = self.sub(position, self.sub(len, count));
            return (rank, self.ge(rank, 0));
        }
        (position, self.lt(position, count))
    }

    /// A rank among `count`, counted from the bottom even if it was `from_top`.
    pub fn counted(&self, rank: Value, count: Value, from_top: bool) -> Value {
        if from_top { self.sub(self.sub(count, 1), rank) } else { rank }
    }

    pub fn ranking(&self, list: &List, ty: &SqlType) -> Ranking {
        let (over, value) = self.values(list);
        self.ranking_of(over, self.wide_rank(value, ty))
    }

    fn ranking_of(&self, over: Elements, rank: Value) -> Ranking {
        let halves = (self.type_of(rank) == Type::I128).then(|| self.halves(rank));
        let array = self.op(Op::Ranking { over, value: halves.map_or(rank, |[high, _]| high) });
        let values = halves.map_or(Ranked::Segment(array), |halves| Ranked::Halves { over, highs: array, halves });
        Ranking { values, count: self.op(Op::Count(array)) }
    }

    pub fn select(&self, ranking: Ranking, rank: Value) -> Value {
        match ranking.values {
            Ranked::Segment(ranking) => self.op(Op::Select { ranking, rank, next: false }),
            Ranked::Halves { over, highs, halves: [high, low] } => {
                let among = |condition| Elements { mask: self.and(over.mask, condition), ..over };
                let found = self.op(Op::Select { ranking: highs, rank, next: false });
                let rank = self.sub(rank, self.count(among(self.lt(high, found))));
                let low = self.select(self.ranking_of(among(self.eq(high, found)), low), rank);
                self.add(self.mul(self.cast(Type::I128, found), 1_i128 << 64), self.cast(Type::I128, low))
            }
            Ranked::Frames { over, value, start, end } => {
                self.at(self.op(Op::FrameSelect { over, value, start, end, rank }), self.op(Op::Position(over.domain)))
            }
            Ranked::Deviations { over, value, start, end, centre } => {
                let ty = self.type_of(centre);
                let [key, centre] =
                    [value, centre].map(|it| self.cast(if ty.is_float() { Type::F64 } else { Type::I64 }, it));
                let statistic = Statistic::Deviation { centre, rank };
                let array = self.op(Op::Slide { over, key, start, end, statistic, advances: false });
                self.cast(ty, self.at(array, self.op(Op::Position(over.domain))))
            }
        }
    }

    pub fn select_next(&self, ranking: Ranking, rank: Value) -> Value {
        match ranking.values {
            Ranked::Segment(ranking) => self.op(Op::Select { ranking, rank, next: true }),
            _ => self.select(ranking, self.min(self.add(rank, 1), self.sub(ranking.count, 1))),
        }
    }

    /// The item that would be at `position` of the sorted list, whose length is `len`.
    pub fn selected(&self, list: &List, ty: &SqlType, direction: Direction, position: Value, len: Value) -> Nullable {
        let ranking = self.ranking(list, ty);
        let (rank, _) = self.past_nulls(position, ranking.count, len, direction);
        let value = self.select(ranking, self.counted(rank, ranking.count, direction.descending));
        Nullable { value: self.unrank(value, ty), valid: self.and(self.ge(rank, 0), self.lt(rank, ranking.count)) }
    }

    /// The first `k` of the sorted list, with NULLs last. The last of them is selected, and only what lies strictly
    /// beyond it is sorted; the rest are copies of it.
    pub fn top(&self, list: &List, ty: &SqlType, descending: bool, k: Value) -> List {
        let (all, _) = self.elements(list);
        let (over, value) = self.values(list);
        let value = self.rank(value, ty);
        let ranking = self.ranking_of(over, value);
        let taken = self.min(k, ranking.count);
        let threshold = self.select(ranking, self.counted(self.sub(taken, 1), ranking.count, descending));
        let is_beyond = if descending { self.gt(value, threshold) } else { self.lt(value, threshold) };
        let array = self.op(Op::Sorted { over: Elements { mask: self.and(over.mask, is_beyond), ..over }, value });
        let beyond = self.op(Op::Count(array));

        let has_nulls = over != all;
        let len = if has_nulls { self.min(k, self.count(all)) } else { taken };
        let is_short = self.known(k).is_some_and(|k| k.to_i128() <= SHORT_RESULT);
        let ty = ty.clone();
        List::dense(
            list.valid,
            len,
            if is_short { self.int(SHORT_RESULT) } else { list.bound },
            move |code, position| {
                let sorted = code.at(array, code.counted(position, beyond, descending));
                let value = code.unrank(code.choose(code.lt(position, beyond), sorted, threshold), &ty);
                Nullable { value, valid: if has_nulls { code.lt(position, taken) } else { code.always } }
            },
        )
    }

    /// Whether `position` of a dense list begins a run of equal items.
    pub fn starts_run(&self, list: &List, ty: &SqlType, position: Value) -> Value {
        let [item, before] = [position, self.sub(position, 1)].map(|at| {
            let item = self.reread(|| self.element(list, at)).item;
            if *ty == SqlType::Interval { Nullable { value: self.identity(item.value, ty), ..item } } else { item }
        });
        self.or(self.eq(position, 0), self.not(self.same(item, before)))
    }

    /// The first item of each run in a sorted list.
    pub fn deduplicated(&self, sorted: List, ty: SqlType) -> List {
        sorted.clone().filtered(move |code, _, position| code.starts_run(&sorted, &ty, position))
    }

    /// One of each item, in ascending order with a NULL last. As in DuckDB's lists, `24 hours` and `1 day` are two.
    pub fn distinct(&self, list: &List, ty: &SqlType) -> List {
        self.deduplicated(self.sorted(list, ty, Direction::default()), SqlType::Machine(ty.machine()))
    }
}
