//! Frames as the tables of SQL.

use std::sync::Arc;

use segfuse_ir::Place;
use segfuse_planner::query::{Name, Query};
use segfuse_sql::{Action, Body, check_depth, with_stack};

use super::{Frame, Text};
use crate::catalog::{Contents, Entry, Held};
use crate::planned::{Planned, Template};
use crate::session::no_statement;
use crate::{Error, Outcome, Result, Session, substitute};

/// SQL that names no tables but these, which are rows in memory.
pub(super) struct Given {
    pub text: Arc<str>,
    parsed: (Arc<Query>, usize),
    pub tables: Vec<Held>,
}

impl Given {
    pub fn template(&self, planned: &Planned) -> Option<Template> {
        Template::new(self.parsed.clone(), planned, &self.tables)
    }
}

impl Session {
    /// As [`sql`](Self::sql), with `tables` that only this query sees. They hide the session's tables of their names.
    /// The same SQL over rows in memory of the same types and lengths is neither parsed nor planned again.
    ///
    /// ```
    /// let session = segfuse::Session::new();
    /// let numbers = session.sql("FROM range(10) AS t(i)")?;
    /// let large = session.sql_with("FROM numbers WHERE i > 6", &[("numbers", numbers)])?;
    /// assert_eq!(large.collect()?[0].num_rows(), 3);
    /// # Ok::<(), segfuse::Error>(())
    /// ```
    pub fn sql_with(&self, query: &str, tables: &[(&str, Frame)]) -> Result<Frame> {
        if tables.is_empty() {
            return self.sql(query);
        }
        let known = self.catalog.plans().template(query).map(|template| template.parsed.clone());
        // The text of an EXECUTE does not settle its query, which may be prepared anew.
        let (parsed, is_settled) = match known {
            Some(parsed) => (parsed, true),
            None => self.sql(query).and_then(|frame| Ok(((frame.query?, frame.size), frame.text.is_some())))?,
        };
        let (frame, reads_session) = self.over(&parsed.0, parsed.1, tables)?;
        let held = tables.iter().map(|(name, it)| Some(Held { name: (*name).into(), contents: it.contents()? }));
        let held = held.collect::<Option<_>>().filter(|_| is_settled && !reads_session);
        let text = held.map(|tables| Text::Given(Arc::new(Given { text: query.into(), parsed, tables })));
        Ok(Frame { text, ..frame })
    }

    /// As [`execute`](Self::execute), with `tables` that only these statements see, and the views that they make.
    pub fn execute_with(&self, script: &str, tables: &[(&str, Frame)]) -> Result<Outcome> {
        let outcomes = self.run_each(script, |session, mut statement| {
            if tables.is_empty() {
                return session.run_statement(statement);
            }
            if let Body::Execute { .. } = statement.body {
                let frame = Frame::of_statement(session, &statement);
                (statement.body, statement.size) = (Body::Query(frame.query?), frame.size);
            }
            if let (Action::Prepare(_, query), _) | (_, Body::Query(query)) =
                (&mut statement.action, &mut statement.body)
            {
                let frame = session.over(query, statement.size, tables)?.0;
                (*query, statement.size, statement.text) = (frame.query?, frame.size, None);
            }
            session.run_statement(statement)
        });
        outcomes.last().ok_or_else(no_statement)?
    }

    /// Gives a frame a name, in place of any table with that name. One that is rows in memory, as from
    /// [`Frame::cache`], becomes a table. Any other becomes a view, which runs within each query that reads it.
    pub fn register_frame(&self, name: &str, frame: &Frame) -> Result<()> {
        let entry = match frame.contents() {
            Some(contents) => Entry::Loaded(contents),
            None => {
                let view = Name { text: name.into(), place: Place::default() };
                self.view(&view, self.adopt(name, frame)?, frame.size)?
            }
        };
        self.catalog.replace(name, entry);
        Ok(())
    }

    /// `query` with `tables` in place of their names, and whether it also names any of the session's.
    fn over(&self, query: &Arc<Query>, size: usize, tables: &[(&str, Frame)]) -> Result<(Frame, bool)> {
        let mut inputs: Vec<(String, Arc<Query>)> = vec![];
        for (name, frame) in tables {
            if inputs.iter().any(|(earlier, _)| *earlier == name.to_lowercase()) {
                return Err(
                    Error::invalid(format!("the table `{name}` is given twice")).with_help("names match in any case")
                );
            }
            inputs.push((name.to_lowercase(), self.adopt(name, frame)?));
        }
        let (mut others, mut steps, mut largest) = (vec![], 0, 0);
        let mut find = |name: &Name, depth: usize| {
            let lower = name.text.to_lowercase();
            let Some(position) = inputs.iter().position(|(given, _)| *given == lower) else {
                others.push(name.clone());
                return None;
            };
            let (given, frame) = &tables[position];
            (steps, largest) = (steps.max(depth + frame.steps), largest.max(frame.size));
            // Rows in memory are scanned for each mention, as a table is; a query runs once, as a CTE does.
            Some(frame.contents().map_or_else(|| inputs[position].1.clone(), |contents| Held::query(given, contents)))
        };
        let query = with_stack(size, || substitute::tables(query, &mut find));
        check_depth(steps)?;
        let names: Vec<_> = tables.iter().map(|(name, _)| *name).collect();
        others.iter().try_for_each(|name| self.catalog.find_beside(name, &names).map(drop))?;
        Ok((Frame { steps, ..Frame::new(self, Ok(query), size + largest) }, !others.is_empty()))
    }

    /// The query of a frame that is to be known here as `name`.
    fn adopt(&self, name: &str, frame: &Frame) -> Result<Arc<Query>> {
        match frame.suits(self) {
            true => frame.query.clone(),
            false => Err(Error::invalid(format!("`{name}` reads tables of a different session"))),
        }
    }
}

impl Frame {
    /// The rows, if the frame does no more than read rows in memory.
    pub(crate) fn contents(&self) -> Option<Arc<Contents>> {
        let Ok(Query::Cached(rows)) = self.query.as_deref() else { return None };
        Held::of(rows).map(|held| held.contents.clone())
    }

    /// Whether the query means the same in `session`: that is its own, or it names no table.
    pub(super) fn suits(&self, session: &Session) -> bool {
        let mut names_table = false;
        if let (Ok(query), false) = (&self.query, Arc::ptr_eq(&self.session.catalog, &session.catalog)) {
            let mut note = |_: &Name, _| {
                names_table = true;
                None
            };
            with_stack(self.size, || substitute::tables(query, &mut note));
        }
        !names_table
    }
}
