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
use crate::tuning::{PARALLEL_MIN, PIECES};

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
    let candidates = candidates(job, keep, &packing, top, numbered)?;
    let mut words: Vec<&[u64]> = candidates.iter().map(Buffer::values).collect();
    let numbers = words.pop_if(|_| numbered);
    let order = order::stable_order(&words, &packing.bits, job.context)?;
    let order = order.values::<u64>();
    let order = &order[wanted.start.min(order.len())..wanted.end.min(order.len())];
    gather(job, columns, order, |index| numbers.map_or(index, |numbers| numbers[index as usize]))
}

/// The `wanted` rows of `chunks`.
fn slice(chunks: Vec<Chunk>, wanted: Range<usize>) -> Vec<Chunk> {
    let mut end = 0;
    let slices = chunks.into_iter().map(|chunk| {
        let start = end;
        end += chunk.rows;
        let [from, to] = [wanted.start, wanted.end].map(|row| row.clamp(start, end) - start);
        chunk.slice(from..to)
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

/// The input's `columns` at the row of each index in `order`.
fn gather(job: &Job, columns: &[usize], order: &[u64], row_of: impl Fn(u64) -> u64 + Sync) -> Result<Vec<Chunk>> {
    let sources = columns.iter().map(|column| {
        job.input.iter().map(|chunk| to_large_list(&chunk.columns[*column], job.context)).collect::<Result<Vec<_>>>()
    });
    let sources: Vec<Vec<ArrayRef>> = sources.collect::<Result<_>>()?;
    let firsts = job.pieces.iter().filter(|piece| piece.rows.start == 0);
    let (chunks, starts): (Vec<_>, Vec<_>) = firsts.map(|piece| (piece.chunk, piece.chunk_start)).unzip();
    let place = |index: &u64| {
        let row = row_of(*index) as usize;
        let found = starts.partition_point(|start| *start <= row) - 1;
        (chunks[found], row - starts[found])
    };
    parallel::map(order.chunks((order.len() / PIECES).max(PARALLEL_MIN)), |rows| {
        job.context.proceed()?;
        let places: Vec<_> = rows.iter().map(place).collect();
        let columns = sources.iter().map(|arrays| {
            interleave(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &places).map_err(Error::internal)
        });
        Ok(Chunk { rows: rows.len(), columns: columns.collect::<Result<_>>()? })
    })
}
