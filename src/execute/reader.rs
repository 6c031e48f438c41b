//! A result that is read while its query runs.

use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use segfuse_ir::Context;

use crate::planned::Planned;
use crate::prepared::Prepared;
use crate::{Error, ErrorKind, Frame, Profile, Result};

/// The batches of a running query, which waits while they are not taken. [`Frame::stream`] makes one.
///
/// If the query fails, the last item is an [`ArrowError::ExternalError`] that holds its [`Error`]. Dropping the reader
/// cancels the query.
pub struct ResultReader {
    schema: SchemaRef,
    context: Arc<Context>,
    running: Option<(Receiver<RecordBatch>, JoinHandle<Result<Profile>>)>,
    profile: Option<Profile>,
    /// So that the query's thread is not the one to free its tables, whose owner may need a lock that the reader's holds.
    _planned: Arc<Planned>,
}

impl Frame {
    /// Starts the query, and gives its result a batch at a time, so that it need never be in memory as a whole.
    ///
    /// ```
    /// let session = segfuse::Session::new();
    /// let mut rows = 0;
    /// for batch in session.sql("SELECT i * i FROM range(1000) AS t(i)")?.stream()? {
    ///     rows += batch?.num_rows();
    /// }
    /// assert_eq!(rows, 1000);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stream(&self) -> Result<ResultReader> {
        let (started, query) = (Instant::now(), self.prepare()?);
        let (settings, planned) = (query.settings.clone(), query.planned);
        let (schema, context) = (planned.plan.schema.clone(), Arc::new(settings.context()));
        let ((sender, receiver), shared) = (sync_channel(1), context.clone());
        let _planned = planned.clone();
        let run = move || {
            let query = Prepared::new(&settings, planned);
            let mut send = |batch| sender.send(batch).or_else(|_| shared.proceed());
            let profile = query.for_each_batch_in(&shared, &query.placement(), &mut send)?;
            Ok(Profile { total_time: started.elapsed(), ..profile })
        };
        let thread = thread::Builder::new().name("segfuse-query".into()).spawn(run);
        let thread = thread.map_err(|error| Error::new(ErrorKind::Limit, format!("cannot start a thread: {error}")))?;
        Ok(ResultReader { schema, context, running: Some((receiver, thread)), profile: None, _planned })
    }
}

impl ResultReader {
    /// The next batch, as the iterator gives it, but with the query's own error.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(batch) = self.running.as_ref().and_then(|(receiver, _)| receiver.recv().ok()) {
            return Ok(Some(batch));
        }
        self.finish().transpose()?.into_iter().for_each(|profile| self.profile = Some(profile));
        Ok(None)
    }

    /// What the query cost, once the reader has come to its end without an error.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    fn finish(&mut self) -> Option<Result<Profile>> {
        let (receiver, thread) = self.running.take()?;
        drop(receiver);
        Some(thread.join().unwrap_or_else(|_| Err(Error::internal("the query's thread panicked"))))
    }
}

impl Iterator for ResultReader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().map_err(|error| ArrowError::ExternalError(Box::new(error))).transpose()
    }
}

impl RecordBatchReader for ResultReader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Drop for ResultReader {
    fn drop(&mut self) {
        self.context.cancel();
        self.finish();
    }
}

impl fmt::Debug for ResultReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResultReader").field("schema", &self.schema).finish_non_exhaustive()
    }
}
