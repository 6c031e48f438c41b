//! One query's work on the device: its launches and waits, and what they cost.

use std::sync::Arc;
use std::time::Duration;

use segfuse_ir::{Context, Error, Join, Result, Scalar, Stage};
use segfuse_kernels::Utility;
use segfuse_kernels::tuning::{GRID_BLOCK, GRID_WORKSPACE_BYTES, LOADS_IN_FLIGHT, PARAMETER_BYTES, PLAIN_BLOCK};

use crate::driver::{Blocks, Buffer, Event, Kernel, Stream, gpu_error};
use crate::memory::Memory;
use crate::modules::{Loaded, Request};
use crate::stages::Bindings;
use crate::{DeviceIndex, DeviceTable, Gpu};

/// What a run has cost so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    pub compile_time: Duration,
    pub kernel_launches: u64,
    pub host_syncs: u64,
    pub bytes_to_device: u64,
    pub bytes_to_host: u64,
    /// The most device memory that the run's buffers held.
    pub peak_bytes: u64,
}

/// One query's work on the device, in order.
pub struct Run<'a> {
    pub(crate) gpu: Gpu,
    pub(crate) context: &'a Context,
    pub(crate) counters: Counters,
    pub(crate) memory: Memory,
    /// The stage that will read the next one's result.
    pub(crate) expected: Option<&'a Stage>,
    /// The launch that a test wants to fail.
    failing: Option<u64>,
    /// The word in which kernels number the first fault, and the errors by those numbers.
    status: Option<Buffer>,
    faults: Vec<Error>,
    /// The start and end of each stage, if they are timed.
    timings: Option<Vec<[Event; 2]>>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(gpu: Gpu, context: &'a Context) -> Self {
        Self {
            gpu,
            context,
            counters: Counters::default(),
            memory: Memory::default(),
            expected: None,
            failing: None,
            status: None,
            faults: Vec::new(),
            timings: None,
        }
    }

    /// Each side table has one flat column. A fault may surface only at a later wait.
    pub fn stage(
        &mut self,
        stage: &Stage,
        parameters: &[Scalar],
        tables: &[DeviceTable],
        input: &DeviceTable,
    ) -> Result<DeviceTable> {
        self.timed(|run| run.execute(stage, &Bindings { parameters, tables }, input))
    }

    /// Says which stage will read the result of the one that runs next, so that both can compile side by side.
    pub fn expect(&mut self, reader: Option<&'a Stage>) {
        self.expected = reader;
    }

    /// Counts as a stage. `index` is filled by the first call, and serves later ones with the same `join` and `right`.
    pub fn join(
        &mut self,
        join: &Join,
        left: &DeviceTable,
        right: &DeviceTable,
        index: &mut Option<Box<DeviceIndex>>,
    ) -> Result<DeviceTable> {
        self.timed(|run| run.join_tables(join, left, right, index))
    }

    fn timed(&mut self, stage: impl FnOnce(&mut Self) -> Result<DeviceTable>) -> Result<DeviceTable> {
        self.context.proceed()?;
        let device = self.gpu.device();
        let now = || device.event().and_then(|event| event.record(Stream::Kernels).map(|()| event));
        let start = self.timings.is_some().then(now).transpose()?;
        let result = stage(self)?;
        if let Some((timings, start)) = self.timings.as_mut().zip(start) {
            timings.push([start, now()?]);
        }
        Ok(result)
    }

    /// Waits, reports any fault, and records the bounds of the table's integer columns for later groupings. Values
    /// that are another library's are copied, since it may change them.
    pub fn keep(&mut self, mut table: DeviceTable) -> Result<DeviceTable> {
        for column in table.columns.iter_mut().filter(|column| column.values.data.account().is_none()) {
            column.values.data = self.copied(&column.values.data)?;
        }
        self.record_bounds(&mut table)?;
        Ok(table)
    }

    /// For tests: fails the launch that comes after `successes` more.
    pub fn fail_launch(&mut self, successes: u64) {
        self.failing = Some(self.counters.kernel_launches + successes);
    }

    pub fn time_stages(&mut self) {
        self.timings = Some(Vec::new());
    }

    /// The device time of each stage so far, once the run has waited. Empty unless `time_stages` came first.
    pub fn stage_times(&self) -> Result<Vec<Duration>> {
        self.timings.iter().flatten().map(|[start, end]| end.since(start)).collect()
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// The words of a CUDA `Status` through which a kernel raises `faults`.
    pub(crate) fn status_for(&mut self, faults: &[Error]) -> Result<[u64; 2]> {
        if self.status.is_none() && !faults.is_empty() {
            self.status = Some(self.zeroed(1, 4)?);
        }
        let first_fault = self.faults.len() as u64;
        self.faults.extend_from_slice(faults);
        Ok([address(self.status.as_ref()), first_fault])
    }

    /// Waits for all work so far, reports any fault, and fills each target from its buffer.
    pub(crate) fn wait<'t>(&mut self, copies: impl IntoIterator<Item = (Buffer, &'t mut [u8])>) -> Result<()> {
        let mut status = [0; 4];
        let copies = copies.into_iter().map(|(source, target)| (source, &mut *target));
        let copies: Vec<_> =
            self.status.clone().map(|word| (word, &mut status[..])).into_iter().chain(copies).collect();
        self.counters.host_syncs += 1;
        self.counters.bytes_to_host += copies.iter().map(|(_, target)| target.len() as u64).sum::<u64>();
        self.gpu.ring().receive(copies)?;
        match u32::from_ne_bytes(status) {
            0 => self.context.proceed(),
            complement => {
                Err(self.faults.get(!complement as usize).cloned().unwrap_or_else(|| Error::internal("unknown fault")))
            }
        }
    }

    /// Waits for counters.
    pub(crate) fn read_words(&mut self, buffer: &Buffer) -> Result<Vec<u64>> {
        let mut words = vec![0; buffer.bytes() / 8];
        self.wait([(buffer.clone(), bytemuck::cast_slice_mut(&mut words))])?;
        Ok(words)
    }

    pub(crate) fn modules(&mut self, requests: &[Request]) -> Result<Vec<Arc<Loaded>>> {
        let (modules, compile_time) = self.gpu.modules().get(requests, self.context)?;
        self.counters.compile_time += compile_time;
        Ok(modules)
    }

    pub(crate) fn module(&mut self, request: Request) -> Result<Arc<Loaded>> {
        Ok(self.modules(&[request])?.remove(0))
    }

    pub(crate) fn launch(&mut self, kernel: &Kernel, blocks: Blocks, words: &[u64]) -> Result<()> {
        if self.failing.take_if(|launch| *launch == self.counters.kernel_launches).is_some() {
            return Err(gpu_error("the GPU could not start a kernel"));
        }
        self.counters.kernel_launches += 1;
        if size_of_val(words) <= PARAMETER_BYTES {
            return kernel.launch(blocks, words);
        }
        let in_memory = self.upload_words(words)?;
        kernel.launch(blocks, &[in_memory.address()])
    }

    /// Launches a utility that gives a thread to each of `count` things.
    pub(crate) fn launch_for_each(&mut self, utility: Utility, count: usize, words: &[u64]) -> Result<()> {
        let loaded = self.module(Request::Utility(utility))?;
        self.launch(&loaded.kernels[0], Blocks::Independent(count.div_ceil(PLAIN_BLOCK)), words)
    }

    /// Launches a utility that scans `count` things as one team. Its first argument, a `GridMemory`, is added here.
    pub(crate) fn launch_scan(&mut self, utility: Utility, count: usize, words: &[u64]) -> Result<()> {
        let loaded = self.module(Request::Utility(utility))?;
        let kernel = &loaded.kernels[0];
        let blocks = count.div_ceil(GRID_BLOCK * LOADS_IN_FLIGHT).clamp(1, kernel.resident_blocks);
        let memory = self.grid_memory(blocks)?;
        self.launch(kernel, Blocks::Cooperating(blocks), &[&memory.each_ref().map(Buffer::address), words].concat())
    }

    /// The buffers of a CUDA `GridMemory`.
    pub(crate) fn grid_memory(&mut self, blocks: usize) -> Result<[Buffer; 2]> {
        Ok([self.zeroed(blocks, 8)?, self.allocate(blocks, GRID_WORKSPACE_BYTES)?])
    }
}

/// Null for none.
pub(crate) fn address(buffer: Option<&Buffer>) -> u64 {
    buffer.map_or(0, Buffer::address)
}
