//! What is known of an expression before any row is read.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, ListArray, StringArray, UInt64Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{Field, Float64Type, Int64Type, UInt64Type};
use recursive::recursive;
use segfuse_ir::{Scalar, Type};

use crate::expr::{ExprId, Exprs, Kind};
use crate::query::Literal;
use crate::types::SqlType;

/// Deeper arithmetic is not worked out, as shared parts could make it exponential.
const MAX_FOLDED_DEPTH: u32 = 12;

impl Exprs {
    pub fn is_null(&self, id: ExprId) -> bool {
        self[id].kind == Kind::Literal(Literal::Null)
    }

    pub fn text(&self, id: ExprId) -> Option<&str> {
        match &self[id].kind {
            Kind::Literal(Literal::Text(text)) => Some(text),
            _ => None,
        }
    }

    pub fn scalar(&self, id: ExprId) -> Option<Scalar> {
        let ty = self[id].ty.machine();
        match self[id].kind {
            Kind::Constant(scalar) => Some(scalar),
            Kind::Literal(Literal::Integer(value)) => Some(Scalar::integer(ty, value)),
            Kind::Literal(Literal::Decimal { digits, scale }) => {
                format!("{digits}e-{scale}").parse().ok().map(|value| Scalar::float(ty, value))
            }
            _ => None,
        }
    }

    /// The value of simple arithmetic on constants.
    #[recursive]
    pub fn number(&self, id: ExprId) -> Option<f64> {
        let node = &self[id];
        if !node.ty.is_number() || node.facts.depth > MAX_FOLDED_DEPTH {
            return None;
        }
        match self.call(id) {
            Some(("+", &[a, b])) => Some(self.number(a)? + self.number(b)?),
            Some(("-", &[a, b])) => Some(self.number(a)? - self.number(b)?),
            Some(("*", &[a, b])) => Some(self.number(a)? * self.number(b)?),
            Some(("/", &[a, b])) => Some(self.number(a)? / self.number(b)?),
            _ if matches!(node.kind, Kind::Cast { .. }) && !node.ty.is_integer() => self.number(node.arguments[0]),
            _ => self.scalar(id).map(Scalar::to_f64),
        }
    }

    pub fn whole_number(&self, id: ExprId) -> Option<i128> {
        let exact = self.scalar(id).map(Scalar::to_i128);
        exact.or_else(|| self.number(id).map(|value| value as i128)).filter(|_| self[id].ty.is_integer())
    }

    /// The values of `ids`, if all are constants or lists of constants. They have type `ty`.
    pub fn array(&self, ids: &[ExprId], ty: &SqlType) -> Option<ArrayRef> {
        match ty {
            SqlType::Text => Some(Arc::new(StringArray::from(self.each(ids, |id| self.text(id))?))),
            SqlType::Opaque(_) => None,
            SqlType::List(item) => {
                let lists =
                    self.each(ids, |id| self.call(id).filter(|call| call.0 == "list_value").map(|call| call.1))?;
                let items: Vec<_> = lists.iter().flatten().copied().flatten().copied().collect();
                let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, <[_]>::len)));
                let valid = lists.iter().map(Option::is_some).collect();
                let field = Arc::new(Field::new_list_field(item.to_arrow(), true));
                Some(Arc::new(ListArray::try_new(field, offsets, self.array(&items, item)?, Some(valid)).ok()?))
            }
            _ => to_array(&self.each(ids, |id| self.scalar(id))?, ty),
        }
    }

    fn each<T>(&self, ids: &[ExprId], value: impl Fn(ExprId) -> Option<T>) -> Option<Vec<Option<T>>> {
        ids.iter().map(|id| if self.is_null(*id) { Some(None) } else { value(*id).map(Some) }).collect()
    }

    /// A text, date or timestamp constant as a `to`, by Arrow's rules.
    pub fn converted(&self, id: ExprId, to: &SqlType) -> Option<Scalar> {
        let array = match self.text(id) {
            Some(text) => Arc::new(StringArray::from(vec![text.trim()])),
            None => self.array(&[id], &self[id].ty)?,
        };
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let ty = to.machine();
        let array = cast(&cast_with_options(&array, &to.to_arrow(), &strict).ok()?, &ty.to_arrow()).ok()?;
        let array = cast(&array, &widest(ty).to_arrow()).ok().filter(|array| array.is_valid(0))?;
        Some(match widest(ty) {
            Type::F64 => Scalar::float(ty, array.as_primitive::<Float64Type>().value(0)),
            Type::U64 => Scalar::integer(ty, array.as_primitive::<UInt64Type>().value(0).into()),
            _ => Scalar::integer(ty, array.as_primitive::<Int64Type>().value(0).into()),
        })
    }
}

fn widest(ty: Type) -> Type {
    match ty {
        _ if ty.is_float() => Type::F64,
        _ if ty.is_unsigned() => Type::U64,
        _ => Type::I64,
    }
}

fn to_array(scalars: &[Option<Scalar>], ty: &SqlType) -> Option<ArrayRef> {
    let scalars = scalars.iter();
    let wide: ArrayRef = match widest(ty.machine()) {
        _ if ty.machine() == Type::I128 => return None,
        Type::F64 => Arc::new(scalars.map(|scalar| scalar.map(Scalar::to_f64)).collect::<Float64Array>()),
        Type::U64 => Arc::new(scalars.map(|scalar| scalar.map(|it| it.to_i128() as u64)).collect::<UInt64Array>()),
        _ => Arc::new(scalars.map(|scalar| scalar.map(|it| it.to_i128() as i64)).collect::<Int64Array>()),
    };
    cast(&cast(&wide, &ty.machine().to_arrow()).ok()?, &ty.to_arrow()).ok()
}
