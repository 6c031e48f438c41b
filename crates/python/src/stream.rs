//! A result that is read while its query runs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use segfuse::arrow::array::RecordBatchReader;
use segfuse::arrow::datatypes::SchemaRef;
use segfuse::{Control, Error, ResultReader};

use crate::outcome::Outcome;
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
            // A reader that was handed over is no longer this stream's to cancel.
            drop(self.reader().take());
            Ok(())
        })
    }

    fn export_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsules::of_schema(py, &self.schema)
    }

    fn export_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let spent = || Error::invalid("the stream was read already").with_help("a frame or a result can be read again");
        capsules::of_stream(py, engine::run(py, |_| self.reader().take().ok_or_else(spent))?)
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
