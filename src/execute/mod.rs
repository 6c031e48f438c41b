//! Runs a plan, in bounded memory.
//!
//! Each step hands its result to the next in *parts*, of which there is at least one. Most tables fit in one. An
//! [operator](operators) runs its stage on as much as the [budget] allows, and otherwise runs [stages] derived from
//! it. What has to wait does so in a [store], which spills to disk.

mod arguments;
mod budget;
mod input;
mod operators;
mod reader;
mod relay;
mod results;
mod rounds;
mod schedule;
mod spill;
mod stages;
mod store;
mod table;
mod task;
mod transfer;

use std::collections::HashMap;

use segfuse_cuda::{Counters, Gpu};
use segfuse_ir::{Context, Error, Result};
use segfuse_planner::Step;

use self::arguments::Arguments;
use self::budget::Budget;
pub use self::reader::ResultReader;
use self::relay::Relay;
pub(crate) use self::results::Exported;
use self::schedule::Schedule;
use self::store::Store;
pub(crate) use self::table::{Encoded, Kept};
use self::task::Origin;
use crate::Profile;
use crate::codec::Codec;
use crate::prepared::Prepared;
use crate::profile::Recorder;
use crate::settings::Failure;

pub(crate) struct Execution<'a> {
    query: &'a Prepared<'a>,
    context: &'a Context,
    /// Whether the stages that can run on the GPU do.
    on_gpu: bool,
    gpu: Option<segfuse_cuda::Run<'a>>,
    budget: Budget,
    codec: Codec,
    schedule: Schedule,
    relay: Relay,
    /// Those of the running steps.
    arguments: HashMap<usize, Arguments>,
    recorder: Recorder,
}

/// Why a step ends before its last part.
enum Stop {
    /// The LIMIT of this step has all its rows.
    Enough(usize),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Flow<T = ()> = Result<T, Stop>;

/// The outcome of work that no LIMIT may stop.
fn finished(flow: Flow) -> Result<()> {
    flow.map_err(|stop| match stop {
        Stop::Failed(error) => error,
        Stop::Enough(step) => Error::internal(format!("step {step} has stopped more than its input")),
    })
}

/// Takes the parts of a table, in order.
type Consumer<'c, 'a> = dyn FnMut(&mut Execution<'a>, Encoded) -> Flow + 'c;

impl<'a> Execution<'a> {
    pub fn start(query: &'a Prepared, context: &'a Context, gpu: Option<&Gpu>) -> Self {
        let (settings, mut run) = (query.settings, gpu.map(|gpu| gpu.start(context)));
        let budget = Budget::new(settings, gpu);
        if let Some((Failure::Allocation, successes)) = settings.failure {
            context.fail_allocation(successes);
        }
        if let Some(run) = &mut run {
            budget.enforce(run);
            if query.time_stages {
                run.time_stages();
            }
            match settings.failure {
                Some((Failure::GpuAllocation, successes)) => run.fail_allocation(successes),
                Some((Failure::GpuLaunch, successes)) => run.fail_launch(successes),
                _ => {}
            }
        }
        Self {
            query,
            context,
            on_gpu: gpu.is_some(),
            gpu: run,
            budget,
            codec: input::adopt_codec(query),
            schedule: Schedule::new(query),
            relay: Relay::default(),
            arguments: HashMap::new(),
            recorder: Recorder::default(),
        }
    }

    pub fn profile(self) -> Result<Profile> {
        let (counters, times) = (self.counters(), self.gpu.as_ref().map(|gpu| gpu.stage_times()).transpose()?);
        Ok(self.recorder.finish(counters, &times.unwrap_or_default(), self.budget.disk.written()))
    }

    /// Runs the steps whose results are stored, and then the last, whose result goes to `out`. That `decodes` each
    /// part at once, or else keeps it.
    fn run(&mut self, decodes: bool, out: &mut Consumer<'_, 'a>) -> Flow {
        self.relay = self.find_relay(decodes).unwrap_or_default();
        let last = self.query.plan.steps.len() - 1;
        segfuse_sql::with_stack(self.schedule.longest_chain, || {
            for step in self.schedule.stored() {
                let (mut store, is_shared) = (Store::default(), self.schedule.is_read_by_several(step));
                self.compute(step, &mut |this, mut part| {
                    if is_shared {
                        this.upload_ahead(&mut part)?;
                    }
                    Ok(this.store(&mut store, part)?)
                })?;
                self.schedule.put(step, store);
            }
            self.compute(last, out)
        })
    }

    /// Hands `out` the result of `step`, for one of its readers.
    fn read(&mut self, step: usize, out: &mut Consumer<'_, 'a>) -> Flow {
        match self.schedule.take(step) {
            Some(store) => self.replay(store, out),
            None => self.compute(step, out),
        }
    }

    fn compute(&mut self, step: usize, out: &mut Consumer<'_, 'a>) -> Flow {
        let (query, on_gpu) = (self.query, self.on_gpu);
        match &query.plan.steps[step] {
            Step::Scan(scan) => self.scan(step, scan, out),
            Step::Constants { rows, columns } => {
                let constants = self.constants(*rows, columns)?;
                out(self, constants)
            }
            Step::Run(run) => {
                let origin = Origin { step, fused: &run.fused, on_gpu: on_gpu && run.stage.cpu_only().is_none() };
                let flow = self.stage(origin, run, out);
                self.forget_arguments(step, run);
                flow
            }
            Step::Join { left, right, join, fused } => {
                self.join(Origin { step, fused, on_gpu }, join, *left, *right, out)
            }
            Step::Concat { inputs } => inputs.iter().try_for_each(|input| self.read(*input, out)),
        }?;
        query.settings.report_progress(self.schedule.advance(step, 1.0));
        Ok(())
    }

    fn counters(&self) -> Counters {
        self.gpu.as_ref().map(|gpu| gpu.counters()).unwrap_or_default()
    }
}
