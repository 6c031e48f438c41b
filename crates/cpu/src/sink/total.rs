//! One row of totals. Pieces are merged in order, so a float total does not depend on timing or on the threads.

use std::slice;

use segfuse_ir::{Chunk, Nullable, Op, Reduction, Result, Value};

use super::{append_parts, builders, parts};
use crate::data::FlatBuilder;
use crate::eval::{Job, Run};
use crate::parallel;
use crate::reduce::{States, reduction_items, states_of};

pub fn run(job: &Job, columns: &[Nullable]) -> Result<Vec<Chunk>> {
    let totals = job.program.nodes().filter_map(|(value, node)| match node.op {
        Op::Total(reduction) => Some((value, reduction)),
        _ => None,
    });
    let (values, reductions): (Vec<Value>, Vec<Reduction>) = totals.unzip();
    let results = reduce_input(job, &reductions)?.into_iter().map(|states| states.results());
    let run = Run::of_totals(job, values.into_iter().zip(results).collect(), &job.schedule(parts(columns)))?;

    let mut builders = builders(job, columns, 1)?;
    append_parts(job, &mut builders, &parts(columns).map(|part| run.get(part).clone()).collect::<Vec<_>>())?;
    Ok(vec![Chunk { rows: 1, columns: builders.into_iter().map(FlatBuilder::finish).collect::<Result<_>>()? }])
}

/// One state for each reduction.
fn reduce_input(job: &Job, reductions: &[Reduction]) -> Result<Vec<Box<dyn States>>> {
    let schedule = job.schedule(reductions.iter().flat_map(|reduction| reduction.operands()));
    let empty = || -> Result<Vec<_>> {
        let states = reductions.iter().map(|reduction| states_of(reduction.reducer, job.program[reduction.value].ty));
        states.map(|mut states| states.grow(1, job.context).map(|()| states)).collect()
    };
    let partials = parallel::map(&job.pieces, |piece| {
        let mut partials = empty()?;
        for run in job.runs(slice::from_ref(piece), &schedule) {
            let run = run?;
            for (states, reduction) in partials.iter_mut().zip(reductions) {
                let items = reduction_items(job.program, *reduction, |value| Ok(run.get(value).clone()))?;
                states.add_segments(&[0, run.len()], &items);
            }
        }
        Ok(partials)
    });
    let mut totals = empty()?;
    for partials in partials? {
        totals.iter_mut().zip(partials).for_each(|(total, partial)| total.merge(&*partial, &mut (0..1)));
    }
    Ok(totals)
}
