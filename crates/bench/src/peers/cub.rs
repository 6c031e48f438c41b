//! Builds and asks `peers/cub.cu`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use segfuse::arrow::datatypes::ToByteSlice;

use super::Server;
use crate::Result;
use crate::data::{Dataset, Shape, Values};
use crate::engine::Timing;

const SOURCES: [(&str, &str); 2] =
    [("cub.cu", include_str!("../../peers/cub.cu")), ("harness.cuh", include_str!("../../peers/harness.cuh"))];
const FLAGS: [&str; 4] = ["-O3", "-std=c++17", "--extended-lambda", "-arch=native"];

/// The peer's program, built with the `nvcc` on the path unless `cache` has it for these sources and this GPU.
pub fn build(cache: &Path, gpu: &str) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (SOURCES, FLAGS, gpu).hash(&mut hasher);
    let program = std::path::absolute(cache)?.join(format!("cub-{:016x}", hasher.finish()));
    if !program.exists() {
        std::fs::create_dir_all(cache)?;
        let folder = tempfile::tempdir_in(cache)?;
        SOURCES.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
        let nvcc = Command::new("nvcc").args(FLAGS).args(["cub.cu", "-o", "cub"]).current_dir(&folder).output();
        let nvcc = nvcc.map_err(|cause| format!("cannot run nvcc: {cause}"))?;
        if !nvcc.status.success() {
            return Err(format!("nvcc failed: {}", String::from_utf8_lossy(&nvcc.stderr)).into());
        }
        std::fs::rename(folder.path().join("cub"), &program)?;
    }
    Ok(program)
}

pub struct Cub {
    server: Server,
    table: Option<Dataset>,
}

impl Cub {
    pub fn start(program: &Path) -> Result<Self> {
        Ok(Self { server: Server::start(&mut Command::new(program))?, table: None })
    }

    /// Times a workload's query, or a ceiling: `read` or `copy`. The values are uniform, whatever the dataset's are.
    pub fn measure(&mut self, data: Dataset, query: &str, repeats: usize) -> Result<Timing> {
        if self.table.replace(data) != Some(data) {
            let offsets = data.offsets().unwrap_or_default();
            let width = if data.values == Values::F64 { 8 } else { 4 };
            let keys = if let Shape::Keys(keys) = data.shape { keys } else { 0 };
            let request = format!("table {} {width} {} {keys}", data.size, offsets.len().saturating_sub(1));
            self.server.ask(&request, offsets.to_byte_slice())?;
        }
        self.server.ask(&format!("run {query} {repeats}"), &[])?.ok_or_else(|| "the peer gave no time".into())
    }
}
