//! ORDER BY and LIMIT.

use segfuse_ir::{Builder, Nullable, Output, Result, Sink, Stage, Value};
use segfuse_planner::Run;

use super::divide::{Division, Keyed};
use crate::execute::stages;
use crate::execute::store::Store;
use crate::execute::task::{Origin, Task, get_or_try_insert};
use crate::execute::{Consumer, Encoded, Execution, Flow, Stop};
use crate::tuning::STREAMED_BYTES;

/// The rows of a table that an OFFSET and a LIMIT have yet to skip, and then to take.
struct Window {
    step: usize,
    skipped: u64,
    taken: u64,
}

impl<'a> Execution<'a> {
    pub(super) fn sort(
        &mut self,
        task: Task<'a>,
        run: &Run,
        keys: &[Value],
        columns: &[usize],
        (offset, limit): (u64, Option<u64>),
        out: &mut Consumer<'_, 'a>,
    ) -> Flow {
        let step = task.origin.step;
        let window = Window { step, skipped: offset, taken: limit.unwrap_or(u64::MAX) };
        let top = limit.map(|limit| limit.saturating_add(offset));
        let flow = match keys {
            [] => self.limit(task, run, columns, window, top, out),
            _ => self.order(task, run, keys, columns, (window, top), out),
        };
        if matches!(flow, Err(Stop::Enough(stopper)) if stopper == step) { Ok(()) } else { flow }
    }

    /// Stops its input as soon as it has the `top` rows.
    fn limit(
        &mut self,
        mut task: Task<'a>,
        run: &Run,
        columns: &[usize],
        mut window: Window,
        top: Option<u64>,
        out: &mut Consumer<'_, 'a>,
    ) -> Flow {
        if window.skipped == 0 {
            let mut pass = |this: &mut Self, part| this.pass(&mut window, part, out);
            return self.read(run.input, &mut |this, part| this.piecewise(&mut task, part, &mut pass));
        }
        // The stage skips rows without a copy to the host, but only if it sees them all.
        let sink = Sink::Sort { keys: vec![], columns: columns.to_vec(), offset: 0, limit: top };
        let mut first = Task::derived(task.origin, Stage { sink, ..run.stage.clone() });
        let gathered = self.gather(task.origin, (run.input, STREAMED_BYTES), &mut |this, part| {
            this.piecewise(&mut first, part, &mut |this, part| this.pass(&mut window, part, out))
        })?;
        let Some(parts) = gathered else { return Ok(()) };
        let result = self.insist(&mut task, parts)?;
        out(self, result)
    }

    /// Of input that does not fit, the keys are computed first, and only each piece's `top` rows are kept.
    fn order(
        &mut self,
        mut task: Task<'a>,
        run: &Run,
        keys: &[Value],
        columns: &[usize],
        (mut window, top): (Window, Option<u64>),
        out: &mut Consumer<'_, 'a>,
    ) -> Flow {
        let (origin, mut tasks, mut store) = (task.origin, None, Store::default());
        let is_done = self.whole_or(&mut task, (run.input, usize::MAX), out, &mut |this, part| {
            let (rows, best) = get_or_try_insert(&mut tasks, || keyed_rows(origin, &run.stage, keys, columns, top))?;
            this.piecewise(rows, part, &mut |this, part| match top.is_some_and(|top| top < part.rows() as u64 / 2) {
                true => this.piecewise(best, part, &mut |this, part| Ok(this.store(&mut store, part)?)),
                false => Ok(this.store(&mut store, part)?),
            })
        })?;
        if is_done {
            return Ok(());
        }
        let task = task.followed_by(stages::sort(&store.types, keys.len(), keys.len(), top)?);
        let mut keyed = Keyed { task, keys: keys.len(), division: Division::Ranges };
        self.divide(&mut keyed, store, 0, &mut |this, part| this.pass(&mut window, part, out))
    }

    /// Hands `out` the rows of `part` that are in the window.
    fn pass(&mut self, window: &mut Window, mut part: Encoded, out: &mut Consumer<'_, 'a>) -> Flow {
        if window.skipped == 0 && window.taken >= part.rows() as u64 {
            window.taken -= part.rows() as u64;
        } else {
            let types = part.types.clone();
            let chunks = self.download(part)?.into_iter().map(|chunk| {
                let skipped = window.skipped.min(chunk.rows as u64);
                let taken = window.taken.min(chunk.rows as u64 - skipped);
                (window.skipped, window.taken) = (window.skipped - skipped, window.taken - taken);
                chunk.slice(skipped as usize..(skipped + taken) as usize)
            });
            part = Encoded::host(&types, chunks.filter(|chunk| chunk.rows > 0).collect());
        }
        out(self, part)?;
        if window.taken == 0 { Err(Stop::Enough(window.step)) } else { Ok(()) }
    }
}

/// What puts the keys of the kept rows in front of their `columns`, and what keeps the `top` of such rows.
fn keyed_rows<'a>(
    origin: Origin<'a>,
    stage: &Stage,
    keys: &[Value],
    columns: &[usize],
    top: Option<u64>,
) -> Result<(Task<'a>, Task<'a>)> {
    let mut builder = Builder::from(stage.program.clone());
    let valid = builder.bool(true);
    let keyed = keys.iter().map(|value| Output::Flat(Nullable { value: *value, valid }));
    let rows =
        builder.finish(stage.keep, Sink::Rows(keyed.chain(columns.iter().copied().map(Output::Carried)).collect()))?;
    let best = stages::sort(&rows.output_types(), keys.len(), 0, top)?;
    Ok((Task::derived(origin.on_cpu(), rows), Task::derived(origin, best)))
}
