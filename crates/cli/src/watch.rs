//! Watches over running statements: Ctrl-C cancels them, and long ones show their progress.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use segfuse::Control;

/// Quicker work shows no bar.
const PATIENCE: Duration = Duration::from_millis(700);
const REDRAW: Duration = Duration::from_millis(100);

/// What the next Ctrl-C cancels.
static RUNNING: Mutex<Option<Control>> = Mutex::new(None);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

fn running() -> MutexGuard<'static, Option<Control>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on Ctrl-C cancels what is running, which then removes its unfinished files. `otherwise` is for a Ctrl-C
/// that finds nothing left to cancel.
pub fn catch_interrupts(otherwise: fn()) {
    // This fails where the signal is ignored, as in a background job, and it should stay so.
    let _ = ctrlc::try_set_handler(move || {
        INTERRUPTED.store(true, Relaxed);
        running().take().map_or_else(otherwise, |control| control.cancel());
    });
}

pub struct Watch {
    pub control: Control,
}

impl Watch {
    pub fn start() -> Self {
        let control = Control::new();
        INTERRUPTED.store(false, Relaxed);
        *running() = Some(control.clone());
        Self { control }
    }

    pub fn is_interrupted(&self) -> bool {
        INTERRUPTED.load(Relaxed)
    }

    /// The bar is gone again when this returns.
    pub fn showing_progress<T>(&self, work: impl FnOnce() -> T) -> T {
        if !io::stderr().is_terminal() {
            return work();
        }
        let (working, ended) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| self.draw_until(ended));
            let _working = working;
            work()
        })
    }

    fn draw_until(&self, ended: Receiver<()>) {
        let goes_on = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        if !goes_on(PATIENCE) {
            return;
        }
        let style = ProgressStyle::with_template("{spinner} {bar:30} {percent:>3}% {elapsed}");
        let bar = ProgressBar::new(1000)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_elapsed(PATIENCE);
        while goes_on(REDRAW) {
            bar.set_position((self.control.progress() * 1000.0) as u64);
            bar.tick();
        }
        bar.finish_and_clear();
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        running().take();
    }
}
