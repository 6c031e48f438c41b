//! What the process remembers of the plans that it has run. Kernels belong to the process, so this does too.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

use segfuse_ir::Stage;

const MAX_SHAPES: usize = 4096;

/// Equal for plans that have the same kernels, whatever their tables and constants.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Shape(u64);

#[derive(Clone, Copy, Default)]
pub(super) struct Past {
    pub is_compiled: bool,
    /// The seconds that its runs on the CPU would have saved on a GPU that was ready for it.
    pub forgone: f64,
}

impl Shape {
    pub fn of<'a>(stages: impl Iterator<Item = &'a Stage>) -> Self {
        let mut hasher = DefaultHasher::new();
        for Stage { program, keep, sink } in stages {
            (keep, sink, &program.columns, &program.parameters, &program.tables).hash(&mut hasher);
            program.nodes().for_each(|(_, node)| node.op.hash(&mut hasher));
        }
        Self(hasher.finish())
    }

    pub(super) fn past(self) -> Past {
        history().get(&self).copied().unwrap_or_default()
    }

    pub(super) fn update(self, change: impl FnOnce(&mut Past)) {
        let mut history = history();
        if history.len() == MAX_SHAPES && !history.contains_key(&self) {
            history.clear();
        }
        change(history.entry(self).or_default());
    }
}

fn history() -> MutexGuard<'static, BTreeMap<Shape, Past>> {
    static HISTORY: Mutex<BTreeMap<Shape, Past>> = Mutex::new(BTreeMap::new());
    HISTORY.lock().unwrap_or_else(PoisonError::into_inner)
}
