//! Runs a plan's steps on one backend.

mod input;
mod recode;
mod table;

use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch};
use segfuse_cuda::{Counters, DeviceTable, Gpu};
use segfuse_ir::{Chunk, Context, Error, Result, Scalar, Stage, Type};
use segfuse_planner::{Parameter, Run, SideTable, Step};

use self::table::Storage;
pub(crate) use self::table::{Encoded, Kept};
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
    /// If there is one, every stage runs there.
    gpu: Option<segfuse_cuda::Run<'a>>,
    codec: Codec,
    stages: Vec<StageProfile>,
}

/// A stage's parameters and side tables, as far as they are known before any stage has run.
struct Arguments {
    parameters: Vec<Scalar>,
    constant_tables: Vec<Encoded>,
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
        table.storage = if self.gpu.is_some() && stays_resident(self.query.settings.backend, &table) {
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
            stages.iter_mut().zip(gpu.stage_times()?).for_each(|(stage, time)| stage.time = time);
        }
        Ok(Profile { counters, stages, ..Profile::default() })
    }

    fn run_steps(&mut self) -> Result<Encoded> {
        let steps = &self.query.plan.steps;
        // All text gets its code before any stage runs, so that the ranks of codes are the same for every stage.
        let mut results = Vec::with_capacity(steps.len());
        let mut stages = vec![];
        for (index, step) in steps.iter().enumerate() {
            results.push(match step {
                Step::Scan(scan) => Some(self.scan(index, scan)?),
                Step::Constants { rows, columns } => Some(self.constants(*rows, columns)?),
                Step::Join { .. } | Step::Concat { .. } => return Err(Error::internal("a step has several inputs")),
                Step::Run(run) => {
                    stages.push((index, run, self.arguments(run)?));
                    None
                }
            });
        }
        let mut last_use = vec![0; steps.len()];
        stages.iter().for_each(|(index, run, _)| reads(run).for_each(|step| last_use[step] = *index));

        for (index, run, Arguments { parameters, constant_tables }) in stages {
            let tables = self.side_tables(run, constant_tables, &mut results)?;
            let input = result_of(&mut results, run.input)?;
            results[index] = Some(self.run_stage(index, &run.stage, &run.fused, &parameters, tables, input)?);
            reads(run).filter(|step| last_use[*step] == index).for_each(|step| results[step] = None);
        }
        results.pop().flatten().ok_or_else(|| Error::internal("a plan has no result"))
    }

    fn arguments(&mut self, run: &Run) -> Result<Arguments> {
        let parameters = run.parameters.iter().map(|parameter| match parameter {
            Parameter::Scalar(scalar) => Ok(*scalar),
            Parameter::Text(text) => Ok(Scalar::integer(Type::U32, self.codec.dictionary.intern(text)?.into())),
        });
        let parameters = parameters.collect::<Result<_>>()?;
        let constant_tables = run.tables.iter().filter_map(|table| match table {
            SideTable::Constants(values) => Some(self.constants(values.len(), std::slice::from_ref(values))),
            _ => None,
        });
        Ok(Arguments { parameters, constant_tables: constant_tables.collect::<Result<_>>()? })
    }

    fn side_tables(
        &mut self,
        run: &Run,
        constants: Vec<Encoded>,
        results: &mut [Option<Encoded>],
    ) -> Result<Vec<Encoded>> {
        let mut constants = constants.into_iter();
        let tables = run.tables.iter().map(|table| match table {
            SideTable::Constants(_) => constants.next().ok_or_else(|| Error::internal("a side table is missing")),
            SideTable::TextRanks => Ok(Encoded::column(self.codec.dictionary.order(self.query.settings).ranks.clone())),
            SideTable::TextCodes => Ok(Encoded::column(self.codec.dictionary.order(self.query.settings).codes.clone())),
            SideTable::Column { step, column } => Ok(result_of(results, *step)?.project(&[*column])),
        });
        tables.collect()
    }

    /// Runs `stage` for the plan's `step`, and records what it cost.
    fn run_stage(
        &mut self,
        step: usize,
        stage: &Stage,
        fused: &[String],
        parameters: &[Scalar],
        mut tables: Vec<Encoded>,
        input: &mut Encoded,
    ) -> Result<Encoded> {
        let (started, before, context) = (Instant::now(), self.counters(), self.context);
        context.proceed()?;
        let (backend, storage) = if self.gpu.is_some() {
            let tables = tables.iter_mut().map(|table| self.upload(table)).collect::<Result<Vec<_>>>()?;
            let input = self.upload(input)?;
            (Backend::Gpu, Storage::Device(self.device()?.stage(stage, parameters, &tables, &input)?))
        } else {
            let tables = tables.iter().map(Encoded::only_column).collect::<Result<Vec<ArrayRef>>>()?;
            let run = || segfuse_cpu::run(stage, parameters, &tables, input.host_chunks(), context);
            (Backend::Cpu, Storage::Host(self.query.settings.parallel(run)?))
        };
        self.stages.push(StageProfile {
            step,
            kind: stage.kind(),
            backend,
            time: started.elapsed(),
            counters: spent(before, self.counters()),
            strategies: context.take_strategies(),
            fused: fused.to_vec(),
        });
        Ok(Encoded { types: stage.output_types(), storage })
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

/// The steps whose results `run` reads.
fn reads(run: &Run) -> impl Iterator<Item = usize> {
    let sides = run.tables.iter().filter_map(|table| match table {
        SideTable::Column { step, .. } => Some(*step),
        _ => None,
    });
    sides.chain([run.input])
}

fn result_of(results: &mut [Option<Encoded>], step: usize) -> Result<&mut Encoded> {
    results.get_mut(step).and_then(Option::as_mut).ok_or_else(|| Error::internal(format!("step {step} has no result")))
}
