//! Ctrl-C during a query.
//!
//! Python only notes a signal, and acts on it when its main thread next runs Python code. To poll for that, the query
//! would have to run on another thread, and waking one takes as long as a small query. So for the length of a call,
//! SIGINT has a handler that cancels the query, and then tells Python as Python's own would have.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use segfuse::Control;

/// That of the main thread's call, or null.
static CONTROL: AtomicPtr<Control> = AtomicPtr::new(ptr::null_mut());
/// How many threads are in [`on_interrupt`].
static HANDLING: AtomicUsize = AtomicUsize::new(0);
static INTERRUPTS: AtomicUsize = AtomicUsize::new(0);

/// Runs `work`. If Ctrl-C would raise `KeyboardInterrupt` in this thread, it also cancels `control`, and this fails.
pub fn cancelling<T>(py: Python, control: &Control, work: impl FnOnce() -> T) -> PyResult<T> {
    static IS_INTERRUPTIBLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if !IS_INTERRUPTIBLE.import(py, "segfuse._process", "is_interruptible")?.call0()?.is_truthy()? {
        return Ok(work());
    }
    let (earlier, _handler) = (INTERRUPTS.load(SeqCst), Handler::install(control));
    py.check_signals()?;
    let outcome = work();
    let is_interrupted = INTERRUPTS.load(SeqCst) != earlier;
    py.check_signals()?;
    // Python code that feeds the query may have taken the exception, and cannot pass it on through Arrow.
    if is_interrupted { Err(PyKeyboardInterrupt::new_err(())) } else { Ok(outcome) }
}

/// Holds what it displaced. Calls nest if the Python code that feeds one query runs another.
struct Handler<'a> {
    action: libc::sigaction,
    outer: *mut Control,
    _control: &'a Control,
}

impl<'a> Handler<'a> {
    fn install(control: &'a Control) -> Self {
        let outer = CONTROL.swap(ptr::from_ref(control).cast_mut(), SeqCst);
        // SAFETY: zeros are a valid `sigaction`, and the handler does only what is safe within a signal.
        unsafe {
            let (mut own, mut action): (libc::sigaction, _) = std::mem::zeroed();
            own.sa_sigaction = on_interrupt as extern "C" fn(libc::c_int) as usize;
            own.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(libc::SIGINT, &own, &mut action);
            Self { action, outer, _control: control }
        }
    }
}

impl Drop for Handler<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the action that the system gave.
        unsafe { libc::sigaction(libc::SIGINT, &self.action, ptr::null_mut()) };
        CONTROL.store(self.outer, SeqCst);
        // Any thread may take a signal, and one may still be reading the control.
        while HANDLING.load(SeqCst) > 0 {
            std::thread::yield_now();
        }
    }
}

extern "C" fn on_interrupt(_: libc::c_int) {
    HANDLING.fetch_add(1, SeqCst);
    // SAFETY: the control outlives this, since `Handler::drop` waits. Cancelling is one atomic store, and Python allows
    // `PyErr_SetInterrupt` within a signal.
    unsafe {
        pyo3::ffi::PyErr_SetInterrupt();
        INTERRUPTS.fetch_add(1, SeqCst);
        CONTROL.load(SeqCst).as_ref().inspect(|control| control.cancel());
    }
    HANDLING.fetch_sub(1, SeqCst);
}
