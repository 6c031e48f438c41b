//! What a session is set up with.

mod control;

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, PoisonError, RwLock};

use rayon::{ThreadPool, ThreadPoolBuilder};
use segfuse_ir::Context;
use segfuse_planner::Options;

pub use self::control::Control;
use crate::{Backend, Error, ErrorKind, Result, Session};

const MAX_THREADS: usize = 1024;

/// Sets up a [`Session`]. [`Session::builder`] makes one.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SessionBuilder {
    backend: Backend,
    threads: usize,
    memory_limit: u64,
    gpu_memory_limit: u64,
    time_stages: bool,
    without_rewrites: bool,
    without_fusion: bool,
    failure: Option<(Failure, u64)>,
}

/// What a test can make fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Failure {
    Allocation,
    GpuAllocation,
    GpuLaunch,
    Spill,
}

impl SessionBuilder {
    /// Where queries run. The default is [`Backend::Auto`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Gives the session this many CPU threads of its own. With 0, the default, it shares rayon's global pool, which
    /// has a thread for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// The host memory, in bytes, within which each query plans its work: what does not fit goes to temporary files.
    /// Tables that the session holds and results that are collected do not count. With 0, the default, the limit is
    /// three quarters of what is free when the query runs.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// As [`memory_limit`](Self::memory_limit), for the GPU's memory: what does not fit goes through it in pieces.
    pub fn gpu_memory_limit(self, bytes: u64) -> Self {
        Self { gpu_memory_limit: bytes, ..self }
    }

    /// Measures each GPU stage for every query's profile, as `EXPLAIN ANALYZE` does. This costs some microseconds.
    pub fn time_stages(self) -> Self {
        Self { time_stages: true, ..self }
    }

    #[doc(hidden)]
    pub fn without_rewrites(self) -> Self {
        Self { without_rewrites: true, ..self }
    }

    #[doc(hidden)]
    pub fn without_fusion(self) -> Self {
        Self { without_fusion: true, ..self }
    }

    /// In each query, the host refuses the allocation that comes after so many `successes`.
    #[doc(hidden)]
    pub fn failing_allocation(self, successes: u64) -> Self {
        Self { failure: Some((Failure::Allocation, successes)), ..self }
    }

    /// The same for the GPU.
    #[doc(hidden)]
    pub fn failing_gpu_allocation(self, successes: u64) -> Self {
        Self { failure: Some((Failure::GpuAllocation, successes)), ..self }
    }

    /// The same for a launch. Under [`Backend::Auto`], even a small query then tries the GPU.
    #[doc(hidden)]
    pub fn failing_gpu_launch(self, successes: u64) -> Self {
        Self { failure: Some((Failure::GpuLaunch, successes)), ..self }
    }

    /// The same for a write to a temporary file.
    #[doc(hidden)]
    pub fn failing_spill(self, successes: u64) -> Self {
        Self { failure: Some((Failure::Spill, successes)), ..self }
    }

    /// Starts the session's threads. A GPU is not opened until a query needs it.
    pub fn build(self) -> Result<Session> {
        let settings = self.settings();
        settings.set_threads(self.threads)?;
        Ok(Session::with_settings(settings))
    }

    pub(crate) fn settings(&self) -> Settings {
        let options = Options { rewrite: !self.without_rewrites, fuse: !self.without_fusion };
        Settings {
            backend: Shared::new(self.backend),
            memory_limit: Shared::new(self.memory_limit),
            gpu_memory_limit: Shared::new(self.gpu_memory_limit),
            options,
            time_stages: self.time_stages,
            pool: Shared::new(None),
            control: None,
            failure: self.failure,
            has_warned: Arc::default(),
        }
    }
}

fn start_threads(threads: usize) -> Result<ThreadPool> {
    let refusal = |cause: String| Error::new(ErrorKind::Limit, format!("cannot start {threads} threads: {cause}"));
    if threads > MAX_THREADS {
        return Err(refusal(format!("the limit is {MAX_THREADS}")));
    }
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("segfuse-{index}"));
    builder.build().map_err(|error| refusal(error.to_string()))
}

/// A setting that all clones of a session see change.
#[derive(Clone)]
pub(crate) struct Shared<T>(Arc<RwLock<T>>);

impl<T: Clone> Shared<T> {
    fn new(value: T) -> Self {
        Self(Arc::new(RwLock::new(value)))
    }

    pub fn get(&self) -> T {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set(&self, value: T) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = value;
    }
}

impl<T: Clone + fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub backend: Shared<Backend>,
    /// In bytes, with 0 for the default; as is the next.
    pub memory_limit: Shared<u64>,
    pub gpu_memory_limit: Shared<u64>,
    pub options: Options,
    pub time_stages: bool,
    pool: Shared<Option<Arc<ThreadPool>>>,
    control: Option<Control>,
    pub failure: Option<(Failure, u64)>,
    /// That the GPU cannot be used.
    pub has_warned: Arc<AtomicBool>,
}

impl Settings {
    pub fn threads(&self) -> usize {
        self.pool.get().map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads())
    }

    /// With 0, the session shares rayon's global pool.
    pub fn set_threads(&self, threads: usize) -> Result<()> {
        self.pool.set((threads > 0).then(|| start_threads(threads).map(Arc::new)).transpose()?);
        Ok(())
    }

    /// For some work of a query, which the session's control can cancel.
    pub fn context(&self) -> Context {
        self.control.as_ref().map(Control::context).unwrap_or_default()
    }

    pub fn report_progress(&self, share: f64) {
        self.control.iter().for_each(|control| control.report(share));
    }

    /// Runs `background` on the session's threads while this one runs `work`, and waits for both.
    pub fn beside<'s, T>(&self, background: impl FnOnce() + Send + 's, work: impl FnOnce() -> T) -> T {
        let both = |scope: &rayon::Scope<'s>| {
            scope.spawn(|_| background());
            work()
        };
        match self.pool.get() {
            Some(pool) => pool.in_place_scope(both),
            None => rayon::in_place_scope(both),
        }
    }

    /// Leaves `work` to the session's threads, and does not wait for it.
    pub fn later(&self, work: impl FnOnce() + Send + 'static) {
        match self.pool.get() {
            Some(pool) => pool.spawn(work),
            None => rayon::spawn(work),
        }
    }

    /// Runs parallel work on the session's threads. Waking them takes as long as a small kernel, so only work that
    /// grows with the data comes here.
    pub fn parallel<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.pool.get() {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}
