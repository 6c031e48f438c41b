//! Reading and writing files.

mod copy;
mod csv;
mod damage;
mod errors;
mod json;
mod parquet;
mod several;
mod statements;
mod text;

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use segfuse::{Backend, Outcome, Result, Session};
use segfuse_io::Source;
use tempfile::TempDir;

use crate::support::{Setting, printed};

pub fn trials() -> Vec<Trial> {
    let reading = [csv::trials(), damage::trials(), json::trials(), parquet::trials(), several::trials()];
    reading
        .into_iter()
        .chain([copy::trials(), errors::trials(), statements::trials(), text::trials()])
        .flatten()
        .collect()
}

/// A folder that is removed with this value. In SQL, `@` stands for its path.
struct Folder {
    folder: TempDir,
    session: Session,
}

impl Folder {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), session: Setting::Optimised.session(Backend::Cpu) }
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    /// With the rows of `query` in a file.
    fn with_rows(self, name: &str, query: &str) -> Self {
        let folder = self.with(name, "");
        folder.rows(&format!("COPY ({query}) TO '@/{name}'"));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn run(&self, sql: &str) -> Result<Outcome> {
        self.session.execute(&sql.replace('@', self.folder.path().to_str().unwrap()))
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> String {
        match self.run(sql) {
            Ok(outcome) => printed(outcome.batches()),
            Err(error) => panic!("{sql}: {error}"),
        }
    }

    /// The message and the hint.
    #[track_caller]
    fn refusal(&self, sql: &str) -> String {
        let error = self.run(sql).expect_err(sql);
        let text = error.help().map_or(error.message().into(), |help| format!("{}\nhelp: {help}", error.message()));
        text.replace(self.folder.path().to_str().unwrap(), "@")
    }

    #[track_caller]
    fn refuses(&self, sql: &str, cause: &str) {
        let refusal = self.refusal(sql);
        assert!(refusal.contains(cause), "{sql}: {refusal}");
    }
}

/// A file that is removed with this value.
struct Scratch {
    path: PathBuf,
    _folder: Folder,
}

impl Scratch {
    fn new(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let folder = Folder::new().with(name, contents);
        Self { path: folder.path(name), _folder: folder }
    }

    fn open(&self) -> Result<Source> {
        Source::open(std::slice::from_ref(&self.path), &Default::default(), &Default::default())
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
