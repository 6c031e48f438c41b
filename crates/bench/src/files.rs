//! Tables as files, and the whole command timed on one.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use segfuse::Session;
use segfuse::arrow::array::RecordBatch;
use segfuse::output::OutputFile;
use tempfile::TempDir;

use crate::Result;
use crate::digest::Digest;
use crate::engine::{Measured, Repeats, Timing};
use crate::memory::resident_peak;
use crate::workloads::Query;

/// With this variable set, the benchmark's binary is the `segfuse` command.
pub const PLAY_THE_COMMAND: &str = "SEGFUSE_BENCH_COMMAND";

/// Runs the command, and then prints the most memory that the process held.
pub fn play_the_command() -> ExitCode {
    let outcome = segfuse_cli::main();
    resident_peak().inspect(|bytes| println!("{bytes}"));
    outcome
}

/// A temporary file that holds a table.
pub struct TableFile {
    folder: TempDir,
    path: PathBuf,
}

impl TableFile {
    pub fn write(batches: &[RecordBatch], extension: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("table").with_extension(extension);
        OutputFile::create(&path)?.write(&batches[0].schema(), batches)?;
        Ok(Self { folder, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// From the start of the process to its end, on the CPU.
    pub fn measure_command(&self, query: Query, limit: Option<u64>, repeats: Repeats) -> Result<Measured> {
        let answer = self.folder.path().join("answer.arrow");
        let mut command = Command::new(std::env::current_exe()?);
        command.env(PLAY_THE_COMMAND, "1").args(["--backend", "cpu", "-c", query.sql, "-o"]).arg(&answer);
        command.arg("--table").arg(format!("t={}", self.path.display()));
        command.args(limit.map(|bytes| format!("--memory-limit={bytes}")));
        let mut peak_bytes = None;
        let ms = repeats.time(|| match command.output()? {
            output if output.status.success() => {
                peak_bytes = peak_bytes.max(String::from_utf8_lossy(&output.stdout).trim().parse().ok());
                Ok(())
            }
            output => Err(String::from_utf8_lossy(&output.stderr).trim().into()),
        })?;
        let digest = Digest::of(&Session::new().read_arrow(answer).collect()?, query.layout)?;
        let timing = Timing { mode: "the whole command".into(), ms, digest };
        Ok(Measured { timing, compile_ms: 0.0, extra_memory: None, peak_bytes, profile: None })
    }
}
