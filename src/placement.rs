//! Chooses where a query runs.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use segfuse_cuda::Gpu;
use segfuse_ir::{ColumnType, Result};
use segfuse_planner::{Plan, Scan, Step, column_type};

use crate::catalog::Contents;
use crate::codec::list_span;
use crate::execute::Encoded;

/// Starting CUDA and compiling a query's kernels take about half a second, in which the CPU gets through this many.
const VALUES_THAT_PAY: usize = 100_000_000;
/// A query may hold its input in 64 bits, a partitioned copy and a result.
const DEVICE_BYTES_PER_VALUE: usize = 24;
/// A smaller result of a GPU query would only draw later queries to the GPU for no gain.
const ROWS_WORTH_RESIDENCE: usize = 1_000_000;

/// Where a query's stages run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// On the GPU if the input is there already, or is large enough to pay for the transfer; else on the CPU.
    #[default]
    Auto,
    /// On the CPU. CUDA is never started.
    Cpu,
    /// On the GPU. If none is usable, queries fail.
    Gpu,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        })
    }
}

/// The name of the GPU that queries would run on. This starts CUDA. If no GPU is usable, the error says what is missing.
pub fn gpu_name() -> Result<String> {
    Ok(Gpu::get()?.name().into())
}

/// The backend of all of a query's stages, which is not `Auto`, and the reason for it.
pub(crate) struct Placement {
    pub backend: Backend,
    pub reason: String,
}

pub(crate) fn place(asked: Backend, plan: &Plan, tables: &[Arc<Contents>]) -> Placement {
    let on = |backend, reason: &str| Placement { backend, reason: reason.into() };
    if asked != Backend::Auto {
        return on(asked, "the session asks for it");
    }
    let scans = || scans(plan).map(|scan| (scan, &*tables[scan.table.id]));
    if scans().any(|(_, contents)| contents.is_resident()) {
        return on(Backend::Gpu, "the input is there already");
    }
    let values: usize = scans().map(|(scan, contents)| values_read(scan, contents)).sum();
    if values < VALUES_THAT_PAY {
        return on(Backend::Cpu, "the input is too small to pay for a GPU");
    }
    match Gpu::get().and_then(|gpu| gpu.free_memory()) {
        Ok(free) if free / DEVICE_BYTES_PER_VALUE >= values => on(Backend::Gpu, "the input is large enough to pay"),
        Ok(_) => on(Backend::Cpu, "the input is too large for the GPU's free memory"),
        Err(error) => on(Backend::Cpu, error.message()),
    }
}

/// Whether a result that was made on the GPU should be kept there.
pub(crate) fn stays_resident(asked: Backend, table: &Encoded) -> bool {
    let has_lists = table.types.iter().any(|ty| matches!(ty, ColumnType::List(_)));
    asked == Backend::Gpu || has_lists || table.rows() >= ROWS_WORTH_RESIDENCE
}

pub(crate) fn scans(plan: &Plan) -> impl Iterator<Item = &Scan> {
    plan.steps.iter().filter_map(|step| if let Step::Scan(scan) = step { Some(scan) } else { None })
}

/// About how many values a scan gives, counting each element of a list.
fn values_read(scan: &Scan, contents: &Contents) -> usize {
    let count = |array: &ArrayRef| list_span(array).map_or(array.len(), |span| span.len());
    let fields = scan.table.schema.fields();
    let is_list = |column: &usize| matches!(column_type(fields[*column].data_type()), ColumnType::List(_));
    let values = |column: &usize| match contents {
        Contents::Batches(table) => table.batches.iter().map(|batch| count(batch.column(*column))).sum(),
        Contents::Kept(kept) => kept.table.host_chunks().iter().map(|chunk| count(&chunk.columns[*column])).sum(),
        // The lists of a file are taken to share its bytes evenly, at four a value.
        Contents::File { path, .. } if is_list(column) => {
            let lists = (0..fields.len()).filter(is_list).count();
            path.metadata().map_or(0, |file| file.len() as usize / 4 / lists)
        }
        Contents::File { source, .. } => source.rows(),
    };
    scan.columns.iter().map(values).sum()
}
