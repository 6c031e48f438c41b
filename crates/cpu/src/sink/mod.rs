//! Turns a program's values into a table, in a module for each kind of [`Sink`](segfuse_ir::Sink).

pub mod aggregate;
pub mod partition;
pub mod rows;
pub mod sort;
pub mod total;
pub mod whole;

use segfuse_ir::{Nullable, Result, Value};

use crate::data::{FlatBuilder, Vector};
use crate::eval::Job;

/// The value and the validity of each column.
fn parts(columns: &[Nullable]) -> impl Iterator<Item = Value> {
    columns.iter().flat_map(|column| [column.value, column.valid])
}

fn builders(job: &Job, columns: &[Nullable], capacity: usize) -> Result<Vec<FlatBuilder>> {
    columns.iter().map(|column| FlatBuilder::new(job.program[column.value].ty, capacity, job.context)).collect()
}

/// Appends a value and a validity from `parts` to each builder.
fn append_parts(job: &Job, builders: &mut [FlatBuilder], parts: &[Vector]) -> Result<()> {
    builders
        .iter_mut()
        .zip(parts.chunks(2))
        .try_for_each(|(builder, part)| builder.append(&part[0], &part[1], job.context))
}
