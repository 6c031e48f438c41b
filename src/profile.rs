//! What a statement and its stages cost.

use std::time::Duration;

use segfuse_cuda::Counters;

use crate::Backend;

/// What a statement cost.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(crate) total_time: Duration,
    pub(crate) counters: Counters,
    pub(crate) stages: Vec<StageProfile>,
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

    /// The most GPU memory in use during the statement, beyond what was in use at its start. Statements that run at
    /// the same time count each other's.
    pub fn peak_device_bytes(&self) -> u64 {
        self.counters.peak_bytes
    }

    /// The stages, in the order in which they ran.
    pub fn stages(&self) -> &[StageProfile] {
        &self.stages
    }
}

impl StageProfile {
    /// One of `program`, `partition`, `hash_aggregate`, `sort`, `join` and `concat`. More may be added.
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
