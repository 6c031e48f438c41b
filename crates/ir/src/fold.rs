//! Peephole simplifications. They let the planner spell out validity and guards everywhere, and pay only where a
//! column has NULLs or a filter exists.

use crate::{Binary, Builder, Op, Reducer, Scalar, Type, Unary, Value};

/// A simpler value that equals `op`, if there is one.
pub(crate) fn simplify(builder: &mut Builder, op: &Op) -> Option<Value> {
    match *op {
        Op::Unary(Unary::Not, a) => match builder[a].op {
            Op::Const(scalar) => Some(builder.integer(scalar.ty(), negated(scalar))),
            Op::Unary(Unary::Not, inner) => Some(inner),
            _ => None,
        },
        Op::Unary(Unary::OrderKey, a) if builder[a].ty.is_unsigned() => Some(a),
        Op::Binary(op, a, b) => binary(builder, op, a, b),
        Op::Cast(ty, a) if builder[a].ty == ty => Some(a),
        Op::Cast(ty, a) => builder.constant(a).map(|scalar| match scalar.ty().is_float() {
            true => builder.float(ty, scalar.to_f64()),
            false => builder.integer(ty, scalar.to_i128()),
        }),
        Op::If { then, otherwise, .. } if then == otherwise => Some(then),
        Op::If { condition, then, otherwise } => {
            match [condition, then, otherwise].map(|value| truth(builder, value)) {
                [Some(holds), ..] => Some(if holds { then } else { otherwise }),
                [_, _, Some(false)] => Some(builder.and(condition, then)),
                [_, Some(true), _] => Some(builder.or(condition, otherwise)),
                _ => None,
            }
        }
        Op::Check { value, failed, .. } if truth(builder, failed) == Some(false) => Some(value),
        Op::Reduce(domain, reduction) if reduction.reducer == Reducer::Count && builder.is_true(reduction.mask) => {
            Some(builder[domain].len)
        }
        _ => None,
    }
}

fn negated(scalar: Scalar) -> i128 {
    if scalar.ty() == Type::Bool { 1 - scalar.to_i128() } else { !scalar.to_i128() }
}

fn truth(builder: &Builder, value: Value) -> Option<bool> {
    builder.constant(value).filter(|scalar| scalar.ty() == Type::Bool).map(|scalar| scalar.to_i128() != 0)
}

fn binary(builder: &mut Builder, op: Binary, a: Value, b: Value) -> Option<Value> {
    let ty = builder[a].ty;
    if ty.is_float() || ty != builder[b].ty {
        return None;
    }
    if ty == Type::Bool && matches!(op, Binary::And | Binary::Or) {
        return logical(builder, op, a, b);
    }
    match (op, builder.constant(a).map(Scalar::to_i128), builder.constant(b).map(Scalar::to_i128)) {
        (_, Some(a), Some(b)) => {
            let result = evaluate(op, ty, a, b)?;
            Some(builder.integer(if op.is_predicate() { Type::Bool } else { ty }, result))
        }
        (Binary::Add | Binary::Sub, _, Some(0)) | (Binary::Mul | Binary::Div, _, Some(1)) => Some(a),
        (Binary::Add, Some(0), _) | (Binary::Mul, Some(1), _) => Some(b),
        (Binary::Min | Binary::Max, ..) if a == b => Some(a),
        _ => None,
    }
}

fn logical(builder: &Builder, op: Binary, a: Value, b: Value) -> Option<Value> {
    let neutral = op == Binary::And;
    [(a, b), (b, a)].into_iter().find_map(|(this, other)| match (truth(builder, this), &builder[this].op) {
        (Some(constant), _) => Some(if constant == neutral { other } else { this }),
        (_, Op::Binary(inner, x, y)) if *inner == op && (*x == other || *y == other) => Some(this),
        _ => (this == other).then_some(this),
    })
}

fn evaluate(op: Binary, ty: Type, a: i128, b: i128) -> Option<i128> {
    let overflows =
        |exact: Option<i128>| exact.is_none_or(|exact| Scalar::integer(ty, exact).to_i128() != exact).into();
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a.checked_div(b)?,
        Binary::Rem => a.checked_rem(b)?,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::Eq => (a == b).into(),
        Binary::Ne => (a != b).into(),
        Binary::Lt => (a < b).into(),
        Binary::Le => (a <= b).into(),
        Binary::AddOverflows => overflows(a.checked_add(b)),
        Binary::SubOverflows => overflows(a.checked_sub(b)),
        Binary::MulOverflows => overflows(a.checked_mul(b)),
        _ => return None,
    })
}
