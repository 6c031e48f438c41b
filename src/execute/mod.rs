//! Runs a plan's steps on one backend.

mod input;
mod table;

use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch};
use segfuse_cpu::JoinIndex;
use segfuse_cuda::{Counters, DeviceTable, Gpu};
use segfuse_ir::{Chunk, Context, Error, Join, Result, Scalar, Stage, Type};
use segfuse_planner::{Parameter, Run, SideTable, Step};

pub(crate) use self::table::{Encoded, Kept};
use self::table::{Storage, only_column};
use crate::codec::Codec;
use crate::placement::stays_resident;
use crate::prepared::Prepared;
use crate::profile::spent;
use crate::{Backend, Profile, StageProfile};

/// A table this small is decoded or uploaded sooner than a thread wakes.
const FEW_BYTES: usize = 256 << 10;

pub(crate) struct Execution<'a> {
    query: &'a Prepared<'a>,
    context: &'a Context,
    /// If there is one, every stage that can runs there.
    gpu: Option<segfuse_cuda::Run<'a>>,
    codec: Codec,
    stages: Vec<StageProfile>,
}

impl<'a> Execution<'a> {
    pub fn start(query: &'a Prepared, context: &'a Context, gpu: Option<&Gpu>) -> Result<Self> {
        let mut gpu = gpu.map(|gpu| gpu.start(context)).transpose()?;
        gpu.iter_mut().filter(|_| query.time_stages).for_each(|gpu| gpu.time_stages());
        Ok(Self { query, context, gpu, codec: input::adopt_codec(query), stages: vec![] })
    }

    pub fn collect(&mut self) -> Result<Vec<RecordBatch>> {
        let chunks = match self.read_unchanged()? {
            Some(chunks) => chunks,
            None => self.run_steps().and_then(|result| self.download(result))?,
        };
        let (codec, schema, context) = (&self.codec, &self.query.plan.schema, self.context);
        match &chunks[..] {
            [chunk] if is_small(&chunks) => codec.decode(chunk, schema, context),
            _ => self.query.settings.parallel(|| codec.decode_all(&chunks, schema, context)),
        }
    }

    pub fn keep(&mut self) -> Result<Kept> {
        let mut table = self.run_steps()?;
        table.storage = if self.gpu.is_some() && stays_resident(self.query.settings.backend.get(), &table) {
            let resident = self.upload(&mut table)?;
            Storage::Device(self.device()?.keep(resident)?)
        } else {
            Storage::Host(self.download(table.clone())?)
        };
        Ok(Kept::new(&self.query.plan.schema, table, std::mem::take(&mut self.codec)))
    }

    pub fn profile(self) -> Result<Profile> {
        let counters = self.counters();
        let mut stages = self.stages;
        if let Some(gpu) = &self.gpu {
            stages
                .iter_mut()
                .filter(|stage| stage.backend == Backend::Gpu && stage.kind != "concat")
                .zip(gpu.stage_times()?)
                .for_each(|(stage, time)| stage.time = time);
        }
        Ok(Profile { counters, stages, ..Profile::default() })
    }

    fn run_steps(&mut self) -> Result<Encoded> {
        let steps = &self.query.plan.steps;
        let mut last_use = vec![0; steps.len()];
        for (index, step) in steps.iter().enumerate() {
            reads(step).into_iter().for_each(|read| last_use[read] = index);
        }
        let mut results = Vec::with_capacity(steps.len());
        for (index, step) in steps.iter().enumerate() {
            self.query.settings.report_progress(index as f64 / steps.len() as f64);
            let result = match step {
                Step::Scan(scan) => self.scan(index, scan)?,
                Step::Constants { rows, columns } => self.constants(*rows, columns)?,
                Step::Run(run) => {
                    let (parameters, tables) = (self.parameters(run)?, self.side_tables(index, run, &mut results)?);
                    let input = result_of(&mut results, run.input)?;
                    self.run_stage(index, &run.stage, &run.fused, &parameters, tables, input)?
                }
                Step::Join { left, right, join, fused } => {
                    let [left, right] = [left, right].map(|step| result_of(&mut results, *step).cloned());
                    self.join(index, join, fused, left?, right?)?
                }
                Step::Concat { inputs } => {
                    let inputs = inputs.iter().map(|step| result_of(&mut results, *step).cloned());
                    self.concat(index, inputs.collect::<Result<_>>()?)?
                }
            };
            results.push(Some(result));
            reads(step).into_iter().filter(|read| last_use[*read] == index).for_each(|read| results[read] = None);
        }
        results.pop().flatten().ok_or_else(|| Error::internal("a plan has no result"))
    }

    fn parameters(&mut self, run: &Run) -> Result<Vec<Scalar>> {
        let parameters = run.parameters.iter().map(|parameter| match parameter {
            Parameter::Scalar(scalar) => Ok(*scalar),
            Parameter::Text(text) => Ok(Scalar::integer(Type::U32, self.codec.dictionary.intern(text)?.into())),
        });
        parameters.collect()
    }

    fn side_tables(&mut self, step: usize, run: &Run, results: &mut [Option<Encoded>]) -> Result<Vec<Encoded>> {
        let (mut codec, settings, context) = (std::mem::take(&mut self.codec), self.query.settings, self.context);
        let mut rows_of = |step| self.download(result_of(results, step)?.clone());
        let arrays = codec.side_tables(step, &run.tables, &mut rows_of, settings, context);
        self.codec = codec;
        let tables = run.tables.iter().zip(arrays?).zip(&run.stage.program.tables).map(|(table, ty)| match table {
            (_, Some(array)) => Ok(Encoded::column(*ty, array)),
            (SideTable::Column { step, column }, _) => Ok(result_of(results, *step)?.project(&[*column])),
            _ => Err(Error::internal("a side table is missing")),
        });
        tables.collect()
    }

    fn run_stage(
        &mut self,
        step: usize,
        stage: &Stage,
        fused: &[String],
        parameters: &[Scalar],
        mut tables: Vec<Encoded>,
        input: &mut Encoded,
    ) -> Result<Encoded> {
        let storage = self.measured(step, stage.kind(), fused, |this| {
            if this.gpu.is_some() && stage.cpu_only().is_none() {
                let tables = tables.iter_mut().map(|table| this.upload(table)).collect::<Result<Vec<_>>>()?;
                let input = this.upload(input)?;
                return this.device()?.stage(stage, parameters, &tables, &input).map(Storage::Device);
            }
            let tables = tables.into_iter().map(|table| only_column(table.types[0], &this.download(table)?));
            let (tables, context) = (tables.collect::<Result<Vec<ArrayRef>>>()?, this.context);
            let input = this.download(input.clone())?;
            this.query
                .settings
                .parallel(|| segfuse_cpu::run(stage, parameters, &tables, &input, context))
                .map(Storage::Host)
        })?;
        Ok(Encoded { types: stage.output_types(), storage })
    }

    fn join(
        &mut self,
        step: usize,
        join: &Join,
        fused: &[String],
        mut left: Encoded,
        mut right: Encoded,
    ) -> Result<Encoded> {
        let storage = self.measured(step, "join", fused, |this| {
            if this.gpu.is_some() {
                let (left, right) = (this.upload(&mut left)?, this.upload(&mut right)?);
                return this.device()?.join(join, &left, &right).map(Storage::Device);
            }
            let context = this.context;
            let run =
                || JoinIndex::new(join, &right.types, right.host_chunks(), context)?.join(left.host_chunks(), context);
            this.query.settings.parallel(run).map(Storage::Host)
        })?;
        Ok(Encoded { types: join.output_types(&left.types, &right.types), storage })
    }

    fn concat(&mut self, step: usize, mut inputs: Vec<Encoded>) -> Result<Encoded> {
        let storage = self.measured(step, "concat", &[], |this| {
            if this.gpu.is_none() {
                return Ok(Storage::Host(inputs.iter().flat_map(Encoded::host_chunks).cloned().collect()));
            }
            let inputs = inputs.iter_mut().map(|input| this.upload(input)).collect::<Result<Vec<_>>>()?;
            this.device()?.concat(&inputs).map(Storage::Device)
        })?;
        Ok(Encoded { types: inputs.swap_remove(0).types, storage })
    }

    /// Does the `work` of the plan's `step`, and records what it cost.
    fn measured(
        &mut self,
        step: usize,
        kind: &'static str,
        fused: &[String],
        work: impl FnOnce(&mut Self) -> Result<Storage>,
    ) -> Result<Storage> {
        let (started, before) = (Instant::now(), self.counters());
        self.context.proceed()?;
        let storage = work(self)?;
        self.stages.push(StageProfile {
            step,
            kind,
            backend: if matches!(storage, Storage::Device(_)) { Backend::Gpu } else { Backend::Cpu },
            time: started.elapsed(),
            counters: spent(before, self.counters()),
            strategies: self.context.take_strategies(),
            fused: fused.to_vec(),
        });
        Ok(storage)
    }

    /// Moves `table` to the device, where its later readers find it too.
    fn upload(&mut self, table: &mut Encoded) -> Result<DeviceTable> {
        let settings = self.query.settings;
        let gpu = self.device()?;
        let uploaded = match &table.storage {
            Storage::Device(resident) => return Ok(resident.clone()),
            Storage::Host(chunks) if is_small(chunks) => gpu.upload(&table.types, chunks)?,
            Storage::Host(chunks) => settings.parallel(|| gpu.upload(&table.types, chunks))?,
        };
        table.storage = Storage::Device(uploaded.clone());
        Ok(uploaded)
    }

    fn download(&mut self, table: Encoded) -> Result<Vec<Chunk>> {
        match table.storage {
            Storage::Host(chunks) => Ok(chunks),
            Storage::Device(resident) => Ok(vec![self.device()?.download(&resident)?]),
        }
    }

    fn device(&mut self) -> Result<&mut segfuse_cuda::Run<'a>> {
        self.gpu.as_mut().ok_or_else(|| Error::internal("a query on the CPU reads a table on the GPU"))
    }

    fn counters(&self) -> Counters {
        self.gpu.as_ref().map(|gpu| gpu.counters()).unwrap_or_default()
    }
}

fn is_small(chunks: &[Chunk]) -> bool {
    chunks.iter().flat_map(|chunk| &chunk.columns).map(|array| array.get_buffer_memory_size()).sum::<usize>()
        <= FEW_BYTES
}

/// The steps whose results `step` reads.
fn reads(step: &Step) -> Vec<usize> {
    match step {
        Step::Scan(_) | Step::Constants { .. } => vec![],
        Step::Run(run) => run.tables.iter().filter_map(SideTable::step).chain([run.input]).collect(),
        Step::Join { left, right, .. } => vec![*left, *right],
        Step::Concat { inputs } => inputs.clone(),
    }
}

fn result_of(results: &mut [Option<Encoded>], step: usize) -> Result<&mut Encoded> {
    results.get_mut(step).and_then(Option::as_mut).ok_or_else(|| Error::internal(format!("step {step} has no result")))
}
