//! Deals rows into buckets by the values of their keys, alike in every process.

use std::hash::{DefaultHasher, Hasher};
use std::num::NonZeroU32;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use arrow::row::{RowConverter, SortField};
use segfuse_ir::{Error, Result};

use crate::functions::canonical;

/// The rows of each bucket that gets any, by its number. `batch` is of a result, so its `keys`, of which there is at
/// least one, have the same layout in every block.
pub fn deal(batch: &RecordBatch, keys: &[usize], buckets: NonZeroU32) -> Result<Vec<(u32, RecordBatch)>> {
    let keys = keys.iter().map(|key| canonical(batch.column(*key))).collect::<Result<Vec<_>>>()?;
    let converter = RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect());
    let keys = converter.and_then(|converter| converter.convert_columns(&keys)).map_err(Error::internal)?;
    let mut rows = vec![vec![]; buckets.get() as usize];
    for (row, key) in keys.iter().enumerate() {
        // Unlike a map's hasher, this one has no random seed.
        let mut hasher = DefaultHasher::new();
        hasher.write(key.data());
        rows[(hasher.finish() as u32 % buckets) as usize].push(row as u64);
    }
    let filled = (0..).zip(rows).filter(|(_, rows)| !rows.is_empty());
    let taken = filled.map(|(bucket, rows)| Ok((bucket, take_record_batch(batch, &UInt64Array::from(rows))?)));
    taken.collect::<Result<_, arrow::error::ArrowError>>().map_err(Error::internal)
}
