//! Numbers, dates and the like to machine types, and back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array, new_null_array};
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};
use segfuse_ir::{Error, Result, Type};
use segfuse_planner::result_type;

use super::cast;

pub(super) fn encode(array: &ArrayRef, ty: Type) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Null => Ok(new_null_array(&ty.to_arrow(), array.len())),
        DataType::Dictionary(_, values) => encode(&cast(array, values)?, ty),
        DataType::Decimal128(..) if ty == Type::I64 => {
            Ok(Arc::new(array.as_primitive::<Decimal128Type>().unary::<_, Int64Type>(|digits| digits as i64)))
        }
        other if other.primitive_width().is_some_and(|width| width != ty.bytes()) => {
            encode(&cast(array, &result_type(other))?, ty)
        }
        _ => reinterpret(array, &ty.to_arrow()),
    }
}

pub(super) fn decode(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    match (array.as_primitive_opt::<Int64Type>(), data_type) {
        (Some(digits), DataType::Decimal128(..)) => {
            Ok(Arc::new(digits.unary::<_, Decimal128Type>(i128::from).with_data_type(data_type.clone())))
        }
        _ => reinterpret(array, data_type),
    }
}

/// The same bytes as another type of the same width.
fn reinterpret(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let data = array.to_data().into_builder().data_type(data_type.clone()).align_buffers(true);
    data.build().map(make_array).map_err(Error::internal)
}
