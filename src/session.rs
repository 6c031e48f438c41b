//! Sessions: named tables, and the statements that run on them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use segfuse_io::OutputFile;
use segfuse_ir::Place;
use segfuse_planner::Files;
use segfuse_planner::query::{FileFormat, Query};
use segfuse_sql::{Action, Body, Script, Statement};

use crate::catalog::{Catalog, Contents, Entry};
use crate::expr::{caller, name};
use crate::settings::Settings;
use crate::{Error, ErrorKind, Frame, IntoBatches, Outcome, Result, SessionBuilder};

/// Named tables, and the settings that queries on them run with.
///
/// A session is `Send + Sync`, and any number of threads may query it at once. Clones share their tables.
#[derive(Clone)]
pub struct Session {
    pub(crate) settings: Arc<Settings>,
    pub(crate) catalog: Arc<Catalog>,
}

impl Session {
    /// A session with no tables, which uses every core and picks a backend for each query.
    pub fn new() -> Self {
        Self::with_settings(Self::builder().settings())
    }

    /// Sets up a session with other settings.
    pub fn builder() -> SessionBuilder {
        SessionBuilder::default()
    }

    pub(crate) fn with_settings(settings: Settings) -> Self {
        Self { settings: Arc::new(settings), catalog: Arc::default() }
    }

    /// Makes Arrow data a table, in place of any with that name. The data is checked but not copied.
    pub fn register<Kind>(&self, name: &str, batches: impl IntoBatches<Kind>) -> Result<()> {
        self.register_frame(name, &self.read_batches(batches)?)
    }

    /// A frame of Arrow data, which it keeps alive and which no name refers to. The data is checked but not copied.
    pub fn read_batches<Kind>(&self, batches: impl IntoBatches<Kind>) -> Result<Frame> {
        let (schema, batches) = batches.read_all(&self.settings.context())?;
        let checked = self.settings.parallel(|| crate::batches::check(&schema, batches))?;
        Ok(Frame::of_contents(self, "batches", Arc::new(Contents::Batches(checked))))
    }

    /// Makes a file, a folder or a pattern such as `logs/*.csv` a table, in place of any with that name. Each query
    /// reads the files anew, in the format of their extension.
    pub fn register_file(&self, name: &str, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref().to_owned();
        let folder = if path.is_absolute() { Ok(PathBuf::new()) } else { std::env::current_dir() };
        let folder =
            folder.map_err(|error| Error::new(ErrorKind::Io, format!("cannot read `{}`: {error}", path.display())))?;
        self.catalog.replace(name, Entry::File { path, folder });
        Ok(())
    }

    /// The table or view of that name.
    #[track_caller]
    pub fn table(&self, table: &str) -> Frame {
        Frame::new(self, Ok(Arc::new(Query::Table(name(table)))), 0)
    }

    /// The rows of a Parquet file, or of those in a folder or matching a pattern. Nothing is read yet.
    #[track_caller]
    pub fn read_parquet(&self, path: impl AsRef<Path>) -> Frame {
        self.read(path.as_ref(), FileFormat::Parquet)
    }

    /// As [`read_parquet`](Self::read_parquet), for Arrow IPC files and streams.
    #[track_caller]
    pub fn read_arrow(&self, path: impl AsRef<Path>) -> Frame {
        self.read(path.as_ref(), FileFormat::Arrow)
    }

    /// As [`read_parquet`](Self::read_parquet), for CSV. SQL's `read_csv`, through [`sql`](Self::sql), takes options.
    #[track_caller]
    pub fn read_csv(&self, path: impl AsRef<Path>) -> Frame {
        self.read(path.as_ref(), FileFormat::Csv)
    }

    /// As [`read_parquet`](Self::read_parquet), for JSON with an object for each row.
    #[track_caller]
    pub fn read_json(&self, path: impl AsRef<Path>) -> Frame {
        self.read(path.as_ref(), FileFormat::Json)
    }

    #[track_caller]
    fn read(&self, path: &Path, format: FileFormat) -> Frame {
        let query = match path.to_str() {
            Some(text) => Ok(Arc::new(Query::File(Files::new(name(text), Some(format))))),
            None => Err(Error::invalid(format!("the path `{}` is not Unicode", path.display())).at(&caller())),
        };
        Frame::new(self, query, 0)
    }

    /// One SQL query. It is parsed now; its names and types are checked when it is planned.
    pub fn sql(&self, query: &str) -> Result<Frame> {
        let mut script = self.statements(query)?;
        let statement = script.next().ok_or_else(no_statement)??;
        let place = match (&statement.action, script.next().transpose()?) {
            (Action::Query, None) => return Ok(Frame::of_statement(self, &statement)),
            (Action::Query, Some(second)) => second.place,
            _ => statement.place,
        };
        let error = Error::invalid("`sql` takes one query").at(&place);
        Err(error.with_help("a session's `execute` runs other statements, and several at once"))
    }

    /// Runs statements that are separated by semicolons, and gives the outcome of the last.
    pub fn execute(&self, script: &str) -> Result<Outcome> {
        self.execute_with(script, &[])
    }

    /// Runs statements that are separated by semicolons, one for each item taken. An error is the last item.
    pub fn run(&self, script: &str) -> impl Iterator<Item = Result<Outcome>> + use<> {
        self.run_each(script, |session, statement| session.run_statement(statement))
    }

    /// As [`run`](Self::run), but a closing query takes `file`, and writes its rows there as it makes them.
    #[doc(hidden)]
    pub fn run_into<'a>(
        &self,
        script: &str,
        file: &'a mut Option<OutputFile>,
    ) -> impl Iterator<Item = Result<Outcome>> + use<'a> {
        self.run_each(script, |session, statement| {
            match file.take_if(|_| statement.is_last && statement.action == Action::Query) {
                Some(file) => session.write(&Frame::of_statement(session, &statement), file),
                None => session.run_statement(statement),
            }
        })
    }

    pub(crate) fn run_each<F: FnMut(&Self, Statement) -> Result<Outcome>>(
        &self,
        script: &str,
        mut run: F,
    ) -> impl Iterator<Item = Result<Outcome>> + use<F> {
        let (session, started) = (self.clone(), Instant::now());
        let mut script = Some(self.statements(script));
        // The first statement's time includes cutting the script up.
        let mut spent = started.elapsed();
        std::iter::from_fn(move || {
            let started = Instant::now() - std::mem::take(&mut spent);
            let outcome = script.take()?.and_then(|mut rest| {
                let outcome = rest.next().map(|statement| run(&session, statement?)).transpose()?;
                script = Some(Ok(rest));
                Ok(outcome.map(|outcome| outcome.timed_from(started)))
            });
            outcome.transpose()
        })
    }

    /// A query whose plan is remembered is not parsed again either.
    fn statements(&self, sql: &str) -> Result<impl Iterator<Item = Result<Statement>> + use<>> {
        let known = self.catalog.plans().get(sql).map(|(action, planned)| {
            let (body, text) = (Body::Query(planned.query.clone()), Some(sql.into()));
            Ok(Statement {
                action: action.clone(),
                body,
                size: planned.size,
                place: Place::default(),
                text,
                is_last: true,
            })
        });
        let script = known.is_none().then(|| Script::new(sql)).transpose()?;
        Ok(known.into_iter().chain(script.into_iter().flatten()))
    }
}

pub(crate) fn no_statement() -> Error {
    Error::new(ErrorKind::Syntax, "the SQL holds no statement")
}

impl Default for Session {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("backend", &self.settings.backend)
            .field("tables", &self.catalog.names())
            .finish()
    }
}
