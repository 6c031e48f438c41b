//! What a session is set up with.

use rayon::{ThreadPool, ThreadPoolBuilder};
use segfuse_planner::Options;

use crate::{Backend, Error, ErrorKind, Result, Session};

const MAX_THREADS: usize = 1024;

/// Sets up a [`Session`]. [`Session::builder`] makes one.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SessionBuilder {
    backend: Backend,
    threads: usize,
    time_stages: bool,
    without_rewrites: bool,
    without_fusion: bool,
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

    /// Starts the session's threads. A GPU is not opened until a query needs it.
    pub fn build(self) -> Result<Session> {
        let pool = (self.threads > 0).then(|| start_threads(self.threads)).transpose()?;
        Ok(Session::with_settings(Settings { pool, ..self.settings() }))
    }

    pub(crate) fn settings(&self) -> Settings {
        let options = Options { rewrite: !self.without_rewrites, fuse: !self.without_fusion };
        Settings { backend: self.backend, options, time_stages: self.time_stages, pool: None }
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

pub(crate) struct Settings {
    pub backend: Backend,
    pub options: Options,
    pub time_stages: bool,
    pool: Option<ThreadPool>,
}

impl Settings {
    pub fn threads(&self) -> usize {
        self.pool.as_ref().map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
    }

    /// Runs parallel work on the session's threads. Waking them takes as long as a small kernel, so only work that
    /// grows with the data comes here.
    pub fn parallel<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}
