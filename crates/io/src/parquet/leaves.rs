//! The types that Parquet holds differently from Arrow, at any depth of lists and structs.
//!
//! Parquet's INTERVAL is months, days and milliseconds. Arrow's reader would drop the months and its writer refuses
//! them, so intervals pass through both as twelve plain bytes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, IntervalMonthDayNanoArray, make_array};
use arrow::datatypes::{DataType, FieldRef, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::schema::types::{Type, TypePtr};

use crate::Fallible;

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
const INTERVAL_BYTES: DataType = DataType::FixedSizeBinary(12);
const NANOS_PER_MILLI: i64 = 1_000_000;
const MILLIS_PER_DAY: i64 = 86_400_000;

/// Parquet's schema with its intervals as plain bytes.
pub(super) fn without_intervals(node: &TypePtr) -> Fallible<TypePtr> {
    let basic_info = node.get_basic_info().clone();
    Ok(match &**node {
        Type::GroupType { fields, .. } => Arc::new(Type::GroupType {
            basic_info,
            fields: fields.iter().map(without_intervals).collect::<Fallible<_>>()?,
        }),
        _ if basic_info.converted_type() == ConvertedType::INTERVAL => {
            let bytes = Type::primitive_type_builder(node.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(12);
            Arc::new(bytes.with_repetition(basic_info.repetition()).build()?)
        }
        _ => node.clone(),
    })
}

pub(super) fn type_as_read(stored: &DataType) -> DataType {
    map_type(stored, &|leaf| (*leaf == INTERVAL_BYTES).then_some(INTERVAL))
}

/// The type that the writer is given.
pub(super) fn type_as_written(data_type: &DataType) -> DataType {
    map_type(data_type, &|leaf| match leaf {
        &INTERVAL => Some(INTERVAL_BYTES),
        // Other readers would see these as plain numbers.
        DataType::Timestamp(TimeUnit::Second, zone) => Some(DataType::Timestamp(TimeUnit::Millisecond, zone.clone())),
        DataType::Time32(TimeUnit::Second) => Some(DataType::Time32(TimeUnit::Millisecond)),
        DataType::Date64 => Some(DataType::Date32),
        _ => None,
    })
}

/// A type that Arrow declares in Parquet as this one should be.
pub(super) fn type_as_declared(data_type: &DataType) -> DataType {
    type_as_written(&map_type(data_type, &|leaf| {
        (*leaf == INTERVAL).then_some(DataType::Interval(IntervalUnit::DayTime))
    }))
}

fn map_type(data_type: &DataType, change: &dyn Fn(&DataType) -> Option<DataType>) -> DataType {
    let within =
        |field: &FieldRef| Arc::new(field.as_ref().clone().with_data_type(map_type(field.data_type(), change)));
    match data_type {
        DataType::List(item) => DataType::List(within(item)),
        DataType::LargeList(item) => DataType::LargeList(within(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(within(item), *size),
        DataType::Map(entries, is_sorted) => DataType::Map(within(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(within).collect()),
        leaf => change(leaf).unwrap_or_else(|| leaf.clone()),
    }
}

/// `array` in the type that one of the functions above gave for it.
pub(super) fn convert(array: &ArrayRef, to: &DataType) -> Fallible<ArrayRef> {
    let inner: Vec<_> = crate::ipc::children(to).iter().map(|field| field.data_type()).collect();
    Ok(match (array.data_type(), to) {
        (from, to) if from == to => array.clone(),
        (&INTERVAL_BYTES, &INTERVAL) => {
            let values = array.as_fixed_size_binary().iter().map(|bytes| unpack(bytes?));
            Arc::new(values.collect::<IntervalMonthDayNanoArray>())
        }
        (&INTERVAL, &INTERVAL_BYTES) => {
            let values =
                array.as_primitive::<IntervalMonthDayNanoType>().iter().map(|value| value.map(pack).transpose());
            let values = values.collect::<Fallible<Vec<_>>>()?;
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.into_iter(), 12)?)
        }
        _ if inner.is_empty() => arrow::compute::cast(array, to)?,
        _ => {
            let data = array.to_data();
            let children = data.child_data().iter().zip(inner);
            let children = children.map(|(child, to)| Ok(convert(&make_array(child.clone()), to)?.to_data()));
            let children = children.collect::<Fallible<_>>()?;
            make_array(data.into_builder().data_type(to.clone()).child_data(children).build()?)
        }
    })
}

fn unpack(bytes: &[u8]) -> Option<IntervalMonthDayNano> {
    let &[months, days, millis] = bytes.as_chunks().0 else { return None };
    let nanos = i64::from(u32::from_le_bytes(millis)) * NANOS_PER_MILLI;
    Some(IntervalMonthDayNano::new(i32::from_le_bytes(months), i32::from_le_bytes(days), nanos))
}

/// The milliseconds have no sign and 32 bits, so days take what they cannot hold.
fn pack(interval: IntervalMonthDayNano) -> Fallible<Vec<u8>> {
    let IntervalMonthDayNano { months, days, nanoseconds } = interval;
    if nanoseconds % NANOS_PER_MILLI != 0 {
        let error = crate::complaint("an interval is finer than Parquet's milliseconds");
        return Err(error.with_help("write its seconds with epoch(x), or write Arrow").into());
    }
    let millis = nanoseconds / NANOS_PER_MILLI;
    let carried = if u32::try_from(millis).is_ok() { 0 } else { millis.div_euclid(MILLIS_PER_DAY) };
    let days = i32::try_from(i64::from(days) + carried).map_err(|_| "an interval is too long for Parquet")?;
    Ok([months.to_le_bytes(), days.to_le_bytes(), ((millis - carried * MILLIS_PER_DAY) as u32).to_le_bytes()].concat())
}
