//! Every value that only affects speed or memory, each with its reason.

/// Elements in a tile, and about as many in a run: a handful of such vectors fit in an L2 of 512 kB. Twice as many are
/// about a sixth faster with one of 2 MB. A run of several tiles would compute its elements anew for each reduction.
pub const TILE: usize = 16 << 10;

/// Bytes of a constant operand that are spelled out for a kernel: they stay in L1 and still amortise the call.
pub const SPLAT_BYTES: usize = 2 << 10;

/// A fold steps through all segments of a run side by side, so its runs must hold many segments.
pub const FOLD_RUN: usize = 1 << 20;

/// Pieces that an input is cut into: enough to balance many cores, few enough to leave large result chunks.
pub const PIECES: usize = 256;

/// Values below which handing work to another core costs more than it saves.
pub const PARALLEL_MIN: usize = 64 << 10;

/// Elements from which one run's tiles are shared among cores. A core that waits for a tile starts another run
/// meanwhile, so sharing short segments would pile up the temporaries of many.
pub const PARALLEL_SEGMENT_MIN: usize = 256 << 10;

/// Keys below which one core partitions faster than several, which must read them twice.
pub const PARALLEL_PARTITION_MIN: usize = 1 << 20;

/// Lanes for each thread where a lane's state is cheap, so that one slow core does not hold up the rest.
pub const LANES_PER_THREAD: usize = 4;

/// Scratch buffers that a thread keeps, and the size of the largest: a program's temporaries, but nothing that grows
/// with the data.
pub const POOLED_BUFFERS: usize = 64;
pub const POOLED_BYTES: usize = 1 << 20;

/// Up to this size glibc hands out used memory, which one thread would clear. On 16 cores, sharing that work takes a
/// fifth off a grouped median of 3M rows. Larger buffers are fresh pages, which cost nothing until they are written.
pub const RECYCLED_BYTES: usize = 32 << 20;

/// The most bytes of keys that AVX2 sorts even where there is AVX-512, whose vectors would only hold more padding.
#[cfg(target_arch = "x86_64")]
pub const NARROW_SORT_BYTES: usize = 64;

/// The most bytes of keys that a selection sorts whole. With more, a partition costs less than the larger network.
pub const SORTED_SELECT_BYTES: usize = 512;

/// A longer segment is searched in passes over its input, since a stored copy would not stay in cache.
pub const STORED_RANKING_MAX: usize = 256 << 10;

/// Values sampled from such a segment. A bracket then holds about 3% of it, and sorting the sample costs little.
pub const STREAMED_SAMPLE: usize = 16 << 10;

/// Rows that are sorted by bucket at once: the scatter stays in L2, and each bucket's stretch spans cache lines.
pub const SHUFFLE_ROUND: usize = 64 << 10;

/// Rows to aim for in a bucket, so that its group table and its values stay in L2.
pub const BUCKET_ROWS: usize = 32 << 10;

/// Bits of a bucket's number. With more, a round's stretches get too short to copy quickly.
pub const BUCKET_BITS_MAX: u32 = 10;

/// Keys index a table directly if it has at most this many slots for each row; past that, clearing and scanning
/// the empty slots costs more than hashing.
pub const DENSE_SLOTS_PER_ROW: usize = 4;

/// Groups that each thread aggregates in a table of its own. More would leave its share of L3, and cost too much
/// to merge.
pub const LOCAL_GROUPS_MAX: usize = 128 << 10;

/// Slots that a join may index directly however few its right rows are: they stay in L2.
pub const DENSE_JOIN_SLOTS: usize = 256 << 10;

/// Rows that a task makes where left rows repeat, so that a few left rows with many matches still use every core.
pub const JOINED_ROWS: usize = 128 << 10;

/// Items in a leaf of the tree that reduces frames: adding this many costs less than climbing to them.
pub const FRAME_LEAF: usize = 8;

/// How often, on average, an element may be indexed by tiles that select in frames, before they share one index.
pub const FRAME_OVERLAP_MAX: usize = 3;

/// The longest top for which a partition sieves its rows: a row that passes costs a step for each place.
pub const SIEVED_TOP_MAX: usize = 16;

/// Rows for each place in the groups' tops from which a sieve pays: in random order, one row in this many then passes.
pub const SIEVE_ROWS_PER_PLACE: usize = 6;
