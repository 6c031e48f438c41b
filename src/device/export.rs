//! Results as one array, on the device where their user's data is.

use std::time::Instant;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Field, Fields, Schema};
use arrow::error::ArrowError;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

use super::{ArrowDeviceArray, DeviceOutcome, is_native};
use crate::{Backend, Error, ErrorKind, Frame, Profile, Result};

impl Frame {
    /// Runs the query, and gives its result as one array, which shares no GPU memory with any table.
    ///
    /// The result is on the GPU if the session asks for that backend, or under [`Backend::Auto`] if a table that the
    /// query reads is there, provided that [its types](crate::device) allow. Otherwise it is in host memory, wherever
    /// the query ran. Releasing a result on the GPU waits for all work there, so a consumer's kernels may be pending.
    pub fn collect_device(&self) -> Result<DeviceOutcome> {
        let started = Instant::now();
        let query = self.prepare()?;
        let (placement, fields) = (query.placement(), with_large_lists(&query.plan.schema));
        let is_expected_on_gpu = placement.backend == Backend::Gpu && (placement.is_asked || query.reads_the_gpu());
        let (array, list_lengths, profile) = if is_expected_on_gpu && fields.iter().all(|it| is_native(it.data_type()))
        {
            let ((array, list_lengths), profile) = query.export(&placement)?;
            (ArrowDeviceArray::new(array, ArrowDeviceArray::CUDA, 0), list_lengths, profile)
        } else {
            let (batches, profile) = query.collect(&placement)?;
            let table = as_one(&fields, &batches).map_err(|error| {
                Error::new(ErrorKind::Limit, format!("the result does not fit in one array: {error}"))
            })?;
            let array = ArrowDeviceArray::new(FFI_ArrowArray::new(&table.to_data()), ArrowDeviceArray::CPU, -1);
            (array, table.columns().iter().map(list_length).collect(), profile)
        };
        let schema =
            FFI_ArrowSchema::try_from(DataType::Struct(fields)).map_err(|error| Error::invalid(error.to_string()))?;
        Ok(DeviceOutcome { array, schema, list_lengths, profile: Profile { total_time: started.elapsed(), ..profile } })
    }
}

fn with_large_lists(schema: &Schema) -> Fields {
    let widened = |field: &Field| match field.data_type() {
        DataType::List(item) => field.clone().with_data_type(DataType::LargeList(item.clone())),
        _ => field.clone(),
    };
    schema.fields().iter().map(|field| widened(field)).collect()
}

fn as_one(fields: &Fields, batches: &[RecordBatch]) -> Result<StructArray, ArrowError> {
    let columns = fields.iter().enumerate().map(|(column, field)| {
        let parts = batches.iter().map(|batch| cast(batch.column(column), field.data_type()));
        concat(&parts.collect::<Result<Vec<_>, _>>()?.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    });
    StructArray::try_new(fields.clone(), columns.collect::<Result<_, _>>()?, None)
}

fn list_length(column: &ArrayRef) -> Option<usize> {
    let mut lengths = column.as_list_opt::<i64>()?.offsets().lengths();
    let first = lengths.next().unwrap_or(0);
    lengths.all(|len| len == first).then_some(first)
}
