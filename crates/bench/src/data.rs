//! The tables. Every value is a function of its index, so batches are made in parallel and the GPU peer makes the same.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use segfuse::arrow::array::{ArrayRef, DictionaryArray, Float32Array, Float64Array, Int32Array};
use segfuse::arrow::array::{ListArray, RecordBatch, StringArray};
use segfuse::arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use segfuse::arrow::datatypes::Field;

/// Batches are about as large as those that Parquet readers give; the peers, too, run them in parallel.
const BATCH_ROWS: usize = 1 << 17;
const BATCH_LIST_VALUES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dataset {
    pub shape: Shape,
    /// Rows of a flat table; elements of a table of lists.
    pub size: usize,
    pub values: Values,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// Lists `xs` of this length.
    Even(usize),
    /// Lengths log-uniform in 1..100,000.
    Ragged,
    /// Lengths uniform in 0..=32.
    Short,
    /// 100 lists, each with bounds `lo` and `hi` that keep a quarter.
    Ranges,
    /// Values `v`, and random keys `k` below this number.
    Keys(usize),
    /// The same, beside a lookup table of the keys.
    Lookup(usize),
    /// The group-by table of the H2O benchmark, with K = 100.
    H2o,
}

/// Uniform f32 in [0, 1), or how the data differs from that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    Uniform,
    F64,
    Normal,
    LogNormal,
    /// Ascending within each list, or down the table.
    Sorted,
    EightValued,
    /// A tenth of the values are NULL.
    Nulls,
    ZipfKeys,
}

/// Independent sequences of random numbers. `peers/cub.cu` knows the first two by number.
#[derive(Clone, Copy)]
enum Stream {
    Value,
    Key,
    Length,
    Other,
}

/// SplitMix64.
fn random(stream: Stream, index: usize) -> u64 {
    let mut z = (((stream as u64) << 40) + index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

fn below(limit: usize, stream: Stream, index: usize) -> usize {
    (((random(stream, index) >> 32) * limit as u64) >> 32) as usize
}

fn unit(stream: Stream, index: usize) -> f64 {
    (random(stream, index) >> 11) as f64 / (1_u64 << 53) as f64
}

fn standard_normal(index: usize) -> f32 {
    let (radius, turn) = (1.0 - unit(Stream::Value, index), unit(Stream::Other, index));
    (-2.0 * (radius as f32).ln()).sqrt() * (std::f32::consts::TAU * turn as f32).cos()
}

impl Dataset {
    /// Where each list starts, and the last one ends. None for a flat table.
    pub fn offsets(&self) -> Option<Vec<i32>> {
        let length: &dyn Fn(usize) -> usize = match &self.shape {
            Shape::Even(length) => &|_| *length,
            Shape::Ragged => &|list| 1e5_f64.powf(unit(Stream::Length, list)) as usize,
            Shape::Short => &|list| below(33, Stream::Length, list),
            Shape::Ranges => &|_| self.size.div_ceil(100),
            Shape::Keys(_) | Shape::Lookup(_) | Shape::H2o => return None,
        };
        let (mut offsets, mut end) = (vec![0], 0);
        while end < self.size {
            end = self.size.min(end + length(offsets.len()));
            offsets.push(end as i32);
        }
        Some(offsets)
    }

    pub fn batches(&self) -> Vec<RecordBatch> {
        let flat =
            (0..self.size).into_par_iter().step_by(BATCH_ROWS).map(|start| start..self.size.min(start + BATCH_ROWS));
        match (self.shape, self.offsets()) {
            (_, Some(offsets)) => {
                let after = |first: &usize| {
                    let end = offsets[*first] as usize + BATCH_LIST_VALUES;
                    let next = offsets.partition_point(|offset| (*offset as usize) < end).min(offsets.len() - 1);
                    (next > *first).then_some(next)
                };
                let cuts: Vec<_> = std::iter::successors(Some(0), after).collect();
                cuts.par_windows(2).map(|cut| self.lists(cut[0], &offsets[cut[0]..=cut[1]])).collect()
            }
            (Shape::Keys(keys) | Shape::Lookup(keys), _) => flat.map(|rows| self.keyed(rows, keys)).collect(),
            _ => {
                let labels = |count: usize, digits: usize| -> ArrayRef {
                    Arc::new(StringArray::from_iter_values((1..=count).map(|id| format!("id{id:0digits$}"))))
                };
                let (few, many) = (labels(100, 3), labels(self.size.div_ceil(100), 10));
                flat.map(|rows| h2o(rows, &few, &many)).collect()
            }
        }
    }

    /// A row for each key `k`, in no order, with one of 1,000 `region`s. `peers/cpu.py` makes the same.
    pub fn lookup(&self) -> Option<RecordBatch> {
        let Shape::Lookup(count) = self.shape else { return None };
        let keys = Int32Array::from_iter_values((0..count).map(|row| (row * 1_000_003 % count) as i32));
        let regions: Int32Array = keys.unary(|key| key % 1000);
        Some(batch(vec![("k", Arc::new(keys)), ("region", Arc::new(regions))]))
    }

    fn lists(&self, first: usize, offsets: &[i32]) -> RecordBatch {
        let span = |start: i32, end: i32| start as usize..end as usize;
        let values = self.values(span(offsets[0], offsets[offsets.len() - 1]), |index| {
            let list = offsets.partition_point(|offset| *offset as usize <= index) - 1;
            span(offsets[list], offsets[list + 1])
        });
        let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        let rebased = OffsetBuffer::new(offsets.iter().map(|offset| offset - offsets[0]).collect());
        let mut columns = vec![("xs", Arc::new(ListArray::new(item, rebased, values, None)) as ArrayRef)];
        if self.shape == Shape::Ranges {
            let bound = |above: f64| -> ArrayRef {
                let lists = first..first + offsets.len() - 1;
                Arc::new(Float64Array::from_iter_values(lists.map(|list| list as f64 / 200.0 + above)))
            };
            columns.extend([("lo", bound(0.0)), ("hi", bound(0.25))]);
        }
        batch(columns)
    }

    fn keyed(&self, rows: Range<usize>, keys: usize) -> RecordBatch {
        let key = |row| match self.values {
            Values::ZipfKeys => (keys as f64 + 1.0).powf(unit(Stream::Key, row)) as i32 - 1,
            _ => below(keys, Stream::Key, row) as i32,
        };
        let keys = Arc::new(Int32Array::from_iter_values(rows.clone().map(key)));
        batch(vec![("k", keys), ("v", self.values(rows, |_| 0..self.size))])
    }

    /// About three quarters of every distribution lie above 0.25, so that the workloads' filter keeps the same share.
    fn values(&self, indices: Range<usize>, sorted_run: impl Fn(usize) -> Range<usize>) -> ArrayRef {
        if self.values == Values::F64 {
            return Arc::new(Float64Array::from_iter_values(indices.map(|index| unit(Stream::Value, index))));
        }
        let value = |index| match self.values {
            Values::Normal => 0.5 + 0.37 * standard_normal(index),
            Values::LogNormal => (2.0 * standard_normal(index)).exp(),
            Values::EightValued => (below(8, Stream::Value, index) + 1) as f32 / 8.0,
            Values::Sorted => {
                let run = sorted_run(index);
                ((index - run.start) as f64 / run.len() as f64) as f32
            }
            _ => (random(Stream::Value, index) >> 40) as f32 / (1 << 24) as f32,
        };
        let validity =
            || BooleanBuffer::collect_bool(indices.len(), |i| below(10, Stream::Other, indices.start + i) > 0);
        let nulls = (self.values == Values::Nulls).then(|| NullBuffer::new(validity()));
        Arc::new(Float32Array::new(indices.clone().map(value).collect(), nulls))
    }
}

fn h2o(rows: Range<usize>, few: &ArrayRef, many: &ArrayRef) -> RecordBatch {
    let draw = |column: usize, limit: usize, least: i32| {
        Int32Array::from_iter_values(rows.clone().map(|row| least + below(limit, Stream::Key, row * 8 + column) as i32))
    };
    let text = |column, labels: &ArrayRef| -> ArrayRef {
        Arc::new(DictionaryArray::new(draw(column, labels.len(), 0), labels.clone()))
    };
    let integer = |column, limit| -> ArrayRef { Arc::new(draw(column, limit, 1)) };
    let v3 = rows.clone().map(|row| (unit(Stream::Value, row) * 1e8).round() / 1e6);
    batch(vec![
        ("id1", text(0, few)),
        ("id2", text(1, few)),
        ("id3", text(2, many)),
        ("id4", integer(3, few.len())),
        ("id5", integer(4, few.len())),
        ("id6", integer(5, many.len())),
        ("v1", integer(6, 5)),
        ("v2", integer(7, 15)),
        ("v3", Arc::new(Float64Array::from_iter_values(v3))),
    ])
}

fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    let columns = columns.into_iter().map(|(name, column)| (name, column, true));
    RecordBatch::try_from_iter_with_nullable(columns).expect("the columns are equally long")
}
