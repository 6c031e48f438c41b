//! Intervals as durations, for libraries whose spans of time have no months.

use std::sync::Arc;

use segfuse::arrow::array::{Array, ArrayRef, AsArray, ListArray, RecordBatch, StructArray};
use segfuse::arrow::datatypes::{
    DataType, DurationMicrosecondType, FieldRef, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
};
use segfuse::{Error, ErrorKind, Result};

/// The batch with a duration for each interval, at any depth. A month is 30 days, as when intervals are compared.
pub fn with_durations(batch: &RecordBatch) -> Result<RecordBatch> {
    Ok(convert(&(Arc::new(StructArray::from(batch.clone())) as ArrayRef))?.as_struct().into())
}

fn convert(array: &ArrayRef) -> Result<ArrayRef> {
    let typed = |field: &FieldRef, like: &ArrayRef| field.as_ref().clone().with_data_type(like.data_type().clone());
    Ok(match array.data_type() {
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            let intervals = array.as_primitive::<IntervalMonthDayNanoType>();
            Arc::new(intervals.try_unary::<_, DurationMicrosecondType, _>(microseconds)?)
        }
        DataType::List(_) => {
            let (item, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
            let items = convert(&items)?;
            Arc::new(ListArray::new(typed(&item, &items).into(), offsets, items, nulls))
        }
        DataType::Struct(fields) if !fields.is_empty() => {
            let columns = array.as_struct().columns().iter().map(convert).collect::<Result<Vec<_>>>()?;
            let fields = fields.iter().zip(&columns).map(|(field, column)| typed(field, column)).collect();
            Arc::new(StructArray::new(fields, columns, array.nulls().cloned()))
        }
        _ => array.clone(),
    })
}

fn microseconds(IntervalMonthDayNano { months, days, nanoseconds }: IntervalMonthDayNano) -> Result<i64> {
    let of_days = (30 * i64::from(months) + i64::from(days)).checked_mul(86_400_000_000);
    let total = of_days.and_then(|of_days| of_days.checked_add(nanoseconds / 1000));
    total.ok_or_else(|| Error::new(ErrorKind::Compute, "an interval is too long to be a duration"))
}
