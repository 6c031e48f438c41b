//! What a statement and its stages cost.

use std::time::Duration;

use segfuse_cuda::Counters;
use segfuse_ir::position_or_push;

use crate::Backend;

/// What a statement cost.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(crate) total_time: Duration,
    pub(crate) counters: Counters,
    pub(crate) stages: Vec<StageProfile>,
    pub(crate) spilled_bytes: u64,
    pub(crate) warnings: Vec<String>,
}

/// What one stage of a query cost.
#[derive(Clone, Debug)]
pub struct StageProfile {
    /// The step of the plan that this ran for.
    pub(crate) step: usize,
    pub(crate) kind: &'static str,
    pub(crate) backend: Backend,
    pub(crate) time: Duration,
    pub(crate) counters: Counters,
    pub(crate) strategies: Vec<&'static str>,
    pub(crate) fused: Vec<String>,
}

impl Profile {
    /// From the query's text or frame to its result in host memory.
    pub fn total_time(&self) -> Duration {
        self.total_time
    }

    /// The most GPU memory that the statement held, resident tables aside.
    pub fn peak_device_bytes(&self) -> u64 {
        self.counters.peak_bytes
    }

    /// The bytes written to temporary files, for want of memory.
    pub fn spilled_bytes(&self) -> u64 {
        self.spilled_bytes
    }

    /// What did not stop the statement but is worth knowing, such as a GPU that failed. The wording may change.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The stages, in the order in which they began. A stage that ran in pieces comes once, with their sum; one whose
    /// input did not fit is joined by those that divided and merged its work.
    pub fn stages(&self) -> &[StageProfile] {
        &self.stages
    }
}

impl StageProfile {
    /// One of `program`, `partition`, `hash_aggregate`, `sort` and `join`. More may be added.
    pub fn kind(&self) -> &str {
        self.kind
    }

    /// [`Backend::Cpu`] or [`Backend::Gpu`].
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// How long the stage ran. On the GPU, that takes `EXPLAIN ANALYZE` or
    /// [`time_stages`](crate::SessionBuilder::time_stages); without them, it is how long the stage took to launch.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// The size classes and grouping strategies that the data called for. The names may change.
    pub fn strategies(&self) -> &[&str] {
        &self.strategies
    }

    /// The operations that fused into the stage, as `EXPLAIN` words them. The wording may change.
    pub fn fused(&self) -> &[String] {
        &self.fused
    }
}

macro_rules! counters {
    ($($profile:ty),*) => {$(
        impl $profile {
            /// The time spent compiling kernels.
            pub fn compile_time(&self) -> Duration {
                self.counters.compile_time
            }

            /// How many kernels were launched.
            pub fn kernel_launches(&self) -> u64 {
                self.counters.kernel_launches
            }

            /// How often the host waited for the GPU.
            pub fn host_syncs(&self) -> u64 {
                self.counters.host_syncs
            }

            /// The bytes copied to the GPU.
            pub fn bytes_to_device(&self) -> u64 {
                self.counters.bytes_to_device
            }

            /// The bytes copied from the GPU.
            pub fn bytes_to_host(&self) -> u64 {
                self.counters.bytes_to_host
            }
        }
    )*};
}

counters!(Profile, StageProfile);

/// Makes a running query's profile.
#[derive(Default)]
pub(crate) struct Recorder {
    stages: Vec<StageProfile>,
    /// For each piece that ran on the GPU, its place in `stages`.
    on_gpu: Vec<usize>,
    follows_exhaustion: bool,
}

impl Recorder {
    /// Adds what a stage spent on one piece.
    pub fn add(&mut self, mut piece: StageProfile) {
        piece.strategies.extend(std::mem::take(&mut self.follows_exhaustion).then_some("retried"));
        let identity = |stage: &StageProfile| (stage.step, stage.kind, stage.backend);
        let known = self.stages.iter().rposition(|stage| identity(stage) == identity(&piece));
        self.on_gpu.extend((piece.backend == Backend::Gpu).then_some(known.unwrap_or(self.stages.len())));
        let Some(stage) = known.map(|known| &mut self.stages[known]) else { return self.stages.push(piece) };
        (stage.time, stage.counters) = (stage.time + piece.time, sum(stage.counters, piece.counters));
        for strategy in piece.strategies.into_iter().chain(["in pieces"]) {
            position_or_push(&mut stage.strategies, strategy);
        }
    }

    /// Notes that the GPU had no room for something.
    pub fn note_exhaustion(&mut self) {
        self.follows_exhaustion = true;
    }

    /// `gpu_times` has the device's time for each piece, or for none.
    pub fn finish(mut self, counters: Counters, gpu_times: &[Duration], spilled_bytes: u64) -> Profile {
        let pieces = || self.on_gpu.iter().zip(gpu_times);
        pieces().for_each(|(stage, _)| self.stages[*stage].time = Duration::ZERO);
        pieces().for_each(|(stage, time)| self.stages[*stage].time += *time);
        Profile { counters, stages: self.stages, spilled_bytes, ..Profile::default() }
    }
}

fn sum(earlier: Counters, later: Counters) -> Counters {
    Counters {
        compile_time: earlier.compile_time + later.compile_time,
        kernel_launches: earlier.kernel_launches + later.kernel_launches,
        host_syncs: earlier.host_syncs + later.host_syncs,
        bytes_to_device: earlier.bytes_to_device + later.bytes_to_device,
        bytes_to_host: earlier.bytes_to_host + later.bytes_to_host,
        peak_bytes: later.peak_bytes,
    }
}

/// What was spent between two readings.
pub(crate) fn spent(before: Counters, after: Counters) -> Counters {
    Counters {
        compile_time: after.compile_time - before.compile_time,
        kernel_launches: after.kernel_launches - before.kernel_launches,
        host_syncs: after.host_syncs - before.host_syncs,
        bytes_to_device: after.bytes_to_device - before.bytes_to_device,
        bytes_to_host: after.bytes_to_host - before.bytes_to_host,
        peak_bytes: after.peak_bytes,
    }
}
