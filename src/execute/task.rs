//! One stage or join on one backend, and what becomes of it when the GPU has no room.

use std::borrow::Cow;
use std::time::Instant;

use segfuse_cpu::JoinIndex;
use segfuse_ir::{Join, Op, Result, Scalar, Stage, Type};

use super::arguments::Arguments;
use super::table::Storage;
use super::{Encoded, Execution, stages};
use crate::profile::spent;
use crate::{Backend, StageProfile};

/// How often a task halves its pieces for the GPU before it moves to the CPU.
const MAX_HALVINGS: u32 = 6;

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
    /// The most bytes of input that may yet fit on the GPU, as far as failures have shown.
    pub room: usize,
    halvings: u32,
    /// How many rows earlier pieces held, if [`Op::Row`] is to count on from them.
    pub rows_before: usize,
}

enum Work<'a> {
    Stage(Cow<'a, Stage>),
    Join { join: &'a Join, right: Vec<Encoded>, index: Option<Box<JoinIndex>> },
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
        Self::new(origin, Work::Join { join, right, index: None })
    }

    /// A derived stage that takes over from this task, and knows what did not fit.
    pub fn followed_by(self, stage: Stage) -> Self {
        Self { work: Work::Stage(Cow::Owned(stage)), rows_before: 0, ..self }
    }

    fn new(origin: Origin<'a>, work: Work<'a>) -> Self {
        Self { origin, work, room: usize::MAX, halvings: 0, rows_before: 0 }
    }
}

impl Execution<'_> {
    /// The result of `task` for all of `input`; or nothing if the GPU has no room for that, and then the task asks for
    /// less. `input` keeps its rows, but may move.
    pub(super) fn attempt(&mut self, task: &mut Task, input: &mut Vec<Encoded>) -> Result<Option<Encoded>> {
        let bytes: usize = input.iter().map(Encoded::bytes).sum();
        let result = self.perform(task, input, task.origin.on_gpu);
        let result = self.unless_exhausted(result)?;
        if result.is_none() {
            (task.room, task.halvings) = (task.room.min(bytes / 2), task.halvings + 1);
            if task.halvings > MAX_HALVINGS {
                (task.origin, task.room) = (task.origin.on_cpu(), usize::MAX);
                self.warn_of_no_room(task.origin.step);
            }
        }
        Ok(result)
    }

    /// The result of `task` for input that cannot be divided. If the GPU has no room for it, the CPU steps in.
    pub(super) fn insist(&mut self, task: &mut Task, mut input: Vec<Encoded>) -> Result<Encoded> {
        let result = self.perform(task, &mut input, task.origin.on_gpu);
        self.unless_exhausted(result)?.map_or_else(
            || {
                self.warn_of_no_room(task.origin.step);
                self.perform(task, &mut input, false)
            },
            Ok,
        )
    }

    fn warn_of_no_room(&self, step: usize) {
        self.context.warn(&format!("some of step {} ran on the CPU, since the GPU had no room for it", step + 1));
    }

    /// Runs `task`, and records what it cost.
    fn perform(&mut self, task: &mut Task, input: &mut Vec<Encoded>, on_gpu: bool) -> Result<Encoded> {
        let (started, before, Origin { step, fused, .. }) = (Instant::now(), self.counters(), task.origin);
        self.context.proceed()?;
        let (kind, types, storage) = match &mut task.work {
            Work::Stage(stage) => {
                let mut arguments = self.take_arguments(step)?;
                let storage = self.run_stage(stage, &mut arguments, task.rows_before, input, on_gpu);
                self.arguments.insert(step, arguments);
                (stage.kind(), stage.output_types(), storage?)
            }
            Work::Join { join, right, index } => {
                let types = join.output_types(&input[0].types, &right[0].types);
                ("join", types, self.run_join(join, input, right, index, on_gpu)?)
            }
        };
        self.recorder.add(StageProfile {
            step,
            kind,
            backend: if on_gpu { Backend::Gpu } else { Backend::Cpu },
            time: started.elapsed(),
            counters: spent(before, self.counters()),
            strategies: self.context.take_strategies(),
            fused: fused.to_vec(),
        });
        Ok(Encoded { types, storage })
    }

    fn run_stage(
        &mut self,
        stage: &Stage,
        arguments: &mut Arguments,
        rows_before: usize,
        input: &mut Vec<Encoded>,
        on_gpu: bool,
    ) -> Result<Storage> {
        let (mut stage, program) = (Cow::Borrowed(stage), &stage.program);
        let (mut parameters, mut none) =
            (arguments.parameters[..program.parameters.len()].to_vec(), Arguments::default());
        let arguments = if program.tables.is_empty() { &mut none } else { arguments };
        if rows_before > 0 && program.nodes().any(|(_, node)| node.op == Op::Row) {
            stage = Cow::Owned(stages::counting_on(&stage)?);
            parameters.push(Scalar::integer(Type::I64, rows_before as i128));
        }
        if on_gpu {
            let (tables, input) = (self.tables_on_device(arguments)?, self.upload(input)?);
            return self.device()?.stage(&stage, &parameters, &tables, &input).map(Storage::Device);
        }
        let (tables, input, context) = (self.tables_on_host(arguments)?, self.download_all(input)?, self.context);
        self.query
            .settings
            .parallel(|| segfuse_cpu::run(&stage, &parameters, &tables, input, context))
            .map(Storage::Host)
    }

    fn run_join(
        &mut self,
        join: &Join,
        left: &mut Vec<Encoded>,
        right: &mut Vec<Encoded>,
        index: &mut Option<Box<JoinIndex>>,
        on_gpu: bool,
    ) -> Result<Storage> {
        if on_gpu {
            let (right, left) = (self.upload(right)?, self.upload(left)?);
            return self.device()?.join(join, &left, &right).map(Storage::Device);
        }
        let (types, context) = (right[0].types.clone(), self.context);
        let (left, right) = (self.download_all(left)?, self.download_all(right)?);
        self.query.settings.parallel(|| {
            let index = get_or_try_insert(index, || JoinIndex::new(join, &types, right, context).map(Box::new))?;
            index.join(left, context).map(Storage::Host)
        })
    }
}

pub(super) fn get_or_try_insert<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    let value = slot.take().map_or_else(make, Ok)?;
    Ok(slot.insert(value))
}
