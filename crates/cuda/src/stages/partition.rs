//! Makes a segment of each group, by a radix partition of the rows' dense ids.

use std::sync::Arc;

use segfuse_ir::{Nullable, Op, Output, Program, Result, Sink, Stage};
use segfuse_kernels::MAX_PAYLOAD_BYTES;

use super::gather::Positions;
use super::group_ids::IdProgram;
use super::levels::Partitioned;
use super::{Bindings, never_null, reopen};
use crate::table::{Column, LengthStatistics, Offsets};
use crate::{DeviceTable, Run};

impl Run<'_> {
    pub(super) fn partition(
        &mut self,
        stage: &Stage,
        keys: &[Nullable],
        payloads: &[Nullable],
        bindings: &Bindings,
        input: &DeviceTable,
    ) -> Result<DeviceTable> {
        if keys.is_empty() {
            let kept = self.execute(&whole_table(stage, payloads)?, bindings, input)?;
            return self.as_one_segment(kept);
        }
        let (program, ids) = self.group_ids(stage, keys, bindings, input)?;
        let Partitioned { groups, offsets, payloads: mut values } =
            self.order_by_id(&by_id(stage, program, payloads)?, &ids, bindings)?;
        if is_wide(&stage.program, payloads) {
            self.context.note_strategy("wide_payload");
            let rows = Positions { buffer: values[0].data.clone(), count: offsets.statistics.elements as usize };
            let computed = self.evaluate(reopen(stage), payloads, bindings, input)?;
            values = self.gather(&computed, &rows)?.columns.into_iter().map(|column| column.values).collect();
        }
        let mut columns = self.keys_of(&ids, &groups)?;
        columns.extend(values.into_iter().map(|values| Column::list(offsets.clone(), None, values)));
        Ok(DeviceTable { rows: groups.count, columns })
    }

    /// One row, whose lists are the table's flat columns.
    pub(super) fn as_one_segment(&mut self, table: DeviceTable) -> Result<DeviceTable> {
        let rows = table.rows as u64;
        let offsets =
            Arc::new(Offsets { buffer: self.upload_words(&[0, rows])?, statistics: LengthStatistics::of([rows]) });
        let columns = table.columns.into_iter().map(|column| Column::list(offsets.clone(), None, column.values));
        Ok(DeviceTable { rows: 1, columns: columns.collect() })
    }
}

/// The payloads of the kept rows, as flat columns.
pub(super) fn whole_table(stage: &Stage, payloads: &[Nullable]) -> Result<Stage> {
    reopen(stage).finish(stage.keep, Sink::Rows(payloads.iter().copied().map(Output::Flat).collect()))
}

/// Whether rows are too wide to move through shared memory, so that their numbers go instead.
fn is_wide(program: &Program, payloads: &[Nullable]) -> bool {
    let bytes = payloads.iter().map(|item| program[item.value].ty.bytes() + usize::from(!program.is_true(item.valid)));
    bytes.sum::<usize>() > MAX_PAYLOAD_BYTES
}

/// The stage that partitions by id.
pub(super) fn by_id(stage: &Stage, IdProgram { mut builder, id }: IdProgram, payloads: &[Nullable]) -> Result<Stage> {
    let mut payloads = payloads.to_vec();
    if is_wide(&stage.program, &payloads) {
        let row = builder.add(Op::Row);
        payloads = vec![never_null(&mut builder, row)];
    }
    builder.finish(stage.keep, Sink::Partition { keys: vec![id], payloads })
}
