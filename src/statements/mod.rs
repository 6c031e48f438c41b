//! What each kind of statement does.

mod describe;
pub(crate) mod options;
mod set;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use segfuse_io::OutputFile;
use segfuse_planner::query::{Name, Query};
use segfuse_sql::{Action, Body, Statement};

pub use self::set::parse_size;
use crate::catalog::{Entry, Opener};
use crate::{Error, Frame, Outcome, Profile, Result, Session};

impl Session {
    pub(crate) fn run_statement(&self, statement: Statement) -> Result<Outcome> {
        let (frame, size) = (Frame::of_statement(self, &statement), statement.size);
        let query = || match &statement.body {
            Body::Query(query) => Ok(query.clone()),
            _ => Err(Error::unsupported("EXECUTE within this statement").at(&statement.place)),
        };
        let mut profile = Profile::default();
        match &statement.action {
            Action::Query => return frame.run(),
            Action::Explain(format) => return Ok(Outcome::explained(frame.explain_as(*format)?, profile)),
            Action::ExplainAnalyze => return frame.analyze(),
            Action::ShowTables => return describe::tables(self),
            Action::Describe => return describe::describe(&frame),
            Action::Summarize => return describe::summarize(self, query()?, size),
            Action::Prepare(name, query) => self.catalog.prepare(name, query.clone(), size),
            Action::Deallocate(name) => self.catalog.deallocate(name),
            Action::Set(name, value) => set::set(&self.settings, name, value.as_ref())?,
            Action::Drop { kind, name, if_exists } => self.catalog.remove(*kind, name, *if_exists)?,
            Action::CreateView { name, replace } => self.create(name, *replace, || self.view(name, query()?, size))?,
            Action::CreateTable { name, replace } => self.create(name, *replace, || {
                let kept;
                (kept, profile) = frame.prepare()?.keep()?;
                Ok(Entry::Loaded(kept))
            })?,
            Action::Copy { path, options } => {
                let target = Path::new(&path.text);
                let file = OutputFile::with_options(target, options::writing(target, options)?);
                return self.write(&frame, file.map_err(|error| error.at(&path.place))?);
            }
        }
        Ok(Outcome::new(vec![], profile))
    }

    fn create(&self, name: &Name, replace: bool, make: impl FnOnce() -> Result<Entry>) -> Result<()> {
        if replace {
            return make().map(|entry| self.catalog.replace(&name.text, entry));
        }
        // Checked first to save the work, and again as the entry goes in, for another thread may have been faster.
        self.catalog.check_vacant(name)?;
        self.catalog.create(name, make()?)
    }

    /// Plans the query once, so that a mistake in it shows now.
    pub(crate) fn view(&self, name: &Name, query: Arc<Query>, size: usize) -> Result<Entry> {
        Opener::for_view(self, name).plan(&query, size)?;
        Ok(Entry::View(query))
    }

    /// Writes the frame's rows as they are made, so that they need not fit in memory.
    pub(crate) fn write(&self, frame: &Frame, file: OutputFile) -> Result<Outcome> {
        let (query, context) = (frame.prepare()?, self.settings.context());
        let (started, mut profile, mut running) = (Instant::now(), Profile::default(), Duration::ZERO);
        file.write_stream(&query.plan.schema, &context, &mut |sink| {
            let (started, mut writing) = (Instant::now(), Duration::ZERO);
            profile = query.for_each_batch_in(&context, &query.placement(), &mut |batch| {
                let started = Instant::now();
                context.proceed().and_then(|()| sink(&batch)).map(|()| writing += started.elapsed())
            })?;
            running = started.elapsed() - writing;
            Ok(())
        })?;
        Ok(Outcome::written(profile, started.elapsed() - running))
    }
}
