//! A row for each kept segment or element. Each piece of the input becomes one chunk.

use std::ops::Range;
use std::slice;

use arrow::array::{ArrayRef, NullBufferBuilder, UInt64Array};
use arrow::compute::take;
use rayon::prelude::*;
use segfuse_ir::{Chunk, Elements, Error, Nullable, Output, Result, Sink, Value};

use crate::data::{FlatBuilder, Vector, list_array, null_buffer, to_large_list};
use crate::eval::{Job, Piece, Run, Schedule};

pub fn segments(job: &Job, keep: Value, outputs: &[Output]) -> Result<Vec<Chunk>> {
    let schedule = schedule(job, keep, &Sink::Rows(outputs.to_vec()));
    write_pieces(job, &schedule, outputs, |run, writer| {
        let (keep, count) = (run.get(keep), run.get(keep).count());
        let repeats = keep.dense();
        writer.repeat_rows(run, count, repeats.values::<u8>().iter().map(|kept| usize::from(*kept)))?;
        for column in &mut writer.columns {
            match column {
                Column::Carried(_) => {}
                Column::Flat(Nullable { value, valid }, builder) => {
                    let [values, valid] = [*value, *valid].map(|part| run.get(part).filter(keep, count));
                    builder.append(&values, &valid, job.context)?;
                }
                Column::List(lists) => lists.append(job, run, &repeats, count)?,
            }
        }
        Ok(())
    })
}

pub fn elements(job: &Job, keep: Value, over: Elements, outputs: &[Output]) -> Result<Vec<Chunk>> {
    let schedule = schedule(job, keep, &Sink::Unnest { over, columns: outputs.to_vec() });
    write_pieces(job, &schedule, outputs, |run, writer| {
        let kept = run.kept(over)?;
        writer.repeat_rows(run, kept.len(), kept.offsets.windows(2).map(|pair| pair[1] - pair[0]))?;
        for column in &mut writer.columns {
            if let Column::Flat(Nullable { value, valid }, builder) = column {
                builder.append(&run.compact(&kept, *value)?, &run.compact(&kept, *valid)?, job.context)?;
            }
        }
        Ok(())
    })
}

fn schedule(job: &Job, keep: Value, sink: &Sink) -> Schedule {
    let (values, domains) = sink.reads();
    job.schedule(values.into_iter().chain(domains.into_iter().map(|domain| job.program[domain].len)).chain([keep]))
}

fn write_pieces(
    job: &Job,
    schedule: &Schedule,
    outputs: &[Output],
    write: impl Fn(&Run, &mut Writer) -> Result<()> + Sync,
) -> Result<Vec<Chunk>> {
    let chunks = job.pieces.par_iter().with_max_len(1).map(|piece| {
        let mut writer = Writer::new(job, piece, outputs)?;
        job.runs(slice::from_ref(piece), schedule).try_for_each(|run| write(&run?, &mut writer))?;
        writer.finish()
    });
    chunks.collect()
}

/// Builds the chunk of one piece.
struct Writer<'a> {
    job: &'a Job<'a>,
    piece: &'a Piece,
    rows: usize,
    /// For each result row, its row in the piece; if any column is carried.
    origins: Option<Vec<u64>>,
    columns: Vec<Column>,
}

enum Column {
    Carried(usize),
    Flat(Nullable, FlatBuilder),
    List(Lists),
}

impl<'a> Writer<'a> {
    fn new(job: &'a Job<'a>, piece: &'a Piece, outputs: &[Output]) -> Result<Self> {
        let builder = |column: Nullable, len| FlatBuilder::new(job.program[column.value].ty, len, job.context);
        let columns = outputs.iter().map(|output| {
            Ok(match *output {
                Output::Carried(column) => Column::Carried(column),
                Output::Flat(column) => Column::Flat(column, builder(column, piece.rows.len())?),
                Output::List { over, item, valid } => {
                    let (items, nulls) = (builder(item, job.elements(piece))?, NullBufferBuilder::new(0));
                    Column::List(Lists { over, item, valid, offsets: vec![0], items, nulls })
                }
            })
        });
        let origins = outputs.iter().any(|output| matches!(output, Output::Carried(_))).then(Vec::new);
        Ok(Self { job, piece, rows: 0, origins, columns: columns.collect::<Result<_>>()? })
    }

    /// Notes how many result rows each segment of `run` gives: `total` in all.
    fn repeat_rows(&mut self, run: &Run, total: usize, repeats: impl Iterator<Item = usize>) -> Result<()> {
        self.rows += total;
        if let Some(origins) = &mut self.origins {
            self.job.context.reserve(origins, total)?;
            for (row, count) in (run.piece.rows.start - self.piece.rows.start..).zip(repeats) {
                origins.extend(std::iter::repeat_n(row as u64, count));
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Chunk> {
        let Piece { chunk, rows, .. } = self.piece;
        let origins = self.origins.filter(|origins| !origins.iter().copied().eq(0..rows.len() as u64));
        let origins = origins.map(UInt64Array::from);
        let columns = self.columns.into_iter().map(|column| match column {
            Column::Carried(column) => {
                let array = self.job.input[*chunk].columns[column].slice(rows.start, rows.len());
                let array = to_large_list(&array, self.job.context)?;
                origins
                    .as_ref()
                    .map_or(Ok(array.clone()), |origins| take(&array, origins, None).map_err(Error::internal))
            }
            Column::Flat(_, builder) => builder.finish(),
            Column::List(lists) => lists.finish(),
        });
        Ok(Chunk { rows: self.rows, columns: columns.collect::<Result<_>>()? })
    }
}

/// Builds an [`Output::List`].
struct Lists {
    over: Elements,
    item: Nullable,
    valid: Value,
    offsets: Vec<i64>,
    items: FlatBuilder,
    nulls: NullBufferBuilder,
}

impl Lists {
    /// Appends the lists of the `count` segments where the stored booleans `keep` hold.
    fn append(&mut self, job: &Job, run: &Run, keep: &Vector, count: usize) -> Result<()> {
        let kept = run.kept(self.over)?;
        let (values, valid) = (run.compact(&kept, self.item.value)?, run.compact(&kept, self.item.valid)?);
        job.context.reserve(&mut self.offsets, count)?;
        for Range { start: first, end: last } in stretches(keep.values()) {
            let (start, base) = (kept.offsets[first], self.offsets[self.offsets.len() - 1]);
            self.offsets.extend(kept.offsets[first + 1..=last].iter().map(|end| base + (end - start) as i64));
            let elements = start..kept.offsets[last];
            self.items.append(&values.slice(elements.clone()), &valid.slice(elements), job.context)?;
        }
        match null_buffer(&run.get(self.valid).filter(keep, count)) {
            Some(nulls) => self.nulls.append_buffer(&nulls),
            None => self.nulls.append_n_non_nulls(count),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<ArrayRef> {
        Ok(list_array(self.offsets.into(), self.items.finish()?, self.nulls.finish()))
    }
}

/// The longest ranges in which `mask` holds.
fn stretches(mask: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    mask.chunk_by(|a, b| a == b).filter_map(move |stretch| {
        end += stretch.len();
        (stretch[0] != 0).then(|| end - stretch.len()..end)
    })
}
