//! Deals the rows of a table that is too large into buckets, each of which holds all the rows of its keys.

use std::slice;

use segfuse_ir::{Chunk, ColumnType, Context, Result, Type};

use crate::data::pointwise::{cast, equality_keys, map};
use crate::data::{Buffer, Vector, concatenate, count_into, flat_array, scatter, starts, take_rows, to_large_list};
use crate::eval::{Job, Piece};
use crate::group::{Keys, hashes};
use crate::parallel;

/// Enough that one round serves a table many times the size of memory; few enough for a file each.
pub const BUCKETS: usize = 64;

/// What decides a row's bucket. A NULL key goes where a zero does.
pub enum Route {
    /// Rounds of different numbers are independent.
    Hash { round: u64 },
    /// Buckets ascend by key. Each of these ascending keys has a bucket to itself, so a round always divides rows
    /// that differ.
    Range(Vec<KeyRow>),
}

/// One row's keys, in a form that compares as they do.
pub type KeyRow = Vec<u64>;

impl Route {
    /// Ranges that hold about as many rows of `sample` each.
    pub fn by_range(mut sample: Vec<KeyRow>) -> Self {
        sample.sort_unstable();
        let stride = sample.len().div_ceil(BUCKETS / 2 - 1).max(1);
        let mut splitters: Vec<_> = sample.into_iter().skip(stride / 2).step_by(stride).collect();
        splitters.dedup();
        Self::Range(splitters)
    }

    /// The `U32` bucket of each row.
    fn buckets(&self, mut keys: Vec<Vector>, len: usize) -> Vector<'static> {
        match self {
            Self::Hash { round } => {
                keys.push(Vector::integer(Type::U64, (*round).into(), len));
                map(Type::U32, &hashes(&keys), |hash: u64| (hash % BUCKETS as u64) as u32).dense()
            }
            Self::Range(splitters) => {
                let keys: Vec<&[u64]> = keys.iter().map(Vector::values).collect();
                let bucket = |row: usize| {
                    let order = |splitter: &KeyRow| splitter.iter().cmp(keys.iter().map(|key| &key[row]));
                    splitters.binary_search_by(order).map_or_else(|below| 2 * below, |equal| 2 * equal + 1) as u32
                };
                Vector::collect(Type::U32, (0..len).map(bucket))
            }
        }
    }
}

/// The flat columns of a table by which its rows are dealt.
pub struct KeyColumns {
    columns: Vec<usize>,
    keys: Keys,
}

impl KeyColumns {
    pub fn new(types: &[ColumnType], columns: &[usize]) -> Result<Self> {
        Ok(Self { columns: columns.to_vec(), keys: Keys::new(columns.iter().map(|it| types[*it]).collect())? })
    }

    /// The keys of about every `stride`th row, and of at least one.
    pub fn sample(&self, input: &[Chunk], stride: usize, context: &Context) -> Result<Vec<KeyRow>> {
        let rows = self.map_pieces(input, context, |job, piece| {
            let mut rows = Vec::new();
            self.for_each_run(job, piece, |keys, len| {
                let row = |row: usize| keys.iter().map(|key| key.values::<u64>()[row]).collect::<KeyRow>();
                rows.extend((0..len).step_by(stride).map(row));
            })?;
            Ok(rows)
        })?;
        Ok(rows.concat())
    }

    /// For each of the [`BUCKETS`], its rows of `input` in their order, if it has any. They share no memory.
    pub fn deal(&self, input: &[Chunk], route: &Route, context: &Context) -> Result<Vec<Option<Chunk>>> {
        let pieces = self.map_pieces(input, context, |job, piece| {
            let mut buckets = Vec::with_capacity(piece.rows.len());
            self.for_each_run(job, piece, |keys, len| buckets.extend_from_slice(route.buckets(keys, len).values()))?;
            by_bucket(&input[piece.chunk].slice(piece.rows.clone()), &buckets, context)
        })?;
        parallel::map(0..BUCKETS, |bucket| {
            let slices =
                pieces.iter().map(|(chunk, starts)| (chunk, starts[bucket] as usize..starts[bucket + 1] as usize));
            let mut slices: Vec<_> =
                slices.filter(|(_, rows)| !rows.is_empty()).map(|(chunk, rows)| chunk.slice(rows)).collect();
            let Some(first) = slices.first() else { return Ok(None) };
            // With a second slice, even a lone one is copied, and lets go of the other buckets' rows.
            let width = first.columns.len();
            slices.push(first.slice(0..0));
            let columns = (0..width).map(|column| concatenate(slices.iter().map(|it| &it.columns[column]), context));
            Ok(Some(Chunk { rows: slices.iter().map(|it| it.rows).sum(), columns: columns.collect::<Result<_>>()? }))
        })
    }

    fn map_pieces<R: Send>(
        &self,
        input: &[Chunk],
        context: &Context,
        task: impl Fn(&Job, &Piece) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let keys: Vec<_> = input.iter().map(|chunk| chunk.project(&self.columns)).collect();
        let job = self.keys.job(&keys, context)?;
        parallel::map(&job.pieces, |piece| task(&job, piece))
    }

    /// Calls `visit` with the stored `U64` keys of each run, and its length.
    fn for_each_run(&self, job: &Job, piece: &Piece, mut visit: impl FnMut(Vec<Vector>, usize)) -> Result<()> {
        let schedule = job.schedule(self.keys.values.iter().copied());
        job.runs(slice::from_ref(piece), &schedule).try_for_each(|run| {
            let run = run?;
            let keys = self.keys.values.iter().map(|key| cast(Type::U64, &equality_keys(run.get(*key))).dense());
            visit(keys.collect(), run.len());
            Ok(())
        })
    }
}

/// The rows sorted stably by bucket; and where each bucket starts, and the last one ends.
fn by_bucket(chunk: &Chunk, buckets: &[u32], context: &Context) -> Result<(Chunk, Vec<u32>)> {
    let mut counts = vec![0; BUCKETS + 1];
    count_into(buckets, &mut counts);
    let (starts, mut order) = (starts(&counts), Buffer::new(size_of_val(buckets), context)?);
    scatter(&Vector::collect(Type::U32, 0..chunk.rows as u32), buckets, &mut starts.clone(), order.values_mut());
    let order = flat_array(Type::U32, order, None)?;
    let columns = chunk.columns.iter().map(|column| take_rows(&to_large_list(column, context)?, &order, context));
    Ok((Chunk { rows: chunk.rows, columns: columns.collect::<Result<_>>()? }, starts))
}
