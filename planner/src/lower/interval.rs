//! Intervals: months, days and nanoseconds in one `I128`, as Arrow lays them out.

use segfuse_ir::{Binary, Scalar, Type, Unary, Value};

use super::{Call, DAY, Lowering, SECOND};

/// How long a month counts where intervals are compared or divided.
const MONTH_DAYS: i128 = 30;
/// Comparisons tell apart intervals of up to this many days, about 70,000 years.
const MAX_COMPARED_DAYS: i128 = 26_000_000;
/// A rank's low bits say which is the largest part that its interval has.
const SHAPES: i128 = 4;

/// An interval's parts, each an `I64`.
#[derive(Clone, Copy)]
pub struct Span {
    pub months: Value,
    pub days: Value,
    pub micros: Value,
}

impl Span {
    pub fn parts(self) -> [Value; 3] {
        [self.months, self.days, self.micros]
    }
}

impl From<[Value; 3]> for Span {
    fn from([months, days, micros]: [Value; 3]) -> Self {
        Self { months, days, micros }
    }
}

impl Lowering {
    /// A part that a constant lacks is the constant zero, so that adding hours takes no calendar.
    pub fn span(&self, interval: Value) -> Span {
        if let Some(parts) = self.parts(interval) {
            return [0, 1, 2].map(|part| parts[part].value).into();
        }
        if let Some(bits) = self.known(interval).map(Scalar::to_i128) {
            let part = |part| if part == 0 { self.int(0) } else { self.scalar(Scalar::integer(Type::I64, part)) };
            return [(bits as i32).into(), ((bits >> 32) as i32).into(), (bits >> 64) / 1000].map(part).into();
        }
        let [nanos, low] = self.halves(interval);
        let signed = |part| self.cast(Type::I64, self.cast(Type::I32, part));
        Span { months: signed(low), days: signed(self.div(low, 1_i128 << 32)), micros: self.div(nanos, 1000) }
    }

    /// The interval of parts that fit it.
    pub fn interval(&self, span: Span) -> Value {
        let unsigned = |part| self.cast(Type::U64, self.cast(Type::U32, part));
        let low = self.add(self.mul(unsigned(span.days), 1_i128 << 32), unsigned(span.months));
        let high = self.mul(self.cast(Type::I128, span.micros), 1000_i128 << 64);
        let interval = self.add(high, self.cast(Type::I128, low));
        self.remember_parts(interval, span.parts().map(|part| self.present(part)).into());
        interval
    }

    /// The length in microseconds.
    pub fn elapsed(&self, span: Span) -> Value {
        let days = self.add(self.mul(span.months, MONTH_DAYS), span.days);
        self.add(self.mul(self.max(self.min(days, MAX_COMPARED_DAYS), -MAX_COMPARED_DAYS), DAY), span.micros)
    }

    /// Whole days, and the rest.
    pub fn span_of_micros(&self, micros: Value) -> Span {
        let days = self.div(micros, DAY);
        Span { months: self.int(0), days, micros: self.sub(micros, self.mul(days, DAY)) }
    }

    pub fn rank_of_span(&self, span: Span) -> Value {
        let shape = self.choose(self.ne(span.months, 0), self.int(2), self.cast(Type::I64, self.ne(span.days, 0)));
        self.add(self.mul(self.elapsed(span), SHAPES), shape)
    }

    pub fn elapsed_of_rank(&self, rank: Value) -> Value {
        self.floor_divide(rank, SHAPES).0
    }

    /// An interval of the rank's length, with as much as can be in its largest part and then in the next.
    pub fn span_of_rank(&self, rank: Value) -> Span {
        let (micros, shape) = self.floor_divide(rank, SHAPES);
        let days = self.choose(self.ge(shape, 1), self.div(micros, DAY), 0);
        let months = self.choose(self.ge(shape, 2), self.div(days, MONTH_DAYS), 0);
        Span {
            months,
            days: self.sub(days, self.mul(months, MONTH_DAYS)),
            micros: self.sub(micros, self.mul(days, DAY)),
        }
    }

    /// The mean of `count` intervals, from the `I128` sums of their parts.
    pub fn mean_span(&self, [months, days, micros]: [Value; 3], count: Value) -> Span {
        let count = self.cast(Type::I128, count);
        let more_days = self.mul(self.rem(months, count), MONTH_DAYS);
        let [days, rest] = [Binary::Div, Binary::Rem]
            .map(|op| self.add(self.binary(op, days, count), self.binary(op, more_days, count)));
        let micros = self.div(self.add(micros, self.mul(rest, DAY)), count);
        [self.div(months, count), days, micros].map(|part| self.cast(Type::I64, part)).into()
    }

    /// What `scale` makes of each part as a DOUBLE, with the fractions of months and days handed down.
    pub fn scaled_span(&self, parts: [Value; 3], scale: impl Fn(Value) -> Value) -> Span {
        let [months, days, micros] = parts.map(|part| scale(self.double(part)));
        let whole = |value| self.unary(Unary::Trunc, value);
        let fraction = |value| self.sub(value, whole(value));
        let millionths = |value| self.unary(Unary::RoundHalfEven, self.mul(value, 1e6));
        let more_days = self.div(millionths(self.mul(fraction(months), MONTH_DAYS)), 1e6);
        let more_micros = millionths(self.mul(self.add(fraction(days), fraction(more_days)), DAY / SECOND));
        let carried = whole(self.div(more_micros, DAY));
        let days = self.add(self.add(whole(days), whole(more_days)), carried);
        let micros = self.unary(Unary::RoundHalfEven, self.add(micros, self.sub(more_micros, self.mul(carried, DAY))));
        [months, days, micros].map(|part| self.cast(Type::I64, part)).into()
    }
}

impl Call<'_> {
    /// The interval of parts that may not fit it.
    pub fn checked_interval(&self, span: Span) -> Value {
        let [months, days] = [span.months, span.days].map(|part| self.narrow(part, Type::I32).1);
        let micros = self.not(self.binary(Binary::MulOverflows, span.micros, 1000));
        self.fail(self.not(self.and(self.and(months, days), micros)), "an interval is out of range");
        self.interval(span)
    }
}
