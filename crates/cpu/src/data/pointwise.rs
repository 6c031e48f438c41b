//! Functions of each value on its own. The type is matched once for a vector, never for a value.

use std::ops::Neg;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use segfuse_ir::{Binary, Type, Unary};

use super::{Native, Vector, with_type, with_width};
use crate::simd::vectorized;
use crate::tuning::SPLAT_BYTES;

pub fn unary<'a>(op: Unary, a: &Vector<'a>) -> Vector<'a> {
    let ty = a.ty;
    let double = |function: fn(f64) -> f64| map(ty, a, function);
    macro_rules! float {
        ($method:ident) => {
            if ty == Type::F32 { map(ty, a, f32::$method) } else { map(ty, a, f64::$method) }
        };
    }
    match op {
        Unary::Not => binary(Binary::Xor, a, &Vector::integer(ty, -1, a.len)),
        Unary::Neg if ty.is_float() => float!(neg),
        Unary::Neg => binary(Binary::Sub, &Vector::integer(ty, 0, a.len), a),
        Unary::Abs => with_type!(ty, T => map(ty, a, |a: T| a.abs_diff(0)), map(ty, a, T::abs)),
        Unary::OrderKey => cast(ty.key(), &equality_keys(a)),
        Unary::Floor => float!(floor),
        Unary::Ceil => float!(ceil),
        Unary::Trunc => float!(trunc),
        Unary::RoundHalfEven => float!(round_ties_even),
        Unary::RoundHalfAway => float!(round),
        Unary::Sqrt => float!(sqrt),
        Unary::Cbrt => double(f64::cbrt),
        Unary::Exp => double(f64::exp),
        Unary::Ln => double(f64::ln),
        Unary::Log2 => double(f64::log2),
        Unary::Log10 => double(f64::log10),
        Unary::Sin => double(f64::sin),
        Unary::Cos => double(f64::cos),
        Unary::Tan => double(f64::tan),
        Unary::Asin => double(f64::asin),
        Unary::Acos => double(f64::acos),
        Unary::Atan => double(f64::atan),
        Unary::Sinh => double(f64::sinh),
        Unary::Cosh => double(f64::cosh),
        Unary::Tanh => double(f64::tanh),
    }
}

pub fn binary<'a>(op: Binary, a: &Vector<'a>, b: &Vector<'a>) -> Vector<'a> {
    if let Some(decided) = short_circuit(op, a, b) {
        return decided;
    }
    let ty = a.ty;
    // Wrapping needs only an integer's width.
    macro_rules! arithmetic {
        ($float:tt, $integer:ident) => {
            match ty {
                Type::F32 => zip(ty, a, b, |a: f32, b: f32| a $float b),
                Type::F64 => zip(ty, a, b, |a: f64, b: f64| a $float b),
                _ => with_width!(ty, T => zip(ty, a, b, T::$integer)),
            }
        };
    }
    macro_rules! overflows {
        ($method:ident) => {
            with_type!(ty, T => test(a, b, |a: T, b| a.$method(b).1), unreachable!("floats do not overflow"))
        };
    }
    match op {
        Binary::Add => arithmetic!(+, wrapping_add),
        Binary::Sub => arithmetic!(-, wrapping_sub),
        Binary::Mul => arithmetic!(*, wrapping_mul),
        Binary::Div | Binary::Rem if let Some(quotient) = divide_by_constant(a, b) => match op {
            Binary::Div => quotient,
            _ => binary(Binary::Sub, a, &binary(Binary::Mul, &quotient, b)),
        },
        Binary::Div => with_type!(ty, T =>
            zip(ty, a, b, |a: T, b: T| if b == 0 { 0 } else { a.wrapping_div(b) }),
            zip(ty, a, b, |a: T, b: T| a / b)),
        Binary::Rem => with_type!(ty, T =>
            zip(ty, a, b, |a: T, b: T| a.checked_rem(b).unwrap_or(0)),
            zip(ty, a, b, |a: T, b: T| a % b)),
        Binary::Min => choose(&binary(Binary::Lt, b, a), b, a),
        Binary::Max => choose(&binary(Binary::Lt, a, b), b, a),
        Binary::And => with_width!(ty, T => zip(ty, a, b, |a: T, b: T| a & b)),
        Binary::Or => with_width!(ty, T => zip(ty, a, b, |a: T, b: T| a | b)),
        Binary::Xor => with_width!(ty, T => zip(ty, a, b, |a: T, b: T| a ^ b)),
        Binary::Pow => zip(ty, a, b, f64::powf),
        Binary::Atan2 => zip(ty, a, b, f64::atan2),
        Binary::MulError => zip(ty, a, b, |a: f64, b: f64| a.mul_add(b, -(a * b))),
        Binary::Eq => with_type!(ty, T => test(a, b, |a: T, b| (a == b) | (a.is_unordered() & b.is_unordered()))),
        Binary::Ne => unary(Unary::Not, &binary(Binary::Eq, a, b)),
        Binary::Lt => with_type!(ty, T => test(a, b, |a: T, b| !a.ge(&b) & !a.is_unordered())),
        Binary::Le => with_type!(ty, T => test(a, b, |a: T, b| (a <= b) | b.is_unordered())),
        Binary::AddOverflows => overflows!(overflowing_add),
        Binary::SubOverflows => overflows!(overflowing_sub),
        Binary::MulOverflows => overflows!(overflowing_mul),
    }
}

/// Integer division by a constant above one, as two multiplications by its reciprocal in 128 bits, which is exact.
fn divide_by_constant(a: &Vector, b: &Vector) -> Option<Vector<'static>> {
    if !b.is_same() || a.ty.is_float() || a.ty == Type::I128 {
        return None;
    }
    let divisor: i128 = with_type!(b.ty, T => b.values::<T>()[0].cast());
    let reciprocal = u128::MAX / u128::try_from(divisor).ok().filter(|divisor| *divisor > 1)? + 1;
    let divide = move |a: i128| {
        let size = u128::from(a.unsigned_abs() as u64);
        let quotient = (((reciprocal >> 64) * size + ((u128::from(reciprocal as u64) * size) >> 64)) >> 64) as i128;
        if a < 0 { -quotient } else { quotient }
    };
    with_type!(a.ty, T => Some(map(a.ty, a, move |a: T| divide(a.cast()) as T)), None)
}

/// Keeps the validity of a chunk with no NULLs, and the guards made from it, free of cost.
fn short_circuit<'a>(op: Binary, a: &Vector<'a>, b: &Vector<'a>) -> Option<Vector<'a>> {
    if a.ty != Type::Bool || !matches!(op, Binary::And | Binary::Or) {
        return None;
    }
    let neutral = op == Binary::And;
    [(a, b), (b, a)]
        .into_iter()
        .find_map(|(this, other)| Some(if this.truth()? == neutral { other } else { this }.clone()))
}

pub fn cast<'a>(ty: Type, a: &Vector<'a>) -> Vector<'a> {
    match ty {
        _ if ty == a.ty => a.clone(),
        Type::Bool => binary(Binary::Ne, a, &Vector::integer(a.ty, 0, a.len)),
        _ if ty.bytes() == a.ty.bytes() && !ty.is_float() && !a.ty.is_float() => a.retyped(ty),
        Type::F32 => with_type!(a.ty, A => map(ty, a, A::cast::<f32>)),
        Type::F64 => with_type!(a.ty, A => map(ty, a, A::cast::<f64>)),
        _ => {
            with_type!(a.ty, A => with_width!(ty, R => map(ty, a, |a: A| a.cast::<i128>() as R)), with_type!(ty, R => map(ty, a, A::cast::<R>)))
        }
    }
}

pub fn choose<'a>(condition: &Vector, then: &Vector<'a>, otherwise: &Vector<'a>) -> Vector<'a> {
    if let Some(holds) = condition.truth() {
        return if holds { then } else { otherwise }.clone();
    }
    with_width!(then.ty, T => blockwise(then.ty, [condition, then, otherwise], &|[holds, then, otherwise], out| {
        let (then, otherwise, out) = (cast_slice(then), cast_slice(otherwise), cast_slice_mut::<u8, T>(out));
        vectorized!({
            let (holds, then, otherwise) = (&holds[..out.len()], &then[..out.len()], &otherwise[..out.len()]);
            for index in 0..out.len() {
                out[index] = std::hint::select_unpredictable(holds[index] != 0, then[index], otherwise[index]);
            }
        })
    }))
}

/// The type of the rank keys of `ty`.
pub fn key_type(ty: Type) -> Type {
    if ty == Type::I128 { ty } else { ty.key().max(Type::U32) }
}

/// The [rank keys](Native::Key) of the values. An `I128` is its own.
pub fn rank_keys<'a>(a: &Vector<'a>) -> Vector<'a> {
    if a.ty == key_type(a.ty) { a.clone() } else { with_type!(a.ty, T => map(key_type(a.ty), a, T::key)) }
}

/// Rank keys that are equal exactly where the values are: -0.0 gets the key of 0.0.
pub fn equality_keys<'a>(a: &Vector<'a>) -> Vector<'a> {
    with_type!(a.ty, T => rank_keys(a), map(key_type(a.ty), a, |a: T| (a + 0.0).key()))
}

/// The values of type `ty` that have these rank keys.
pub fn from_keys<'a>(ty: Type, keys: &Vector<'a>) -> Vector<'a> {
    if ty == keys.ty { keys.clone() } else { with_type!(ty, T => map(ty, keys, T::from_key)) }
}

pub fn map<A: Pod, R: Pod>(ty: Type, a: &Vector, function: impl Fn(A) -> R) -> Vector<'static> {
    blockwise(ty, [a], &|[a], out| {
        let (a, out) = (cast_slice(a), cast_slice_mut(out));
        vectorized!({
            let a = &a[..out.len()];
            for index in 0..out.len() {
                out[index] = function(a[index]);
            }
        })
    })
}

pub fn zip<A: Pod, B: Pod, R: Pod>(ty: Type, a: &Vector, b: &Vector, function: impl Fn(A, B) -> R) -> Vector<'static> {
    blockwise(ty, [a, b], &|[a, b], out| {
        let (a, b, out) = (cast_slice(a), cast_slice(b), cast_slice_mut(out));
        vectorized!({
            let (a, b) = (&a[..out.len()], &b[..out.len()]);
            for index in 0..out.len() {
                out[index] = function(a[index], b[index]);
            }
        })
    })
}

fn test<T: Pod>(a: &Vector, b: &Vector, predicate: impl Fn(T, T) -> bool) -> Vector<'static> {
    zip(Type::Bool, a, b, |a, b| u8::from(predicate(a, b)))
}

type Kernel<'k, const N: usize> = dyn Fn([&[u8]; N], &mut [u8]) + 'k;

/// Runs a kernel that knows only stored operands. A constant is spelled out once, in a block that is used again and
/// again, so no kernel is compiled a second time for constants.
fn blockwise<const N: usize>(ty: Type, operands: [&Vector; N], kernel: &Kernel<N>) -> Vector<'static> {
    let len = operands[0].len;
    let constants = operands.iter().filter(|operand| operand.is_same());
    let Some(widest) = constants.clone().map(|operand| operand.ty.bytes()).max() else {
        return Vector::build(ty, len, |out| kernel(operands.map(Vector::values), out));
    };
    if constants.count() == N {
        return Vector::build(ty, 1, |out| kernel(operands.map(Vector::values), out)).repeat(0, len);
    }
    let block = (SPLAT_BYTES / widest).min(len).max(1);
    let splats = operands.map(|operand| operand.is_same().then(|| operand.repeat(0, block).dense()));
    Vector::build(ty, len, |out: &mut [u8]| {
        for (start, out) in (0..len).step_by(block).zip(out.chunks_mut(block * ty.bytes())) {
            let count = block.min(len - start);
            let blocks = std::array::from_fn(|index| {
                let (stored, start) = splats[index].as_ref().map_or((operands[index], start), |splat| (splat, 0));
                &stored.values()[start * stored.ty.bytes()..][..count * stored.ty.bytes()]
            });
            kernel(blocks, out);
        }
    })
}
