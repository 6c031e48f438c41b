//! Orders rows by their dense ids, a level of a radix partition at a time.

use std::sync::Arc;

use segfuse_ir::{Result, Sink, Stage};
use segfuse_kernels::tuning::{PARTITION_BITS, SMALL_BUCKET_IDS, SMALL_BUCKET_ROWS, SMALL_BUCKET_ROWS_PER_ID};
use segfuse_kernels::{SizeClass, Utility};

use super::gather::Positions;
use super::group_ids::GroupIds;
use super::{Bindings, main_work};
use crate::Run;
use crate::driver::{Blocks, Buffer};
use crate::modules::{Loaded, Request};
use crate::run::address;
use crate::table::{LengthStatistics, Offsets, Values};

const LEVEL_NAMES: [&str; 4] = ["partition_levels_1", "partition_levels_2", "partition_levels_3", "partition_levels_4"];

/// Rows ordered by id.
pub(super) struct Partitioned {
    pub groups: Positions,
    pub offsets: Arc<Offsets>,
    pub payloads: Vec<Values>,
}

/// A stage that partitions by id, with what it runs on.
struct Levels<'a> {
    stage: &'a Stage,
    ids: &'a GroupIds<'a>,
    bindings: Bindings<'a>,
    loaded: Arc<Loaded>,
    status: [u64; 2],
}

/// Rows that a level has ordered by `id >> shift`.
struct Buckets {
    rows: Option<Buffer>,
    shift: usize,
    count: usize,
    ends: Buffer,
    /// Of the buckets' lengths.
    statistics: Buffer,
}

/// Where the last level writes.
struct Room {
    groups: Buffer,
    offsets: Buffer,
    payloads: Vec<Values>,
}

impl Run<'_> {
    /// Waits for the statistics of the groups' sizes.
    pub(super) fn order_by_id(&mut self, stage: &Stage, ids: &GroupIds, bindings: &Bindings) -> Result<Partitioned> {
        let (loaded, status) = (self.partition_module(stage, ids)?, self.status_for(&stage.program.faults)?);
        let levels =
            Levels { stage, ids, bindings: Bindings { parameters: &ids.parameters, ..*bindings }, loaded, status };
        let bits = ids.count.next_power_of_two().trailing_zeros() as usize;
        let count = bits.div_ceil(PARTITION_BITS).max(1);
        self.context.note_strategy(LEVEL_NAMES[count - 1]);

        let mut earlier = None;
        for left in (1..count).rev() {
            earlier = Some(self.level(&levels, earlier.as_ref(), bits * left / count, None)?);
        }
        if let Some(earlier) = earlier.as_ref().filter(|_| has_many_ids(ids)) {
            let lengths = self.read_lengths(&earlier.statistics)?;
            if lengths.longest <= SMALL_BUCKET_ROWS {
                return self.finish_small_buckets(&levels, earlier, lengths.elements as usize);
            }
        }
        let room = self.room(stage, ids.count.min(ids.input.rows), ids.input.rows)?;
        let last = self.level(&levels, earlier.as_ref(), 0, Some(&room))?;
        Ok(room.filled(self.read_lengths(&last.statistics)?))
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
        requests.extend(has_many_ids(ids).then_some(Request::SmallBuckets(stage)));
        requests.extend(unpacking.iter().map(|stage| Request::Stage(stage, SizeClass::SMALLEST)));
        let class = SizeClass::of_mean((ids.input.rows / ids.count) as u64);
        requests.extend(reader.iter().map(|stage| Request::Stage(stage, class)));
        Ok(self.modules(&requests)?.remove(0))
    }

    /// Orders the input, or the `earlier` level's rows, by `id >> shift`. The last level has a `room`.
    fn level(
        &mut self,
        levels: &Levels,
        earlier: Option<&Buckets>,
        shift: usize,
        room: Option<&Room>,
    ) -> Result<Buckets> {
        let (Loaded { module, kernels }, rows) = (&*levels.loaded, levels.ids.input.rows);
        let count = levels.ids.count.div_ceil(1 << shift);
        let (counters, statistics) = (self.zeroed(count, 8)?, self.zeroed(LengthStatistics::WORDS, 8)?);
        let target = room.is_none().then(|| self.allocate(rows, module.record_bytes)).transpose()?;

        let mut words = Vec::from(levels.status);
        words.extend([
            rows as u64,
            shift as u64,
            earlier.map_or(0, |earlier| earlier.shift as u64),
            counters.address(),
        ]);
        // The statistics start with the count of rows.
        words.extend(earlier.map_or([0; 2], |earlier| [address(earlier.rows.as_ref()), earlier.statistics.address()]));
        words.push(address(target.as_ref()));
        levels.append_arguments(&mut words, &levels.loaded, room);

        let tiles = rows.div_ceil(module.rows_per_block);
        self.launch(&kernels[0], Blocks::Independent(tiles.min(kernels[0].resident_blocks)), &words)?;
        self.place_buckets(&counters, count, room, &statistics)?;
        self.launch(&kernels[1], Blocks::Independent(tiles), &words)?;
        Ok(Buckets { rows: target, shift, count, ends: counters, statistics })
    }

    /// The last level, with no counter for each id. It waits before it allocates, so its room is exact.
    fn finish_small_buckets(&mut self, levels: &Levels, buckets: &Buckets, rows: usize) -> Result<Partitioned> {
        self.context.note_strategy("small_buckets");
        let loaded = self.module(Request::SmallBuckets(levels.stage))?;
        let (group_counts, statistics) = (self.allocate(buckets.count, 8)?, self.zeroed(LengthStatistics::WORDS, 8)?);
        let launch = |run: &mut Self, entry: usize, room: Option<&Room>| {
            let mut words = vec![address(buckets.rows.as_ref()), buckets.ends.address()];
            words.extend([buckets.count as u64, buckets.shift as u64, group_counts.address(), statistics.address()]);
            words.extend(Room::group_words(room));
            levels.append_arguments(&mut words, &loaded, room);
            let (kernel, blocks) = (&loaded.kernels[entry], buckets.count.div_ceil(loaded.module.rows_per_block));
            run.launch(kernel, Blocks::Independent(blocks.min(kernel.resident_blocks)), &words)
        };
        launch(self, 0, None)?;
        let unread = self.zeroed(LengthStatistics::WORDS, 8)?;
        self.place_buckets(&group_counts, buckets.count, None, &unread)?;
        let lengths = self.read_lengths(&statistics)?;
        let room = self.room(levels.stage, lengths.rows(), rows)?;
        launch(self, 1, Some(&room))?;
        Ok(room.filled(lengths))
    }

    fn place_buckets(
        &mut self,
        counters: &Buffer,
        count: usize,
        room: Option<&Room>,
        statistics: &Buffer,
    ) -> Result<()> {
        let [groups, offsets] = Room::group_words(room);
        let words = [counters.address(), count as u64, groups, offsets, statistics.address()];
        self.launch_scan(Utility::PlaceBuckets, count, &words)
    }

    fn room(&mut self, stage: &Stage, groups: usize, rows: usize) -> Result<Room> {
        let (program, mut payloads) = (&stage.program, Vec::new());
        if let Sink::Partition { payloads: items, .. } = &stage.sink {
            for item in items {
                payloads.push(self.allocate_values(program[item.value].ty, rows, !program.is_true(item.valid))?);
            }
        }
        Ok(Room { groups: self.allocate(groups, 8)?, offsets: self.allocate(groups + 1, 8)?, payloads })
    }
}

/// Whether counters for all ids would cost more than another look at the rows.
fn has_many_ids(ids: &GroupIds) -> bool {
    ids.count >= SMALL_BUCKET_IDS.max(ids.input.rows / SMALL_BUCKET_ROWS_PER_ID)
}

impl Levels<'_> {
    fn append_arguments(&self, words: &mut Vec<u64>, loaded: &Loaded, room: Option<&Room>) {
        self.bindings.append(words, &loaded.module, &self.ids.input, |words, output, field| {
            words.push(room.map_or(0, |room| room.payloads[output].address(field)));
        });
    }
}

impl Room {
    fn group_words(room: Option<&Self>) -> [u64; 2] {
        room.map_or([0; 2], |room| [room.groups.address(), room.offsets.address()])
    }

    fn filled(self, statistics: LengthStatistics) -> Partitioned {
        Partitioned {
            groups: Positions { buffer: self.groups, count: statistics.rows() },
            offsets: Arc::new(Offsets { buffer: self.offsets, statistics }),
            payloads: self.payloads,
        }
    }
}
