//! ORDER BY and LIMIT: sorts row numbers by packed keys, then gathers the rows.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::compute::interleave;
use segfuse_ir::{Binary, Chunk, Context, Error, Output, Result, Type, Value};

use super::rows;
use crate::data::pointwise::{binary, cast};
use crate::data::{Buffer, Vector, to_large_list};
use crate::eval::Job;
use crate::group::Packing;
use crate::order;
use crate::parallel;
use crate::simd::Key;
use crate::tuning::{PARALLEL_MIN, PIECES, TILE};

pub fn run(
    job: &Job,
    keep: Value,
    keys: &[Value],
    columns: &[usize],
    offset: u64,
    limit: Option<u64>,
) -> Result<Vec<Chunk>> {
    let clamped = |row: u64| row.min(job.rows() as u64) as usize;
    let wanted = clamped(offset)..clamped(offset.saturating_add(limit.unwrap_or(u64::MAX)));
    if keys.is_empty() {
        let outputs: Vec<_> = columns.iter().copied().map(Output::Carried).collect();
        return Ok(slice(rows::segments(job, keep, &outputs)?, wanted));
    }
    let packing = Packing::new(job, keys)?;
    let top = (wanted.end < job.rows() / 2).then_some(wanted.end.max(1));
    job.context.note_strategy(if top.is_some() { "top rows" } else { "full sort" });
    // Where every row is a candidate, its index is its number.
    let numbered = top.is_some() || !job.program.is_true(keep);
    let mut words = candidates(job, keep, &packing, top, numbered)?;
    let mut rows = words.pop_if(|_| numbered);

    // Stable sorts, from the least significant word to the most.
    while let Some(word) = words.pop() {
        let order = stable_order(word.values(), packing.bits[words.len()], job.context)?;
        let indices = order.values::<u64>();
        for column in words.iter_mut().chain(&mut rows) {
            let values = column.values::<u64>();
            *column = fill(indices.len(), job.context, |index| values[indices[index] as usize])?;
        }
        rows.get_or_insert(order);
    }
    let rows = rows.as_ref().map_or(&[][..], Buffer::values::<u64>);
    gather(job, columns, &rows[wanted.start.min(rows.len())..wanted.end.min(rows.len())])
}

/// The `wanted` rows of `chunks`.
fn slice(chunks: Vec<Chunk>, wanted: Range<usize>) -> Vec<Chunk> {
    let mut end = 0;
    let slices = chunks.into_iter().map(|chunk| {
        let start = end;
        end += chunk.rows;
        let [from, to] = [wanted.start, wanted.end].map(|row| row.clamp(start, end) - start);
        Chunk { rows: to - from, columns: chunk.columns.iter().map(|column| column.slice(from, to - from)).collect() }
    });
    slices.collect()
}

/// The key words of the kept rows, and if `numbered` then their numbers, in order, as `u64`s. With `top`, most rows
/// that cannot be among that many first are left out.
fn candidates(job: &Job, keep: Value, packing: &Packing, top: Option<usize>, numbered: bool) -> Result<Vec<Buffer>> {
    let (context, width) = (job.context, packing.bits.len() + usize::from(numbered));
    let schedule = job.schedule(packing.keys().chain([keep]));
    let lanes = job.map_lanes(parallel::lanes(), |pieces| {
        let mut lane = Candidates::new(width, top);
        for run in job.runs(pieces, &schedule) {
            let run = run?;
            let mut columns: Vec<_> = packing.pack(&run).iter().map(|word| cast(Type::U64, word)).collect();
            let mask = binary(Binary::And, run.get(keep), &lane.contends(&columns[0]));
            if mask.count() > 0 {
                columns.extend(numbered.then(|| run.row_numbers()));
                lane.add(&columns, &mask, context)?;
                lane.prune(context)?;
            }
        }
        Ok(lane.columns)
    })?;
    let column = |column: usize| lanes.iter().map(|lane| lane[column].values()).collect::<Vec<_>>();
    (0..width).map(|index| Buffer::concatenate(&column(index), context)).collect()
}

/// The rows of one lane that may be wanted.
struct Candidates {
    columns: Vec<Buffer>,
    top: Option<usize>,
    /// No row whose first word is greater can be among the top.
    bar: u64,
    /// How many rows the last pruning left. Pruning again at twice that keeps the work linear, even among ties.
    survivors: usize,
}

impl Candidates {
    fn new(width: usize, top: Option<usize>) -> Self {
        Self { columns: (0..width).map(|_| Buffer::default()).collect(), top, bar: u64::MAX, survivors: 0 }
    }

    fn contends<'a>(&self, first_words: &Vector<'a>) -> Vector<'a> {
        binary(Binary::Le, first_words, &Vector::integer(Type::U64, self.bar.into(), first_words.len))
    }

    fn add(&mut self, columns: &[Vector], mask: &Vector, context: &Context) -> Result<()> {
        let count = mask.count();
        for (buffer, column) in self.columns.iter_mut().zip(columns) {
            column.write_filtered(mask, buffer.grow(count * size_of::<u64>(), context)?);
        }
        Ok(())
    }

    fn prune(&mut self, context: &Context) -> Result<()> {
        let first_words = self.columns[0].values::<u64>();
        let Some(top) = self.top.filter(|top| first_words.len() >= 2 * self.survivors.max(*top)) else { return Ok(()) };
        [self.bar, _] = order::select(first_words, top - 1, context)?;
        let columns: Vec<_> =
            self.columns.iter_mut().map(|column| Vector::owned(Type::U64, std::mem::take(column))).collect();
        self.add(&columns, &self.contends(&columns[0]), context)?;
        self.survivors = self.columns[0].values::<u64>().len();
        Ok(())
    }
}

/// The `u64` indices of `words`, which have `bits` bits, in stable ascending order.
fn stable_order(words: &[u64], bits: u32, context: &Context) -> Result<Buffer> {
    fn by<K: Key>(len: usize, context: &Context, pair: impl Fn(usize) -> K + Sync) -> Result<Buffer> {
        let mut pairs = fill(len, context, pair)?;
        order::sort_segments::<K>(pairs.values_mut(), &[0, len], context)?;
        let (pairs, mask) = (pairs.values::<K>(), len.next_power_of_two() as u64 - 1);
        fill(len, context, |index| pairs[index].into() as u64 & mask)
    }
    let shift = words.len().next_power_of_two().ilog2();
    match bits + shift <= u64::BITS {
        true => by(words.len(), context, |index| words[index] << shift | index as u64),
        false => by(words.len(), context, |index| u128::from(words[index]) << shift | index as u128),
    }
}

fn fill<T: Key>(len: usize, context: &Context, value: impl Fn(usize) -> T + Sync) -> Result<Buffer> {
    context.proceed()?;
    let mut buffer = Buffer::new(len * size_of::<T>(), context)?;
    parallel::for_each(buffer.values_mut().chunks_mut(TILE).enumerate(), |(tile, out)| {
        out.iter_mut().zip(tile * TILE..).for_each(|(out, index)| *out = value(index));
    });
    Ok(buffer)
}

/// The input's `columns` at `rows`.
fn gather(job: &Job, columns: &[usize], rows: &[u64]) -> Result<Vec<Chunk>> {
    let sources = columns.iter().map(|column| {
        job.input.iter().map(|chunk| to_large_list(&chunk.columns[*column], job.context)).collect::<Result<Vec<_>>>()
    });
    let sources: Vec<Vec<ArrayRef>> = sources.collect::<Result<_>>()?;
    let firsts: Vec<_> = job.pieces.iter().filter(|piece| piece.rows.start == 0).collect();
    let place = |row: &u64| {
        let piece = firsts[firsts.partition_point(|piece| piece.chunk_start as u64 <= *row) - 1];
        (piece.chunk, *row as usize - piece.chunk_start)
    };
    parallel::map(rows.chunks((rows.len() / PIECES).max(PARALLEL_MIN)), |rows| {
        job.context.proceed()?;
        let places: Vec<_> = rows.iter().map(place).collect();
        let columns = sources.iter().map(|arrays| {
            interleave(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &places).map_err(Error::internal)
        });
        Ok(Chunk { rows: rows.len(), columns: columns.collect::<Result<_>>()? })
    })
}
