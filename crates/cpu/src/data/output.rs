//! Makes Arrow arrays.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BooleanArray, LargeListArray, NullBufferBuilder, make_array};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::Field;
use segfuse_ir::{Context, Error, Result, Type};

use super::{Buffer, Vector};
use crate::simd;

/// Collects a nullable column, a vector at a time.
pub struct FlatBuilder {
    ty: Type,
    values: Buffer,
    nulls: NullBufferBuilder,
}

impl FlatBuilder {
    /// A builder with room for `capacity` values, which need not be enough.
    pub fn new(ty: Type, capacity: usize, context: &Context) -> Result<Self> {
        let values = Buffer::with_capacity(capacity * ty.bytes(), context)?;
        Ok(Self { ty, values, nulls: NullBufferBuilder::new(0) })
    }

    pub fn append(&mut self, values: &Vector, valid: &Vector, context: &Context) -> Result<()> {
        self.grow(valid, context).map(|out| values.write(out))
    }

    /// Adds a value for each of `valid`, and returns their bytes to be filled.
    pub fn grow(&mut self, valid: &Vector, context: &Context) -> Result<&mut [u8]> {
        append_validity(&mut self.nulls, valid);
        self.values.grow(valid.len * self.ty.bytes(), context)
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        flat_array(self.ty, self.values, self.nulls.finish())
    }
}

pub fn append_validity(builder: &mut NullBufferBuilder, valid: &Vector) {
    match null_buffer(valid) {
        Some(nulls) => builder.append_buffer(&nulls),
        None => builder.append_n_non_nulls(valid.len),
    }
}

/// The NULLs where `valid` is false, if there are any.
pub fn null_buffer(valid: &Vector) -> Option<NullBuffer> {
    match valid.truth() {
        Some(true) => None,
        Some(false) => Some(NullBuffer::new_null(valid.len)),
        None => (valid.count() < valid.len).then(|| NullBuffer::new(simd::pack(valid.values()))),
    }
}

pub fn flat_array(ty: Type, values: Buffer, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    if ty == Type::Bool {
        return Ok(Arc::new(BooleanArray::new(simd::pack(values.values()), nulls)));
    }
    let data = ArrayData::builder(ty.to_arrow()).len(values.len() / ty.bytes()).nulls(nulls);
    data.add_buffer(values.into_arrow()).build().map(make_array).map_err(Error::internal)
}

pub fn list_array(offsets: ScalarBuffer<i64>, items: ArrayRef, nulls: Option<NullBuffer>) -> ArrayRef {
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Arc::new(LargeListArray::new(field, OffsetBuffer::new(offsets), items, nulls))
}
