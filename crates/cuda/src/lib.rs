//! Runs stages on a CUDA GPU.
//!
//! Internal to segfuse: any release may change this crate.
#![allow(unused_variables)]

use arrow::array::ArrayRef;
use segfuse_ir::{Chunk, ColumnType, Context, Error, ErrorKind, Result, Scalar, Stage};

/// A GPU with its memory pool and compiled kernels. `Send + Sync`, and cheap to clone.
#[derive(Clone)]
pub struct Gpu;

/// A table in device memory. `Send + Sync`, and cheap to clone; it may outlive the run that made it.
#[derive(Clone)]
pub struct DeviceTable;

/// One query's work on the device, in order on one stream.
pub struct Run<'a>(std::marker::PhantomData<&'a Context>);

/// What a run has cost so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    pub compile_time: std::time::Duration,
    pub kernel_launches: u64,
    pub host_syncs: u64,
    pub bytes_to_device: u64,
    pub bytes_to_host: u64,
}

/// NVRTC, which needs no GPU.
pub struct Compiler;

impl Compiler {
    /// Finds the library; the error says how to install it.
    pub fn load() -> Result<Self> { todo!() }
    /// A cubin for a compute capability such as 75 or 90.
    pub fn compile(&self, source: &str, capability: u32) -> Result<Vec<u8>> { todo!() }
}

/// The CUDA source that `stage` may run, for every size class: names and texts. Needs no GPU.
pub fn sources(stage: &Stage) -> Result<Vec<(String, String)>> { Ok(vec![]) }

impl Gpu {
    /// The process's one GPU, opened on first use. The error says what is missing: driver, device or NVRTC.
    pub fn get() -> Result<Self> { Err(Error::new(ErrorKind::Gpu, "no CUDA driver")) }
    pub fn name(&self) -> &str { todo!() }
    pub fn free_memory(&self) -> Result<usize> { todo!() }
    pub fn start<'a>(&self, context: &'a Context) -> Result<Run<'a>> { todo!() }
}

impl DeviceTable {
    pub fn rows(&self) -> usize { todo!() }
    /// Some of the columns, without a copy.
    pub fn project(&self, columns: &[usize]) -> Self { todo!() }
    /// Whether a column, and whether its lists' items, may hold a NULL.
    pub fn nullability(&self, column: usize) -> (bool, bool) { todo!() }
}

impl Run<'_> {
    /// Copies on the current rayon pool.
    pub fn upload(&mut self, types: &[ColumnType], chunks: &[Chunk]) -> Result<DeviceTable> { todo!() }
    /// Each side table has one flat column. A fault may surface only at a later wait.
    pub fn stage(&mut self, stage: &Stage, parameters: &[Scalar], tables: &[DeviceTable], input: &DeviceTable) -> Result<DeviceTable> { todo!() }
    /// Waits, and reports any fault.
    pub fn download(&mut self, table: &DeviceTable) -> Result<Chunk> { let _: Option<ArrayRef> = None; todo!() }
    /// Waits, reports any fault, and records the table's bounds and length statistics for later runs.
    pub fn keep(&mut self, table: DeviceTable) -> Result<DeviceTable> { todo!() }
    /// The device time of each stage so far, once the run has waited. Empty unless `time_stages` came first.
    pub fn stage_times(&self) -> Result<Vec<std::time::Duration>> { todo!() }
    pub fn time_stages(&mut self) { todo!() }
    pub fn counters(&self) -> Counters { todo!() }
}
