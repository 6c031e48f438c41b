//! Deals rows into buckets, each of which holds whole groups and is small enough to group in cache.
//!
//! Rows are sorted by bucket a *round* at a time, so the scatter stays in cache and memory is written in order. A
//! bucket is then one stretch from every round.

use std::ops::Range;

use segfuse_ir::{GroupTop, Level, Nullable, Result, Type, Value};

use super::{Buckets, Packing, Sieve};
use crate::data::{Buffer, Rows, Vector, count_into, scatter, starts};
use crate::eval::{Job, Piece, Schedule};
use crate::parallel;
use crate::tuning::{BUCKET_ROWS, SHUFFLE_ROUND};

/// The kept rows of a stage's input, by bucket. Within a bucket they keep their order.
pub struct Shuffled {
    pub buckets: Buckets,
    /// The values that are stored, in ascending order. Their columns are followed by the keys' remainders.
    values: Vec<Value>,
    types: Vec<Type>,
    /// Each lane fills the front of the room that its input rows would take.
    columns: Vec<Buffer>,
    lanes: Vec<Lane>,
}

/// What one task dealt.
struct Lane {
    /// Where the next round starts in the columns.
    end: usize,
    /// For each round, where each bucket's stretch starts in the columns, and where the last one ends.
    rounds: Vec<Vec<usize>>,
    /// The values of [`Level::Constant`], which need no column.
    constants: Vec<(Value, Vector<'static>)>,
}

/// What the tasks of a shuffle share.
struct Dealer<'a> {
    job: &'a Job<'a>,
    schedule: Schedule,
    keep: Value,
    top: Option<(GroupTop, Nullable)>,
    packing: &'a Packing,
    constants: Vec<Value>,
    shuffled: &'a Shuffled,
}

impl Shuffled {
    /// A `top` comes with the payload that it names, whose parts are among the `values`.
    pub fn new(
        job: &Job,
        packing: &Packing,
        keep: Value,
        top: Option<(GroupTop, Nullable)>,
        values: impl Iterator<Item = Value>,
    ) -> Result<Self> {
        let mut values: Vec<_> = values.collect();
        values.sort();
        values.dedup();
        let schedule = job.schedule(packing.keys().chain(values.iter().copied()).chain([keep]));
        let constants = values.extract_if(.., |value| job.program[*value].level == Level::Constant).collect();
        let buckets = Buckets::new(packing, job.rows());
        let types = values.iter().map(|value| job.program[*value].ty).chain(buckets.remainder_types()).collect();
        let shuffled = Self { buckets, values, types, columns: Vec::new(), lanes: Vec::new() };
        let dealer = Dealer { job, schedule, keep, top, packing, constants, shuffled: &shuffled };
        let widths = || shuffled.types.iter().map(|ty| ty.bytes());
        let columns = widths().map(|width| Buffer::for_all_threads(job.rows() * width, job.context));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        let mut room = Rows::of(&mut columns, widths());
        // The longer its lane, the more a sieve stops.
        let lanes = job.lanes(if top.is_some() { rayon::current_num_threads() } else { parallel::lanes() });
        let lanes = lanes.map(|pieces| (pieces, room.take(pieces.iter().map(|piece| piece.rows.len()).sum())));
        let lanes = parallel::map(lanes, |(pieces, room)| dealer.lane(pieces, room))?;
        Ok(Self { columns, lanes, ..shuffled })
    }

    /// A task's worth each of consecutive buckets that are not empty, with their number of rows.
    pub fn shares(&self) -> Vec<(Vec<usize>, usize)> {
        let mut sizes = vec![0; self.buckets.len()];
        for starts in self.lanes.iter().flat_map(|lane| &lane.rounds) {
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
        lanes
    }

    /// The rows of `bucket`, a cache-sized batch at a time.
    pub fn batches(&self, bucket: usize) -> Vec<Batch<'_>> {
        let stretches =
            self.lanes.iter().flat_map(|lane| lane.rounds.iter().map(move |starts| starts[bucket]..starts[bucket + 1]));
        let mut batches: Vec<Batch> = Vec::new();
        for rows in stretches.filter(|rows| !rows.is_empty()) {
            match batches.last_mut().filter(|batch| batch.len + rows.len() <= SHUFFLE_ROUND) {
                Some(batch) => {
                    batch.len += rows.len();
                    batch.stretches.push(rows);
                }
                None => batches.push(Batch { shuffled: self, len: rows.len(), stretches: vec![rows] }),
            }
        }
        batches
    }
}

impl Dealer<'_> {
    fn lane(&self, pieces: &[Piece], mut room: Rows) -> Result<Lane> {
        let Self { job, packing, shuffled, .. } = self;
        let mut lane = Lane { end: pieces[0].first_row(), rounds: Vec::new(), constants: Vec::new() };

        // The values and key words of kept rows wait here until they fill a round, however small the runs are.
        let types = shuffled.values.iter().map(|value| job.program[*value].ty);
        let types = types.chain(packing.bits.iter().map(|_| packing.word_type()));
        let (mut waiting, mut len): (Vec<_>, _) = (types.map(|ty| (ty, Buffer::default())).collect(), 0);
        let rows = pieces.iter().map(|piece| piece.rows.len()).sum();
        let mut sieve = self.top.and_then(|(top, order)| Sieve::new(top, order, packing, rows));
        for run in job.runs(pieces, &self.schedule) {
            let run = run?;
            let (words, keep) = (packing.pack(&run), run.get(self.keep));
            let passed = sieve.as_mut().map(|sieve| sieve.pass(job, &run, &words, keep)).transpose()?.flatten();
            sieve.take_if(|_| passed.is_none());
            let keep = passed.as_ref().unwrap_or(keep);
            let count = keep.count();
            if len + count > SHUFFLE_ROUND {
                self.deal(&mut lane, &mut room, &mut waiting);
                len = 0;
            }
            let columns = shuffled.values.iter().map(|value| run.get(*value).clone()).chain(words);
            for ((ty, buffer), column) in waiting.iter_mut().zip(columns) {
                column.write_filtered(keep, buffer.grow(count * ty.bytes(), job.context)?);
            }
            len += count;
            lane.constants = self.constants.iter().map(|value| (*value, run.get(*value).repeat(0, 0))).collect();
        }
        sieve.inspect(|_| job.context.note_strategy("sieved"));
        self.deal(&mut lane, &mut room, &mut waiting);
        Ok(lane)
    }

    /// Moves the `waiting` rows to `lane`, sorted by bucket.
    fn deal(&self, lane: &mut Lane, room: &mut Rows, waiting: &mut [(Type, Buffer)]) {
        let rows: Vec<_> = waiting.iter().map(|(ty, buffer)| Vector::borrowed(*ty, buffer.values())).collect();
        let (values, words) = rows.split_at(self.shuffled.values.len());
        let (buckets, remainders) = self.shuffled.buckets.split(words);
        // One more bucket, which stays empty, starts where the last one ends.
        let mut counts = vec![0; self.shuffled.buckets.len() + 1];
        count_into(buckets.values(), &mut counts);
        let starts = starts(&counts);
        for (out, column) in room.take(buckets.len).columns().zip(values.iter().chain(&remainders)) {
            scatter(column, buckets.values(), &mut starts.clone(), out);
        }
        lane.rounds.push(starts.into_iter().map(|start| lane.end + start as usize).collect());
        lane.end += buckets.len;
        waiting.iter_mut().for_each(|(_, buffer)| buffer.truncate(0));
    }
}

/// Some rows of one bucket.
pub struct Batch<'s> {
    shuffled: &'s Shuffled,
    pub len: usize,
    stretches: Vec<Range<usize>>,
}

impl Batch<'_> {
    /// One of the values that were shuffled.
    pub fn get(&self, value: Value) -> Vector<'static> {
        match self.shuffled.lanes[0].constants.iter().find(|(constant, _)| *constant == value) {
            Some((_, constant)) => constant.repeat(0, self.len),
            None => self.column(self.shuffled.values.partition_point(|other| *other < value)),
        }
    }

    /// What the bucket's table of groups numbers the rows by.
    pub fn remainders(&self) -> Vec<Vector<'static>> {
        match self.shuffled.values.len()..self.shuffled.types.len() {
            none if none.is_empty() => vec![Vector::integer(Type::U32, 0, self.len).dense()],
            columns => columns.map(|column| self.column(column)).collect(),
        }
    }

    fn column(&self, column: usize) -> Vector<'static> {
        let (ty, all) = (self.shuffled.types[column], self.shuffled.columns[column].values::<u8>());
        Vector::build(ty, self.len, |out: &mut [u8]| {
            let mut end = 0;
            for rows in &self.stretches {
                let bytes = &all[rows.start * ty.bytes()..rows.end * ty.bytes()];
                out[end..end + bytes.len()].copy_from_slice(bytes);
                end += bytes.len();
            }
        })
    }
}
