//! The one way from Python into the engine.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use pyo3::prelude::*;
use segfuse::{Control, Error, ErrorKind, Result};

use crate::errors::exception;
use crate::interrupt;

/// Runs `work` on this thread, with the GIL released. Ctrl-C cancels the control that it is given, which it should pass
/// to `controlled_by`. Errors and panics become exceptions.
pub fn run<T: Send>(py: Python, work: impl FnOnce(&Control) -> Result<T> + Send) -> PyResult<T> {
    let control = Control::new();
    run_under(py, &control, || work(&control))
}

/// As [`run`], for work that has its `control` already.
pub fn run_under<T: Send>(py: Python, control: &Control, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    check_process().map_err(|error| exception(py, error))?;
    let outcome = interrupt::cancelling(py, control, || py.detach(|| catch_unwind(AssertUnwindSafe(work))))?;
    let outcome = outcome.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::internal(message.unwrap_or("a panic")))
    });
    outcome.map_err(|error| exception(py, error))
}

/// A forked process has neither its parent's threads nor its CUDA context, and would wait for them for ever.
pub fn check_process() -> Result<()> {
    static STARTED_IN: OnceLock<u32> = OnceLock::new();
    let process = std::process::id();
    if *STARTED_IN.get_or_init(|| process) == process {
        return Ok(());
    }
    let error = Error::new(ErrorKind::Unsupported, "this process was forked from one that had used segfuse");
    Err(error.with_help("start processes with `multiprocessing.get_context(\"spawn\")`, or fork before the first use"))
}
