//! The arithmetic operators. Integers fail on overflow in their operands' type.

use segfuse_ir::{Binary, Result, Unary, Value};

use super::Definition::Scalar;
use super::{Function, decimals, time_arithmetic};
use crate::bind::Arguments;
use crate::lower::{Call, Lowered};
use crate::types::SqlType;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["+"],
        parameters: &["x", "y"],
        doc: "The sum. Integers and decimals that overflow their type are an error, here and below. A date takes a \
              number of days or a time; a date, time, timestamp or interval takes an interval.",
        example: ("2 + 3", "5"),
        definition: Scalar {
            bind: |a| sum(a, false),
            expand: |c| checked(c, Binary::Add, Binary::AddOverflows, "addition"),
        },
    },
    Function {
        names: &["-"],
        parameters: &["x?", "y"],
        doc: "The difference; with no `x`, the negation. That of dates is their days, and that of timestamps an interval.",
        example: ("2 - 3", "-1"),
        definition: Scalar {
            bind: |a| sum(a, true),
            expand: |c| match c.len() {
                1 => signed(c, Unary::Neg, "negation"),
                _ => checked(c, Binary::Sub, Binary::SubOverflows, "subtraction"),
            },
        },
    },
    Function {
        names: &["*"],
        parameters: &["x", "y"],
        doc: "The product; also of an interval and a number.",
        example: ("2 * 3", "6"),
        definition: Scalar {
            bind: product,
            expand: |c| checked(c, Binary::Mul, Binary::MulOverflows, "multiplication"),
        },
    },
    Function {
        names: &["/"],
        parameters: &["x", "y"],
        doc: "The quotient, in floating point; also of an interval by a number.",
        example: ("7 / 2", "3.5"),
        definition: Scalar {
            bind: |a| {
                if has_time(a) { time_arithmetic::bind_product(a, true) } else { a.cast_all(a.numbers()?.floating()) }
            },
            expand: |c| c.strict(|[x, y]| c.div(x, y)),
        },
    },
    Function {
        names: &["//"],
        parameters: &["x", "y"],
        doc: "The quotient, which for integers is truncated. A zero divisor is an error.",
        example: ("-7 // 2", "-3"),
        definition: Scalar { bind: |a| a.cast_all(a.numbers()?), expand: quotient },
    },
    Function {
        names: &["%", "mod"],
        parameters: &["x", "y"],
        doc: "The remainder, with the sign of `x`. For integers, a zero divisor is an error.",
        example: ("-7 % 2", "-1"),
        definition: Scalar { bind: alike, expand: remainder },
    },
    Function {
        names: &["abs"],
        parameters: &["x"],
        doc: "The absolute value.",
        example: ("abs(-3)", "3"),
        definition: Scalar {
            bind: alike,
            expand: |c| match c.result_type().machine().is_unsigned() {
                true => c.argument(0),
                false => signed(c, Unary::Abs, "abs"),
            },
        },
    },
];

/// Numbers of one type, which is the result's.
pub fn alike(a: &mut Arguments) -> Result<SqlType> {
    if decimals::are_decimals(a) { a.unify() } else { a.cast_all(a.numbers()?) }
}

fn has_time(a: &Arguments) -> bool {
    (0..a.len()).any(|index| a.ty(index).is_temporal())
}

fn sum(a: &mut Arguments, subtracts: bool) -> Result<SqlType> {
    if has_time(a) {
        time_arithmetic::bind_sum(a, subtracts)
    } else if decimals::are_decimals(a) {
        decimals::bind_sum(a)
    } else {
        alike(a)
    }
}

fn product(a: &mut Arguments) -> Result<SqlType> {
    if has_time(a) {
        time_arithmetic::bind_product(a, false)
    } else if decimals::are_decimals(a) {
        decimals::bind_product(a)
    } else {
        alike(a)
    }
}

fn checked(c: &Call, op: Binary, overflows: Binary, operation: &str) -> Lowered {
    c.strict(|[x, y]| {
        if !c.type_of(x).is_float() {
            c.overflow(c.or(c.binary(overflows, x, y), decimals::overflows(c, c.binary(op, x, y))), operation);
        }
        c.binary(op, x, y)
    })
}

fn signed(c: &Call, op: Unary, operation: &str) -> Lowered {
    c.strict(|[x]| {
        match c.type_of(x).range() {
            Some((0, _)) => c.overflow(c.ne(x, 0), operation),
            Some((least, _)) => c.overflow(c.eq(x, least), operation),
            None => {}
        }
        c.unary(op, x)
    })
}

/// Whether `divisor` is `value`; settled now for a literal, which is seldom 0 or -1.
fn divisor_is(c: &Call, divisor: Value, value: i128) -> Value {
    if c.known(divisor).is_some_and(|known| known.to_f64() != value as f64) { c.never } else { c.eq(divisor, value) }
}

fn quotient(c: &Call) -> Lowered {
    c.strict(|[x, y]| {
        c.fail(divisor_is(c, y, 0), "division by zero");
        if let Some((least @ ..0, _)) = c.type_of(x).range() {
            c.overflow(c.and(divisor_is(c, y, -1), c.eq(x, least)), "division");
        }
        c.div(x, y)
    })
}

fn remainder(c: &Call) -> Lowered {
    c.strict(|[x, y]| {
        if !c.type_of(x).is_float() {
            c.fail(divisor_is(c, y, 0), "division by zero");
        }
        c.rem(x, y)
    })
}
