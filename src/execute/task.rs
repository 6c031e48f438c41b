//! One stage or join on one backend, and what becomes of it when there is no room.

use std::borrow::Cow;
use std::time::Instant;

use segfuse_cpu::JoinIndex;
use segfuse_cuda::DeviceIndex;
use segfuse_ir::{Chunk, Context, Join, Result, Scalar, Sink, Stage, Type};
use segfuse_planner::Step;

use super::arguments::Arguments;
use super::table::Storage;
use super::{Encoded, Execution, stages};
use crate::profile::spent;
use crate::tuning::MAX_REFUSALS;
use crate::{Backend, StageProfile};

/// The step that a task works for, and where it starts out.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub step: usize,
    pub fused: &'a [String],
    pub on_gpu: bool,
}

impl Origin<'_> {
    /// For work on rows that are bound for host memory, or come from there, and that costs less than moving them.
    pub fn on_cpu(self) -> Self {
        Self { on_gpu: false, ..self }
    }
}

pub(super) struct Task<'a> {
    pub origin: Origin<'a>,
    work: Work<'a>,
    /// The most bytes of input that may yet fit, as far as failures have shown.
    pub room: usize,
    refusals: u32,
    /// How many rows earlier pieces held, if [`Op::Row`](segfuse_ir::Op::Row) is to count on from them.
    pub rows_before: usize,
}

enum Work<'a> {
    Stage(Cow<'a, Stage>),
    Join { join: &'a Join, right: Vec<Encoded>, index: Index },
}

/// Of a join's right input, on the backend that last ran it.
#[derive(Default)]
struct Index {
    host: Option<Box<JoinIndex>>,
    device: Option<Box<DeviceIndex>>,
}

impl<'a> Task<'a> {
    pub fn planned(origin: Origin<'a>, stage: &'a Stage) -> Self {
        Self::new(origin, Work::Stage(Cow::Borrowed(stage)))
    }

    /// `stage` has the parameters and side tables of the step's own, or none.
    pub fn derived(origin: Origin<'a>, stage: Stage) -> Self {
        Self::new(origin, Work::Stage(Cow::Owned(stage)))
    }

    /// Takes the left input.
    pub fn join(origin: Origin<'a>, join: &'a Join, right: Vec<Encoded>) -> Self {
        Self::new(origin, Work::Join { join, right, index: Index::default() })
    }

    pub fn stage(&self) -> Option<&Stage> {
        if let Work::Stage(stage) = &self.work { Some(stage) } else { None }
    }

    /// Notes that `input` did not fit.
    pub fn shrink_below(&mut self, input: &[Encoded]) {
        self.room = self.room.min(input.iter().map(Encoded::bytes).sum::<usize>() / 2);
    }

    /// A derived stage that takes over from this task, and knows what did not fit.
    pub fn followed_by(self, stage: Stage) -> Self {
        Self { work: Work::Stage(Cow::Owned(stage)), rows_before: 0, ..self }
    }

    fn new(origin: Origin<'a>, work: Work<'a>) -> Self {
        Self { origin, work, room: usize::MAX, refusals: 0, rows_before: 0 }
    }
}

impl Execution<'_> {
    /// The result of `task` for all of `input`; or nothing if there is no room for that. `input` keeps its rows, but
    /// may move.
    pub(super) fn attempt(&mut self, task: &mut Task, input: &mut Vec<Encoded>) -> Result<Option<Encoded>> {
        if task.origin.on_gpu {
            let result = self.perform(task, input, None);
            let result = self.unless_exhausted(result)?;
            task.refusals = if result.is_some() { 0 } else { task.refusals + 1 };
            if task.refusals == MAX_REFUSALS {
                task.origin = task.origin.on_cpu();
                self.warn_of_no_room(task.origin.step);
            }
            return Ok(result);
        }
        let context = self.budget.for_cpu(self.context, true);
        match self.perform(task, input, Some(&context)) {
            Err(_) if context.is_exhausted() => {
                self.recorder.note_exhaustion();
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// The result of `task` for input that cannot be divided. If the GPU has no room for it, the CPU steps in.
    pub(super) fn insist(&mut self, task: &mut Task, mut input: Vec<Encoded>) -> Result<Encoded> {
        if task.origin.on_gpu {
            match self.attempt(task, &mut input)? {
                Some(result) => return Ok(result),
                None => self.warn_of_no_room(task.origin.step),
            }
        }
        self.perform(task, &mut input, Some(&self.budget.for_cpu(self.context, false)))
    }

    /// The result of a `stage` that only informs how `task` is run. It runs on the CPU, and no profile shows it.
    pub(super) fn aside(&mut self, task: &Task, stage: &Stage, input: Encoded) -> Result<Vec<Chunk>> {
        let storage =
            self.run_stage(task.origin.step, stage, task.rows_before, &mut vec![input], Some(self.context))?;
        self.download(Encoded { types: stage.output_types(), storage })
    }

    fn warn_of_no_room(&self, step: usize) {
        self.context.warn(&format!("some of step {} ran on the CPU, since the GPU had no room for it", step + 1));
    }

    /// Runs `task` in a context of the `cpu`, or else on the GPU, and records what it cost.
    fn perform(&mut self, task: &mut Task, input: &mut Vec<Encoded>, cpu: Option<&Context>) -> Result<Encoded> {
        let (started, before, Origin { step, fused, .. }) = (Instant::now(), self.counters(), task.origin);
        self.context.proceed()?;
        let (kind, types, storage) = match &mut task.work {
            Work::Stage(stage) => {
                (stage.kind(), stage.output_types(), self.run_stage(step, stage, task.rows_before, input, cpu)?)
            }
            Work::Join { join, right, index } => {
                let types = join.output_types(&input[0].types, &right[0].types);
                ("join", types, self.run_join(join, input, right, index, cpu)?)
            }
        };
        self.recorder.add(StageProfile {
            step,
            kind,
            backend: if cpu.is_some() { Backend::Cpu } else { Backend::Gpu },
            time: started.elapsed(),
            counters: spent(before, self.counters()),
            strategies: self.context.take_strategies(),
            fused: fused.to_vec(),
        });
        Ok(Encoded { types, storage })
    }

    fn run_stage(
        &mut self,
        step: usize,
        stage: &Stage,
        rows_before: usize,
        input: &mut Vec<Encoded>,
        cpu: Option<&Context>,
    ) -> Result<Storage> {
        let mut arguments = self.take_arguments(step)?;
        let storage = self.run_stage_with(step, stage, &mut arguments, rows_before, input, cpu);
        self.arguments.insert(step, arguments);
        storage
    }

    fn run_stage_with(
        &mut self,
        step: usize,
        stage: &Stage,
        arguments: &mut Arguments,
        rows_before: usize,
        input: &mut Vec<Encoded>,
        cpu: Option<&Context>,
    ) -> Result<Storage> {
        let (mut stage, program) = (Cow::Borrowed(stage), &stage.program);
        let (mut parameters, mut none) =
            (arguments.parameters[..program.parameters.len()].to_vec(), Arguments::default());
        let arguments = if program.tables.is_empty() { &mut none } else { arguments };
        if rows_before > 0 && stages::numbers_rows(&stage) {
            stage = Cow::Owned(stages::counting_on(&stage)?);
            parameters.push(Scalar::integer(Type::I64, rows_before as i128));
        }
        let Some(context) = cpu else {
            let (tables, input) = (self.tables_on_device(arguments)?, self.upload(input)?);
            let (is_partition, query) = (matches!(stage.sink, Sink::Partition { .. }), self.query);
            let reader = query.plan.steps[step..].iter().take_while(|_| is_partition).find_map(|later| match later {
                Step::Run(run) if run.input == step => Some(&run.stage),
                _ => None,
            });
            self.device()?
                .expect(reader.filter(|it| it.cpu_only().is_none() && it.program.columns == stage.output_types()));
            return self.device()?.stage(&stage, &parameters, &tables, &input).map(Storage::Device);
        };
        let (tables, input) = (self.tables_on_host(arguments)?, self.download_all(input)?);
        // A partition that is derived from the step's own has the same payloads.
        let top = if let Step::Run(run) = &self.query.plan.steps[step] { run.top } else { None };
        let run = || segfuse_cpu::run_for_top(&stage, top, &parameters, &tables, input, context);
        self.query.settings.parallel(run).map(Storage::Host)
    }

    fn run_join(
        &mut self,
        join: &Join,
        left: &mut Vec<Encoded>,
        right: &mut Vec<Encoded>,
        index: &mut Index,
        cpu: Option<&Context>,
    ) -> Result<Storage> {
        let Some(context) = cpu else {
            let (right, left) = (self.upload(right)?, self.upload(left)?);
            return self.device()?.join(join, &left, &right, &mut index.device).map(Storage::Device);
        };
        index.device = None;
        // Less of the left input would not make the index smaller.
        let (types, unbounded) = (right[0].types.clone(), self.context);
        let (left, right) = (self.download_all(left)?, self.download_all(right)?);
        self.query.settings.parallel(|| {
            let index =
                get_or_try_insert(&mut index.host, || JoinIndex::new(join, &types, right, unbounded).map(Box::new))?;
            index.join(left, context).map(Storage::Host)
        })
    }
}

pub(super) fn get_or_try_insert<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    let value = slot.take().map_or_else(make, Ok)?;
    Ok(slot.insert(value))
}
