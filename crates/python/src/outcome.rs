//! Results in host memory.

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use segfuse::arrow::array::{RecordBatch, RecordBatchIterator};
use segfuse::arrow::datatypes::{Schema, SchemaRef};
use segfuse::internal::{Screen, type_name};

use crate::durations::with_durations;
use crate::profile::Profile;
use crate::{capsules, errors};

#[pyclass(frozen, module = "segfuse._native")]
pub struct Outcome {
    /// Has no columns if the statement has no result.
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
    #[pyo3(get)]
    explanation: Option<String>,
    profile: segfuse::Profile,
}

/// Each column's name, and that of its type.
pub fn columns(schema: &Schema) -> Vec<(String, String)> {
    schema.fields().iter().map(|field| (field.name().clone(), type_name(field.data_type()))).collect()
}

impl Outcome {
    /// Also gives the statement's warnings.
    pub fn new(py: Python, outcome: segfuse::Outcome) -> PyResult<Self> {
        errors::warn(py, outcome.profile())?;
        let (explanation, profile) = (outcome.explanation().map(String::from), outcome.profile().clone());
        Ok(Self { explanation, profile, ..Self::of_batches(outcome.into_batches()) })
    }

    pub fn of_batches(batches: Vec<RecordBatch>) -> Self {
        let schema = batches.first().map_or_else(|| Schema::empty().into(), RecordBatch::schema);
        Self { schema, batches, explanation: None, profile: segfuse::Profile::default() }
    }
}

#[pymethods]
impl Outcome {
    fn columns(&self) -> Vec<(String, String)> {
        columns(&self.schema)
    }

    fn num_rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn profile(&self) -> Profile {
        Profile::from(&self.profile)
    }

    fn with_durations(&self, py: Python) -> PyResult<Self> {
        let batches = py.detach(|| self.batches.iter().map(with_durations).collect::<Result<_, _>>());
        batches.map(Self::of_batches).map_err(|error| errors::exception(py, error))
    }

    fn export_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsules::of_schema(py, &self.schema)
    }

    fn export_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsules::of_stream(py, RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), self.schema.clone()))
    }

    /// The first and last rows, as a table of at most that size.
    fn text(&self, width: usize, rows: usize) -> PyResult<String> {
        let mut text = vec![];
        Screen { width, rows, in_colour: false }.write(&mut text, &self.schema, &self.batches, type_name)?;
        Ok(String::from_utf8_lossy(&text).into())
    }

    /// The values of a row, each as text of at most that width, or None for NULL.
    fn cells(&self, mut row: usize, width: usize) -> PyResult<Vec<Option<String>>> {
        let batch =
            self.batches.iter().find(|batch| row.checked_sub(batch.num_rows()).map(|rest| row = rest).is_none());
        let screen = Screen { width, rows: 1, in_colour: false };
        let cells = batch.into_iter().flat_map(RecordBatch::columns).map(|column| {
            let is_null = column.slice(row, 1).logical_null_count() > 0;
            Ok((!is_null).then(|| screen.value(column, row)).transpose()?)
        });
        cells.collect()
    }
}
