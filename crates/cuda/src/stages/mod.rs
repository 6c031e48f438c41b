//! Runs each kind of stage. Whatever can be said as a segment program is: the other kinds derive programs from their
//! own, and add only the kernels that move rows.

mod aggregate;
mod bindings;
mod bounds;
mod extents;
mod gather;
mod group_ids;
mod join;
mod key_table;
mod levels;
mod partition;
mod rows;
mod segments;
mod sort;

pub(crate) use bindings::Bindings;
pub use join::DeviceIndex;
use segfuse_ir::{Builder, Nullable, Output, Result, Sink, Stage, Value};
use segfuse_kernels::{SizeClass, Target};

use self::sort::Ordering;
use crate::modules::Request;
use crate::{DeviceTable, Run};

impl Run<'_> {
    pub(crate) fn execute(&mut self, stage: &Stage, bindings: &Bindings, input: &DeviceTable) -> Result<DeviceTable> {
        match &stage.sink {
            Sink::Rows(columns) => self.rows(stage, columns, bindings, input),
            Sink::Unnest { over, columns } => self.unnest(stage, *over, columns, bindings, input),
            Sink::Total(_) => self.segments(stage, bindings, input),
            Sink::Partition { keys, payloads } => self.partition(stage, keys, payloads, bindings, input),
            Sink::HashAggregate { keys, reductions } => self.aggregate(stage, keys, reductions, bindings, input),
            Sink::Sort { keys, columns, offset, limit } => {
                let window = *offset..limit.map_or(u64::MAX, |limit| offset.saturating_add(limit));
                self.sort(Ordering { stage, keys, columns, is_limited: limit.is_some() }, window, bindings, input)
            }
        }
    }

    /// Computes `values`, which belong to the program in `builder`, for every row.
    fn evaluate(
        &mut self,
        mut builder: Builder,
        values: &[Nullable],
        bindings: &Bindings,
        input: &DeviceTable,
    ) -> Result<DeviceTable> {
        let stage = every_row(&mut builder, values.iter().copied().map(Output::Flat).collect())?;
        self.execute(&stage, bindings, input)
    }
}

/// A builder that goes on from a stage's program.
fn reopen(stage: &Stage) -> Builder {
    stage.program.clone().into()
}

fn every_row(builder: &mut Builder, columns: Vec<Output>) -> Result<Stage> {
    let keep = builder.bool(true);
    builder.finish(keep, Sink::Rows(columns))
}

fn never_null(builder: &mut Builder, value: Value) -> Nullable {
    Nullable { value, valid: builder.bool(true) }
}

/// The derived stage whose kernels do the main work of `stage`, if its keys are dense.
fn main_work(stage: &Stage) -> Result<Stage> {
    Ok(match &stage.sink {
        Sink::Rows(columns) => rows::unfiltered(stage, columns)?.into_owned(),
        Sink::Unnest { over, columns } => rows::as_lists(stage, *over, columns)?,
        Sink::Total(_) => stage.clone(),
        Sink::Partition { keys, payloads } if keys.is_empty() => partition::whole_table(stage, payloads)?,
        Sink::Partition { keys, payloads } => {
            partition::by_id(stage, group_ids::assuming_dense(stage, keys), payloads)?
        }
        Sink::HashAggregate { keys, reductions } => {
            aggregate::by_id(stage, group_ids::assuming_dense(stage, keys), reductions)?
        }
        Sink::Sort { keys, columns, limit, .. } => {
            Ordering { stage, keys, columns, is_limited: limit.is_some() }.program(limit.is_some())?
        }
    })
}

/// The generated CUDA that does the main work of `stage`, in every size class: names and texts. Needs no GPU.
pub fn sources(stage: &Stage) -> Result<Vec<(String, String)>> {
    if stage.cpu_only().is_some() {
        return Ok(Vec::new());
    }
    let main = main_work(stage)?;
    let source = |class| Request::Stage(&main, class).emit(Target::PORTABLE).source;
    Ok(match stage.sink {
        Sink::Sort { .. } => vec![(SizeClass::GRID.name().into(), source(SizeClass::GRID))],
        _ if matches!(main.sink, Sink::Partition { .. }) => vec![
            (stage.kind().into(), source(SizeClass::SMALLEST)),
            ("small_buckets".into(), Request::SmallBuckets(&main).emit(Target::PORTABLE).source),
        ],
        _ if main.program.domains().len() == 0 => vec![(stage.kind().into(), source(SizeClass::SMALLEST))],
        _ => SizeClass::all().map(|class| (class.name().into(), source(class))).collect(),
    })
}
