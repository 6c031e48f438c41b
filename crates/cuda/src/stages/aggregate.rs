//! Aggregates that merge: one state for each dense id, and no segments.

use segfuse_ir::{Nullable, Reduction, Result, Sink, Stage};
use segfuse_kernels::{SizeClass, Utility};

use super::Bindings;
use super::group_ids::IdProgram;
use crate::driver::{Blocks, Kernel};
use crate::modules::Request;
use crate::table::{Column, Values};
use crate::{DeviceTable, Run};

impl Run<'_> {
    pub(super) fn aggregate(
        &mut self,
        stage: &Stage,
        keys: &[Nullable],
        reductions: &[Reduction],
        bindings: &Bindings,
        input: &DeviceTable,
    ) -> Result<DeviceTable> {
        let (program, ids) = self.group_ids(stage, keys, bindings, input)?;
        let by_id = by_id(stage, program, reductions)?;
        let loaded = self
            .modules(&[Request::Stage(&by_id, SizeClass::SMALLEST), Request::Utility(Utility::KeptPositions)])?
            .remove(0);
        let (module, kernels) = (&loaded.module, &loaded.kernels);
        let (states, occupied) = (self.allocate(ids.count, module.record_bytes)?, self.allocate(ids.count, 1)?);
        let (status, bindings) =
            (self.status_for(&by_id.program.faults)?, Bindings { parameters: &ids.parameters, ..*bindings });
        let launch = |run: &mut Self, kernel: &Kernel, count: usize, groups: [u64; 2], results: &[Values]| {
            let mut words = Vec::from(status);
            words.extend([input.rows as u64, ids.count as u64, states.address(), occupied.address()]);
            words.extend(groups);
            bindings.append(&mut words, module, &ids.input, |words, output, field| {
                words.push(results.get(output).map_or(0, |values| values.address(field)));
            });
            run.launch(
                kernel,
                Blocks::Independent(count.div_ceil(module.rows_per_block).min(kernel.resident_blocks)),
                &words,
            )
        };

        launch(self, &kernels[0], ids.count, [0; 2], &[])?;
        launch(self, &kernels[1], input.rows, [0; 2], &[])?;
        let groups = self.kept_positions(&occupied, ids.count, ids.count.min(input.rows))?;
        let types = stage.output_types().split_off(keys.len());
        let results = types
            .iter()
            .map(|ty| self.allocate_values(ty.element(), groups.count, false))
            .collect::<Result<Vec<_>>>()?;
        launch(self, &kernels[2], groups.count, [groups.buffer.address(), groups.count as u64], &results)?;

        let mut columns = self.keys_of(&ids, &groups)?;
        columns.extend(results.into_iter().map(Column::flat));
        Ok(DeviceTable { rows: groups.count, columns })
    }
}

/// The stage that aggregates by id.
pub(super) fn by_id(stage: &Stage, IdProgram { builder, id }: IdProgram, reductions: &[Reduction]) -> Result<Stage> {
    builder.finish(stage.keep, Sink::HashAggregate { keys: vec![id], reductions: reductions.to_vec() })
}
