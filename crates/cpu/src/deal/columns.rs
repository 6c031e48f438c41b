//! Moves the columns of rows whose buckets are known. Each bucket gets an array of its own, or none if it has no rows.

use std::array;
use std::ops::Range;

use arrow::array::ArrayRef;
use segfuse_ir::{Chunk, ColumnType, Context, Part, Result, Type};

use super::BUCKETS;
use crate::data::pointwise::cast;
use crate::data::{
    Buffer, Column, Vector, concatenate, count_into, flat_array, null_buffer, scatter, starts, take_rows, to_large_list,
};
use crate::parallel;
use crate::tuning::PARALLEL_MIN;

const _: () = assert!(BUCKETS <= 256, "a bucket's number is kept in a byte");

/// Consecutive rows, few enough to be sorted by bucket in cache.
pub struct Hand {
    chunk: usize,
    rows: Range<usize>,
    buckets: Vec<u8>,
    /// Once they are sorted, where each bucket starts, and the last one ends.
    starts: Vec<u32>,
}

impl Hand {
    /// `buckets` are stored `U32`s.
    pub fn new(chunk: usize, rows: Range<usize>, buckets: &Vector) -> Self {
        let (buckets, mut counts) = (buckets.values(), [0; BUCKETS + 1]);
        count_into(buckets, &mut counts);
        Self { chunk, rows, buckets: buckets.iter().map(|bucket| *bucket as u8).collect(), starts: starts(&counts) }
    }

    fn stretch(&self, bucket: usize) -> Range<usize> {
        self.starts[bucket] as usize..self.starts[bucket + 1] as usize
    }

    /// A value for each row, sorted stably by bucket.
    fn sorted(&self, values: &Vector) -> Buffer {
        let buckets = cast(Type::U32, &Vector::borrowed(Type::U8, &self.buckets));
        let mut sorted = Buffer::scratch(values.len * values.ty.bytes());
        scatter(values, buckets.values(), &mut self.starts.clone(), sorted.values_mut());
        sorted
    }
}

pub struct Deal<'a> {
    input: &'a [Chunk],
    hands: Vec<Hand>,
    /// The rows of each bucket.
    pub sizes: [usize; BUCKETS],
    context: &'a Context,
}

impl<'a> Deal<'a> {
    pub fn new(input: &'a [Chunk], hands: Vec<Hand>, context: &'a Context) -> Self {
        let sizes = array::from_fn(|bucket| hands.iter().map(|hand| hand.stretch(bucket).len()).sum());
        Self { input, hands, sizes, context }
    }

    pub fn column(&self, column: usize, ty: ColumnType) -> Result<Vec<Option<ArrayRef>>> {
        match ty {
            ColumnType::Flat(ty) => self.flat(column, ty),
            ColumnType::List(_) => self.lists(column),
        }
    }

    /// A wide table comes a few rows at a time, and its columns alone are tasks enough.
    fn map<I: Send, R: Send>(
        &self,
        inputs: impl IntoIterator<Item = I>,
        task: impl Fn(I) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let is_short = self.sizes.iter().sum::<usize>() < PARALLEL_MIN;
        if is_short { inputs.into_iter().map(task).collect() } else { parallel::map(inputs, task) }
    }

    fn flat(&self, column: usize, ty: Type) -> Result<Vec<Option<ArrayRef>>> {
        let arrays = || self.input.iter().map(|chunk| &chunk.columns[column]);
        let columns = arrays().map(|array| Column::new(array, ColumnType::Flat(ty))).collect::<Result<Vec<_>>>()?;
        let has_nulls = arrays().any(|array| array.null_count() > 0);
        let mut valid = if has_nulls { self.part(&columns, Part::Valid, Type::Bool)? } else { vec![] }.into_iter();
        let buckets = self.part(&columns, Part::Value, ty)?.into_iter().map(|values| (values, valid.next()));
        self.map(buckets, |(values, valid)| {
            let nulls = valid.and_then(|valid| null_buffer(&Vector::owned(Type::Bool, valid)));
            (values.len() > 0).then(|| flat_array(ty, values, nulls)).transpose()
        })
    }

    /// Each hand copies its stretches straight to their places, so only the result takes fresh pages.
    fn part(&self, columns: &[Column], part: Part, ty: Type) -> Result<Vec<Buffer>> {
        let width = ty.bytes();
        let mut buckets = self.map(self.sizes, |rows| Buffer::exact(rows * width, self.context))?;
        let mut room: Vec<&mut [u8]> = buckets.iter_mut().map(Buffer::values_mut).collect();
        let hands = self.hands.iter().map(|hand| {
            let place = |bucket: usize| room[bucket].split_off_mut(..hand.stretch(bucket).len() * width);
            (hand, Vec::from_iter((0..BUCKETS).map(place).map(|place| place.expect("the stretches fit"))))
        });
        self.map(hands, |(hand, places)| {
            let sorted = hand.sorted(&columns[hand.chunk].rows(part).slice(hand.rows.clone()));
            for (place, start) in places.into_iter().zip(&hand.starts) {
                place.copy_from_slice(&sorted.values()[*start as usize * width..][..place.len()]);
            }
            self.context.proceed()
        })?;
        Ok(buckets)
    }

    fn lists(&self, column: usize) -> Result<Vec<Option<ArrayRef>>> {
        let sorted = parallel::map(&self.hands, |hand| {
            self.context.proceed()?;
            let lists = self.input[hand.chunk].columns[column].slice(hand.rows.start, hand.rows.len());
            let order = hand.sorted(&Vector::collect(Type::U32, 0..hand.rows.len() as u32));
            take_rows(&to_large_list(&lists, self.context)?, &flat_array(Type::U32, order, None)?, self.context)
        })?;
        parallel::map(0..BUCKETS, |bucket| {
            let stretches = sorted.iter().zip(&self.hands).map(|(lists, hand)| (lists, hand.stretch(bucket)));
            let stretches = stretches.filter(|(_, rows)| !rows.is_empty());
            let mut slices: Vec<_> = stretches.map(|(lists, rows)| lists.slice(rows.start, rows.len())).collect();
            let Some(first) = slices.first() else { return Ok(None) };
            // With a second slice, even a lone one is copied, and lets go of the other buckets' rows.
            slices.push(first.slice(0, 0));
            concatenate(slices.iter(), self.context).map(Some)
        })
    }
}
