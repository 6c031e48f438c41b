//! A result that is read while its query runs.

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use segfuse::arrow::array::RecordBatchReader;
use segfuse::arrow::datatypes::SchemaRef;
use segfuse::{Control, Error, Result, ResultReader};

use crate::frame::Frame;
use crate::outcome::Outcome;
use crate::session::Session;
use crate::{capsules, engine, errors};

#[pyclass(frozen, module = "segfuse._native")]
pub struct Stream {
    schema: SchemaRef,
    control: Control,
    /// None once it has ended, or was handed over. Locked only with the GIL released.
    reader: Mutex<Option<ResultReader>>,
}

impl Stream {
    pub fn new(reader: ResultReader, control: Control) -> Self {
        Self { schema: reader.schema(), control, reader: Mutex::new(Some(reader)) }
    }

    fn reader(&self) -> MutexGuard<'_, Option<ResultReader>> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hand_over(&self) -> Result<ResultReader> {
        let spent = || Error::invalid("the stream was read already").with_help("a frame or a result can be read again");
        self.reader().take().ok_or_else(spent)
    }
}

#[pymethods]
impl Stream {
    fn next(&self, py: Python) -> PyResult<Option<Outcome>> {
        let (batch, profile) = engine::run_under(py, &self.control, || {
            let mut reader = self.reader();
            let batch = reader.as_mut().map(ResultReader::next_batch).transpose()?.flatten();
            Ok(match batch {
                Some(batch) => (Some(batch), None),
                None => (None, reader.take().and_then(|ended| ended.profile().cloned())),
            })
        })?;
        profile.iter().try_for_each(|profile| errors::warn(py, profile))?;
        Ok(batch.map(|batch| Outcome::of_batches(vec![batch])))
    }

    fn close(&self, py: Python) -> PyResult<()> {
        engine::run(py, |_| {
            // Another thread is waiting for a batch. But a reader that was handed over is not this stream's to cancel.
            if let Err(TryLockError::WouldBlock) = self.reader.try_lock() {
                self.control.cancel();
            }
            drop(self.reader().take());
            Ok(())
        })
    }

    fn export_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsules::of_schema(py, &self.schema)
    }

    fn export_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsules::of_stream(py, engine::run(py, |_| self.hand_over())?)
    }

    /// The remaining rows as a table. Through Arrow's interface, Ctrl-C would not reach the query.
    fn read_all(&self, py: Python, session: &Session) -> PyResult<Frame> {
        engine::run_under(py, &self.control, || session.0.read_batches(self.hand_over()?)).map(Frame)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // After a fork there is no thread to wait for.
        if engine::check_process().is_err() {
            std::mem::forget(self.reader.get_mut().map(Option::take));
        }
    }
}
