//! The tuning values of encoding and of the executor, each with its reason.

/// Enough rows to encode to be worth a task.
pub(crate) const ENCODED_ROWS: usize = 1 << 17;

/// Text is copied word by word, so a large chunk with text is shared out in pieces of this many rows.
pub(crate) const TEXT_PIECE_ROWS: usize = 1 << 18;

/// Fewer words than this are sorted sooner than a thread wakes.
pub(crate) const FEW_WORDS: usize = 4096;

/// Enough rows for their repeats to show, and few enough for their text to stay in cache.
pub(crate) const FORMULA_ROWS: usize = 1 << 15;

/// Between two looks at whether the query is cancelled.
pub(crate) const WORDS_PER_CHECK: usize = 4096;

/// Keys sampled to choose the ranges of a sort: enough that buckets differ by a fraction.
pub(crate) const SAMPLED_KEYS: usize = 4096;

/// A piece of this size keeps every core and the GPU busy for long enough to hide what a piece costs, and leaves
/// enough pieces for reading, uploading and computing to overlap.
pub(crate) const STREAMED_BYTES: usize = 256 << 20;

/// Each part on the GPU costs its readers launches of their own. So many are small, and are better joined on the host.
pub(crate) const MAX_DEVICE_PARTS: usize = 1024;

/// A table this small is decoded or uploaded sooner than a thread wakes.
pub(crate) const FEW_BYTES: usize = 256 << 10;

/// A chunk's arrays take some hundred bytes beside their values, which is nothing beside this many.
pub(crate) const SMALL_CHUNK_BYTES: usize = 16 << 10;

/// How often in a row the GPU has no room for a task's piece, each half the last, before the task moves to the CPU.
pub(crate) const MAX_REFUSALS: u32 = 10;
