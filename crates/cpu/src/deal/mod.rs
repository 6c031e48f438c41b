//! Deals the rows of a table that is too large into buckets, each of which holds all the rows of its keys.

mod columns;

use std::slice;

use segfuse_ir::{Chunk, ColumnType, Context, Result, Type};

use self::columns::{Deal, Hand};
use crate::data::Vector;
use crate::data::pointwise::{cast, equality_keys, map};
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
                // In front, so that it is mixed in once and not for each row.
                keys.insert(0, Vector::integer(Type::U64, (*round).into(), len));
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
    /// Of the whole table.
    types: Vec<ColumnType>,
    columns: Vec<usize>,
    keys: Keys,
}

impl KeyColumns {
    pub fn new(types: &[ColumnType], columns: &[usize]) -> Result<Self> {
        let keys = Keys::new(columns.iter().map(|it| types[*it]).collect())?;
        Ok(Self { types: types.to_vec(), columns: columns.to_vec(), keys })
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
        let hands = self.map_pieces(input, context, |job, piece| {
            let (mut hands, mut end) = (Vec::new(), piece.rows.start);
            self.for_each_run(job, piece, |keys, len| {
                end += len;
                hands.push(Hand::new(piece.chunk, end - len..end, &route.buckets(keys, len)));
            })?;
            Ok(hands)
        })?;
        let deal = Deal::new(input, hands.into_iter().flatten().collect(), context);
        let mut buckets = deal.sizes.map(|rows| Chunk { rows, columns: Vec::new() });
        for arrays in parallel::map(self.types.iter().enumerate(), |(column, ty)| deal.column(column, *ty))? {
            // Only a bucket with no rows has no array.
            buckets.iter_mut().zip(arrays).for_each(|(bucket, array)| bucket.columns.extend(array));
        }
        Ok(buckets.map(|bucket| (bucket.rows > 0).then_some(bucket)).into())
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

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::ops::Range;
    use std::sync::Arc;

    use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, LargeListArray, UInt32Array};
    use arrow::compute::take;
    use arrow::datatypes::{Int16Type, UInt32Type};

    use super::*;
    use crate::tuning::TILE;

    /// The row's number, a key, and other columns. The floats have NULLs only after the first tile.
    fn numbered(rows: Range<u32>) -> Chunk {
        let each = || rows.clone();
        let list = |row: u32| {
            (!row.is_multiple_of(7)).then_some((0..row as i16 & 3).map(move |item| (item != 1).then_some(row as i16)))
        };
        let columns: Vec<ArrayRef> = vec![
            Arc::new(UInt32Array::from_iter_values(each())),
            Arc::new(UInt32Array::from_iter_values(each().map(|row| row % 97))),
            Arc::new(BooleanArray::from_iter(each().map(|row| (row % 5 != 0).then_some(row % 3 == 0)))),
            Arc::new(Float64Array::from_iter(
                each().map(|row| (row % 2 == 0 || row < TILE as u32).then_some(row.into())),
            )),
            Arc::new(LargeListArray::from_iter_primitive::<Int16Type, _, _>(each().map(list))),
        ];
        Chunk { rows: rows.len(), columns }
    }

    #[test]
    fn each_row_arrives_whole_and_in_order_in_the_bucket_of_its_key() {
        let flat = [Type::U32, Type::U32, Type::Bool, Type::F64].map(ColumnType::Flat);
        let keys = KeyColumns::new(&[&flat[..], &[ColumnType::List(Type::I16)]].concat(), &[1]).unwrap();
        let whole = numbered(0..5 * TILE as u32);
        let input = [numbered(0..1001), whole.slice(1001..1001), whole.slice(1001..whole.rows)];
        let buckets = keys.deal(&input, &Route::Hash { round: 0 }, &Context::default()).unwrap();
        assert!(buckets.iter().any(Option::is_none), "97 keys leave some bucket empty");

        let (mut homes, mut rows) = (HashMap::new(), 0);
        for (index, bucket) in buckets.into_iter().flatten().enumerate() {
            let numbers = bucket.columns[0].as_primitive::<UInt32Type>();
            assert!(numbers.values().is_sorted_by(|a, b| a < b));
            assert!(numbers.values().iter().all(|row| *homes.entry(row % 97).or_insert(index) == index));
            let expected = whole.columns.iter().map(|column| take(column, numbers, None).unwrap());
            assert_eq!(bucket.columns, Vec::from_iter(expected));
            rows += bucket.rows;
        }
        assert_eq!(rows, whole.rows);
    }
}
