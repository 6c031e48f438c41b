//! A query that is planned and ready to run.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::RecordBatch;
use segfuse_cuda::Gpu;
use segfuse_ir::Context;
use segfuse_planner::Step;

use crate::catalog::Contents;
use crate::execute::{Execution, Exported};
use crate::placement::{Placement, place, scans};
use crate::planned::Planned;
use crate::settings::Settings;
use crate::{Backend, ErrorKind, Profile, Result};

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

    pub fn reads_the_gpu(&self) -> bool {
        scans(&self.plan).any(|scan| self.tables[scan.table.id].is_resident())
    }

    pub fn has_stages(&self) -> bool {
        self.plan.steps.iter().any(|step| !matches!(step, Step::Scan(_) | Step::Constants { .. }))
    }

    /// Runs the query, and brings its result to the host: at least one batch.
    pub fn collect(&self, placement: &Placement) -> Result<(Vec<RecordBatch>, Profile)> {
        self.execute(&self.settings.context(), placement, &Cell::new(true), |execution| {
            let mut batches = vec![];
            let mut take = |batch| {
                batches.push(batch);
                Ok(())
            };
            execution.for_each_batch(&mut take).map(|()| batches)
        })
    }

    /// Runs the query, and hands `take` its result as it comes: at least one batch.
    pub fn for_each_batch_in(
        &self,
        context: &Context,
        placement: &Placement,
        take: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<Profile> {
        let is_unseen = Cell::new(true);
        let mut take = |batch| {
            is_unseen.set(false);
            take(batch)
        };
        Ok(self.execute(context, placement, &is_unseen, |execution| execution.for_each_batch(&mut take))?.1)
    }

    /// Runs the query, and leaves its result in the form and the place in which stages read it.
    pub fn keep(&self) -> Result<(Arc<Contents>, Profile)> {
        let keep = |execution: &mut Execution| Ok(Arc::new(Contents::Kept(Box::new(execution.keep()?))));
        self.execute(&self.settings.context(), &place(self, false), &Cell::new(true), keep)
    }

    /// Runs the query, and gives its result on the GPU.
    pub fn export(&self, placement: &Placement) -> Result<(Exported, Profile)> {
        self.execute(&self.settings.context(), placement, &Cell::new(false), |execution| execution.export())
    }

    /// If a GPU fails that nobody asked for, the query starts again on the CPU, provided that its result `is_unseen`.
    fn execute<T>(
        &self,
        context: &Context,
        placement: &Placement,
        is_unseen: &Cell<bool>,
        mut finish: impl FnMut(&mut Execution) -> Result<T>,
    ) -> Result<(T, Profile)> {
        let mut run = |on_gpu: bool| -> Result<(T, Profile)> {
            self.settings.report_progress(0.0);
            context.proceed()?;
            let gpu = on_gpu.then(Gpu::get).transpose()?;
            let mut execution = Execution::start(self, context, gpu.as_ref());
            let result = finish(&mut execution)?;
            self.settings.report_progress(1.0);
            Ok((result, execution.profile()?))
        };
        let ((result, mut profile), fault) = match run(placement.backend == Backend::Gpu) {
            Err(error) if error.kind() == ErrorKind::Gpu && !placement.is_asked && is_unseen.get() => {
                (run(false)?, Some(error))
            }
            outcome => (outcome.inspect(|_| placement.record(self.shape))?, placement.fault.clone()),
        };
        profile.warnings = context.take_warnings();
        if let Some(fault) = fault.filter(|_| !self.settings.has_warned.swap(true, Ordering::Relaxed)) {
            profile.warnings.push(format!("the query ran on the CPU, since the GPU failed: {}", fault.message()));
        }
        Ok((result, profile))
    }
}
