//! Sessions.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyCapsule;
use segfuse::internal::parse_size;
use segfuse::{Backend, Error, Result};

use crate::expr::built;
use crate::frame::Frame;
use crate::outcome::Outcome;
use crate::{capsules, engine};

#[pyclass(frozen, module = "segfuse._native")]
pub struct Session(pub segfuse::Session);

type Tables<'py> = Vec<(PyBackedStr, PyRef<'py, Frame>)>;

fn named<'a>(tables: &'a Tables) -> Vec<(&'a str, segfuse::Frame)> {
    tables.iter().map(|(name, frame)| (&**name, frame.0.clone())).collect()
}

fn bytes(setting: &str, size: Option<&str>) -> Result<u64> {
    size.map_or(Ok(0), parse_size).map_err(|expected| Error::invalid(format!("`{setting}` takes {expected}")))
}

#[pymethods]
impl Session {
    #[new]
    fn new(
        py: Python,
        backend: &str,
        threads: usize,
        memory_limit: Option<&str>,
        gpu_memory_limit: Option<&str>,
    ) -> PyResult<Self> {
        let build = || {
            let known = [Backend::Auto, Backend::Cpu, Backend::Gpu].into_iter().find(|it| it.to_string() == backend);
            segfuse::Session::builder()
                .backend(known.ok_or_else(|| Error::invalid("`backend` takes 'auto', 'cpu' or 'gpu'"))?)
                .threads(threads)
                .memory_limit(bytes("memory_limit", memory_limit)?)
                .gpu_memory_limit(bytes("gpu_memory_limit", gpu_memory_limit)?)
                .build()
        };
        // Without threads of its own, a session may still be forked.
        match threads {
            0 => build().map_err(|error| crate::errors::exception(py, error)),
            _ => engine::run(py, |_| build()),
        }
        .map(Self)
    }

    fn read_stream(&self, py: Python, stream: &Bound<PyCapsule>) -> PyResult<Frame> {
        let stream = capsules::take_stream(stream)?;
        engine::run(py, |control| self.0.controlled_by(control).read_batches(capsules::read_stream(stream)?)).map(Frame)
    }

    fn read_file(&self, py: Python, path: PathBuf, format: &str) -> PyResult<Frame> {
        let read = || match format {
            "parquet" => self.0.read_parquet(path),
            "arrow" => self.0.read_arrow(path),
            "csv" => self.0.read_csv(path),
            _ => self.0.read_json(path),
        };
        built(py, read).map(Frame)
    }

    fn table(&self, py: Python, name: &str) -> PyResult<Frame> {
        built(py, || self.0.table(name)).map(Frame)
    }

    fn register(&self, py: Python, name: &str, frame: &Frame) -> PyResult<()> {
        engine::run(py, |control| self.0.controlled_by(control).register_frame(name, &frame.0))
    }

    fn register_file(&self, py: Python, name: &str, path: PathBuf) -> PyResult<()> {
        engine::run(py, |_| self.0.register_file(name, path))
    }

    fn sql(&self, py: Python, query: &str, tables: Tables) -> PyResult<Frame> {
        let tables = named(&tables);
        engine::run(py, |_| self.0.sql_with(query, &tables)).map(Frame)
    }

    fn execute(&self, py: Python, script: &str, tables: Tables) -> PyResult<Outcome> {
        let tables = named(&tables);
        Outcome::new(py, engine::run(py, |control| self.0.controlled_by(control).execute_with(script, &tables))?)
    }
}
