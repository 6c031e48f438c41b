//! The primitives, and exactly what each computes. Both backends must agree with these comments.
//!
//! Every operation is total: only [`Op::Check`] fails, and a read out of range gives zero. Positions, lengths,
//! counts and ranks are `I64` and count from zero.
//!
//! *Value order* is numeric order with all NaNs equal and above infinity. Comparisons and [`Unary::OrderKey`] treat
//! -0.0 as 0.0. What returns one of its inputs (min, max, select, [`Op::Sorted`]) puts -0.0 just below 0.0, so that
//! it is the same on every backend, and may return any NaN for a NaN.

use crate::{DomainId, Scalar, Type, Value};

/// One SSA instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A constant of the engine's own, compiled into kernels. Users' literals are parameters.
    Const(Scalar),
    /// A scalar given when the stage runs.
    Parameter(usize),
    /// The segment's position in the stage's whole input.
    Row,
    /// The segment's value in a flat column, or whether its value in any column is not NULL.
    /// The value under a NULL is arbitrary.
    Column {
        column: usize,
        part: Part,
    },
    /// How many elements the segment's list spans. A NULL list may span some.
    Span {
        column: usize,
    },
    /// Element `index` of the segment's list.
    Element {
        column: usize,
        part: Part,
        index: Value,
    },
    /// Entry `index` of a side table.
    Lookup {
        table: usize,
        part: Part,
        index: Value,
    },
    /// The element's position in its domain. Every element value stems from one.
    Position(DomainId),

    Unary(Unary, Value),
    /// Both operands have one type.
    Binary(Binary, Value, Value),
    /// As Rust's `as`: integers wrap, floats truncate and saturate (NaN gives zero). To `Bool` it is `!= 0`.
    Cast(Type, Value),
    If {
        condition: Value,
        then: Value,
        otherwise: Value,
    },
    /// `value`; but the stage fails with `program.faults[fault]` if `failed` holds for any segment, or any position of
    /// its domain, masked or not. So `failed` includes the guard: the filters and CASE arms that lead here.
    Check {
        value: Value,
        failed: Value,
        fault: usize,
    },

    /// A segment value from the elements of a domain.
    Reduce(DomainId, Reduction),
    /// A total from all segments. The mask alone decides which count: the stage's `keep` does not.
    Total(Reduction),

    /// An array that holds the kept values for [`Op::Count`] and [`Op::Select`], in no order that can be read.
    Ranking {
        over: Elements,
        value: Value,
    },
    /// The value of `rank` in a ranking, in ascending value order; with `next`, of the following rank, if there is
    /// one, and else of `rank` again. A backend finds both in one search. Zero if `rank` is out of range.
    Select {
        ranking: Value,
        rank: Value,
        next: bool,
    },
    /// An array of the kept values in ascending value order.
    Sorted {
        over: Elements,
        value: Value,
    },
    /// An array of the kept elements' positions, sorted stably by an unsigned or boolean `key`.
    Order {
        over: Elements,
        key: Value,
    },
    /// An array of the kept values in their order.
    Compact {
        over: Elements,
        value: Value,
    },
    /// An array as long as the domain: at each position, the reduction of the elements up to and including it.
    Scan(DomainId, Reduction),
    /// An array as long as the domain: at each position, the reduction of the elements from `start` up to but not
    /// including `end`, both clamped to the domain. Elements outside that frame leave no trace in it.
    Frame {
        domain: DomainId,
        reduction: Reduction,
        start: Value,
        end: Value,
    },
    /// An array as long as the domain: at each position, the value of `rank` among the kept values in its frame, as
    /// [`Op::Frame`] and [`Op::Select`] have those. Only the CPU runs it.
    FrameSelect {
        over: Elements,
        value: Value,
        start: Value,
        end: Value,
        rank: Value,
    },
    /// An array as long as the domain: at each position, a statistic of the kept elements in its frame, which have equal
    /// keys as [`Binary::Eq`] has it. The CPU's work is in proportion to how far the frames' ends move.
    Slide {
        over: Elements,
        key: Value,
        start: Value,
        end: Value,
        statistic: Statistic,
        /// Promises that neither end of a frame lies before that of the frame before. The GPU needs this.
        advances: bool,
    },
    /// How many entries of an array are less than `value`, by [`Binary::Lt`]. The array must ascend.
    Search {
        array: Value,
        value: Value,
    },
    /// How many values an array holds.
    Count(Value),
    /// Entry `index` of any array but a ranking.
    At {
        array: Value,
        index: Value,
    },

    /// In a fold over `domain`, one state as the previous kept element left it. `id` tells states apart.
    /// Values computed from a state reach nothing but their fold's `next` values.
    State {
        domain: DomainId,
        id: usize,
        ty: Type,
    },
    /// Steps `states` through the kept elements in order, and gives the final value of `states[result]`.
    /// A check that depends on a state is made for kept elements only.
    Fold {
        over: Elements,
        states: Vec<FoldState>,
        result: usize,
    },
}

/// Which half of a nullable column a read takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Value,
    Valid,
}

/// The elements of a domain that a mask keeps.
///
/// Masks and values that go with a domain may be of any level up to its elements; lower ones repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Elements {
    pub domain: DomainId,
    pub mask: Value,
}

/// One variable of an [`Op::Fold`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FoldState {
    /// An [`Op::State`].
    pub state: Value,
    /// A segment value.
    pub initial: Value,
    pub next: Value,
}

/// What [`Op::Slide`] finds in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Statistic {
    /// This value at the first element whose key is as frequent as any. Zero of nothing.
    Mode(Value),
    /// The reduction of the first element of each key.
    Distinct(Reduction),
    /// The distance of `rank` among those of the keys from `centre`, or zero if there are too few. The keys are `F64`, or
    /// `I64`, whose distances are ranked before they wrap. Only the CPU finds it.
    Deviation { centre: Value, rank: Value },
}

/// A reducer applied to `value` wherever `mask` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub reducer: Reducer,
    pub value: Value,
    pub mask: Value,
}

/// A reduction whose partial states merge, in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    /// Ignores its value, which by convention is the mask.
    Count,
    /// Exact `I128` for integers and booleans, `F64` for floats. Zero of nothing.
    Sum,
    /// Of `F64`. One of nothing.
    Product,
    /// In value order. Of nothing, the type's greatest value: NaN for floats, true for booleans.
    Min,
    /// In value order. Of nothing, the type's least value: minus infinity for floats, false for booleans.
    Max,
    /// The sum of `(x - mean x)(y - mean y)` over `F64`s, where this holds `y`, by a stable method. Zero of nothing.
    CoMoment(Value),
}

/// A function of one value. The result has the operand's type unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Logical for booleans, bitwise for integers.
    Not,
    /// Wraps.
    Neg,
    /// Wraps.
    Abs,
    /// An unsigned integer of the same width that compares as the value does.
    OrderKey,
    // The rest take floats.
    Floor,
    Ceil,
    Trunc,
    RoundHalfEven,
    RoundHalfAway,
    Sqrt,
    // The rest take `F64`, and may differ between backends in the last bits.
    Cbrt,
    Exp,
    Ln,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
}

/// A function of two values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// Integers wrap, here and in `Sub` and `Mul`.
    Add,
    Sub,
    Mul,
    /// Integers truncate and wrap; a zero divisor gives zero.
    Div,
    /// Has the dividend's sign; for integers, a zero divisor gives zero.
    Rem,
    /// In value order; of equal operands, the left one.
    Min,
    Max,
    /// Logical for booleans, bitwise for integers, as are `Or` and `Xor`.
    And,
    Or,
    Xor,
    /// Of `F64`s, as are `Atan2` and `MulError`.
    Pow,
    Atan2,
    /// What rounding takes from the product: `fma(a, b, -(a * b))`.
    MulError,
    // The rest give booleans.
    Eq,
    Ne,
    Lt,
    Le,
    /// Of integers: whether the wrapped result differs from the exact one.
    AddOverflows,
    SubOverflows,
    MulOverflows,
}

impl Binary {
    pub fn is_predicate(self) -> bool {
        use Binary::*;
        matches!(self, Eq | Ne | Lt | Le | AddOverflows | SubOverflows | MulOverflows)
    }
}

impl Reducer {
    /// The type of the result over values of type `input`.
    pub fn result(self, input: Type) -> Type {
        match self {
            Self::Count => Type::I64,
            Self::Sum if !input.is_float() => Type::I128,
            Self::Sum | Self::Product | Self::CoMoment(_) => Type::F64,
            Self::Min | Self::Max => input,
        }
    }
}

impl Reduction {
    /// How often `mask` holds.
    pub fn count(mask: Value) -> Self {
        Self { reducer: Reducer::Count, value: mask, mask }
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Value> {
        match &mut self.reducer {
            Reducer::CoMoment(other) => vec![&mut self.value, &mut self.mask, other],
            _ => vec![&mut self.value, &mut self.mask],
        }
    }

    pub fn operands(mut self) -> Vec<Value> {
        self.operands_mut().into_iter().map(|value| *value).collect()
    }
}

impl Op {
    /// The values that this reads, not counting its domain's length.
    pub fn operands(&self) -> Vec<Value> {
        self.clone().operands_mut().into_iter().map(|value| *value).collect()
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Const(_) | Self::Parameter(_) | Self::Row | Self::Column { .. } | Self::Span { .. } => vec![],
            Self::Position(_) | Self::State { .. } => vec![],
            Self::Element { index, .. } | Self::Lookup { index, .. } => vec![index],
            Self::Unary(_, a) | Self::Cast(_, a) | Self::Count(a) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::If { condition, then, otherwise } => vec![condition, then, otherwise],
            Self::Check { value, failed, .. } => vec![value, failed],
            Self::Reduce(_, reduction) | Self::Total(reduction) | Self::Scan(_, reduction) => reduction.operands_mut(),
            Self::Ranking { over, value }
            | Self::Sorted { over, value }
            | Self::Compact { over, value }
            | Self::Order { over, key: value } => vec![value, &mut over.mask],
            Self::Select { ranking, rank, .. } => vec![ranking, rank],
            Self::Frame { reduction, start, end, .. } => {
                reduction.operands_mut().into_iter().chain([start, end]).collect()
            }
            Self::FrameSelect { over, value, start, end, rank } => vec![value, &mut over.mask, start, end, rank],
            Self::Slide { over, key, start, end, statistic, .. } => {
                let own = match statistic {
                    Statistic::Mode(value) => vec![value],
                    Statistic::Distinct(reduction) => reduction.operands_mut(),
                    Statistic::Deviation { centre, rank } => vec![centre, rank],
                };
                own.into_iter().chain([key, &mut over.mask, start, end]).collect()
            }
            Self::At { array, index: value } | Self::Search { array, value } => vec![array, value],
            Self::Fold { over, states, .. } => {
                let states = states.iter_mut().flat_map(|s| [&mut s.state, &mut s.initial, &mut s.next]);
                states.chain([&mut over.mask]).collect()
            }
        }
    }

    /// The domain that this names.
    pub fn domain(&self) -> Option<DomainId> {
        self.clone().domain_mut().copied()
    }

    pub fn domain_mut(&mut self) -> Option<&mut DomainId> {
        match self {
            Self::Position(domain)
            | Self::Reduce(domain, _)
            | Self::Scan(domain, _)
            | Self::Frame { domain, .. }
            | Self::State { domain, .. } => Some(domain),
            Self::Ranking { over, .. }
            | Self::Sorted { over, .. }
            | Self::Order { over, .. }
            | Self::Compact { over, .. }
            | Self::FrameSelect { over, .. }
            | Self::Slide { over, .. }
            | Self::Fold { over, .. } => Some(&mut over.domain),
            _ => None,
        }
    }
}
