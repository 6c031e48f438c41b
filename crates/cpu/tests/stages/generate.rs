//! Random programs over random tables.

use rand::prelude::*;
use segfuse_ir::Type::*;
use segfuse_ir::*;

use crate::naive::Case;
use crate::table::{Cell, random_scalar};

const TYPES: [Type; 12] = [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, I128];
const FLAT_COLUMNS: usize = 3;

/// Where a value is wanted: at the elements of a domain, or else at each segment.
type Scope = Option<DomainId>;

pub struct Generator {
    pub rng: StdRng,
    builder: Builder,
    parameters: Vec<Scalar>,
    /// Whether programs may have domains.
    has_domains: bool,
    /// The states of the fold whose steps are being made.
    states: Vec<Value>,
}

impl Generator {
    pub fn new(seed: u64, has_domains: bool) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let column = |index| {
            let ty = *TYPES.choose(&mut rng).unwrap();
            if index < FLAT_COLUMNS { ColumnType::Flat(ty) } else { ColumnType::List(ty) }
        };
        let mut builder = Builder::new((0..FLAT_COLUMNS + 2).map(column).collect());
        builder.table(*TYPES.choose(&mut rng).unwrap());
        Self { rng, builder, parameters: Vec::new(), has_domains, states: Vec::new() }
    }

    /// A stage with a random sink, and a table whose lists have these `lengths`.
    pub fn case(&mut self, lengths: &[usize]) -> Case {
        let (keep, sink) = self.sink(lengths.iter().all(|len| *len < 100));
        let stage = self.builder.finish(keep, sink).unwrap();
        let (spread, nulls) = (self.pick(&[3, 100, 1 << 40]), self.pick(&[0.0, 0.2]));
        let mut cell = |ty: ColumnType, len: usize| {
            let rng = &mut self.rng;
            let mut item = || (random_scalar(rng, ty.element(), spread), !rng.random_bool(nulls));
            let first = item();
            match ty {
                ColumnType::Flat(_) => Cell::flat(first.0, first.1),
                ColumnType::List(_) => Cell { valid: first.1, items: (0..len).map(|_| item()).collect() },
            }
        };
        let tables = vec![(0..4).map(|_| cell(ColumnType::Flat(stage.program.tables[0]), 1)).collect()];
        let rows = lengths.iter().map(|len| {
            let lengths = [1, 1, 1, *len, len / 2];
            stage.program.columns.iter().zip(lengths).map(|(ty, len)| cell(*ty, len)).collect()
        });
        Case { rows: rows.collect(), tables, parameters: self.parameters.clone(), stage }
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.rng).unwrap()
    }

    fn several<T>(&mut self, least: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.random_range(least..4)).map(|_| make(self)).collect()
    }

    /// Only short lists are repeated for each of their elements.
    fn sink(&mut self, lists_are_short: bool) -> (Value, Sink) {
        let (keep, all) = (self.mask(None, 2), self.builder.bool(true));
        match (self.has_domains, self.rng.random_range(0..4)) {
            (true, 0) => {
                let over = self.elements(2);
                let columns = self.several(1, |g| match g.rng.random_range(0..8) {
                    0 => Output::Carried(0),
                    1 if lists_are_short => Output::Carried(FLAT_COLUMNS),
                    _ => Output::Flat(g.nullable(Some(over.domain))),
                });
                (all, Sink::Unnest { over, columns })
            }
            (true, 1) | (false, 0) => {
                let totals = self.several(1, |g| {
                    let reduction = g.reduction(None, 3, true);
                    let total = g.builder.add(Op::Total(reduction));
                    Nullable { value: g.builder.cast(F64, total), valid: all }
                });
                (all, Sink::Total(totals))
            }
            (true, _) => (keep, Sink::Rows(self.several(1, Self::output))),
            (false, 1) => (
                keep,
                Sink::Partition { keys: self.several(0, Self::key), payloads: self.several(0, |g| g.nullable(None)) },
            ),
            (false, 2) => {
                let reductions = self.several(0, |g| g.reduction(None, 2, true));
                (keep, Sink::HashAggregate { keys: self.several(1, Self::key), reductions })
            }
            (false, _) => {
                let (offset, limit) =
                    (self.pick(&[0, 0, 7, u64::MAX]), self.pick(&[None, Some(0), Some(9), Some(u64::MAX)]));
                (
                    keep,
                    Sink::Sort {
                        keys: self.several(0, |g| g.sort_key(None, 1)),
                        columns: vec![0, 1, 3],
                        offset,
                        limit,
                    },
                )
            }
        }
    }

    fn output(&mut self) -> Output {
        match self.rng.random_range(0..8) {
            0 => Output::Carried(self.pick(&[0, 3])),
            1..4 => {
                let over = self.elements(2);
                Output::List { over, item: self.nullable(Some(over.domain)), valid: self.mask(None, 1) }
            }
            4 => {
                let domain = self.domain(1);
                let reduction = self.reduction(Some(domain), 2, true);
                Output::Flat(Nullable {
                    value: self.builder.add(Op::Reduce(domain, reduction)),
                    valid: self.mask(None, 0),
                })
            }
            _ => Output::Flat(self.nullable(None)),
        }
    }

    fn nullable(&mut self, scope: Scope) -> Nullable {
        Nullable { value: self.any(scope, 3), valid: self.mask(scope, 1) }
    }

    fn key(&mut self) -> Nullable {
        let (value, valid) = (self.orderable(None, 1), self.mask(None, 0));
        let zero = self.builder.integer(self.builder[value].ty, 0);
        Nullable { value: self.builder.choose(valid, value, zero), valid }
    }

    fn sort_key(&mut self, scope: Scope, depth: u32) -> Value {
        let value = self.orderable(scope, depth);
        if self.builder[value].ty == Bool { value } else { self.builder.unary(Unary::OrderKey, value) }
    }

    fn orderable(&mut self, scope: Scope, depth: u32) -> Value {
        let value = self.any(scope, depth);
        if self.builder[value].ty == I128 { self.builder.cast(I64, value) } else { value }
    }

    fn typed(&mut self, ty: Type, scope: Scope, depth: u32) -> Value {
        let value = self.any(scope, depth);
        self.builder.cast(ty, value)
    }

    fn mask(&mut self, scope: Scope, depth: u32) -> Value {
        match self.rng.random_range(0..3) {
            0 => self.builder.bool(true),
            1 => self.leaf(scope, Part::Valid),
            _ => self.typed(Bool, scope, depth),
        }
    }

    fn domain(&mut self, depth: u32) -> DomainId {
        let column = FLAT_COLUMNS + self.pick(&[0, 0, 1]);
        let span = self.builder.add(Op::Span { column });
        let len = match self.rng.random_range(0..6) {
            0 if depth > 0 => {
                let array = self.array(depth - 1);
                self.builder.add(Op::Count(array))
            }
            1 => {
                let (few, op) = (self.builder.integer(I64, 3), self.pick(&[Binary::Min, Binary::Add, Binary::Mul]));
                self.builder.binary(op, span, few)
            }
            _ => span,
        };
        self.builder.domain(len, len)
    }

    fn elements(&mut self, depth: u32) -> Elements {
        let domain = self.domain(depth);
        Elements { domain, mask: self.mask(Some(domain), depth) }
    }

    /// Sums are of small whole numbers, whose order cannot matter. Moments are rounded, so nothing may read them.
    fn reduction(&mut self, scope: Scope, depth: u32, may_round: bool) -> Reduction {
        let (mask, value) = (self.mask(scope, depth), self.any(scope, depth));
        let small = |g: &mut Self, ty| {
            let value = g.typed(I8, scope, depth);
            g.builder.cast(ty, value)
        };
        let (reducer, value) = match self.rng.random_range(0..7) {
            0 => (Reducer::Count, mask),
            1 => (Reducer::Min, value),
            2 => (Reducer::Max, value),
            3 if may_round => (Reducer::CoMoment(small(self, F64)), small(self, F64)),
            4 => {
                let (negative, signs) = (self.builder.cast(Bool, value), [-1, 1].map(|n| self.builder.integer(F64, n)));
                (Reducer::Product, self.builder.choose(negative, signs[0], signs[1]))
            }
            _ if self.builder[value].ty.is_float() => (Reducer::Sum, small(self, self.builder[value].ty)),
            5 => (Reducer::Sum, self.builder.cast(I128, value)),
            _ => (Reducer::Sum, value),
        };
        Reduction { reducer, value, mask }
    }

    fn array(&mut self, depth: u32) -> Value {
        let states = std::mem::take(&mut self.states);
        let over = self.elements(depth);
        let scope = Some(over.domain);
        let op = match self.rng.random_range(0..9) {
            0 => Op::Sorted { over, value: self.orderable(scope, depth) },
            1 => Op::Order { over, key: self.sort_key(scope, depth) },
            2 => Op::Compact { over, value: self.any(scope, depth) },
            3 => {
                let [start, end] = self.frame(over.domain);
                Op::Frame { domain: over.domain, reduction: self.reduction(scope, depth, false), start, end }
            }
            4 => {
                let ([start, end], value) = (self.frame(over.domain), self.orderable(scope, depth));
                Op::FrameSelect { over, value, start, end, rank: self.low_rank(scope) }
            }
            5..8 => {
                let ([start, end], mut key) = (self.frame(over.domain), self.orderable(scope, depth));
                let statistic = match self.rng.random_range(0..3) {
                    0 => Statistic::Mode(self.any(scope, depth)),
                    1 => Statistic::Distinct(self.reduction(scope, depth, false)),
                    _ => {
                        let ty = self.pick(&[I64, F64]);
                        key = self.builder.cast(ty, key);
                        Statistic::Deviation { centre: self.typed(ty, scope, depth), rank: self.low_rank(scope) }
                    }
                };
                Op::Slide { over, key, start, end, statistic, advances: false }
            }
            _ => Op::Scan(over.domain, self.reduction(scope, depth, false)),
        };
        self.states = states;
        self.builder.add(op)
    }

    fn low_rank(&mut self, scope: Scope) -> Value {
        let (any, few) = (self.typed(I64, scope, 0), self.builder.integer(I64, 6));
        self.builder.binary(Binary::Rem, any, few)
    }

    /// Narrow enough for the naive evaluator, and mostly sliding.
    fn frame(&mut self, domain: DomainId) -> [Value; 2] {
        let centre = self.index(Some(domain), 0);
        let centre = self.builder.cast(I32, centre);
        let centre = self.builder.cast(I64, centre);
        [self.pick(&[-37, -2, 0, 1]), self.pick(&[-1, 1, 3, 18])].map(|distance| {
            let distance = self.builder.integer(I64, distance);
            self.builder.binary(Binary::Add, centre, distance)
        })
    }

    /// An ascending array.
    fn sorted(&mut self, depth: u32) -> Value {
        let states = std::mem::take(&mut self.states);
        let over = self.elements(depth);
        let value = self.orderable(Some(over.domain), depth);
        self.states = states;
        self.builder.add(Op::Sorted { over, value })
    }

    /// Mostly an element's own position.
    fn index(&mut self, scope: Scope, depth: u32) -> Value {
        match scope.filter(|_| self.rng.random_ratio(3, 4)) {
            Some(domain) => self.builder.add(Op::Position(domain)),
            None => self.typed(I64, scope, depth),
        }
    }

    fn leaf(&mut self, scope: Scope, part: Part) -> Value {
        let op = match scope {
            Some(domain) if self.rng.random_ratio(5, 6) => {
                let index = self.builder.add(Op::Position(domain));
                Op::Element { column: FLAT_COLUMNS + self.pick(&[0, 0, 1]), part, index }
            }
            _ => Op::Column { column: self.rng.random_range(0..FLAT_COLUMNS), part },
        };
        self.builder.add(op)
    }

    fn any(&mut self, scope: Scope, depth: u32) -> Value {
        if scope.is_some() && !self.states.is_empty() && self.rng.random_ratio(1, 3) {
            return *self.states.choose(&mut self.rng).unwrap();
        }
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(scope, Part::Value) };
        let (ty, part) = (self.pick(&TYPES), self.pick(&[Part::Value, Part::Value, Part::Valid]));
        let op = match self.rng.random_range(0..if self.has_domains { 21 } else { 12 }) {
            0 => {
                self.parameters.push(random_scalar(&mut self.rng, ty, 3));
                return self.builder.parameter(ty);
            }
            1 => scope.map_or(Op::Row, Op::Position),
            2 => Op::Lookup { table: 0, part, index: self.index(scope, depth) },
            3 => Op::Element { column: FLAT_COLUMNS, part, index: self.index(scope, depth) },
            4 | 5 => self.unary(ty, scope, depth),
            6..10 => self.binary(ty, scope, depth),
            10 => {
                let (then, otherwise) = (self.typed(ty, scope, depth), self.typed(ty, scope, depth));
                Op::If { condition: self.typed(Bool, scope, depth), then, otherwise }
            }
            11 => {
                let (value, probe) = (self.any(scope, depth), self.typed(I64, scope, depth));
                let rare = self.builder.integer(I64, 77);
                let failed = self.builder.binary(Binary::Eq, probe, rare);
                return self.builder.check(value, failed, Error::new(ErrorKind::Compute, "met 77"));
            }
            12..15 => Op::At { array: self.array(depth), index: self.index(scope, depth) },
            15 => {
                let array = self.sorted(depth);
                Op::Search { array, value: self.typed(self.builder[array].ty, scope, depth) }
            }
            _ => {
                let states = std::mem::take(&mut self.states);
                let op = self.summary(ty, depth);
                self.states = states;
                op
            }
        };
        self.builder.add(op)
    }

    /// One value from a segment's elements.
    fn summary(&mut self, ty: Type, depth: u32) -> Op {
        let over = self.elements(depth);
        let scope = Some(over.domain);
        match self.rng.random_range(0..5) {
            0 | 1 => Op::Reduce(over.domain, self.reduction(scope, depth, false)),
            2 | 3 => {
                let value = self.orderable(scope, depth);
                let ranking = self.builder.add(Op::Ranking { over, value });
                let (count, two) = (self.builder.add(Op::Count(ranking)), self.builder.integer(I64, 2));
                let ranks = [self.builder.binary(Binary::Div, count, two), self.typed(I64, None, 0), count];
                Op::Select {
                    ranking,
                    rank: self.pick(&[ranks[0], ranks[0], ranks[1], ranks[2]]),
                    next: self.rng.random(),
                }
            }
            _ => {
                let initials = [self.typed(ty, None, 0), self.typed(ty, None, 0)];
                self.states = (0..2).map(|id| self.builder.add(Op::State { domain: over.domain, id, ty })).collect();
                let states = (0..2).map(|id| {
                    let step = self.binary(ty, scope, depth.min(1));
                    let step = self.builder.add(step);
                    FoldState { state: self.states[id], initial: initials[id], next: self.builder.cast(ty, step) }
                });
                Op::Fold { over, states: states.collect(), result: self.pick(&[0, 1]) }
            }
        }
    }

    fn unary(&mut self, ty: Type, scope: Scope, depth: u32) -> Op {
        use Unary::*;
        let of_floats = [Neg, Abs, Floor, Ceil, Trunc, RoundHalfEven, RoundHalfAway, Sqrt];
        let of_doubles = [Cbrt, Exp, Ln, Log2, Log10, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh];
        let op = match ty {
            Bool => Not,
            F32 => self.pick(&of_floats),
            F64 => self.pick(&[&of_floats[..], &of_doubles].concat()),
            _ => self.pick(&[Not, Neg, Abs]),
        };
        Op::Unary(op, self.typed(ty, scope, depth))
    }

    fn binary(&mut self, ty: Type, scope: Scope, depth: u32) -> Op {
        use Binary::*;
        let kinds: [(bool, &[Binary]); 5] = [
            (true, &[Min, Max, Eq, Ne, Lt, Le]),
            (ty != Bool, &[Add, Sub, Mul, Div, Rem]),
            (!ty.is_float(), &[And, Or, Xor]),
            (ty == F64, &[Pow, Atan2, MulError]),
            (ty.is_integer(), &[AddOverflows, SubOverflows, MulOverflows]),
        ];
        let ops: Vec<_> = kinds.iter().filter(|kind| kind.0).flat_map(|kind| kind.1).copied().collect();
        Op::Binary(self.pick(&ops), self.typed(ty, scope, depth), self.typed(ty, scope, depth))
    }
}
