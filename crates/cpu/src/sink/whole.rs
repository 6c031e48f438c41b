//! A partition with no keys: the whole input as one segment.

use std::slice;

use arrow::array::ArrayRef;
use segfuse_ir::{Chunk, Nullable, Op, Part, Result, Value};

use super::{nullable_array, stored_parts};
use crate::data::{Buffer, list_array, split_by_lengths};
use crate::eval::Job;
use crate::parallel;

pub fn run(job: &Job, keep: Value, payloads: &[Nullable]) -> Result<Vec<Chunk>> {
    let counts = kept_counts(job, keep)?;
    let total: usize = counts.iter().sum();
    let list = |payload: &Nullable| {
        let items = match unchanged(job, *payload).filter(|column| column.len() == total) {
            Some(column) => column.clone(),
            None => {
                let buffers = stored_parts(job, *payload).map(|part| collect(job, keep, &counts, part));
                nullable_array(job, *payload, &mut buffers.collect::<Result<Vec<_>>>()?.into_iter())?
            }
        };
        Ok(list_array(vec![0, total as i64].into(), items, None))
    };
    Ok(vec![Chunk { rows: 1, columns: payloads.iter().map(list).collect::<Result<_>>()? }])
}

/// The input column that `payload` merely reads, if one chunk holds all of it.
fn unchanged<'a>(job: &Job<'a>, payload: Nullable) -> Option<&'a ArrayRef> {
    let ([chunk], &Op::Column { column, part: Part::Value }) = (job.input, &job.program[payload.value].op) else {
        return None;
    };
    let array = &chunk.columns[column];
    let same_validity = job.program[payload.valid].op == Op::Column { column, part: Part::Valid }
        || job.program.is_true(payload.valid) && array.null_count() == 0;
    same_validity.then_some(array)
}

/// How many rows of each piece are kept.
fn kept_counts(job: &Job, keep: Value) -> Result<Vec<usize>> {
    let schedule = job.schedule([keep]);
    let count = |piece| job.runs(slice::from_ref(piece), &schedule).map(|run| Ok(run?.get(keep).count())).sum();
    parallel::map(&job.pieces, count)
}

/// `value` in every kept row.
fn collect(job: &Job, keep: Value, counts: &[usize], value: Value) -> Result<Buffer> {
    let (schedule, width) = (job.schedule([keep, value]), job.program[value].ty.bytes());
    let mut buffer = Buffer::new(counts.iter().sum::<usize>() * width, job.context)?;
    let parts = split_by_lengths(buffer.values_mut::<u8>(), counts.iter().map(|count| count * width));
    parallel::map(job.pieces.iter().zip(parts), |(piece, mut rest)| {
        job.runs(slice::from_ref(piece), &schedule).try_for_each(|run| {
            let run = run?;
            let out = rest.split_off_mut(..run.get(keep).count() * width).expect("the rows were counted");
            run.get(value).write_filtered(run.get(keep), out);
            Ok(())
        })
    })?;
    Ok(buffer)
}
