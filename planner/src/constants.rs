//! What is known of an expression before any row is read.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, IntervalMonthDayNanoArray, ListArray,
    StringArray, StructArray, UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::{
    Decimal128Type, Field, Float64Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, UInt64Type,
};
use recursive::recursive;
use segfuse_ir::{Scalar, Type};

use crate::expr::{ExprId, Exprs, Kind};
use crate::functions::{CAST, Inputs};
use crate::query::Literal;
use crate::types::{MAX_DIGITS, SqlType};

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
        if let (SqlType::Decimal { scale, .. }, Some(digits)) = (&node.ty, self.scalar(id)) {
            return Some(digits.to_f64() / 10_f64.powi((*scale).into()));
        }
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

    /// The sum, difference or product of literals of which one has a point, if it fits a decimal. As a literal itself,
    /// `0.06 + 0.01` stays exact beside a DECIMAL.
    pub fn exact_result(&self, operator: &str, operands: &[ExprId]) -> Option<Literal> {
        let exact = |id: ExprId| match self[id].kind {
            Kind::Literal(Literal::Decimal { digits, scale }) => Some((digits, scale)),
            Kind::Literal(Literal::Integer(digits)) => Some((digits, 0)),
            _ => None,
        };
        let [x, y] = match *operands {
            [y] if operator == "-" => [(0, 0), exact(y)?],
            [x, y] => [exact(x)?, exact(y)?],
            _ => return None,
        };
        let scale = if operator == "*" { x.1 + y.1 } else { x.1.max(y.1) };
        let aligned = |(digits, own): (i128, u8)| digits.checked_mul(10_i128.checked_pow((scale - own).into())?);
        let digits = match operator {
            "+" => aligned(x)?.checked_add(aligned(y)?),
            "-" => aligned(x)?.checked_sub(aligned(y)?),
            "*" => x.0.checked_mul(y.0),
            _ => None,
        }?;
        let fits = (1..=MAX_DIGITS).contains(&scale) && digits.unsigned_abs() < 10_u128.pow(MAX_DIGITS.into());
        fits.then_some(Literal::Decimal { digits, scale })
    }

    pub fn whole_number(&self, id: ExprId) -> Option<i128> {
        let exact = self.scalar(id).map(Scalar::to_i128);
        exact.or_else(|| self.number(id).map(|value| value as i128)).filter(|_| self[id].ty.is_integer())
    }

    /// The values of `ids`, if all are constants or lists of constants. They have type `ty`.
    #[recursive]
    pub fn array(&self, ids: &[ExprId], ty: &SqlType) -> Option<ArrayRef> {
        match ty {
            SqlType::Text => Some(Arc::new(StringArray::from(self.each(ids, |id| self.text(id))?))),
            SqlType::Opaque(_) => {
                let present: Vec<_> = ids.iter().copied().filter(|id| !self.is_null(*id)).collect();
                let mut numbers = 0..;
                let positions = ids.iter().map(|id| if self.is_null(*id) { None } else { numbers.next() });
                take(&self.nested(&present, ty)?, &positions.collect::<UInt64Array>(), None).ok()
            }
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

    /// The values of structs and boxed lists that are written out.
    fn nested(&self, ids: &[ExprId], ty: &SqlType) -> Option<ArrayRef> {
        let arguments = |index: usize, applies: &dyn Fn(ExprId) -> bool| -> Option<Vec<_>> {
            ids.iter().map(|id| applies(*id).then(|| self[*id].arguments[index])).collect()
        };
        let Some(fields) = ty.fields() else {
            let list = Some(ty.unboxed()).filter(SqlType::is_list)?;
            let is_boxing = |id| matches!(self[id].kind, Kind::Cast { .. }) && self[self[id].arguments[0]].ty == list;
            return self.array(&arguments(0, &is_boxing)?, &list);
        };
        let columns = fields.iter().enumerate().map(|(position, field)| {
            let values = arguments(2 * position + 1, &|id| self.call(id).is_some_and(|call| call.0 == "struct_pack"))?;
            self.array(&values, &SqlType::of(field.data_type()).boxed())
        });
        Some(Arc::new(StructArray::try_new(fields.clone(), columns.collect::<Option<_>>()?, None).ok()?))
    }

    fn each<T>(&self, ids: &[ExprId], value: impl Fn(ExprId) -> Option<T>) -> Option<Vec<Option<T>>> {
        ids.iter().map(|id| if self.is_null(*id) { Some(None) } else { value(*id).map(Some) }).collect()
    }

    /// A text or a moment as a `to`, if it is one.
    pub fn converted(&self, id: ExprId, to: &SqlType) -> Option<Scalar> {
        let array = (CAST.definition)(&Inputs::new(vec![self.array(&[id], &self[id].ty)?], &to.to_arrow())).ok()?;
        let ty = to.machine();
        Some(match to {
            _ if array.is_null(0) => return None,
            SqlType::Decimal { .. } => Scalar::integer(ty, array.as_primitive::<Decimal128Type>().value(0)),
            SqlType::Interval => {
                let IntervalMonthDayNano { months, days, nanoseconds } =
                    array.as_primitive::<IntervalMonthDayNanoType>().value(0);
                interval_scalar(months, days, nanoseconds)
            }
            _ => {
                let array = cast(&cast(&array, &ty.to_arrow()).ok()?, &widest(ty).to_arrow()).ok()?;
                match widest(ty) {
                    Type::F64 => Scalar::float(ty, array.as_primitive::<Float64Type>().value(0)),
                    Type::U64 => Scalar::integer(ty, array.as_primitive::<UInt64Type>().value(0).into()),
                    _ => Scalar::integer(ty, array.as_primitive::<Int64Type>().value(0).into()),
                }
            }
        })
    }
}

fn interval_scalar(months: i32, days: i32, nanoseconds: i64) -> Scalar {
    Scalar::integer(
        Type::I128,
        i128::from(nanoseconds) << 64 | i128::from(days as u32) << 32 | i128::from(months as u32),
    )
}

fn widest(ty: Type) -> Type {
    match ty {
        _ if ty.is_float() => Type::F64,
        _ if ty.is_unsigned() => Type::U64,
        _ => Type::I64,
    }
}

fn to_array(scalars: &[Option<Scalar>], ty: &SqlType) -> Option<ArrayRef> {
    let integers = scalars.iter().map(|scalar| scalar.map(Scalar::to_i128));
    let wide: ArrayRef = match widest(ty.machine()) {
        _ if *ty == SqlType::Interval => {
            let interval =
                |bits: i128| IntervalMonthDayNano::new(bits as i32, (bits >> 32) as i32, (bits >> 64) as i64);
            return Some(Arc::new(integers.map(|bits| bits.map(interval)).collect::<IntervalMonthDayNanoArray>()));
        }
        _ if ty.is_decimal() || ty.machine() == Type::I128 => {
            return Some(Arc::new(integers.collect::<Decimal128Array>().with_data_type(ty.to_arrow())));
        }
        Type::F64 => Arc::new(scalars.iter().map(|scalar| scalar.map(Scalar::to_f64)).collect::<Float64Array>()),
        Type::U64 => Arc::new(integers.map(|it| it.map(|it| it as u64)).collect::<UInt64Array>()),
        _ => Arc::new(integers.map(|it| it.map(|it| it as i64)).collect::<Int64Array>()),
    };
    cast(&cast(&wide, &ty.machine().to_arrow()).ok()?, &ty.to_arrow()).ok()
}
