//! The tables that one query has opened.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use segfuse_io::{ReadOptions, Source};
use segfuse_planner::query::{Cached, Name, Query};
use segfuse_planner::{Files, Named, Plan, Table};

use super::{Contents, Entry, Held};
use crate::statements::options;
use crate::{Error, ErrorKind, Result, Session};

/// Of the times that one query, with its views, may name a view.
const MAX_VIEW_USES: usize = 1000;

/// Opens tables for the planner, each once. The query holds on to them, whatever becomes of the catalog meanwhile.
pub(crate) struct Opener<'a> {
    session: &'a Session,
    /// The view whose query this is.
    view: Option<&'a Name>,
    /// Kept alive for the planner.
    views: Vec<Arc<Query>>,
    origins: Vec<Origin>,
    /// By [`Table::id`].
    pub tables: Vec<Arc<Contents>>,
}

#[derive(PartialEq)]
enum Origin {
    Named(String),
    Files(Files),
    Held(*const Contents),
}

impl<'a> Opener<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, view: None, views: vec![], origins: vec![], tables: vec![] }
    }

    pub fn for_view(session: &'a Session, view: &'a Name) -> Self {
        Self { view: Some(view), ..Self::new(session) }
    }

    /// Plans a query of `size` tokens, and opens the tables that it names.
    pub fn plan(&mut self, query: &Arc<Query>, size: usize) -> Result<Plan> {
        let settings = &self.session.settings;
        segfuse_sql::with_stack(size, || segfuse_planner::plan(query, self, settings.options, settings.context()))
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

    fn open(&self, paths: &[PathBuf], options: &ReadOptions) -> Result<Arc<Contents>> {
        let settings = &self.session.settings;
        let source = settings.parallel(|| Source::open(paths, options, &settings.context()))?;
        Ok(Arc::new(Contents::File { source }))
    }
}

impl segfuse_planner::Catalog for Opener<'_> {
    fn named(&mut self, name: &Name) -> Result<Named> {
        if let Some(view) = self.view.filter(|view| view.text.to_lowercase() == name.text.to_lowercase()) {
            return Err(Error::invalid(format!("the view `{}` would read itself", view.text)).at(&view.place));
        }
        let (given_name, entry) = self.session.catalog.find(name)?;
        let origin = Origin::Named(given_name.clone());
        match entry {
            Entry::Loaded(contents) => self.once(origin, given_name, |_| Ok(contents)).map(Named::Table),
            Entry::File { path, folder } => {
                let options = ReadOptions { folder, ..ReadOptions::default() };
                let table = self.once(origin, given_name, |this| this.open(&[path], &options));
                table.map(Named::Table).map_err(|error| error.at(&name.place))
            }
            Entry::View(_) if self.views.len() == MAX_VIEW_USES => {
                let message = format!("the query reads too many views: the limit is {MAX_VIEW_USES}");
                Err(Error::new(ErrorKind::Limit, message).at(&name.place))
            }
            Entry::View(query) => {
                self.views.push(query.clone());
                Ok(Named::View(query))
            }
        }
    }

    fn files(&mut self, files: &Files) -> Result<Table> {
        let (options, first) = (options::reading(files)?, &files.paths[0]);
        let paths: Vec<_> = files.paths.iter().map(|path| PathBuf::from(&path.text)).collect();
        let table = self.once(Origin::Files(files.clone()), table_name(&paths[0]), |this| this.open(&paths, &options));
        table.map_err(|error| error.at(&first.place))
    }

    fn cached(&mut self, rows: &Cached) -> Result<Table> {
        let Held { name, contents } = Held::of(rows).ok_or_else(|| Error::internal("a frame has lost its rows"))?;
        self.once(Origin::Held(Arc::as_ptr(contents)), name.clone(), |_| Ok(contents.clone()))
    }
}

/// A file's name up to its extensions; for a pattern, all of it.
fn table_name(path: &Path) -> String {
    let name = path.file_prefix().filter(|_| !path.to_string_lossy().contains('*'));
    name.unwrap_or(path.as_os_str()).to_string_lossy().into()
}
