//! A session's tables, views and prepared queries.

mod opener;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::datatypes::SchemaRef;
use segfuse_io::Source;
use segfuse_planner::query::{Cached, Name, Query};
use segfuse_sql::Kind;

pub(crate) use self::opener::Opener;
use crate::batches::Batches;
use crate::execute::Kept;
use crate::planned::Plans;
use crate::{Error, Result};

/// The rows of a table that is open.
pub(crate) enum Contents {
    File {
        source: Source,
    },
    Batches(Batches),
    Kept(Box<Kept>),
    /// Rows that a cluster holds. A query on them can be planned and split, but not run.
    Elsewhere(SchemaRef),
}

impl Contents {
    pub fn schema(&self) -> &SchemaRef {
        match self {
            Self::File { source, .. } => source.schema(),
            Self::Batches(table) => &table.schema,
            Self::Kept(kept) => &kept.schema,
            Self::Elsewhere(schema) => schema,
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::File { source, .. } => source.rows(),
            Self::Batches(table) => table.batches.iter().map(|batch| batch.num_rows()).sum(),
            Self::Kept(kept) => kept.table.rows(),
            Self::Elsewhere(_) => 0,
        }
    }

    pub fn is_resident(&self) -> bool {
        matches!(self, Self::Kept(kept) if kept.table.is_on_device())
    }
}

/// Rows that a query holds itself, with no entry in a catalog.
#[derive(Clone)]
pub(crate) struct Held {
    /// What plans call them.
    pub name: String,
    pub contents: Arc<Contents>,
}

impl Held {
    pub fn query(name: &str, contents: Arc<Contents>) -> Arc<Query> {
        Arc::new(Query::Cached(Cached(Arc::new(Self { name: name.into(), contents }))))
    }

    pub fn of(rows: &Cached) -> Option<&Self> {
        rows.0.downcast_ref()
    }
}

#[derive(Clone)]
pub(crate) enum Entry {
    /// Opened anew for each query. `folder` was the working folder when it was named.
    File {
        path: PathBuf,
        folder: PathBuf,
    },
    Loaded(Arc<Contents>),
    View(Arc<Query>),
}

impl Entry {
    fn kind(&self) -> Kind {
        if let Self::View(_) = self { Kind::View } else { Kind::Table }
    }
}

fn keyword(kind: Kind) -> &'static str {
    if kind == Kind::View { "VIEW" } else { "TABLE" }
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
        self.forget(replaced);
    }

    pub fn remove(&self, kind: Kind, name: &Name, if_exists: bool) -> Result<()> {
        let found = match self.find(name) {
            Err(_) if if_exists => return Ok(()),
            found => found?.1.kind(),
        };
        if found != kind {
            let error = Error::invalid(format!("`{}` is a {}", name.text, keyword(found).to_lowercase()));
            return Err(error.at(&name.place).with_help(format!("DROP {} drops it", keyword(found))));
        }
        let dropped = self.entries().remove(&name.text.to_lowercase());
        self.forget(dropped);
        Ok(())
    }

    /// Drops the plans that read an entry which is gone. No plan of a file is remembered.
    fn forget(&self, gone: Option<(String, Entry)>) {
        match gone {
            Some((_, Entry::Loaded(contents))) => self.plans().forget(&contents),
            Some((_, Entry::View(_))) => self.plans().forget_all(),
            Some((_, Entry::File { .. })) | None => {}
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
        self.find_beside(name, &[])
    }

    /// A misspelt name may have meant one of the `others`.
    pub fn find_beside(&self, name: &Name, others: &[&str]) -> Result<(String, Entry)> {
        let found = self.entries().get(&name.text.to_lowercase()).cloned();
        found.ok_or_else(|| {
            let error = Error::invalid(format!("no table `{}`", name.text)).at(&name.place);
            match name.text.contains('.') {
                true => error.with_help("a file's path goes in single quotes"),
                false => error.suggesting(&name.text, self.names().iter().map(String::as_str).chain(others.to_vec())),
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
    let Some((_, entry)) = entries.get(&name.text.to_lowercase()) else { return Ok(()) };
    let kind = keyword(entry.kind());
    let error = Error::invalid(format!("{} `{}` exists already", kind.to_lowercase(), name.text)).at(&name.place);
    Err(error.with_help(format!("CREATE OR REPLACE {kind} replaces it")))
}
