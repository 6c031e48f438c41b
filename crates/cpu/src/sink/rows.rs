//! A row for each kept segment or element. Each piece of the input becomes one chunk.

use std::slice;

use arrow::array::{ArrayRef, NullBufferBuilder};
use segfuse_ir::{Chunk, ColumnType, Elements, Nullable, Output, Part, Result, Sink, Type, Value};

use crate::data::{Buffer, FlatBuilder, Vector, append_validity, flat_array, list_array, take_rows, to_large_list};
use crate::eval::{Job, Piece, Run, Schedule};
use crate::parallel;

pub fn segments(job: &Job, keep: Value, outputs: &[Output]) -> Result<Vec<Chunk>> {
    let schedule = schedule(job, keep, &Sink::Rows(outputs.to_vec()));
    let movement = if job.program.is_true(keep) { Movement::None } else { Movement::Filter };
    write_pieces(job, &schedule, outputs, movement, |run, writer| {
        let (mask, count) = (run.get(keep), run.get(keep).count());
        let append = |builder: &mut FlatBuilder, values: &Vector, valid: &Vector| {
            builder.grow(&valid.filter(mask, count), job.context).map(|out| values.write_filtered(mask, out))
        };
        writer.add_rows(run, count, |rows, out| rows.write_filtered(mask, out))?;
        writer.columns.iter_mut().try_for_each(|column| match column {
            Column::Carried(_) => Ok(()),
            Column::Moved(column, builder) => {
                append(builder, &run.read(*column, Part::Value), &run.read(*column, Part::Valid))
            }
            Column::Flat(column, builder) => append(builder, run.get(column.value), run.get(column.valid)),
            Column::List(lists) => lists.append(job, run, keep, count),
        })
    })
}

pub fn elements(job: &Job, keep: Value, over: Elements, outputs: &[Output]) -> Result<Vec<Chunk>> {
    let schedule = schedule(job, keep, &Sink::Unnest { over, columns: outputs.to_vec() });
    write_pieces(job, &schedule, outputs, Movement::Unnest, |run, writer| {
        let kept = run.kept(over)?;
        writer.add_rows(run, kept.len(), |rows, out| rows.write_spread(&kept.offsets, out))?;
        writer.columns.iter_mut().try_for_each(|column| match column {
            Column::Flat(column, builder) => run.compact_into(&kept, *column, builder),
            Column::Moved(column, builder) => {
                run.repeat_into(&kept, [&run.read(*column, Part::Value), &run.read(*column, Part::Valid)], builder)
            }
            _ => Ok(()),
        })
    })
}

fn schedule(job: &Job, keep: Value, sink: &Sink) -> Schedule {
    let (values, domains) = sink.reads();
    job.schedule(values.into_iter().chain(domains.into_iter().map(|domain| job.program[domain].len)).chain([keep]))
}

/// What becomes of the input's rows.
#[derive(Clone, Copy, PartialEq)]
enum Movement {
    None,
    Filter,
    Unnest,
}

/// Calls `write` for each run.
fn write_pieces(
    job: &Job,
    schedule: &Schedule,
    outputs: &[Output],
    movement: Movement,
    write: impl Fn(&Run, &mut Writer) -> Result<()> + Sync,
) -> Result<Vec<Chunk>> {
    parallel::map(&job.pieces, |piece| {
        let columns = outputs.iter().map(|output| Column::new(job, piece, *output, movement));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let needs_origins = movement != Movement::None && columns.iter().any(|it| matches!(it, Column::Carried(_)));
        let mut writer = Writer { job, piece, rows: 0, origins: needs_origins.then(Buffer::default), columns };
        job.runs(slice::from_ref(piece), schedule).try_for_each(|run| write(&run?, &mut writer))?;
        writer.finish()
    })
}

/// Builds the chunk of one piece.
struct Writer<'a> {
    job: &'a Job<'a>,
    piece: &'a Piece,
    rows: usize,
    /// For each result row, its `U32` row in the piece; if carried lists need that.
    origins: Option<Buffer>,
    columns: Vec<Column>,
}

impl Writer<'_> {
    /// Adds `count` rows. `place` is given the numbers of the run's segments, and writes the one of each row.
    fn add_rows(&mut self, run: &Run, count: usize, place: impl FnOnce(&Vector, &mut [u8])) -> Result<()> {
        self.rows += count;
        if let Some(origins) = &mut self.origins {
            let numbers = run.piece.rows.clone().map(|row| (row - self.piece.rows.start) as u32);
            place(&Vector::collect(Type::U32, numbers), origins.grow(count * size_of::<u32>(), self.job.context)?);
        }
        Ok(())
    }

    fn finish(self) -> Result<Chunk> {
        let Piece { chunk, rows, .. } = self.piece;
        let origins = self.origins.map(|origins| flat_array(Type::U32, origins, None)).transpose()?;
        let columns = self.columns.into_iter().map(|column| match column {
            Column::Carried(column) => {
                let array = self.job.input[*chunk].columns[column].slice(rows.start, rows.len());
                let array = to_large_list(&array, self.job.context)?;
                match &origins {
                    Some(origins) => take_rows(&array, origins, self.job.context),
                    None => Ok(array),
                }
            }
            Column::Moved(_, builder) | Column::Flat(_, builder) => builder.finish(),
            Column::List(lists) => lists.finish(),
        });
        Ok(Chunk { rows: self.rows, columns: columns.collect::<Result<_>>()? })
    }
}

enum Column {
    Carried(usize),
    /// A flat input column whose rows are dropped or repeated.
    Moved(usize, FlatBuilder),
    Flat(Nullable, FlatBuilder),
    List(Lists),
}

impl Column {
    fn new(job: &Job, piece: &Piece, output: Output, movement: Movement) -> Result<Self> {
        let rows = if movement == Movement::Unnest { job.elements(piece) } else { piece.rows.len() };
        let builder = |column: Nullable, len| FlatBuilder::new(job.program[column.value].ty, len, job.context);
        Ok(match output {
            Output::Carried(column) => match job.program.columns[column] {
                ColumnType::Flat(ty) if movement != Movement::None => {
                    Self::Moved(column, FlatBuilder::new(ty, rows, job.context)?)
                }
                _ => Self::Carried(column),
            },
            Output::Flat(column) => Self::Flat(column, builder(column, rows)?),
            Output::List { over, item, valid } => {
                let (items, nulls) = (builder(item, job.elements(piece))?, NullBufferBuilder::new(0));
                Self::List(Lists { over, item, valid, offsets: vec![0], items, nulls })
            }
        })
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
    /// Appends the lists of the `count` segments where `keep` holds.
    fn append(&mut self, job: &Job, run: &Run, keep: Value, count: usize) -> Result<()> {
        let kept = run.kept_by(self.over.domain, &[self.over.mask, keep])?;
        run.compact_into(&kept, self.item, &mut self.items)?;
        let base = self.offsets[self.offsets.len() - 1];
        let ends = Vector::collect(Type::I64, kept.offsets[1..].iter().map(|end| base + *end as i64));
        job.context.reserve(&mut self.offsets, count)?;
        self.offsets.extend_from_slice(ends.filter(run.get(keep), count).values());
        append_validity(&mut self.nulls, &run.get(self.valid).filter(run.get(keep), count));
        Ok(())
    }

    fn finish(mut self) -> Result<ArrayRef> {
        Ok(list_array(self.offsets.into(), self.items.finish()?, self.nulls.finish()))
    }
}
