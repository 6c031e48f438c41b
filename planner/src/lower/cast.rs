//! Casts between numbers, and between dates and timestamps.

use segfuse_ir::{Binary, Nullable, Type, Unary, Value};

use super::{Call, Code, Lowered};
use crate::types::{SqlType, ticks_per_day};

impl Call<'_> {
    pub(super) fn converted(&self, lenient: bool) -> Lowered {
        // The binder has parsed every text that can be.
        if self.exprs.text(self.arguments()[0]).is_some() {
            let (text, to) = (self.exprs.brief(self.arguments()[0]), self.result_type());
            self.fail(self.always, &format!("cannot cast {text} to {to}"));
            return self.present(self.constant(to.machine(), 0)).into();
        }
        match self.argument(0) {
            value if self.exprs[self.arguments()[0]].ty == SqlType::Null => {
                self.only_if(value.valid(), self.null(self.result_type()))
            }
            Lowered::Flat(flat) => self.convert(flat, lenient).into(),
            Lowered::List(list) => self.map(list, move |call, item, _| call.convert(item, lenient)).into(),
        }
    }

    fn convert(&self, item: Nullable, lenient: bool) -> Nullable {
        let (from, to) = (self.item_type(0), self.result_type().item());
        let ticks = |ty: &SqlType| if let SqlType::Temporal(ty) = ty { ticks_per_day(ty) } else { None };
        let (value, fits) = match (ticks(from), ticks(to)) {
            (Some(from), Some(ticks)) => self.rescale(item.value, from, ticks, to.machine()),
            _ => self.narrow(item.value, to.machine()),
        };
        if lenient {
            return Nullable { value, valid: self.and(item.valid, fits) };
        }
        let message = || format!("cannot cast {from} to {to}: a value is out of range");
        self.fail_if(self.and(item.valid, self.not(fits)), self.id, message);
        Nullable { value, ..item }
    }
}

impl Code {
    /// `value` as a `to`, and whether it fits.
    pub fn narrow(&self, value: Value, to: Type) -> (Value, Value) {
        let from = self.type_of(value);
        let cast = self.cast(to, value);
        match (from.range(), to.range()) {
            _ if to == Type::Bool => (cast, self.always),
            (Some(own), Some((least, greatest))) => {
                let above = if own.0 < least { self.ge(value, least) } else { self.always };
                let below = if own.1 > greatest { self.le(value, greatest) } else { self.always };
                (cast, self.and(above, below))
            }
            (None, Some((least, greatest))) => {
                let whole = self.unary(Unary::RoundHalfEven, value);
                (self.cast(to, whole), self.and(self.ge(whole, least), self.lt(whole, greatest as f64 + 1.0)))
            }
            (None, None) if to.bytes() < from.bytes() => (cast, self.eq(self.is_finite(cast), self.is_finite(value))),
            _ => (cast, self.always),
        }
    }

    /// A moment in other ticks, rounded down, and whether it fits.
    fn rescale(&self, value: Value, from: i64, ticks: i64, to: Type) -> (Value, Value) {
        let value = self.cast(Type::I64, value);
        if ticks >= from {
            let factor = i128::from(ticks / from);
            return (
                self.cast(to, self.mul(value, factor)),
                self.not(self.binary(Binary::MulOverflows, value, factor)),
            );
        }
        let factor = i128::from(from / ticks);
        let borrow = self.cast(Type::I64, self.lt(self.rem(value, factor), 0));
        self.narrow(self.sub(self.div(value, factor), borrow), to)
    }
}
