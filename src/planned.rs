//! Plans, and the ones that a session remembers. Parsing and planning take about as long as a fast kernel.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use segfuse_planner::Plan;
use segfuse_planner::query::Query;
use segfuse_sql::Action;

use crate::catalog::{Contents, Held, Opener};
use crate::placement::{Shape, stages};
use crate::{Result, Session};

const MAX_PLANS: usize = 256;
const MAX_TEXT_BYTES: usize = 16 << 10;

/// A query with its plan, and the tables that it was planned for.
pub(crate) struct Planned {
    pub query: Arc<Query>,
    /// The query's, in tokens.
    pub size: usize,
    pub plan: Arc<Plan>,
    pub shape: Shape,
    /// By the ids in the plan's scans.
    pub tables: Vec<Arc<Contents>>,
}

impl Planned {
    pub fn new(session: &Session, query: Arc<Query>, size: usize) -> Result<Self> {
        let mut opener = Opener::new(session);
        let plan = opener.plan(&query, size)?;
        Ok(Self { query, size, shape: Shape::of(stages(&plan)), plan: Arc::new(plan), tables: opener.tables })
    }
}

/// The plan of SQL that reads only tables which were given with it, less those tables. A plan depends on no more of
/// them than their names, schemas and lengths.
pub(crate) struct Template {
    /// The query as it was parsed, and its size.
    pub parsed: (Arc<Query>, usize),
    given: Vec<(String, SchemaRef, usize)>,
    /// For each table of the plan, which of the given it is.
    positions: Vec<usize>,
    plan: Arc<Plan>,
    shape: Shape,
}

impl Template {
    /// None if the plan reads any other table, or one that was given twice.
    pub fn new(parsed: (Arc<Query>, usize), planned: &Planned, given: &[Held]) -> Option<Self> {
        let position = |table: &Arc<Contents>| {
            let mut matches = (0..given.len()).filter(|position| Arc::ptr_eq(&given[*position].contents, table));
            matches.next().filter(|_| matches.next().is_none())
        };
        let positions = planned.tables.iter().map(position).collect::<Option<_>>()?;
        let given = given.iter().map(|it| (it.name.clone(), it.contents.schema().clone(), it.contents.rows()));
        Some(Self { parsed, given: given.collect(), positions, plan: planned.plan.clone(), shape: planned.shape })
    }

    /// The plan of `query` over other tables, if they are like the first.
    pub fn fill(&self, query: &Arc<Query>, size: usize, given: &[Held]) -> Option<Planned> {
        let outlines = given.iter().map(|it| (&it.name, it.contents.schema(), it.contents.rows()));
        outlines.eq(self.given.iter().map(|(name, schema, rows)| (name, schema, *rows))).then(|| {
            let tables = self.positions.iter().map(|position| given[*position].contents.clone()).collect();
            Planned { query: query.clone(), size, plan: self.plan.clone(), shape: self.shape, tables }
        })
    }
}

/// Plans by their SQL text, each with what its statement does.
#[derive(Default)]
pub(crate) struct Plans {
    /// Counts the tables that were replaced.
    version: u64,
    by_text: HashMap<Arc<str>, (Action, Arc<Planned>)>,
    templates: HashMap<Arc<str>, Template>,
}

impl Plans {
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn get(&self, text: &str) -> Option<&(Action, Arc<Planned>)> {
        self.by_text.get(text)
    }

    /// Takes a plan that was begun at `version`, unless it is stale already or reads a file, which may change unseen.
    pub fn remember(&mut self, text: &Arc<str>, action: &Action, planned: &Arc<Planned>, version: u64) {
        let reads_a_file = planned.tables.iter().any(|table| matches!(**table, Contents::File { .. }));
        if version != self.version || reads_a_file || text.len() > MAX_TEXT_BYTES {
            return;
        }
        if self.by_text.len() == MAX_PLANS {
            self.by_text.clear();
        }
        self.by_text.insert(text.clone(), (action.clone(), planned.clone()));
    }

    pub fn template(&self, text: &str) -> Option<&Template> {
        self.templates.get(text)
    }

    /// A template reads nothing of the session's, so it never goes stale.
    pub fn remember_template(&mut self, text: &Arc<str>, template: Option<Template>) {
        if self.templates.len() == MAX_PLANS {
            self.templates.clear();
        }
        self.templates.extend(template.filter(|_| text.len() <= MAX_TEXT_BYTES).map(|it| (text.clone(), it)));
    }

    /// Drops every plan, as when a view changes.
    pub fn forget_all(&mut self) {
        self.version += 1;
        self.by_text.clear();
    }

    /// Drops the plans that read a table which was replaced, and so lets go of its rows.
    pub fn forget(&mut self, replaced: &Arc<Contents>) {
        self.version += 1;
        self.by_text.retain(|_, (_, planned)| !planned.tables.iter().any(|table| Arc::ptr_eq(table, replaced)));
    }
}
