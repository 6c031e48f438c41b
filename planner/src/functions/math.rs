//! The usual mathematical functions. Outside its domain a function gives NaN or infinity, and no error.

use std::f64::consts::PI;

use segfuse_ir::{self as ir, Binary, Result, Type, Unary, Value};

use super::Definition::{Macro, Scalar};
use super::arithmetic::alike;
use super::{Function, decimals};
use crate::bind::Arguments;
use crate::lower::{Call, Lowered};
use crate::query::Literal;
use crate::types::{BOOLEAN, DOUBLE, SqlType};

/// An entry for a function of one DOUBLE that is a primitive.
macro_rules! primitive {
    ($name:literal, $op:ident, $doc:literal, $example:literal, $answer:literal) => {
        Function {
            names: &[$name],
            parameters: &["x"],
            doc: $doc,
            example: ($example, $answer),
            definition: Scalar { bind: doubles, expand: |c| c.strict(|[x]| c.unary(Unary::$op, x)) },
        }
    };
}

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["round"],
        parameters: &["x", "digits?"],
        doc: "`x` rounded to `digits` places, which may be negative: half away from zero, on its exact binary value.",
        example: ("round(2.675, 2)", "2.67"),
        definition: Scalar { bind: rounding, expand: round },
    },
    Function {
        names: &["floor"],
        parameters: &["x"],
        doc: "`x` rounded down.",
        example: ("floor(-2.5)", "-3.0"),
        definition: Scalar { bind: whole, expand: |c| to_whole(c, Unary::Floor) },
    },
    Function {
        names: &["ceil", "ceiling"],
        parameters: &["x"],
        doc: "`x` rounded up.",
        example: ("ceil(-2.5)", "-2.0"),
        definition: Scalar { bind: whole, expand: |c| to_whole(c, Unary::Ceil) },
    },
    Function {
        names: &["trunc"],
        parameters: &["x"],
        doc: "`x` rounded toward zero.",
        example: ("trunc(-2.5)", "-2.0"),
        definition: Scalar { bind: rounding, expand: |c| to_whole(c, Unary::Trunc) },
    },
    Function {
        names: &["sign"],
        parameters: &["x"],
        doc: "-1, 0 or 1; 0 for NaN.",
        example: ("sign(-2.5)", "-1"),
        definition: Scalar {
            bind: |a| alike(a).map(|_| SqlType::Machine(Type::I8)),
            expand: |c| {
                c.strict(|[x]| {
                    let is_positive = c.and(c.gt(x, 0), c.not(is_nan(c, x)));
                    c.sub(c.cast(Type::I8, is_positive), c.cast(Type::I8, c.lt(x, 0)))
                })
            },
        },
    },
    Function {
        names: &["^", "pow", "power"],
        parameters: &["x", "y"],
        doc: "`x` to the power `y`.",
        example: ("2 ^ 10", "1024.0"),
        definition: Scalar { bind: doubles, expand: |c| c.strict(|[x, y]| c.binary(Binary::Pow, x, y)) },
    },
    primitive!("sqrt", Sqrt, "The square root.", "sqrt(2.25)", "1.5"),
    primitive!("cbrt", Cbrt, "The cube root.", "round(cbrt(-27), 9)", "-3.0"),
    primitive!("exp", Exp, "e to the power `x`.", "round(exp(1), 3)", "2.718"),
    primitive!("ln", Ln, "The natural logarithm.", "round(ln(10), 3)", "2.303"),
    primitive!("log2", Log2, "The logarithm to base 2.", "log2(8)", "3.0"),
    primitive!("log10", Log10, "The logarithm to base 10.", "round(log10(2), 3)", "0.301"),
    Function {
        names: &["log"],
        parameters: &["base?", "x"],
        doc: "The logarithm to `base`, or to 10.",
        example: ("round(log(3, 81), 9)", "4.0"),
        definition: Macro(|a| match a.values[..] {
            [base, x] => {
                let logarithms = vec![a.call("log10", vec![x])?, a.call("log10", vec![base])?];
                a.call("/", logarithms)
            }
            _ => a.call("log10", a.values.clone()),
        }),
    },
    primitive!("sin", Sin, "The sine of an angle in radians.", "round(sin(1), 3)", "0.841"),
    primitive!("cos", Cos, "The cosine.", "round(cos(1), 3)", "0.54"),
    primitive!("tan", Tan, "The tangent.", "round(tan(1), 3)", "1.557"),
    primitive!("asin", Asin, "The inverse sine.", "round(asin(1), 3)", "1.571"),
    primitive!("acos", Acos, "The inverse cosine.", "round(acos(-1), 3)", "3.142"),
    primitive!("atan", Atan, "The inverse tangent.", "round(atan(1), 3)", "0.785"),
    primitive!("sinh", Sinh, "The hyperbolic sine.", "round(sinh(1), 3)", "1.175"),
    primitive!("cosh", Cosh, "The hyperbolic cosine.", "round(cosh(1), 3)", "1.543"),
    primitive!("tanh", Tanh, "The hyperbolic tangent.", "round(tanh(1), 3)", "0.762"),
    Function {
        names: &["atan2"],
        parameters: &["y", "x"],
        doc: "The angle of the point (`x`, `y`).",
        example: ("round(atan2(1, -1), 3)", "2.356"),
        definition: Scalar { bind: doubles, expand: |c| c.strict(|[y, x]| c.binary(Binary::Atan2, y, x)) },
    },
    Function {
        names: &["pi"],
        parameters: &[],
        doc: "π.",
        example: ("pi()", "3.141592653589793"),
        definition: Macro(|a| Ok(a.literal(Literal::Double(PI)))),
    },
    Function {
        names: &["degrees"],
        parameters: &["x"],
        doc: "Radians as degrees.",
        example: ("degrees(pi())", "180.0"),
        definition: Scalar { bind: doubles, expand: |c| c.strict(|[x]| c.mul(x, 180.0 / PI)) },
    },
    Function {
        names: &["radians"],
        parameters: &["x"],
        doc: "Degrees as radians.",
        example: ("round(radians(90), 3)", "1.571"),
        definition: Scalar { bind: doubles, expand: |c| c.strict(|[x]| c.mul(x, PI / 180.0)) },
    },
    Function {
        names: &["isnan"],
        parameters: &["x"],
        doc: "Whether `x` is NaN.",
        example: ("isnan(0 / 0)", "true"),
        definition: Scalar { bind: test, expand: |c| c.strict(|[x]| is_nan(c, x)) },
    },
    Function {
        names: &["isinf"],
        parameters: &["x"],
        doc: "Whether `x` is infinite.",
        example: ("isinf(-1 / 0)", "true"),
        definition: Scalar { bind: test, expand: |c| c.strict(|[x]| c.eq(c.abs(x), f64::INFINITY)) },
    },
    Function {
        names: &["isfinite"],
        parameters: &["x"],
        doc: "Whether `x` is neither infinite nor NaN.",
        example: ("isfinite(0 / 0)", "false"),
        definition: Scalar { bind: test, expand: |c| c.strict(|[x]| c.is_finite(x)) },
    },
];

fn doubles(a: &mut Arguments) -> Result<SqlType> {
    a.numbers()?;
    a.cast_all(DOUBLE)
}

fn floats(a: &mut Arguments) -> Result<SqlType> {
    a.cast_all(a.numbers()?.floating())
}

fn test(a: &mut Arguments) -> Result<SqlType> {
    floats(a).map(|_| BOOLEAN)
}

fn is_nan(c: &Call, x: Value) -> Value {
    if c.type_of(x).is_float() { c.gt(x, f64::INFINITY) } else { c.never }
}

fn whole(a: &mut Arguments) -> Result<SqlType> {
    if a.ty(0).is_decimal() { decimals::bind_rounding(a) } else { floats(a) }
}

fn to_whole(c: &Call, mode: Unary) -> Lowered {
    match c.result_type() {
        ty if ty.is_decimal() => decimals::rounded(c, mode),
        ty if !ty.machine().is_float() => c.argument(0),
        _ => c.strict(|[x]| c.unary(mode, x)),
    }
}

fn rounding(a: &mut Arguments) -> Result<SqlType> {
    if a.ty(0).is_decimal() {
        return decimals::bind_rounding(a);
    }
    let ty = a.number(0)?;
    a.cast(0, &ty)?;
    a.positions(1).map(|()| ty)
}

fn round(c: &Call) -> Lowered {
    let ty = c.result_type().machine();
    match (c.len(), ty.is_float()) {
        (count, _) if count == 1 || c.result_type().is_decimal() => to_whole(c, Unary::RoundHalfAway),
        (_, false) => c.strict(|[x, digits]| round_integer(c, x, digits)),
        (_, true) => c.strict(|[x, digits]| c.cast(ty, round_double(c, c.double(x), digits))),
    }
}

/// Ten to the power `sign * digits` if that is positive, and else one.
fn scale(c: &Call, digits: Value, sign: i128) -> Value {
    let ten_to = |power: i128| format!("1e{power}").parse().unwrap_or(f64::INFINITY);
    match c.known(digits).map(|digits| sign * digits.to_i128()) {
        Some(..=0) => c.constant(Type::F64, 1),
        Some(power) => c.scalar(ir::Scalar::float(Type::F64, ten_to(power))),
        None => {
            let power = c.max(c.mul(c.double(digits), sign), 0);
            c.unary(Unary::RoundHalfEven, c.binary(Binary::Pow, c.constant(Type::F64, 10), power))
        }
    }
}

fn round_integer(c: &Call, x: Value, digits: Value) -> Value {
    let unit = c.cast(Type::I128, c.min(scale(c, digits, -1), 1e22));
    let (wide, half) = (c.cast(Type::I128, x), c.div(unit, 2));
    let nudged = c.choose(c.lt(wide, 0), c.sub(wide, half), c.add(wide, half));
    let (rounded, fits) = c.narrow(c.mul(c.div(nudged, unit), unit), c.type_of(x));
    c.overflow(c.not(fits), "rounding");
    rounded
}

fn round_double(c: &Call, x: Value, digits: Value) -> Value {
    let (up, down) = (scale(c, digits, 1), c.min(scale(c, digits, -1), f64::MAX));
    let scaled = c.div(c.mul(x, up), down);
    // Scaling may round onto a tie; what it lost says on which side the exact value lies.
    let lost_in_division = c.sub(c.sub(c.mul(x, up), c.mul(scaled, down)), c.binary(Binary::MulError, scaled, down));
    let lost = c.add(c.binary(Binary::MulError, x, up), lost_in_division);
    let whole = c.unary(Unary::Trunc, scaled);
    let is_short_of_tie = c.and(c.eq(c.abs(c.sub(scaled, whole)), 0.5), c.lt(c.mul(lost, scaled), 0));
    let rounded = c.choose(is_short_of_tie, whole, c.unary(Unary::RoundHalfAway, scaled));
    c.choose(c.lt(c.abs(scaled), 1_i128 << 52), c.mul(c.div(rounded, up), down), x)
}
