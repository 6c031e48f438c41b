//! Runs each kind of step on input of any size, by three means: a piece at a time, gathered into one where it fits,
//! and else [divided](divide) by key.

mod divide;
mod group;
mod join;
mod sort;
mod unnest;

use segfuse_ir::Sink;
use segfuse_planner::{Run, SideTable};

use super::table::cut;
use super::task::{Origin, Task};
use super::{Consumer, Encoded, Execution, Flow};
use crate::tuning::{FEW_BYTES, STREAMED_BYTES};

impl<'a> Execution<'a> {
    pub(super) fn stage(&mut self, origin: Origin<'a>, run: &'a Run, out: &mut Consumer<'_, 'a>) -> Flow {
        let mut task = Task::planned(origin, &run.stage);
        match &run.stage.sink {
            // Such a table would be made anew for each part, and longer each time.
            _ if run.tables.iter().any(SideTable::is_by_handle) && !self.relay.has(origin.step) => {
                let mut parts = vec![];
                self.read(run.input, &mut |_, part| {
                    parts.push(part);
                    Ok(())
                })?;
                let result = self.insist(&mut task, parts)?;
                out(self, result)
            }
            Sink::Rows(_) | Sink::Unnest { .. } => {
                self.read(run.input, &mut |this, part| this.piecewise(&mut task, part, out))
            }
            Sink::Total(_) => self.reduce(task, run, STREAMED_BYTES, out),
            Sink::HashAggregate { .. } => self.reduce(task, run, usize::MAX, out),
            Sink::Partition { keys, payloads } => self.partition(task, run, keys, payloads, out),
            Sink::Sort { keys, columns, offset, limit } => self.sort(task, run, keys, columns, (*offset, *limit), out),
        }
    }

    /// Runs `task` on `part`, in as many pieces as it takes. A piece for which there is no room is halved.
    pub(super) fn piecewise(&mut self, task: &mut Task, part: Encoded, out: &mut Consumer<'_, 'a>) -> Flow {
        let mut pending = vec![part];
        while let Some(piece) = pending.pop() {
            let (rows, bytes) = (piece.rows(), piece.bytes());
            if rows <= 1 {
                self.on_one_row(task, piece, out)?;
                task.rows_before += rows;
                continue;
            }
            let mut room = match (task.origin.on_gpu, piece.is_on_device()) {
                // What is on the GPU already is simply tried.
                (true, true) => bytes,
                (true, false) => self.budget.for_stage(bytes.min(STREAMED_BYTES), true),
                (false, _) => self.budget.for_stage(bytes, false),
            };
            let mut input = vec![piece];
            let result = if bytes <= room {
                room = bytes.div_ceil(2);
                self.attempt(task, &mut input)?
            } else {
                None
            };
            let Some(result) = result else {
                let chunks = self.download_all(&mut input)?.to_vec();
                pending
                    .extend(cut(chunks, room).into_iter().rev().map(|chunks| Encoded::host(&input[0].types, chunks)));
                continue;
            };
            drop(input);
            task.rows_before += rows;
            out(self, result)?;
        }
        Ok(())
    }

    /// Runs `task` on the whole result of `input`, if that has at most `most` bytes and fits, and says whether it did.
    /// If not, all of that result goes to `overflow`.
    fn whole_or(
        &mut self,
        task: &mut Task,
        (input, most): (usize, usize),
        out: &mut Consumer<'_, 'a>,
        overflow: &mut Consumer<'_, 'a>,
    ) -> Flow<bool> {
        let Some(mut parts) = self.gather(task.origin, (input, most), overflow)? else { return Ok(false) };
        match self.attempt(task, &mut parts)? {
            Some(result) => {
                drop(parts);
                out(self, result).map(|()| true)
            }
            None => {
                task.shrink_below(&parts);
                parts.into_iter().try_for_each(|part| overflow(self, part)).map(|()| false)
            }
        }
    }

    /// The parts of the result of `input`, if it has at most `most` bytes and one stage may take them at once. If not,
    /// they all go to `overflow`.
    fn gather(
        &mut self,
        Origin { on_gpu, .. }: Origin,
        (input, most): (usize, usize),
        overflow: &mut Consumer<'_, 'a>,
    ) -> Flow<Option<Vec<Encoded>>> {
        let (mut gathered, mut bytes) = ((!self.relay.passes_on(input)).then(Vec::<Encoded>::new), 0);
        self.read(input, &mut |this, part| {
            let Some(parts) = &mut gathered else { return overflow(this, part) };
            bytes += part.bytes();
            parts.push(part);
            match &mut parts[..] {
                [only] if on_gpu && only.is_on_device() => Ok(()),
                _ if bytes > most || this.budget.for_stage(bytes, on_gpu) < bytes => {
                    gathered.take().into_iter().flatten().try_for_each(|part| overflow(this, part))
                }
                // Uploading these overlaps with making the next.
                [.., previous, last] if on_gpu && last.bytes() > FEW_BYTES => {
                    Ok([previous, last].into_iter().try_for_each(|part| this.upload_ahead(part))?)
                }
                _ => Ok(()),
            }
        })?;
        Ok(gathered)
    }
}
