//! Plans, and the ones that a session remembers. Parsing and planning take about as long as a fast kernel.

use std::collections::HashMap;
use std::sync::Arc;

use segfuse_planner::Plan;
use segfuse_planner::query::Query;
use segfuse_sql::Action;

use crate::catalog::{Contents, Opener};
use crate::placement::{Shape, stages};
use crate::{Result, Session};

const MAX_PLANS: usize = 256;
const MAX_TEXT_BYTES: usize = 16 << 10;

/// A query with its plan, and the tables that it was planned for.
pub(crate) struct Planned {
    pub query: Arc<Query>,
    /// The query's, in tokens.
    pub size: usize,
    pub plan: Plan,
    pub shape: Shape,
    /// By the ids in the plan's scans.
    pub tables: Vec<Arc<Contents>>,
}

impl Planned {
    pub fn new(session: &Session, query: Arc<Query>, size: usize) -> Result<Self> {
        let mut opener = Opener::new(session);
        let plan =
            segfuse_sql::with_stack(size, || segfuse_planner::plan(&query, &mut opener, session.settings.options))?;
        Ok(Self { query, size, shape: Shape::of(stages(&plan)), plan, tables: opener.tables })
    }
}

/// Plans by their SQL text, each with what its statement does.
#[derive(Default)]
pub(crate) struct Plans {
    /// Counts the tables that were replaced.
    version: u64,
    by_text: HashMap<Arc<str>, (Action, Arc<Planned>)>,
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
