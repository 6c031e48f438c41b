//! Ranks: numbers that order as the values of any type do. All but a wide one have at most 64 bits.

use arrow::datatypes::DataType;
use segfuse_ir::{Type, Value};

use super::{Lowering, Table};
use crate::SideTable;
use crate::functions::{FROM_KEY, Formula, TO_KEY};
use crate::types::SqlType;

impl Lowering {
    /// Ranks of text hold within one stage only, as the dictionary may grow before the next.
    pub fn rank(&self, value: Value, ty: &SqlType) -> Value {
        match ty {
            SqlType::Text => self.recode(value, SideTable::TextRanks),
            SqlType::Interval => self.rank_of_span(self.span(value)),
            _ if ty.is_keyed_by_text() => {
                let formula = Formula::of(TO_KEY, [ty.to_arrow()], DataType::Utf8);
                self.rank(self.mapped_or_computed(formula, &[self.present(value).into()], None).value, &SqlType::Text)
            }
            _ => value,
        }
    }

    /// A rank for what only compares, reduces or selects. Those take 128 bits too, so a wide decimal needs no key.
    pub fn wide_rank(&self, value: Value, ty: &SqlType) -> Value {
        if ty.is_wide_decimal() { value } else { self.rank(value, ty) }
    }

    /// At most 64 bits that are equal where the values compare equal.
    pub fn identity(&self, value: Value, ty: &SqlType) -> Value {
        if *ty == SqlType::Interval { self.elapsed(self.span(value)) } else { self.rank(value, &ty.unranked()) }
    }

    /// The inverse of [`Self::rank`] and of [`Self::wide_rank`].
    pub fn unrank(&self, rank: Value, ty: &SqlType) -> Value {
        match ty {
            _ if self.type_of(rank) == Type::I128 => rank,
            SqlType::Text => {
                let earlier = self.ranked_by.get().map(|step| SideTable::EarlierTextCodes { step });
                self.recode(rank, earlier.unwrap_or(SideTable::TextCodes))
            }
            SqlType::Interval => self.interval(self.span_of_rank(rank)),
            _ if ty.is_keyed_by_text() => {
                let key = self.present(self.unrank(rank, &SqlType::Text));
                self.mapped_or_computed(Formula::of(FROM_KEY, [DataType::Utf8], ty.to_arrow()), &[key.into()], None)
                    .value
            }
            _ => rank,
        }
    }

    /// Lowers what reads ranks that the stage at `step` made.
    pub fn ranked_by<T>(&self, step: usize, lower: impl FnOnce() -> T) -> T {
        let outer = self.ranked_by.replace(Some(step));
        let result = lower();
        self.ranked_by.set(outer);
        result
    }

    fn recode(&self, value: Value, table: SideTable) -> Value {
        self.lookup(Table::Side(table), Type::U32, self.cast(Type::I64, value)).value
    }

    /// The high `I64` and the low `U64` of an `I128`.
    pub fn halves(&self, value: Value) -> [Value; 2] {
        let low = self.cast(Type::U64, value);
        [self.cast(Type::I64, self.div(self.sub(value, self.cast(Type::I128, low)), 1_i128 << 64)), low]
    }
}
