//! A session's tables, and those that one query has opened.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::datatypes::SchemaRef;
use segfuse_io::{InputFormat, Source};
use segfuse_planner::query::{FileFormat, Name, Query};
use segfuse_planner::{Files, Named, Table};

use crate::batches::Batches;
use crate::execute::Kept;
use crate::planned::Plans;
use crate::{Error, Result, Session};

/// The rows of a table that is open.
pub(crate) enum Contents {
    File { source: Source, path: PathBuf },
    Batches(Batches),
    Kept(Box<Kept>),
}

impl Contents {
    fn schema(&self) -> &SchemaRef {
        match self {
            Self::File { source, .. } => source.schema(),
            Self::Batches(table) => &table.schema,
            Self::Kept(kept) => &kept.schema,
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::File { source, .. } => source.rows(),
            Self::Batches(table) => table.batches.iter().map(|batch| batch.num_rows()).sum(),
            Self::Kept(kept) => kept.table.rows(),
        }
    }

    pub fn is_resident(&self) -> bool {
        matches!(self, Self::Kept(kept) if kept.table.is_on_device())
    }
}

#[derive(Clone)]
pub(crate) enum Entry {
    /// Opened anew for each query.
    File(PathBuf),
    Loaded(Arc<Contents>),
}

#[derive(Default)]
pub(crate) struct Catalog {
    entries: Mutex<Entries>,
    plans: Mutex<Plans>,
    prepared: Mutex<PreparedQueries>,
}

/// By their names in lower case, each with its size in tokens.
type PreparedQueries = BTreeMap<String, (Arc<Query>, usize)>;

/// Tables by their names in lower case, each with its name as it was given.
type Entries = BTreeMap<String, (String, Entry)>;

impl Catalog {
    pub fn replace(&self, name: &str, entry: Entry) {
        let replaced = self.entries().insert(name.to_lowercase(), (name.into(), entry));
        // No plan of a file is remembered.
        if let Some((_, Entry::Loaded(contents))) = replaced {
            self.plans().forget(&contents);
        }
    }

    /// No plan can have read a table that did not exist, so all stay good.
    pub fn create(&self, name: &Name, entry: Entry) -> Result<()> {
        let mut entries = self.entries();
        check_vacant(&entries, name)?;
        entries.insert(name.text.to_lowercase(), (name.text.clone(), entry));
        Ok(())
    }

    pub fn check_vacant(&self, name: &Name) -> Result<()> {
        check_vacant(&self.entries(), name)
    }

    pub fn names(&self) -> Vec<String> {
        self.entries().values().map(|(name, _)| name.clone()).collect()
    }

    fn find(&self, name: &Name) -> Result<(String, Entry)> {
        let found = self.entries().get(&name.text.to_lowercase()).cloned();
        found.ok_or_else(|| {
            let error = Error::invalid(format!("no table `{}`", name.text)).at(&name.place);
            match name.text.contains('.') {
                true => error.with_help("a file's path goes in single quotes"),
                false => error.suggesting(&name.text, self.names()),
            }
        })
    }

    pub fn prepare(&self, name: &Name, query: Arc<Query>, size: usize) {
        self.prepared_queries().insert(name.text.to_lowercase(), (query, size));
    }

    pub fn deallocate(&self, name: &Name) {
        self.prepared_queries().remove(&name.text.to_lowercase());
    }

    pub fn prepared(&self, name: &Name) -> Result<(Arc<Query>, usize)> {
        let queries = self.prepared_queries();
        queries.get(&name.text.to_lowercase()).cloned().ok_or_else(|| {
            let error = Error::invalid(format!("no prepared query `{}`", name.text));
            error.suggesting(&name.text, queries.keys()).at(&name.place)
        })
    }

    fn prepared_queries(&self) -> MutexGuard<'_, PreparedQueries> {
        self.prepared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn plans(&self) -> MutexGuard<'_, Plans> {
        self.plans.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn check_vacant(entries: &Entries, name: &Name) -> Result<()> {
    if !entries.contains_key(&name.text.to_lowercase()) {
        return Ok(());
    }
    let error = Error::invalid(format!("table `{}` exists already", name.text)).at(&name.place);
    Err(error.with_help("CREATE OR REPLACE TABLE replaces it"))
}

/// Opens tables for the planner, each once. The query holds on to them, whatever becomes of the catalog meanwhile.
pub(crate) struct Opener<'a> {
    session: &'a Session,
    cached: Option<&'a Arc<Contents>>,
    origins: Vec<Origin>,
    /// By [`Table::id`].
    pub tables: Vec<Arc<Contents>>,
}

#[derive(PartialEq)]
enum Origin {
    Named(String),
    File(String, Option<FileFormat>),
    Cached,
}

impl<'a> Opener<'a> {
    pub fn new(session: &'a Session, cached: Option<&'a Arc<Contents>>) -> Self {
        Self { session, cached, origins: vec![], tables: vec![] }
    }

    fn once(
        &mut self,
        origin: Origin,
        name: String,
        open: impl FnOnce(&Self) -> Result<Arc<Contents>>,
    ) -> Result<Table> {
        let id = self.origins.iter().position(|other| *other == origin).unwrap_or(self.tables.len());
        if id == self.tables.len() {
            self.tables.push(open(self)?);
            self.origins.push(origin);
        }
        let contents = &self.tables[id];
        Ok(Table { id, name, schema: contents.schema().clone(), rows: Some(contents.rows() as u64) })
    }

    fn open(&self, path: &Path, format: Option<FileFormat>) -> Result<Arc<Contents>> {
        let format = format.map(|format| match format {
            FileFormat::Parquet => InputFormat::Parquet,
            FileFormat::Arrow => InputFormat::Arrow,
            FileFormat::Csv | FileFormat::Json => InputFormat::Csv,
        });
        let source = self.session.settings.parallel(|| Source::open(path, format))?;
        Ok(Arc::new(Contents::File { source, path: path.into() }))
    }
}

impl segfuse_planner::Catalog for Opener<'_> {
    fn named(&mut self, name: &Name) -> Result<Named> {
        let (given_name, entry) = self.session.catalog.find(name)?;
        self.once(Origin::Named(given_name.clone()), given_name, |this| match entry {
            Entry::File(path) => this.open(&path, None).map_err(|error| error.at(&name.place)),
            Entry::Loaded(contents) => Ok(contents),
        })
        .map(Named::Table)
    }

    fn files(&mut self, files: &Files) -> Result<Table> {
        let (path, format) = (&files.paths[0], files.format);
        if files.paths.len() > 1 || !files.options.is_empty() || format == Some(FileFormat::Json) {
            return Err(Error::unsupported("JSON, an option or a list of files").at(&path.place));
        }
        let file = Path::new(&path.text);
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into();
        let table = self.once(Origin::File(path.text.clone(), format), name, |this| this.open(file, format));
        table.map_err(|error| error.at(&path.place))
    }

    /// A frame has one source, so the number says nothing.
    fn cached(&mut self, _id: u64) -> Result<Table> {
        let lost = || Error::internal("a frame has lost its cached rows");
        self.once(Origin::Cached, "cached".into(), |this| this.cached.cloned().ok_or_else(lost))
    }
}
