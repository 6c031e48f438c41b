//! Every tuning value of the GPU backend, each with its reason. They reach CUDA code as `tuning.cuh`.

/// How one on-chip size class holds a segment, and selects from it.
#[derive(Debug)]
pub(crate) struct TileShape {
    pub name: &'static str,
    pub threads: usize,
    /// Keys for each thread, which a sort holds in registers.
    pub items: usize,
    /// Enough that one round usually leaves no more than `candidates`; more cost more to clear and scan.
    pub bins: usize,
    /// Up to here, ranking by counting is cheaper than another round.
    pub candidates: usize,
    pub wanted: Wanted,
}

/// When a class runs its own lists, and does not leave them to the next.
#[derive(Debug)]
pub(crate) enum Wanted {
    Always,
    /// If all rows are its own: binning would cost more than the next class does.
    ForAllRows,
    /// If all but one in so many rows are its own: else binning so short lists costs more than it saves.
    ForRowsBut(u64),
    /// If it may hold one in so many of all elements: its kernels are slow to compile.
    ForShare(u64),
}

/// A team waits for memory once for each list, so short lists need many teams; but each class that the data needs is
/// one more compilation.
pub(crate) const TILES: [TileShape; 9] = [
    TileShape { name: "thread_2", threads: 1, items: 2, bins: 0, candidates: 0, wanted: Wanted::ForAllRows },
    TileShape { name: "thread_8", threads: 1, items: 8, bins: 0, candidates: 0, wanted: Wanted::ForRowsBut(4) },
    TileShape { name: "thread_32", threads: 1, items: 32, bins: 0, candidates: 0, wanted: Wanted::Always },
    TileShape { name: "lanes_64", threads: 2, items: 32, bins: 0, candidates: 0, wanted: Wanted::ForShare(4) },
    TileShape { name: "lanes_128", threads: 4, items: 32, bins: 0, candidates: 0, wanted: Wanted::ForShare(4) },
    TileShape { name: "warp_256", threads: 32, items: 8, bins: 128, candidates: 32, wanted: Wanted::Always },
    TileShape { name: "warp_1024", threads: 32, items: 32, bins: 512, candidates: 64, wanted: Wanted::Always },
    TileShape { name: "block_4096", threads: 128, items: 32, bins: 512, candidates: 128, wanted: Wanted::Always },
    TileShape { name: "block_16384", threads: 512, items: 32, bins: 2048, candidates: 256, wanted: Wanted::Always },
];

macro_rules! shared_with_cuda {
    ($($(#[$reason:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$reason])* pub const $name: usize = $value;)*
        const SHARED_WITH_CUDA: &[(&str, usize)] = &[$((stringify!($name), $name)),*];
    };
}

shared_with_cuda! {
    /// The on-chip classes, and the grid.
    SIZE_CLASSES = TILES.len() + 1;
    /// The limit of every driver on a kernel's parameters.
    PARAMETER_BYTES = 4096;
    /// Threads in a block of teams no larger than a warp.
    SMALL_TEAM_BLOCK = 128;
    /// Independent loads for each thread: enough to cover the latency of memory at half occupancy.
    LOADS_IN_FLIGHT = 8;
    /// The same for flat programs, which run at full occupancy.
    ROWS_IN_FLIGHT = 4;
    /// Neighbours that a sample takes together. Lone elements would fetch a part of every cache line, and then the rest.
    SAMPLE_RUN = 8;
    /// A thread with room for more elements than this has its warp store its list. Shorter lists share sectors anyway.
    DIRECT_STORE_ITEMS = 8;
    /// Lanes that store one such list. Fewer would split sectors, and more would mostly be idle.
    STAGED_COPY_LANES = 16;
    /// Threads in a block of the grid class; at least the radix sort's 256 digits.
    GRID_BLOCK = 512;
    /// Elements that make a block worth the barriers that it adds to a team.
    GRID_LEAST_SHARE = 32 * 1024;
    /// Narrows evenly spread keys to what fits a block's scratch in one round.
    GRID_SELECT_BINS = 2048;
    /// What the 48 KB of static shared memory leave beside the exchange slots.
    GRID_SCRATCH_BYTES = 44 * 1024;
    /// The largest tile that fits the scratch beside its counters; larger tiles write longer runs.
    GRID_SORT_TILE_BYTES = 32 * 1024;
    /// The size of `GridWorkspace`, which the CUDA code asserts.
    GRID_WORKSPACE_BYTES = 128 + (8 + 3) * 8 * 256 + 3 * 8 * GRID_SELECT_BINS;
    /// Threads that partition one tile.
    PARTITION_BLOCK = 512;
    /// The most buckets into which one level divides an earlier one.
    PARTITION_IDS = 1 << PARTITION_BITS;
    /// Buckets that a tile counts in shared memory: those of two earlier buckets, since a tile may straddle them.
    PARTITION_WINDOW = 2 * PARTITION_IDS;
    /// Leaves room for several blocks on a multiprocessor.
    AGGREGATE_CACHE_BYTES = 40 * 1024;
    /// Elements that a thread copies for each search of the offsets.
    GATHER_ITEMS = 16;
}

/// Bits of the id that one partition level orders. With more, a tile's runs are shorter than a memory sector.
pub const PARTITION_BITS: usize = 9;

/// Here, finishing small buckets on chip saves about what its further wait costs. Fewer counters take little memory.
pub const SMALL_BUCKET_IDS: usize = 100_000;

/// Small buckets take a third less time than a counter for each id at 1 row for each, a sixth less at 6, and a quarter
/// more at 10.
pub const SMALL_BUCKET_ROWS_PER_ID: usize = 6;

/// The most rows of a small bucket. A warp takes it alone, and with more it would keep all others waiting.
pub const SMALL_BUCKET_ROWS: u64 = 16 * 1024;

/// The most shared memory in which a partition stages a tile: longer runs, but two blocks still fit.
pub(crate) const PARTITION_TILE_BYTES: usize = 64 * 1024;

/// The most rows that a thread holds in a partition; more would cost occupancy.
pub(crate) const PARTITION_ITEMS: usize = 16;

/// A partition's rows lose their padding if it is at least this share of them. Less does not pay for narrower loads.
pub(crate) const PARTITION_PADDING_DIVISOR: usize = 6;

/// Shared memory set aside for what the skeletons declare statically.
pub(crate) const STATIC_SHARED_BYTES: usize = 24 * 1024;

/// Threads in a block of the kernels that have no teams.
pub const PLAIN_BLOCK: usize = 256;

/// Packed keys are used as ids while the counters or states of all possible ids take at most this many bytes for each
/// row, which is about what hashing takes. Sparser keys are hashed.
pub const DENSE_BYTES_PER_ROW: u64 = 32;

/// So few possible ids cost less than hashing, however few the rows.
pub const ALWAYS_DENSE_IDS: u64 = 1 << 16;

/// A LIMIT below this share of the rows selects a threshold first, which takes about as long as one sort pass.
pub const TOP_N_DIVISOR: u64 = 8;

/// One pinned buffer: large enough to run the bus at full speed, small enough to stay in the CPU's cache.
pub const TRANSFER_SLOT_BYTES: usize = 4 << 20;

/// Pinned buffers: two for each of the eight threads that it takes to keep up with the bus.
pub const TRANSFER_SLOTS: usize = 16;

/// A smaller upload queues behind the kernels, which costs less than ordering two streams.
pub const OVERLAPPED_UPLOAD_BYTES: usize = 256 << 10;

/// Modules that stay loaded: those of about a hundred query shapes, in some tens of megabytes.
pub const LOADED_MODULES: usize = 512;

/// The size of the kernel cache on disk: some thousands of modules.
pub const DISK_CACHE_BYTES: u64 = 256 << 20;

/// Small zeroed buffers are cut from pages of up to this size, so that they share one allocation and one clearing.
pub const ZERO_PAGE_BYTES: usize = 16 * 1024;

/// A page has room for so many buffers like its first. A query that wants only a counter then holds little.
pub const ZERO_PAGE_BUFFERS: usize = 64;

/// Lists whose lengths one task tallies.
pub const TALLY_ROWS: usize = 1 << 16;

/// Keys that a top-n selects on. The first is often just a flag for NULLs.
pub const THRESHOLD_KEYS: usize = 2;

pub(crate) fn header() -> String {
    let constants = SHARED_WITH_CUDA.iter().map(|(name, value)| format!("constexpr int {name} = {value};\n"));
    let table = |name: &str, argument: &str, entry: &dyn Fn(usize, &TileShape) -> (usize, usize)| {
        let entries = TILES.iter().enumerate().map(|(index, tile)| entry(index, tile));
        let cases: String = entries.map(|(key, value)| format!("{argument} == {key} ? {value} : ")).collect();
        format!("constexpr int {name}(int {argument}) {{ return {cases}0; }}\n")
    };
    let tables = [
        table("class_capacity", "index", &|index, tile| (index, tile.threads * tile.items)),
        table("select_bins", "capacity", &|_, tile| (tile.threads * tile.items, tile.bins)),
        table("select_candidates", "capacity", &|_, tile| (tile.threads * tile.items, tile.candidates)),
    ];
    ["#pragma once\n".to_owned()].into_iter().chain(constants).chain(tables).collect()
}
