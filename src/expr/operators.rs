//! Operators, and functions of one row's values.

use std::ops;

use super::{Expr, call, methods};

impl Expr {
    methods! {
        /// `self = other`
        eq(other) = "=";
        /// `self <> other`
        ne(other) = "<>";
        /// `self < other`
        lt(other) = "<";
        /// `self <= other`
        le(other) = "<=";
        /// `self > other`
        gt(other) = ">";
        /// `self >= other`
        ge(other) = ">=";
        /// `self BETWEEN low AND high`
        between(low, high) = "between";
        /// `self AND other`
        and(other) = "and";
        /// `self OR other`
        or(other) = "or";
        /// `self IS NULL`
        is_null() = "is null";
        /// `self IS NOT NULL`
        is_not_null() = "is not null";
        /// `self`, or `other` where it is NULL.
        coalesce(other) = "coalesce";
        /// The lesser of the two, skipping a NULL.
        least(other) = "least";
        /// The greater of the two, skipping a NULL.
        greatest(other) = "greatest";
        /// `self // other`, which truncates integers.
        int_div(other) = "//";
        /// `self ^ exponent`
        pow(exponent) = "^";
        /// The absolute value.
        abs() = "abs";
        /// The square root.
        sqrt() = "sqrt";
        /// Rounds to `digits` after the point, half away from zero.
        round(digits) = "round";
    }

    /// The field of this struct that has that name, in any case.
    #[track_caller]
    pub fn field(self, name: &str) -> Expr {
        call("struct_extract", [self, name.into()])
    }

    /// `self IN (candidates)`
    #[track_caller]
    pub fn is_in(self, candidates: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
        call("in", [self].into_iter().chain(candidates.into_iter().map(Into::into)))
    }
}

macro_rules! arithmetic {
    ($($operator:ident::$method:ident = $symbol:literal,)*) => {$(
        impl<T: Into<Expr>> ops::$operator<T> for Expr {
            type Output = Expr;

            #[track_caller]
            fn $method(self, other: T) -> Expr {
                call($symbol, [self, other.into()])
            }
        }
    )*};
}

arithmetic! {
    Add::add = "+",
    Sub::sub = "-",
    Mul::mul = "*",
    Div::div = "/",
    Rem::rem = "%",
}

impl ops::Neg for Expr {
    type Output = Expr;

    #[track_caller]
    fn neg(self) -> Expr {
        call("-", [self])
    }
}

impl ops::Not for Expr {
    type Output = Expr;

    #[track_caller]
    fn not(self) -> Expr {
        call("not", [self])
    }
}
