//! Runs stages on the CPU.
//!
//! Internal to segfuse: any release may change this crate.
//!
//! `eval` interprets a program a vector at a time, and `sink` turns its values into a table; `join` pairs the rows
//! of two, and `deal` divides one by key. They rest on `data` (vectors and their kernels), `reduce`, `order` (sorting and selecting), `group` and `simd`.

mod data;
mod deal;
mod eval;
mod group;
mod join;
mod order;
mod parallel;
mod reduce;
mod simd;
mod sink;
mod slide;
mod tuning;

use arrow::array::ArrayRef;
use segfuse_ir::{Chunk, Context, GroupTop, Result, Scalar, Sink, Stage};

pub use self::data::concatenate;
pub use self::deal::{BUCKETS, KeyColumns, KeyRow, Route};
pub use self::join::JoinIndex;

/// Runs `stage` over `input` on the current rayon pool. No chunk of the result is empty.
pub fn run(
    stage: &Stage,
    parameters: &[Scalar],
    tables: &[ArrayRef],
    input: &[Chunk],
    context: &Context,
) -> Result<Vec<Chunk>> {
    run_for_top(stage, None, parameters, tables, input, context)
}

/// As [`run`], where only a `top` of each group is wanted if the stage is a partition.
pub fn run_for_top(
    stage: &Stage,
    top: Option<GroupTop>,
    parameters: &[Scalar],
    tables: &[ArrayRef],
    input: &[Chunk],
    context: &Context,
) -> Result<Vec<Chunk>> {
    context.proceed()?;
    let (job, keep) = (&eval::Job::new(&stage.program, parameters, tables, input, context)?, stage.keep);
    let mut chunks = match &stage.sink {
        Sink::Rows(columns) => sink::rows::segments(job, keep, columns),
        Sink::Unnest { over, columns } => sink::rows::elements(job, keep, *over, columns),
        Sink::Total(columns) => sink::total::run(job, columns),
        Sink::Partition { keys, payloads } if keys.is_empty() => sink::whole::run(job, keep, payloads),
        Sink::Partition { keys, payloads } => sink::partition::run(job, keep, keys, payloads, top),
        Sink::HashAggregate { keys, reductions } => sink::aggregate::run(job, keep, keys, reductions),
        Sink::Sort { keys, columns, offset, limit } => sink::sort::run(job, keep, keys, columns, *offset, *limit),
    }?;
    chunks.retain(|chunk| chunk.rows > 0);
    Ok(chunks)
}
