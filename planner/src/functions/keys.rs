//! Keys for the values that backends cannot group or order by as they are.

use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, StructArray, UInt32Array};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::row::{RowConverter, SortField};
use segfuse_ir::{Error, Place, Result};

use super::formula::list_array;
use super::{Expand, Inputs, Kernel};
use crate::expr::{ExprId, Exprs, Kind, Named};
use crate::types::{BIGINT, SqlType};

/// A text that orders as the value does.
pub const TO_KEY: Named<Kernel> = Named { name: "sort_key", definition: to_key };
/// The value of such a key, and NULL for any other text.
pub const FROM_KEY: Named<Kernel> = Named { name: "value_of_key", definition: from_key };

impl SqlType {
    pub fn is_ordered(&self) -> bool {
        !self.is_keyed_by_text() || RowConverter::supports_fields(&[SortField::new(self.to_arrow())])
    }
}

impl Exprs {
    /// What stands for `id` as a key to order by.
    pub fn comparable(&mut self, id: ExprId, action: &str, place: &Place) -> Result<ExprId> {
        match &self[id].ty {
            ty if !ty.is_ordered() => Err(Error::unsupported(format_args!("{action} {ty}")).at(place)),
            SqlType::List(_) | SqlType::Opaque(_) => Ok(self.text_key(id)),
            _ => Ok(id),
        }
    }

    /// What stands for `id` in a comparison with others of its type.
    pub fn comparand(&mut self, id: ExprId, place: &Place) -> Result<ExprId> {
        if self[id].ty != SqlType::Interval {
            return self.comparable(id, "comparing", place);
        }
        Ok(self.keyed(id, "microseconds_in", BIGINT, |c| c.strict(|[x]| c.elapsed(c.span(x)))))
    }

    /// What stands for `id` as a key of a join.
    pub fn join_key(&mut self, id: ExprId, place: &Place) -> Result<ExprId> {
        let id = self.comparand(id, place)?;
        self.as_key(id, place)
    }

    /// What stands for `id` as a key of groups or partitions.
    pub fn as_key(&mut self, id: ExprId, place: &Place) -> Result<ExprId> {
        let id = self.comparable(id, "grouping by", place)?;
        Ok(match &self[id].ty {
            SqlType::Interval => self.keyed(id, "interval_key", BIGINT, |c| c.strict(|[x]| c.rank_of_span(c.span(x)))),
            ty if ty.is_keyed_by_text() => self.text_key(id),
            _ => id,
        })
    }

    /// The value of type `ty` that [`Self::as_key`] made a key of.
    pub fn restored(&mut self, key: ExprId, ty: &SqlType) -> ExprId {
        if *ty == SqlType::Interval {
            return self.keyed(key, "interval_of_key", ty.clone(), |c| c.strict(|[x]| c.interval(c.span_of_rank(x))));
        }
        if !ty.is_keyed_by_text() {
            return key;
        }
        let value = self.keyed(key, FROM_KEY.name, ty.clone().boxed(), |c| c.hosted());
        if ty.is_list() { self.unboxed(value) } else { value }
    }

    /// The texts of `ids`, if all are keys of constants of one type.
    pub fn constant_keys(&self, ids: &[ExprId]) -> Option<ArrayRef> {
        let keyed = |id: &ExprId| self.call(*id).filter(|call| call.0 == TO_KEY.name).map(|call| call.1[0]);
        let values: Vec<_> = ids.iter().map(keyed).collect::<Option<_>>()?;
        let values = self.array(&values, &self[*values.first()?].ty)?;
        to_key(&Inputs::new(vec![values], &DataType::Utf8)).ok()
    }

    fn text_key(&mut self, id: ExprId) -> ExprId {
        self.keyed(id, TO_KEY.name, SqlType::Text, |c| c.hosted())
    }

    fn keyed(&mut self, id: ExprId, name: &'static str, ty: SqlType, definition: Expand) -> ExprId {
        let place = self[id].place.clone();
        self.add(Kind::Call(Named { name, definition }), vec![id], ty, &place)
    }
}

fn converter(data_type: &DataType) -> Result<RowConverter> {
    let options = SortOptions { descending: false, nulls_first: false };
    RowConverter::new(vec![SortField::new_with_options(data_type.clone(), options)]).map_err(Error::internal)
}

/// Begins each key of a type. Arrow trusts the bytes of a row, so no other text may be taken for one.
fn mark(data_type: &DataType) -> String {
    static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    format!("{:016x}", SECRET.hash_one(data_type))
}

/// With one NaN and one zero, which Arrow's rows would tell apart by their bits.
pub fn canonical(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Float32 => Arc::new(
            array
                .as_primitive::<Float32Type>()
                .unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }),
        ),
        DataType::Float64 => Arc::new(
            array
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }),
        ),
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            list_array(lists.offsets().clone(), canonical(lists.values())?, lists.nulls().cloned())?
        }
        DataType::Struct(fields) if !fields.is_empty() => {
            let columns = array.as_struct().columns().iter().map(canonical).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new(fields.clone(), columns, array.nulls().cloned()).map_err(Error::internal)?)
        }
        _ => array.clone(),
    })
}

fn to_key(inputs: &Inputs) -> Result<ArrayRef> {
    let data_type = inputs.arrays[0].data_type();
    let (rows, mark) = (
        converter(data_type)?.convert_columns(&[canonical(&inputs.arrays[0])?]).map_err(Error::internal)?,
        mark(data_type),
    );
    inputs.texts(|row| {
        let mut key = mark.clone();
        rows.row(row.position(0)).data().iter().try_for_each(|byte| write!(key, "{byte:02x}")).ok().map(|()| key)
    })
}

fn from_key(inputs: &Inputs) -> Result<ArrayRef> {
    let (converter, mark, mut rows) = (converter(inputs.result)?, mark(inputs.result), vec![]);
    let positions = inputs.each(|row| {
        let digits = row.text(0).strip_prefix(&mark)?;
        let bytes = (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
        rows.push(bytes.collect::<Option<Vec<_>>>()?);
        Some(rows.len() as u32 - 1)
    });
    let (positions, parser): (UInt32Array, _) = (positions.collect(), converter.parser());
    let values = converter.convert_rows(rows.iter().map(|bytes| parser.parse(bytes))).map_err(Error::internal)?;
    take(&values[0], &positions, None).map_err(Error::internal)
}
