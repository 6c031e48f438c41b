//! The Gregorian calendar, as integer arithmetic on `I64`s. Days count from 1970, and months from January of year 0.

use arrow::datatypes::DataType;
use segfuse_ir::{Binary, Type, Value};

use super::{Call, Code, Lowering, Span};
use crate::types::SqlType;

// In microseconds.
pub const SECOND: i128 = 1_000_000;
pub const MINUTE: i128 = 60 * SECOND;
pub const HOUR: i128 = 60 * MINUTE;
pub const DAY: i128 = 24 * HOUR;

/// From the first of March of year 0 to 1970. Years that start in March have their leap day last.
const DAYS_TO_1970: i128 = 719_468;
const DAYS_IN_400_YEARS: i128 = 146_097;
const DAYS_IN_4_YEARS: i128 = 1_461;
/// March to July, and again August to December.
const DAYS_IN_5_MONTHS: i128 = 153;

/// What a calendar and a clock on the wall show.
#[derive(Clone, Copy)]
pub struct Clock {
    pub days: Value,
    /// Since midnight.
    pub micros: Value,
}

impl Code {
    /// The month of a day, and how many of the month's days lie before it.
    pub fn month_of(&self, days: Value) -> (Value, Value) {
        let quarter_days = self.add(self.mul(self.add(days, DAYS_TO_1970), 4), 3);
        let (century, rest) = self.floor_divide(quarter_days, DAYS_IN_400_YEARS);
        let split = |value, divisor: i128| {
            let quotient = self.div(value, divisor);
            (quotient, self.sub(value, self.mul(quotient, divisor)))
        };
        let (year, rest) = split(self.binary(Binary::Or, self.cast(Type::U32, rest), 3), DAYS_IN_4_YEARS);
        let (month, rest) = split(self.add(self.mul(self.div(rest, 4), 5), 2), DAYS_IN_5_MONTHS);
        let months = self.cast(Type::I64, self.add(self.add(self.mul(year, 12), month), 2));
        (self.add(self.mul(century, 1200), months), self.cast(Type::I64, self.div(rest, 5)))
    }

    pub fn year_of(&self, days: Value) -> Value {
        self.floor_divide(self.month_of(days).0, 12).0
    }

    pub fn first_day_of(&self, month: Value) -> Value {
        let (era, months) = self.floor_divide(self.sub(month, 2), 4800);
        let months = self.cast(Type::U32, months);
        let year = self.div(months, 12);
        let month = self.sub(months, self.mul(year, 12));
        let years = self.sub(self.div(self.mul(year, DAYS_IN_4_YEARS), 4), self.div(year, 100));
        let days = self.add(years, self.div(self.add(self.mul(month, DAYS_IN_5_MONTHS), 2), 5));
        self.add(self.sub(self.mul(era, DAYS_IN_400_YEARS), DAYS_TO_1970), self.cast(Type::I64, days))
    }

    pub fn last_day_of(&self, month: Value) -> Value {
        self.sub(self.first_day_of(self.add(month, 1)), 1)
    }

    pub fn days_since_monday(&self, days: Value) -> Value {
        self.floor_divide(self.add(days, 3), 7).1
    }

    /// A value of a date, time or timestamp type in microseconds, rounded down. It wraps if it is out of their range.
    pub fn micros(&self, value: Value, ty: &SqlType) -> Value {
        let (value, ticks) = (self.cast(Type::I64, value), ty.ticks_per_day().unwrap_or(DAY));
        if ticks > DAY { self.floor_divide(value, ticks / DAY).0 } else { self.mul(value, DAY / ticks) }
    }
}

impl Lowering {
    /// A date, time or timestamp as it reads in its own zone.
    pub fn clock(&self, value: Value, ty: &SqlType) -> Clock {
        match ty {
            SqlType::Temporal(DataType::Date32) => Clock { days: self.cast(Type::I64, value), micros: self.int(0) },
            _ if ty.is_time() => Clock { days: self.int(0), micros: self.micros(value, ty) },
            _ => {
                let (days, micros) = self.floor_divide(self.wall_time(self.micros(value, ty), ty), DAY);
                Clock { days, micros }
            }
        }
    }
}

impl Call<'_> {
    /// The microseconds at which a clock in the zone of `ty` shows this.
    pub fn timestamp(&self, clock: Clock, ty: &SqlType) -> Value {
        self.instant(self.checked_add(self.checked_mul(clock.days, self.int(DAY)), clock.micros), ty)
    }

    /// A timestamp in microseconds, moved by whole months and days on its zone's calendar, and then by the rest.
    pub fn shifted(&self, micros: Value, ty: &SqlType, span: Span) -> Value {
        if self.is_nothing(span.months) && (self.is_nothing(span.days) || ty.zone().is_none()) {
            let micros = self.checked_add(micros, self.checked_mul(span.days, self.int(DAY)));
            return self.checked_add(micros, span.micros);
        }
        let (mut days, time) = self.floor_divide(self.wall_time(micros, ty), DAY);
        if !self.is_nothing(span.months) {
            let (month, day) = self.month_of(days);
            let month = self.add(month, span.months);
            days = self.min(self.add(self.first_day_of(month), day), self.last_day_of(month));
        }
        let moved = self.timestamp(Clock { days: self.add(days, span.days), micros: time }, ty);
        // A time that the clock shows twice must not change for being read off it.
        let stays = self.and(self.eq(span.months, 0), self.eq(span.days, 0));
        self.checked_add(self.choose(stays, micros, moved), span.micros)
    }

    pub fn checked_add(&self, a: Value, b: Value) -> Value {
        if !self.is_nothing(b) {
            self.out_of_range(self.binary(Binary::AddOverflows, a, b));
        }
        self.add(a, b)
    }

    pub fn checked_mul(&self, a: Value, b: Value) -> Value {
        self.out_of_range(self.binary(Binary::MulOverflows, a, b));
        self.mul(a, b)
    }

    /// A DATE of any number of days.
    pub fn date(&self, days: Value) -> Value {
        let (date, fits) = self.narrow(days, Type::I32);
        self.out_of_range(self.not(fits));
        date
    }

    pub fn out_of_range(&self, failed: Value) {
        self.fail_if(failed, self.id, || format!("a value is out of the range of {}", self.result_type().item()));
    }
}
