//! What a statement cost. Users see these classes themselves.

use pyo3::prelude::*;

/// What a statement cost. Times are in seconds.
#[pyclass(frozen, get_all, module = "segfuse")]
#[derive(Debug)]
pub struct Profile {
    /// From the query to its result.
    total_time: f64,
    /// The time spent compiling kernels.
    compile_time: f64,
    /// How many kernels were launched.
    kernel_launches: u64,
    /// How often the host waited for the GPU.
    host_syncs: u64,
    /// The bytes copied to the GPU.
    bytes_to_device: u64,
    /// The bytes copied from the GPU.
    bytes_to_host: u64,
    /// The most GPU memory that the statement held, resident tables aside.
    peak_device_bytes: u64,
    /// The bytes written to temporary files, for want of memory.
    spilled_bytes: u64,
    /// The stages, in the order in which they began.
    stages: Vec<StageProfile>,
}

/// What one stage of a query cost.
#[pyclass(frozen, get_all, module = "segfuse")]
#[derive(Clone, Debug)]
pub struct StageProfile {
    /// One of "program", "partition", "hash_aggregate", "sort" and "join". More may be added.
    kind: String,
    /// "cpu" or "gpu".
    backend: String,
    /// In seconds: how long the stage ran, or on the GPU, how long it took to launch.
    time: f64,
}

impl From<&segfuse::Profile> for Profile {
    fn from(profile: &segfuse::Profile) -> Self {
        let stages = profile.stages().iter().map(|stage| StageProfile {
            kind: stage.kind().into(),
            backend: stage.backend().to_string(),
            time: stage.time().as_secs_f64(),
        });
        Self {
            total_time: profile.total_time().as_secs_f64(),
            compile_time: profile.compile_time().as_secs_f64(),
            kernel_launches: profile.kernel_launches(),
            host_syncs: profile.host_syncs(),
            bytes_to_device: profile.bytes_to_device(),
            bytes_to_host: profile.bytes_to_host(),
            peak_device_bytes: profile.peak_device_bytes(),
            spilled_bytes: profile.spilled_bytes(),
            stages: stages.collect(),
        }
    }
}

#[pymethods]
impl Profile {
    fn __repr__(&self) -> String {
        format!("{self:#?}")
    }
}

#[pymethods]
impl StageProfile {
    fn __repr__(&self) -> String {
        format!("{self:?}")
    }
}
