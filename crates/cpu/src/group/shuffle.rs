//! Deals rows into buckets, each of which holds whole groups and is small enough to group in cache.
//!
//! Each run is sorted by bucket on its own, so the scatter stays in cache and memory is written in order. A bucket is
//! then one stretch from every run.

use std::ops::Range;

use segfuse_ir::{Level, Result, Type, Value};

use super::table::hashes;
use super::{Groups, Packing};
use crate::data::pointwise::map;
use crate::data::{Buffer, Vector, count_into, scatter, starts};
use crate::eval::{Job, Piece};
use crate::parallel;
use crate::tuning::{BUCKET_BITS_MAX, BUCKET_ROWS, SHUFFLE_RUN};

/// The kept rows of a stage's input, by bucket. Within a bucket they keep their order.
pub struct Shuffled<'a> {
    job: &'a Job<'a>,
    packing: &'a Packing,
    /// If the keys are dense, a bucket holds those that differ only in this many low bits. If not, it is hashed.
    low_bits: Option<u32>,
    buckets: usize,
    /// The values that are stored. Their columns are followed by the key words, unless a bucket is one group.
    values: Vec<Value>,
    types: Vec<Type>,
    lanes: Vec<Lane>,
}

#[derive(Default)]
struct Lane {
    columns: Vec<Buffer>,
    /// For each run, where each bucket's stretch starts in the columns, and where the last one ends.
    runs: Vec<Vec<usize>>,
    /// The values of level [`Level::Constant`], which need no column.
    constants: Vec<(Value, Vector<'static>)>,
}

impl<'a> Shuffled<'a> {
    pub fn new(job: &'a Job<'a>, packing: &'a Packing, keep: Value, values: &[Value]) -> Result<Self> {
        let wanted = (job.rows() / BUCKET_ROWS).max(1).ilog2().min(BUCKET_BITS_MAX);
        let (bits, low_bits) = match packing.dense_bits(job.rows()) {
            Some(bits) if bits <= BUCKET_BITS_MAX => (bits, Some(0)),
            Some(bits) => (wanted, Some(bits - wanted)),
            None => (wanted, None),
        };
        let mut values = values.to_vec();
        values.sort();
        values.dedup();
        let schedule = job.schedule(packing.keys().chain(values.iter().copied()).chain([keep]));
        let (constants, values): (Vec<Value>, Vec<Value>) =
            values.iter().partition(|value| job.program[**value].level == Level::Constant);
        let words = if low_bits == Some(0) { 0 } else { packing.bits.len() };
        let types = values.iter().map(|value| job.program[*value].ty).chain(vec![packing.word_type(); words]).collect();
        let mut shuffled = Self { job, packing, low_bits, buckets: 1 << bits, values, types, lanes: Vec::new() };

        shuffled.lanes = job.map_lanes(parallel::lanes(), |pieces| {
            let mut lane = shuffled.empty_lane(pieces)?;
            for run in job.runs_of(SHUFFLE_RUN, pieces, &schedule) {
                let run = run?;
                let (keep, count) = (run.get(keep), run.get(keep).count());
                let words: Vec<_> = packing.pack(&run).iter().map(|word| word.filter(keep, count)).collect();
                let values = shuffled.values.iter().map(|value| run.get(*value).filter(keep, count));
                shuffled.deal(&mut lane, &shuffled.buckets_of(&words), values.chain(words))?;
                lane.constants = constants.iter().map(|value| (*value, run.get(*value).repeat(0, 0))).collect();
            }
            Ok(lane)
        })?;
        Ok(shuffled)
    }

    pub fn is_dense(&self) -> bool {
        self.low_bits.is_some()
    }

    /// Whether each bucket is one group.
    pub fn is_grouped(&self) -> bool {
        self.low_bits == Some(0)
    }

    /// Runs `task` on lanes of consecutive buckets that are not empty, giving it their number of rows too.
    pub fn map_lanes<R: Send>(&self, task: impl Fn(&[usize], usize) -> Result<R> + Sync) -> Result<Vec<R>> {
        let mut sizes = vec![0; self.buckets];
        for starts in self.lanes.iter().flat_map(|lane| &lane.runs) {
            sizes.iter_mut().zip(starts.windows(2)).for_each(|(size, pair)| *size += pair[1] - pair[0]);
        }
        let share = (sizes.iter().sum::<usize>() / parallel::lanes()).max(BUCKET_ROWS);
        let mut lanes: Vec<(Vec<usize>, usize)> = Vec::new();
        for (bucket, size) in sizes.into_iter().enumerate().filter(|(_, size)| *size > 0) {
            match lanes.last_mut().filter(|(_, rows)| rows + size / 2 < share) {
                Some((buckets, rows)) => {
                    buckets.push(bucket);
                    *rows += size;
                }
                None => lanes.push((vec![bucket], size)),
            }
        }
        parallel::map(lanes, |(buckets, rows)| task(&buckets, rows))
    }

    /// An empty table for the groups of `bucket`.
    pub fn groups(&self, bucket: usize) -> Groups {
        match self.low_bits {
            Some(bits) => Groups::Dense { first: ((bucket as u64) << bits) as u32, bits },
            None => Groups::hashed(self.packing.bits.len()),
        }
    }

    /// The rows of `bucket`, a cache-sized batch at a time.
    pub fn batches(&self, bucket: usize) -> Vec<Batch<'_>> {
        let mut batches: Vec<Batch> = Vec::new();
        for lane in &self.lanes {
            for rows in
                lane.runs.iter().map(|starts| starts[bucket]..starts[bucket + 1]).filter(|rows| !rows.is_empty())
            {
                if batches.last().is_none_or(|batch| batch.len + rows.len() > SHUFFLE_RUN) {
                    batches.push(Batch { shuffled: self, bucket, len: 0, stretches: Vec::new() });
                }
                let last = batches.len() - 1;
                batches[last].len += rows.len();
                batches[last].stretches.push((lane, rows));
            }
        }
        batches
    }

    fn empty_lane(&self, pieces: &[Piece]) -> Result<Lane> {
        let (mut lane, rows) = (Lane::default(), pieces.iter().map(|piece| piece.rows.len()).sum::<usize>());
        lane.columns.resize_with(self.types.len(), Buffer::default);
        for (column, ty) in lane.columns.iter_mut().zip(&self.types) {
            column.reserve(rows * ty.bytes(), self.job.context)?;
        }
        Ok(lane)
    }

    fn buckets_of<'v>(&self, words: &[Vector<'v>]) -> Vector<'v> {
        let last = self.buckets as u32 - 1;
        match self.low_bits {
            Some(0) => words[0].clone(),
            Some(bits) => map(Type::U32, &words[0], move |key: u32| key >> bits),
            // High bits, since the table of groups goes by the low ones.
            None => map(Type::U32, &hashes(words), move |hash: u64| (hash >> 32) as u32 & last),
        }
    }

    /// Appends one run to `lane`, sorted by bucket.
    fn deal<'v>(&self, lane: &mut Lane, buckets: &Vector, columns: impl Iterator<Item = Vector<'v>>) -> Result<()> {
        // One more bucket, which stays empty, starts where the last one ends.
        let mut counts = vec![0; self.buckets + 1];
        count_into(buckets.values(), &mut counts);
        let starts = starts(&counts);
        for (buffer, column) in lane.columns.iter_mut().zip(columns) {
            let out = buffer.grow(column.len * column.ty.bytes(), self.job.context)?;
            scatter(&column, buckets.values(), &mut starts.clone(), out);
        }
        let first = lane.runs.last().map_or(0, |previous| previous[self.buckets]);
        lane.runs.push(starts.into_iter().map(|start| first + start as usize).collect());
        Ok(())
    }
}

/// Some rows of one bucket.
pub struct Batch<'s> {
    shuffled: &'s Shuffled<'s>,
    bucket: usize,
    pub len: usize,
    stretches: Vec<(&'s Lane, Range<usize>)>,
}

impl Batch<'_> {
    /// One of the values that were shuffled.
    pub fn get(&self, value: Value) -> Vector<'static> {
        match self.stretches[0].0.constants.iter().find(|(constant, _)| *constant == value) {
            Some((_, constant)) => constant.repeat(0, self.len),
            None => self.column(self.shuffled.values.partition_point(|other| *other < value)),
        }
    }

    pub fn words(&self) -> Vec<Vector<'static>> {
        if self.shuffled.is_grouped() {
            return vec![Vector::integer(Type::U32, self.bucket as i128, self.len).dense()];
        }
        (self.shuffled.values.len()..self.shuffled.types.len()).map(|column| self.column(column)).collect()
    }

    fn column(&self, column: usize) -> Vector<'static> {
        let ty = self.shuffled.types[column];
        Vector::build(ty, self.len, |out: &mut [u8]| {
            let mut end = 0;
            for (lane, rows) in &self.stretches {
                let bytes = &lane.columns[column].values()[rows.start * ty.bytes()..rows.end * ty.bytes()];
                out[end..end + bytes.len()].copy_from_slice(bytes);
                end += bytes.len();
            }
        })
    }
}
