//! Makes a segment of each group, by a radix partition of the rows' dense ids.

use std::sync::Arc;

use segfuse_ir::{Nullable, Op, Output, Program, Result, Sink, Stage};
use segfuse_kernels::tuning::PARTITION_BITS;
use segfuse_kernels::{MAX_PAYLOAD_BYTES, SizeClass, Utility};

use super::gather::Positions;
use super::group_ids::{GroupIds, IdProgram};
use super::{Bindings, main_work, never_null, reopen};
use crate::driver::{Blocks, Buffer};
use crate::modules::{Loaded, Request};
use crate::run::address;
use crate::table::{Column, LengthStatistics, Offsets, Values};
use crate::{DeviceTable, Run};

const LEVEL_NAMES: [&str; 4] = ["partition_levels_1", "partition_levels_2", "partition_levels_3", "partition_levels_4"];

/// Rows ordered by id.
struct Partitioned {
    groups: Positions,
    offsets: Arc<Offsets>,
    payloads: Vec<Values>,
}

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

    /// If it is new, so are those that follow it. They compile beside it, the reader's for groups of the mean size.
    fn partition_module(&mut self, stage: &Stage, ids: &GroupIds) -> Result<Arc<Loaded>> {
        let own = Request::Stage(stage, SizeClass::SMALLEST);
        if self.gpu.modules().is_loaded(own) {
            return self.module(own);
        }
        let is_reader = |reader: &&Stage| reader.cpu_only().is_none() && reader.program.domains().len() > 0;
        let (unpacking, reader) = (ids.unpacking()?, self.expected.filter(is_reader).map(main_work).transpose()?);
        let mut requests = vec![own, Request::Utility(Utility::PlaceBuckets)];
        requests.extend(unpacking.iter().map(|stage| Request::Stage(stage, SizeClass::SMALLEST)));
        let class = SizeClass::of((ids.input.rows / ids.count) as u64);
        requests.extend(reader.iter().map(|stage| Request::Stage(stage, class)));
        Ok(self.modules(&requests)?.remove(0))
    }

    /// Waits for the statistics of the groups' sizes.
    fn order_by_id(&mut self, stage: &Stage, ids: &GroupIds, bindings: &Bindings) -> Result<Partitioned> {
        let (program, rows) = (&stage.program, ids.input.rows);
        let loaded = self.partition_module(stage, ids)?;
        let (module, count_buckets, scatter_rows) = (&loaded.module, &loaded.kernels[0], &loaded.kernels[1]);
        let payloads = match &stage.sink {
            Sink::Partition { payloads, .. } => payloads.as_slice(),
            _ => &[],
        };
        let allocate = |run: &mut Self| -> Result<Vec<_>> {
            payloads
                .iter()
                .map(|item| run.allocate_values(program[item.value].ty, rows, !program.is_true(item.valid)))
                .collect()
        };
        let (groups, offsets) = (self.allocate(ids.count.min(rows), 8)?, self.allocate(ids.count.min(rows) + 1, 8)?);
        let (status, bindings) =
            (self.status_for(&program.faults)?, Bindings { parameters: &ids.parameters, ..*bindings });
        let tiles = rows.div_ceil(module.rows_per_block);

        let bits = ids.count.next_power_of_two().trailing_zeros() as usize;
        let levels = bits.div_ceil(PARTITION_BITS).max(1);
        self.context.note_strategy(LEVEL_NAMES[levels - 1]);
        let shift_after = |levels_done: usize| (bits * (levels - levels_done) / levels) as u64;
        let (mut source, mut statistics, mut values): (Option<Buffer>, _, _) = (None, self.zeroed(0, 8)?, Vec::new());
        for level in 1..=levels {
            let is_last = level == levels;
            let buckets = ids.count.div_ceil(1 << shift_after(level));
            let counters = self.zeroed(buckets, 8)?;
            let target = (!is_last).then(|| self.allocate(rows, module.record_bytes)).transpose()?;
            if is_last {
                values = allocate(self)?;
            }
            let mut words = Vec::from(status);
            words.extend([rows as u64, shift_after(level), shift_after(level - 1), counters.address()]);
            // The statistics start with the count of rows.
            words.extend([address(source.as_ref()), statistics.address(), address(target.as_ref())]);
            bindings.append(&mut words, module, &ids.input, |words, output, field| {
                words.push(values.get(output).map_or(0, |values: &Values| values.address(field)));
            });

            self.launch(count_buckets, Blocks::Independent(tiles.min(count_buckets.resident_blocks)), &words)?;
            let placed = self.zeroed(LengthStatistics::WORDS, 8)?;
            let [groups, offsets] = [&groups, &offsets].map(|buffer| address(is_last.then_some(buffer)));
            self.launch_scan(
                Utility::PlaceBuckets,
                buckets,
                &[counters.address(), buckets as u64, groups, offsets, placed.address()],
            )?;
            self.launch(scatter_rows, Blocks::Independent(tiles), &words)?;
            (source, statistics) = (target, placed);
        }
        let statistics = LengthStatistics::from_words(&self.read_words(&statistics)?);
        let groups = Positions { buffer: groups, count: statistics.rows() };
        Ok(Partitioned { groups, offsets: Arc::new(Offsets { buffer: offsets, statistics }), payloads: values })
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
