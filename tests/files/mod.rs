//! Reading and writing files.

mod csv;
mod damage;
mod parquet;
mod text;

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use segfuse::{Backend, Result};
use tempfile::TempDir;

use crate::support::{Setting, printed};

pub fn trials() -> Vec<Trial> {
    [csv::trials(), damage::trials(), parquet::trials(), text::trials()].into_iter().flatten().collect()
}

/// A file that is removed with this value.
struct Scratch {
    path: PathBuf,
    _folder: TempDir,
}

impl Scratch {
    fn new(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, contents).unwrap();
        Self { path, _folder: folder }
    }

    /// Runs `sql` with this file as `t`.
    fn query(&self, backend: Backend, sql: &str) -> Result<String> {
        let session = Setting::Optimised.session(backend);
        session.register_file("t", &self.path)?;
        Ok(printed(session.execute(sql)?.batches()))
    }

    fn all(&self) -> Result<String> {
        self.query(Backend::Cpu, "FROM t")
    }
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}
