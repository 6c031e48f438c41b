//! The rows of one generated list, such as `FROM range(n)`, a stretch at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use segfuse_ir::{Chunk, Elements, Result, Stage};

use crate::execute::stages;
use crate::execute::task::Task;
use crate::execute::{Consumer, Encoded, Execution, Flow};
use crate::tuning::STREAMED_BYTES;

impl<'a> Execution<'a> {
    /// Runs `task` on a table of at most one row, which cannot be cut. What the row generates still can.
    pub(super) fn on_one_row(&mut self, task: &mut Task, row: Encoded, out: &mut Consumer<'_, 'a>) -> Flow {
        let generator = task.stage().and_then(|stage| Some((stage, stages::generated(stage)?)));
        if let (Some((stage, over)), [chunk @ Chunk { rows: 1, .. }]) = (generator, row.host_chunks()) {
            let len = self.generated_len(task, stage, over, &row)?;
            let width = stage.output_types().iter().map(|ty| ty.element().bytes()).sum::<usize>().max(1);
            let room = self.budget.for_stage(len.saturating_mul(width).min(STREAMED_BYTES), task.origin.on_gpu);
            let most = (room / width).max(1);
            if len > most {
                let stretch = stages::stretch(stage, over)?;
                let (types, mut part) = (stretch.program.columns.clone(), Task::derived(task.origin, stretch));
                part.rows_before = task.rows_before;
                return (0..len).step_by(most).try_for_each(|first| {
                    let ends = [first, most.min(len - first)];
                    let ends = ends.map(|end| Arc::new(Int64Array::from_value(end as i64, 1)) as ArrayRef);
                    let input = Chunk { rows: 1, columns: [&chunk.columns[..], &ends].concat() };
                    let result = self.insist(&mut part, vec![Encoded::host(&types, vec![input])])?;
                    out(self, result)
                });
            }
        }
        let result = self.insist(task, vec![row])?;
        out(self, result)
    }

    fn generated_len(&mut self, task: &Task, stage: &Stage, over: Elements, row: &Encoded) -> Result<usize> {
        let lengths = self.aside(task, &stages::lengths(stage, over)?, row.clone())?;
        Ok(lengths.iter().map(|chunk| chunk.columns[0].as_primitive::<Int64Type>().value(0).max(0) as usize).sum())
    }
}
