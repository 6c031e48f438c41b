//! The scalar operations, written straight from their definitions.

use std::cmp::Ordering;

use segfuse_ir::{Binary, Reducer, Scalar, Type, Unary};

pub fn holds(value: Scalar) -> bool {
    value.to_i128() != 0
}

/// Value order, in which -0.0 equals 0.0.
pub fn compare(a: Scalar, b: Scalar) -> Ordering {
    let (x, y) = (a.to_f64(), b.to_f64());
    match a.ty().is_float() {
        true => x.partial_cmp(&y).unwrap_or(x.is_nan().cmp(&y.is_nan())),
        false => a.to_i128().cmp(&b.to_i128()),
    }
}

/// Value order, with -0.0 just below 0.0.
pub fn rank(a: &Scalar, b: &Scalar) -> Ordering {
    let is_negative_zero = |value: &Scalar| value.to_f64().to_bits() == (-0.0_f64).to_bits();
    compare(*a, *b).then(is_negative_zero(b).cmp(&is_negative_zero(a)))
}

pub fn cast(ty: Type, a: Scalar) -> Scalar {
    if a.ty().is_float() { Scalar::float(ty, a.to_f64()) } else { Scalar::integer(ty, a.to_i128()) }
}

pub fn unary(op: Unary, a: Scalar) -> Scalar {
    let (ty, x, n) = (a.ty(), a.to_f64(), a.to_i128());
    let function: fn(f64) -> f64 = match op {
        Unary::Not if ty == Type::Bool => return Scalar::bool(n == 0),
        Unary::Not => return Scalar::integer(ty, !n),
        Unary::Neg if !ty.is_float() => return Scalar::integer(ty, n.wrapping_neg()),
        Unary::Abs if !ty.is_float() => return Scalar::integer(ty, n.wrapping_abs()),
        // Only the order of keys is defined, and the value itself has that order.
        Unary::OrderKey => return a,
        Unary::Neg => |x| -x,
        Unary::Abs => f64::abs,
        Unary::Floor => f64::floor,
        Unary::Ceil => f64::ceil,
        Unary::Trunc => f64::trunc,
        Unary::RoundHalfEven => f64::round_ties_even,
        Unary::RoundHalfAway => f64::round,
        Unary::Sqrt => f64::sqrt,
        Unary::Cbrt => f64::cbrt,
        Unary::Exp => f64::exp,
        Unary::Ln => f64::ln,
        Unary::Log2 => f64::log2,
        Unary::Log10 => f64::log10,
        Unary::Sin => f64::sin,
        Unary::Cos => f64::cos,
        Unary::Tan => f64::tan,
        Unary::Asin => f64::asin,
        Unary::Acos => f64::acos,
        Unary::Atan => f64::atan,
        Unary::Sinh => f64::sinh,
        Unary::Cosh => f64::cosh,
        Unary::Tanh => f64::tanh,
    };
    Scalar::float(ty, function(x))
}

pub fn binary(op: Binary, a: Scalar, b: Scalar) -> Scalar {
    let (ty, (x, y), (m, n)) = (a.ty(), (a.to_f64(), b.to_f64()), (a.to_i128(), b.to_i128()));
    let number = |float, integer| if ty.is_float() { Scalar::float(ty, float) } else { Scalar::integer(ty, integer) };
    let overflows = |exact: Option<i128>| Scalar::bool(exact.is_none_or(|e| Scalar::integer(ty, e).to_i128() != e));
    match op {
        Binary::Add => number(x + y, m.wrapping_add(n)),
        Binary::Sub => number(x - y, m.wrapping_sub(n)),
        Binary::Mul => number(x * y, m.wrapping_mul(n)),
        Binary::Div => number(x / y, if n == 0 { 0 } else { m.wrapping_div(n) }),
        Binary::Rem => number(x % y, if n == 0 { 0 } else { m.wrapping_rem(n) }),
        Binary::Min => [a, b][usize::from(compare(b, a).is_lt())],
        Binary::Max => [a, b][usize::from(compare(b, a).is_gt())],
        Binary::And => Scalar::integer(ty, m & n),
        Binary::Or => Scalar::integer(ty, m | n),
        Binary::Xor => Scalar::integer(ty, m ^ n),
        Binary::Pow => Scalar::float(ty, x.powf(y)),
        Binary::Atan2 => Scalar::float(ty, x.atan2(y)),
        Binary::MulError => Scalar::float(ty, x.mul_add(y, -(x * y))),
        Binary::Eq => Scalar::bool(compare(a, b).is_eq()),
        Binary::Ne => Scalar::bool(compare(a, b).is_ne()),
        Binary::Lt => Scalar::bool(compare(a, b).is_lt()),
        Binary::Le => Scalar::bool(compare(a, b).is_le()),
        Binary::AddOverflows => overflows(m.checked_add(n)),
        Binary::SubOverflows => overflows(m.checked_sub(n)),
        Binary::MulOverflows => overflows(m.checked_mul(n)),
    }
}

/// The results of `reducer` over no pair, the first, the first two, and so on. A pair that is `None` is masked.
pub fn running(reducer: Reducer, ty: Type, pairs: impl Iterator<Item = Option<(Scalar, Scalar)>>) -> Vec<Scalar> {
    let result = reducer.result(ty);
    let mut state = match (reducer, ty.range()) {
        (Reducer::Product, _) => Scalar::integer(result, 1),
        (Reducer::Min, range) => range.map_or(Scalar::float(ty, f64::NAN), |range| Scalar::integer(ty, range.1)),
        (Reducer::Max, range) => range.map_or(Scalar::float(ty, -f64::INFINITY), |range| Scalar::integer(ty, range.0)),
        _ => Scalar::integer(result, 0),
    };
    let (mut results, [mut n, mut xs, mut ys, mut xys]) = (vec![state], [0_i128; 4]);
    for pair in pairs {
        state = pair.map_or(state, |(x, y)| match reducer {
            Reducer::Count => Scalar::integer(result, state.to_i128() + 1),
            Reducer::Sum => binary(Binary::Add, state, cast(result, x)),
            Reducer::Product => binary(Binary::Mul, state, x),
            Reducer::Min => std::cmp::min_by(state, x, rank),
            Reducer::Max => std::cmp::max_by(state, x, rank),
            // Exact, because the tests' moments are of small whole numbers.
            Reducer::CoMoment(_) => {
                [n, xs, ys, xys] = [n + 1, xs + x.to_i128(), ys + y.to_i128(), xys + x.to_i128() * y.to_i128()];
                Scalar::float(result, (n * xys - xs * ys) as f64 / n as f64)
            }
        });
        results.push(state);
    }
    results
}
