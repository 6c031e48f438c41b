//! Turns a program's values into a table, in a module for each kind of [`Sink`](segfuse_ir::Sink).

pub mod aggregate;
pub mod partition;
pub mod rows;
pub mod sort;
pub mod total;
pub mod whole;

use arrow::array::ArrayRef;
use segfuse_ir::{Nullable, Result, Type, Value};

use crate::data::{Buffer, FlatBuilder, Vector, flat_array, null_buffer};
use crate::eval::Job;

/// The value and the validity of each column.
fn parts(columns: &[Nullable]) -> impl Iterator<Item = Value> {
    columns.iter().flat_map(|column| [column.value, column.valid])
}

/// The value of `column`, and its validity unless that is always true.
fn stored_parts(job: &Job, column: Nullable) -> impl Iterator<Item = Value> {
    [Some(column.value), (!job.program.is_true(column.valid)).then_some(column.valid)].into_iter().flatten()
}

/// The array of `column`, whose [`stored_parts`] are the next of `buffers`.
fn nullable_array(job: &Job, column: Nullable, buffers: &mut impl Iterator<Item = Buffer>) -> Result<ArrayRef> {
    let mut own = buffers.take(stored_parts(job, column).count());
    let values = own.next().unwrap_or_default();
    let nulls = own.next().and_then(|valid| null_buffer(&Vector::owned(Type::Bool, valid)));
    flat_array(job.program[column.value].ty, values, nulls)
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
