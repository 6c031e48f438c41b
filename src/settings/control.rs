//! Cancels queries, and tells how far they are, from another thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use segfuse_ir::Context;

use super::Settings;
use crate::Session;

/// A handle on the queries of a session that [`Session::controlled_by`] made. Clones are the same handle.
#[derive(Clone, Debug, Default)]
pub struct Control {
    cancelled: Arc<AtomicBool>,
    /// The bits of an `f64`.
    progress: Arc<AtomicU64>,
}

impl Control {
    /// A handle that controls nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the running queries, and all later ones, fail with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    /// This returns at once. The session that the controlled one was made from is not affected.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// A rough share of the latest query's work that is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        f64::from_bits(self.progress.load(Relaxed))
    }

    pub(crate) fn report(&self, progress: f64) {
        self.progress.store(progress.to_bits(), Relaxed);
    }

    pub(super) fn context(&self) -> Context {
        Context::cancelled_by(self.cancelled.clone())
    }
}

impl Session {
    /// The same session, with the same tables and settings, whose queries and frames answer to `control`.
    ///
    /// ```
    /// use segfuse::{Control, ErrorKind, Session};
    ///
    /// let (session, control) = (Session::new(), Control::new());
    /// let query = session.controlled_by(&control).sql("SELECT median(i) FROM range(1000) AS t(i)")?;
    /// control.cancel(); // From any thread, at any time.
    /// assert_eq!(query.collect().unwrap_err().kind(), ErrorKind::Cancelled);
    /// # Ok::<(), segfuse::Error>(())
    /// ```
    pub fn controlled_by(&self, control: &Control) -> Self {
        let settings = Settings { control: Some(control.clone()), ..Settings::clone(&self.settings) };
        Self { settings: Arc::new(settings), ..self.clone() }
    }
}
