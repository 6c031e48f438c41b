//! What a first query costs. Only a new process can show that, so the benchmark starts itself.

use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use crate::Result;
use crate::engine::{Engine, Placement, milliseconds};
use crate::table::Table;
use crate::workloads::Workload;

/// One process's way to its first answer.
#[derive(Clone, Copy)]
pub struct Start {
    pub open_ms: f64,
    /// With the compiling, but not the opening.
    pub query_ms: f64,
    pub compile_ms: f64,
}

/// Two processes that share a kernel cache, which the first finds empty.
#[derive(Clone, Copy)]
pub struct Cold {
    pub first: Start,
    pub second: Start,
}

impl Start {
    /// The child's part.
    pub fn measure(workload: &Workload) -> Result<Self> {
        let engine = Engine::load(&Table::new(workload.data), Placement::GpuFromHost, None, false)?;
        let started = Instant::now();
        segfuse::gpu_name()?;
        let open_ms = milliseconds(started.elapsed());
        let profile = engine.profile(workload.query)?;
        Ok(Self {
            open_ms,
            query_ms: milliseconds(profile.total_time()),
            compile_ms: milliseconds(profile.compile_time()),
        })
    }

    pub fn json(self) -> Value {
        json!({ "open_ms": self.open_ms, "query_ms": self.query_ms, "compile_ms": self.compile_ms })
    }

    fn from_child(child: &mut Command) -> Result<Self> {
        let output = child.output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).trim().into());
        }
        let times: Value = serde_json::from_slice(&output.stdout)?;
        let time = |key: &str| times[key].as_f64().ok_or_else(|| format!("the child process gave no {key}"));
        Ok(Self { open_ms: time("open_ms")?, query_ms: time("query_ms")?, compile_ms: time("compile_ms")? })
    }
}

impl Cold {
    pub fn measure(workload: &Workload, scale: f64) -> Result<Self> {
        let cache = tempfile::tempdir()?;
        let mut child = Command::new(std::env::current_exe()?);
        child.args(["--scale", &scale.to_string(), "--cold-child", &workload.name]);
        // NVIDIA's own cache would hide the compiler's time.
        child.env("SEGFUSE_CACHE_DIR", cache.path()).env("CUDA_CACHE_DISABLE", "1");
        Ok(Self { first: Start::from_child(&mut child)?, second: Start::from_child(&mut child)? })
    }
}
