//! A compilation on a thread of its own, so that a cancelled query need not wait for it. It cannot be stopped:
//! NVRTC's own way to do so corrupts memory in version 13.5.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{process, thread};

use segfuse_ir::{Context, Error, Result};

use crate::driver::gpu_error;

/// NVRTC recurses over expressions and templates.
const STACK_BYTES: usize = 16 << 20;

/// How long a cancellation can go unnoticed.
const PATIENCE: Duration = Duration::from_millis(20);

/// Each running job holds a clone.
static RUNNING: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

/// The process that left a job running. A fork of it has none of its threads to wait for.
static ABANDONED_BY: AtomicU32 = AtomicU32::new(0);

/// For the end of a process, which would destroy NVRTC's statics under the compilations that cancelled queries left.
/// An exit handler calls this too, but comes after those that a process's first compilation has yet to add.
pub fn await_compilations() {
    while ABANDONED_BY.load(Relaxed) == process::id() && Arc::strong_count(&RUNNING) > 1 {
        thread::sleep(PATIENCE);
    }
}

/// A compilation frees tens of megabytes in small pieces, which glibc would keep, for each thread anew.
#[allow(unsafe_code)]
fn return_freed_memory() {
    // SAFETY: this touches only memory that is free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

pub(crate) struct Job<T> {
    outcome: Receiver<Result<T>>,
    has_ended: bool,
}

impl<T: Send + 'static> Job<T> {
    pub fn start(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<Self> {
        let ((sender, outcome), running) = (mpsc::channel(), RUNNING.clone());
        let spawned = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            _ = sender.send(work());
            drop(running);
            if Arc::strong_count(&RUNNING) == 1 {
                return_freed_memory();
            }
        });
        spawned.map_err(|cause| gpu_error(format!("cannot start a thread to compile a kernel: {cause}")))?;
        Ok(Self { outcome, has_ended: false })
    }

    pub fn wait(mut self, context: &Context) -> Result<T> {
        loop {
            match self.outcome.recv_timeout(PATIENCE) {
                Err(RecvTimeoutError::Timeout) => context.proceed()?,
                outcome => {
                    self.has_ended = true;
                    return outcome.map_err(Error::internal)?;
                }
            }
        }
    }
}

impl<T> Drop for Job<T> {
    /// The latest exit handler runs first, so each job adds its own, to precede those that NVRTC has added since.
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        extern "C" fn at_exit() {
            await_compilations();
        }
        if !self.has_ended {
            ABANDONED_BY.store(process::id(), Relaxed);
            // SAFETY: the handler touches only statics that are never destroyed.
            unsafe { libc::atexit(at_exit) };
        }
    }
}

#[cfg(test)]
mod tests {
    use segfuse_ir::ErrorKind;

    use super::*;

    #[test]
    fn a_cancelled_query_leaves_its_job_to_finish() {
        let ((release, released), (finish, finished)) = (mpsc::channel(), mpsc::channel());
        let job = Job::start(move || Ok(finish.send(released.recv()))).unwrap();
        let context = Context::default();
        context.cancel();
        assert_eq!(job.wait(&context).unwrap_err().kind(), ErrorKind::Cancelled);
        release.send("late").unwrap();
        assert_eq!(finished.recv(), Ok(Ok("late")));
    }
}
