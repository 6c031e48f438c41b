//! A query that is planned and ready to run.

use std::ops::Deref;
use std::sync::Arc;

use arrow::array::RecordBatch;
use segfuse_cuda::Gpu;
use segfuse_ir::Context;
use segfuse_planner::Step;

use crate::catalog::Contents;
use crate::execute::Execution;
use crate::placement::{Placement, place};
use crate::planned::Planned;
use crate::settings::Settings;
use crate::{Backend, Profile, Result};

pub(crate) struct Prepared<'a> {
    pub settings: &'a Settings,
    pub planned: Arc<Planned>,
    pub time_stages: bool,
}

impl Deref for Prepared<'_> {
    type Target = Planned;

    fn deref(&self) -> &Planned {
        &self.planned
    }
}

impl<'a> Prepared<'a> {
    pub fn new(settings: &'a Settings, planned: Arc<Planned>) -> Self {
        Self { settings, planned, time_stages: settings.time_stages }
    }

    /// Where the query runs if its result goes to the host.
    pub fn placement(&self) -> Placement {
        let only_reads = !self.has_stages() && !self.tables.iter().any(|table| table.is_resident());
        match self.settings.backend {
            Backend::Auto if only_reads => {
                Placement { backend: Backend::Cpu, reason: "there is nothing to compute".into() }
            }
            asked => place(asked, &self.plan, &self.tables),
        }
    }

    pub fn has_stages(&self) -> bool {
        self.plan.steps.iter().any(|step| matches!(step, Step::Run(_)))
    }

    /// Runs the query, and brings its result to the host: at least one batch.
    pub fn collect(&self, backend: Backend) -> Result<(Vec<RecordBatch>, Profile)> {
        self.execute(backend, |execution| execution.collect())
    }

    /// Runs the query, and leaves its result in the form and the place in which stages read it.
    pub fn keep(&self) -> Result<(Arc<Contents>, Profile)> {
        let backend = place(self.settings.backend, &self.plan, &self.tables).backend;
        self.execute(backend, |execution| Ok(Arc::new(Contents::Kept(Box::new(execution.keep()?)))))
    }

    fn execute<T>(&self, backend: Backend, finish: impl FnOnce(&mut Execution) -> Result<T>) -> Result<(T, Profile)> {
        let context = Context::default();
        let gpu = (backend == Backend::Gpu).then(Gpu::get).transpose()?;
        let mut execution = Execution::start(self, &context, gpu.as_ref())?;
        Ok((finish(&mut execution)?, execution.profile()?))
    }
}
