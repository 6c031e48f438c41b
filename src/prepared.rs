//! A query that is planned and ready to run.

use std::ops::Deref;
use std::sync::Arc;

use arrow::array::RecordBatch;
use segfuse_cuda::Gpu;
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
        place(self, true)
    }

    pub fn has_stages(&self) -> bool {
        self.plan.steps.iter().any(|step| !matches!(step, Step::Scan(_) | Step::Constants { .. }))
    }

    /// Runs the query, and brings its result to the host: at least one batch.
    pub fn collect(&self, placement: &Placement) -> Result<(Vec<RecordBatch>, Profile)> {
        self.execute(placement, |execution| execution.collect())
    }

    /// Runs the query, and leaves its result in the form and the place in which stages read it.
    pub fn keep(&self) -> Result<(Arc<Contents>, Profile)> {
        self.execute(&place(self, false), |execution| Ok(Arc::new(Contents::Kept(Box::new(execution.keep()?)))))
    }

    fn execute<T>(
        &self,
        placement: &Placement,
        finish: impl FnOnce(&mut Execution) -> Result<T>,
    ) -> Result<(T, Profile)> {
        let context = self.settings.context();
        let gpu = (placement.backend == Backend::Gpu).then(Gpu::get).transpose()?;
        let mut execution = Execution::start(self, &context, gpu.as_ref())?;
        let result = finish(&mut execution)?;
        placement.record(self.shape);
        Ok((result, execution.profile()?))
    }
}
