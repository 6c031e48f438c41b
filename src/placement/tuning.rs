//! The constants of the cost model, in seconds and bytes, for an H100 or H200 beside 16 cores.
//! `segfuse-bench --suite crossover` prints the estimates beside the measured times. Hosts of one model differ by
//! half, and a core's rates lean to the slower: fitted to the faster, they lose more elsewhere than they gain there.

/// What one value costs in a stage.
#[derive(Clone, Copy)]
pub(super) struct Rate {
    pub on_a_core: f64,
    pub on_the_gpu: f64,
}

/// Arithmetic, filters and sums: about one read of memory.
pub(super) const STREAM: Rate = Rate { on_a_core: 1e-9, on_the_gpu: 1.5e-12 };
/// A list's median, or the first rows of an ORDER BY: a few passes, on chip.
pub(super) const SELECT: Rate = Rate { on_a_core: 2.4e-9, on_the_gpu: 2.4e-12 };
/// Sorting within lists, which mostly fit in a cache or a block.
pub(super) const LIST_SORT: Rate = Rate { on_a_core: 6e-9, on_the_gpu: 12e-12 };
/// Gathering each group's values, midway between few keys and many.
pub(super) const PARTITION: Rate = Rate { on_a_core: 20e-9, on_the_gpu: 18e-12 };
/// Totals by key, which move no values. Judged from `PARTITION`, not measured.
pub(super) const HASH_AGGREGATE: Rate = Rate { on_a_core: 6e-9, on_the_gpu: 10e-12 };
/// A lookup and a gather for each row of a join. Judged, not measured.
pub(super) const JOIN: Rate = Rate { on_a_core: 5e-9, on_the_gpu: 10e-12 };
/// Reducing a frame, in a partition that was sorted first. Judged, not measured.
pub(super) const FRAME: Rate = Rate { on_a_core: 40e-9, on_the_gpu: 60e-12 };
/// ORDER BY: several passes through memory.
pub(super) const SORT: Rate = Rate { on_a_core: 120e-9, on_the_gpu: 130e-12 };

/// A thread with less to do than this is not worth waking.
pub(super) const VALUES_PER_THREAD: f64 = 32e3;

/// Creating the context takes 240 to 400 ms.
pub(super) const OPENING: f64 = 0.3;
/// The kernels of one stage.
pub(super) const COMPILING: f64 = 1.0;
/// The least that a query takes on the GPU: a launch and a small download.
pub(super) const GPU_QUERY: f64 = 45e-6;
/// A stage usually waits once, for the size of its result.
pub(super) const GPU_STAGE: f64 = 25e-6;

/// Bytes a second through the pinned ring, which the bus limits.
pub(super) const UPLOAD: f64 = 40e9;
/// Bytes a second that one thread copies into the ring.
pub(super) const UPLOAD_PER_THREAD: f64 = 5e9;
/// Bytes a second into fresh pages of host memory.
pub(super) const DOWNLOAD: f64 = 15e9;

/// Keys are not counted beforehand. Groups that are worth a median have about this many rows, or more.
pub(super) const ROWS_PER_GROUP: f64 = 100.0;
/// A query may hold its input, widened to 64 bits, a partitioned copy and a result.
pub(crate) const DEVICE_BYTES_PER_INPUT_BYTE: f64 = 6.0;
/// A query that would gain less never starts CUDA or compiles, however often it runs.
pub(super) const LEAST_GAIN: f64 = 1e-3;
/// A smaller result of a GPU query would only draw later queries to the GPU for no gain.
pub(super) const ROWS_WORTH_RESIDENCE: usize = 1_000_000;
