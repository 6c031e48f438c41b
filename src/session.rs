//! Sessions: named tables, and the statements that run on them.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use segfuse_ir::Place;
use segfuse_planner::Files;
use segfuse_planner::query::{FileFormat, Query};
use segfuse_sql::{Action, Body, Script, Statement};

use crate::catalog::{Catalog, Contents, Entry};
use crate::expr::name;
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
        let (schema, batches) = batches.read_all()?;
        let checked = self.settings.parallel(|| crate::batches::check(&schema, batches))?;
        self.catalog.replace(name, Entry::Loaded(Arc::new(Contents::Batches(checked))));
        Ok(())
    }

    /// Makes a file a table, in place of any with that name. Each query reads it, in the format of its extension.
    pub fn register_file(&self, name: &str, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let path = std::path::absolute(path)
            .map_err(|error| Error::new(ErrorKind::Io, format!("cannot read `{}`: {error}", path.display())))?;
        self.catalog.replace(name, Entry::File(path));
        Ok(())
    }

    /// The table of that name.
    pub fn table(&self, table: &str) -> Frame {
        Frame::new(self, Ok(Arc::new(Query::Table(name(table)))), 0)
    }

    /// The rows of a Parquet file. Nothing is read yet.
    pub fn read_parquet(&self, path: impl AsRef<Path>) -> Frame {
        self.read(path.as_ref(), FileFormat::Parquet)
    }

    /// The rows of an Arrow IPC file. Nothing is read yet.
    pub fn read_arrow(&self, path: impl AsRef<Path>) -> Frame {
        self.read(path.as_ref(), FileFormat::Arrow)
    }

    /// The rows of a CSV file with a header. Nothing is read yet.
    pub fn read_csv(&self, path: impl AsRef<Path>) -> Frame {
        self.read(path.as_ref(), FileFormat::Csv)
    }

    fn read(&self, path: &Path, format: FileFormat) -> Frame {
        let text = path.to_str().ok_or_else(|| Error::invalid(format!("the path `{}` is not Unicode", path.display())));
        Frame::new(self, text.map(|path| Arc::new(Query::File(Files::new(name(path), Some(format))))), 0)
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
        let error = Error::invalid("`Session::sql` takes one query").at(&place);
        Err(error.with_help("`Session::execute` runs other statements, and several at once"))
    }

    /// Runs statements that are separated by semicolons, and gives the outcome of the last.
    pub fn execute(&self, script: &str) -> Result<Outcome> {
        self.run(script).last().ok_or_else(no_statement)?
    }

    /// Runs statements that are separated by semicolons, one for each item taken. An error is the last item.
    pub fn run(&self, script: &str) -> impl Iterator<Item = Result<Outcome>> + use<> {
        let (session, started) = (self.clone(), Instant::now());
        let mut script = Some(self.statements(script));
        // The first statement's time includes cutting the script up.
        let mut spent = started.elapsed();
        std::iter::from_fn(move || {
            let started = Instant::now() - std::mem::take(&mut spent);
            let outcome = script.take()?.and_then(|mut rest| {
                let outcome = rest.next().map(|statement| session.run_statement(statement?)).transpose()?;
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
            Ok(Statement { action: action.clone(), body, size: planned.size, place: Place::default(), text })
        });
        let script = known.is_none().then(|| Script::new(sql)).transpose()?;
        Ok(known.into_iter().chain(script.into_iter().flatten()))
    }

    fn run_statement(&self, statement: Statement) -> Result<Outcome> {
        let frame = Frame::of_statement(self, &statement);
        match statement.action {
            Action::Query => frame.run(),
            Action::Explain(format) => Ok(Outcome::explained(frame.explain_as(format)?, Default::default())),
            Action::ExplainAnalyze => frame.analyze(),
            Action::Prepare(name, query) => {
                self.catalog.prepare(&name, query, statement.size);
                Ok(Outcome::new(vec![], Default::default()))
            }
            Action::Deallocate(name) => {
                self.catalog.deallocate(&name);
                Ok(Outcome::new(vec![], Default::default()))
            }
            Action::CreateTable { name, replace } => {
                // Checked first to save the work, and again as the table goes in, for another thread may have been faster.
                if !replace {
                    self.catalog.check_vacant(&name)?;
                }
                let (kept, profile) = frame.prepare()?.keep()?;
                let entry = Entry::Loaded(kept);
                if replace {
                    self.catalog.replace(&name.text, entry);
                } else {
                    self.catalog.create(&name, entry)?;
                }
                Ok(Outcome::new(vec![], profile))
            }
        }
    }
}

fn no_statement() -> Error {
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
