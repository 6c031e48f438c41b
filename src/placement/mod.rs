//! Chooses where a query runs.

mod cost;
mod history;
mod tuning;

use std::fmt;

use segfuse_cuda::Gpu;
use segfuse_ir::{ColumnType, Error, Result, Sink, Split, Stage};
use segfuse_planner::{Plan, Scan, Step};

use self::cost::{Estimate, estimate};
pub(crate) use self::history::Shape;
pub(crate) use self::tuning::DEVICE_BYTES_PER_INPUT_BYTE;
use self::tuning::{COMPILING, LEAST_GAIN, OPENING, ROWS_WORTH_RESIDENCE};
use crate::prepared::Prepared;
use crate::settings::Failure;

/// Where a query's stages run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// On the GPU if the input is there already; else wherever the query is estimated to be faster.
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

/// The backend of a query's steps, as far as it can run them; never `Auto`. It prints as the reason for it.
pub(crate) struct Placement {
    pub backend: Backend,
    /// Whether the session chose it.
    pub is_asked: bool,
    /// Why a GPU that is there, and would be faster, cannot be used.
    pub fault: Option<Error>,
    /// What settled it, if the estimates did not.
    cause: Option<String>,
    comparison: Option<Comparison>,
}

/// In seconds.
struct Comparison {
    estimate: Estimate,
    /// What is still to be paid for starting CUDA and compiling.
    setup: f64,
    /// What earlier runs of this shape lost by not paying it.
    forgone: f64,
}

impl Comparison {
    fn gain(&self) -> f64 {
        let gain = self.estimate.cpu - self.estimate.gpu;
        if self.setup > 0.0 && gain < LEAST_GAIN { 0.0 } else { gain }
    }

    /// Nobody knows how often a query will be repeated. Paying for the set-up once the CPU has lost as much is never
    /// worse than twice the best choice in hindsight.
    fn favours_gpu(&self) -> bool {
        self.gain() > 0.0 && self.gain() + self.forgone >= self.setup
    }
}

/// `downloads` says whether the result goes to the host.
pub(crate) fn place(query: &Prepared, downloads: bool) -> Placement {
    let asked = query.settings.backend.get();
    let is_asked = asked != Backend::Auto;
    let settled = |backend, cause: &str| Placement {
        backend,
        is_asked,
        fault: None,
        cause: Some(cause.into()),
        comparison: None,
    };
    if is_asked {
        return settled(asked, "the session asks for it");
    }
    if query.reads_the_gpu() {
        return settled(Backend::Gpu, "the input is there already");
    }
    if matches!(query.settings.failure, Some((Failure::GpuLaunch, _))) {
        return settled(Backend::Gpu, "a test asks for it");
    }
    if !query.has_stages() {
        return settled(Backend::Cpu, "there is nothing to compute");
    }
    let past = query.shape.past();
    let opening = if Gpu::is_open() { 0.0 } else { OPENING };
    let compiling = if past.is_compiled { 0.0 } else { COMPILING * stages(&query.plan).count() as f64 };
    let estimate = estimate(&query.plan, &query.tables, query.settings.threads(), downloads);
    let comparison = Comparison { estimate, setup: opening + compiling, forgone: past.forgone };
    let (backend, cause, fault) = match comparison.favours_gpu().then(|| has_room(query, &comparison.estimate)) {
        None => (Backend::Cpu, None, None),
        Some(Ok(true)) => (Backend::Gpu, None, None),
        Some(Ok(false)) => (Backend::Cpu, Some("the input is too large for the GPU's memory".into()), None),
        Some(Err(error)) => (Backend::Cpu, Some(error.message().into()), Gpu::is_present().then_some(error)),
    };
    Placement { backend, is_asked, fault, cause, comparison: Some(comparison) }
}

/// Whether the query runs on the GPU without dividing its input by key, which the CPU would have to do for it. This
/// starts CUDA.
fn has_room(query: &Prepared, estimate: &Estimate) -> Result<bool> {
    let (free, limit) = (Gpu::get()?.free_memory()? as u64, query.settings.gpu_memory_limit.get());
    let room = if limit == 0 { free } else { free.min(limit) };
    let streams = |stage: &Stage| stage.split() == Split::Anywhere || matches!(stage.sink, Sink::Total(_));
    Ok(stages(&query.plan).all(streams) || room as f64 >= estimate.input_bytes * DEVICE_BYTES_PER_INPUT_BYTE)
}

/// Where one step runs. It prints as `on cpu` or `on gpu`, with the reason if that is not where the query does.
pub(crate) struct StepPlacement {
    pub backend: Backend,
    exception: Option<&'static str>,
}

impl fmt::Display for StepPlacement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on {}", self.backend)?;
        self.exception.iter().try_for_each(|reason| write!(f, " ({reason})"))
    }
}

impl Placement {
    pub fn of_step(&self, step: &Step) -> StepPlacement {
        let exception = match step {
            Step::Run(run) if self.backend == Backend::Gpu => run.stage.cpu_only(),
            _ => None,
        };
        StepPlacement { backend: if exception.is_some() { Backend::Cpu } else { self.backend }, exception }
    }

    /// Notes that a plan of this shape has run here.
    pub fn record(&self, shape: Shape) {
        if self.backend == Backend::Gpu {
            shape.update(|past| past.is_compiled = true);
        } else if let Some(gain) = self.comparison.as_ref().map(Comparison::gain).filter(|gain| *gain > 0.0) {
            shape.update(|past| past.forgone += gain);
        }
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reasons: Vec<_> = self.cause.iter().cloned().chain(self.comparison.iter().map(|c| c.to_string())).collect();
        write!(f, "on the {}: {}", self.backend, reasons.join("; "))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { estimate: Estimate { cpu, gpu, .. }, setup, forgone } = self;
        write!(f, "estimated {:.2} ms on the cpu, {:.2} ms on the gpu", cpu * 1e3, gpu * 1e3)?;
        if *setup > 0.0 {
            write!(f, " after {:.0} ms to set it up", setup * 1e3)?;
            if *forgone > 0.0 {
                write!(f, ", which would have saved earlier runs {:.0} ms", forgone * 1e3)?;
            }
        }
        Ok(())
    }
}

/// Whether a result that was made on the GPU should be kept there.
pub(crate) fn stays_resident(asked: Backend, types: &[ColumnType], rows: usize) -> bool {
    let has_lists = types.iter().any(|ty| matches!(ty, ColumnType::List(_)));
    asked == Backend::Gpu || has_lists || rows >= ROWS_WORTH_RESIDENCE
}

pub(crate) fn scans(plan: &Plan) -> impl Iterator<Item = &Scan> {
    plan.steps.iter().filter_map(|step| if let Step::Scan(scan) = step { Some(scan) } else { None })
}

pub(crate) fn stages(plan: &Plan) -> impl Iterator<Item = &Stage> {
    plan.steps.iter().filter_map(|step| if let Step::Run(run) = step { Some(&run.stage) } else { None })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many runs stay on the CPU before one goes to the GPU, if any does.
    fn runs_on_the_cpu(cpu: f64, gpu: f64, setup: f64) -> Option<usize> {
        let mut comparison = Comparison { estimate: Estimate { cpu, gpu, input_bytes: 0.0 }, setup, forgone: 0.0 };
        (0..100_000).find(|_| {
            let moves = comparison.favours_gpu();
            comparison.forgone += comparison.gain().max(0.0);
            moves
        })
    }

    #[test]
    fn a_query_moves_to_the_gpu_once_that_pays() {
        assert_eq!(runs_on_the_cpu(5.0, 1.0, 2.0), Some(0));
        assert_eq!(runs_on_the_cpu(0.5, 0.25, 2.0), Some(7));
        assert_eq!(runs_on_the_cpu(0.25, 0.5, 0.0), None);
    }

    #[test]
    fn a_small_query_uses_only_a_gpu_that_is_ready() {
        assert_eq!(runs_on_the_cpu(5e-4, 1e-4, 2.0), None);
        assert_eq!(runs_on_the_cpu(5e-4, 1e-4, 0.0), Some(0));
    }
}
