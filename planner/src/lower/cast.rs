//! Casts.

use arrow::datatypes::DataType;
use segfuse_ir::{Binary, Nullable, Type, Unary, Value};

use super::{Call, Code, DAY, Lowered};
use crate::functions::{CAST, Formula, kernel_of};
use crate::types::{SqlType, is_cast_by_host};

impl Call<'_> {
    pub(super) fn converted(&self, lenient: bool) -> Lowered {
        let (from, to) = (&self.exprs[self.arguments()[0]].ty, self.result_type());
        if kernel_of(&self.exprs, self.id).is_some() {
            return self.hosted();
        }
        match self.argument(0) {
            value if *from == SqlType::Null => self.only_if(value.valid(), self.null(to)),
            Lowered::Flat(handle) if to.is_list() => self.unboxed(handle, to).into(),
            Lowered::Flat(flat) => self.convert(flat, lenient).into(),
            Lowered::List(list) => self.map(list, move |call, item, _| call.convert(item, lenient)).into(),
        }
    }

    fn convert(&self, item: Nullable, lenient: bool) -> Nullable {
        let (from, to) = (self.item_type(0), self.result_type().item());
        let (value, fits) = match (from, to) {
            (SqlType::Null, _) => return self.null(to).flat(),
            _ if is_cast_by_host(from, to) => {
                let formula = Formula::of(CAST, [from.to_arrow()], to.to_arrow());
                let result = self.mapped_or_computed(formula, &[item.into()], self.id);
                (result.value, result.valid)
            }
            (SqlType::Temporal(_), _) => self.convert_moment(item.value, from, to),
            (SqlType::Decimal { scale, .. }, SqlType::Machine(ty)) => self.decimal_to(item.value, *scale, *ty),
            (_, SqlType::Decimal { .. }) => self.to_decimal(item.value, from, to),
            _ => self.narrow(item.value, to.machine()),
        };
        if lenient {
            return Nullable { value, valid: self.and(item.valid, fits) };
        }
        self.fail_if(self.and(item.valid, self.not(fits)), self.id, || self.exprs.cast_failure(self.id));
        Nullable { value, ..item }
    }

    fn convert_moment(&self, value: Value, from: &SqlType, to: &SqlType) -> (Value, Value) {
        let (value, ticks) = (self.cast(Type::I64, value), from.ticks_per_day().unwrap_or(DAY));
        let Some(new_ticks) = to.ticks_per_day() else {
            let (micros, fits) = self.rescale(value, ticks, DAY);
            let fits = self.and(fits, self.not(self.binary(Binary::MulOverflows, micros, 1000)));
            return (self.interval([self.int(0), self.int(0), micros].into()), fits);
        };
        // An offset is whole seconds, so only the microseconds pass through the zone.
        let shift = |value, ticks: i128, ty: &SqlType, by: &dyn Fn(Value) -> Value| {
            let micros = self.micros(value, ty);
            let offset = self.sub(by(micros), micros);
            self.add(value, if ticks > DAY { self.mul(offset, ticks / DAY) } else { self.div(offset, DAY / ticks) })
        };
        let value = match (from.zone(), to.zone()) {
            (Some(_), None) => shift(value, ticks, from, &|micros| self.wall_time(micros, from)),
            _ => value,
        };
        let (value, ticks) = match to {
            SqlType::Temporal(DataType::Date32 | DataType::Date64) => (self.floor_divide(value, ticks).0, 1),
            _ if to.is_time() => (self.floor_divide(value, ticks).1, ticks),
            _ => (value, ticks),
        };
        let (mut value, fits) = self.rescale(value, ticks, new_ticks);
        if let (None, Some(_)) = (from.zone(), to.zone()) {
            value = shift(value, new_ticks, to, &|micros| self.instant(micros, to));
        }
        let (value, is_narrow) = self.narrow(value, to.machine());
        (value, self.and(fits, is_narrow))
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

    /// A count of ticks in other ticks, rounded, and whether it fits.
    fn rescale(&self, value: Value, from: i128, ticks: i128) -> (Value, Value) {
        if ticks > from {
            (self.mul(value, ticks / from), self.not(self.binary(Binary::MulOverflows, value, ticks / from)))
        } else {
            (if ticks == from { value } else { self.round_divide(value, from / ticks) }, self.always)
        }
    }

    fn decimal_to(&self, digits: Value, scale: u8, to: Type) -> (Value, Value) {
        let unit = 10_i128.pow(scale.into());
        match to {
            Type::Bool => self.narrow(digits, to),
            _ if to.is_float() => (self.cast(to, self.div(self.double(digits), unit)), self.always),
            _ => self.narrow(self.round_divide(digits, unit), to),
        }
    }

    /// Rounds half away from zero.
    fn to_decimal(&self, value: Value, from: &SqlType, to: &SqlType) -> (Value, Value) {
        let ten_to = |power: u8| 10_i128.pow(power.into());
        let (precision, scale) = to.digits().unwrap_or_default();
        let Some((own_precision, own_scale)) = from.digits() else {
            let digits = self.unary(Unary::RoundHalfAway, self.mul(self.double(value), ten_to(scale)));
            return (self.cast(to.machine(), digits), self.is_within(digits, ten_to(precision)));
        };
        let is_wide = [from.machine(), to.machine()].iter().any(|ty| matches!(ty, Type::U64 | Type::I128));
        let value = self.cast(if is_wide { Type::I128 } else { Type::I64 }, value);
        if scale < own_scale {
            let digits = self.round_divide(value, ten_to(own_scale - scale));
            return (self.cast(to.machine(), digits), self.is_within(digits, ten_to(precision)));
        }
        let room = precision - (scale - own_scale);
        let fits = if own_precision <= room { self.always } else { self.is_within(value, ten_to(room)) };
        (self.cast(to.machine(), self.mul(value, ten_to(scale - own_scale))), fits)
    }
}
