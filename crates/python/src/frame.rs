//! Frames.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use segfuse::internal::{Format, WriteOptions};
use segfuse::output::OutputFile;
use segfuse::{Control, ExplainFormat, JoinKind, Result};

use crate::expr::{Expr, SortKey, built, sort_keys, unwrapped};
use crate::outcome::{Outcome, columns};
use crate::stream::Stream;
use crate::{capsules, engine, errors};

/// The frame may answer to the control of the call that made it, so it runs only through [`Frame::run`].
#[pyclass(frozen, module = "segfuse._native")]
pub struct Frame(pub segfuse::Frame);

impl Frame {
    /// Does `work` with the frame, as [`engine::run`] does.
    pub fn run<T: Send>(&self, py: Python, work: impl FnOnce(&segfuse::Frame) -> Result<T> + Send) -> PyResult<T> {
        engine::run(py, |control| work(&self.0.controlled_by(control)))
    }

    fn step(&self, py: Python, step: impl FnOnce(&segfuse::Frame) -> segfuse::Frame) -> PyResult<Self> {
        built(py, || step(&self.0)).map(Self)
    }
}

/// What `name` stands for among the `choices` for an argument.
pub fn one_of<T: Copy>(argument: &str, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    choices.iter().find(|(choice, _)| *choice == name).map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(choice, _)| format!("'{choice}'")).collect();
        PyValueError::new_err(format!("`{argument}` takes one of {}, not {name:?}", names.join(", ")))
    })
}

fn join_kind(how: &str) -> PyResult<JoinKind> {
    use JoinKind::*;
    let kinds = [("inner", Inner), ("left", Left), ("right", Right), ("full", Full), ("semi", Semi), ("anti", Anti)];
    one_of("how", how, &kinds)
}

#[pymethods]
impl Frame {
    fn filter(&self, py: Python, predicate: Expr) -> PyResult<Self> {
        self.step(py, |frame| frame.filter(predicate.0))
    }

    fn select(&self, py: Python, columns: Vec<Expr>) -> PyResult<Self> {
        self.step(py, |frame| frame.select(unwrapped(columns)))
    }

    fn with_columns(&self, py: Python, columns: Vec<Expr>) -> PyResult<Self> {
        self.step(py, |frame| frame.with_columns(unwrapped(columns)))
    }

    fn exclude(&self, py: Python, columns: Vec<String>) -> PyResult<Self> {
        self.step(py, |frame| frame.exclude(columns))
    }

    fn aggregate(&self, py: Python, keys: Vec<Expr>, aggregates: Vec<Expr>) -> PyResult<Self> {
        self.step(py, |frame| frame.group_by(unwrapped(keys)).agg(unwrapped(aggregates)))
    }

    fn order_by(&self, py: Python, keys: Vec<SortKey>) -> PyResult<Self> {
        self.step(py, |frame| frame.order_by(sort_keys(keys)))
    }

    fn limit(&self, py: Python, rows: u64) -> PyResult<Self> {
        self.step(py, |frame| frame.limit(rows))
    }

    fn offset(&self, py: Python, rows: u64) -> PyResult<Self> {
        self.step(py, |frame| frame.offset(rows))
    }

    fn distinct(&self, py: Python) -> PyResult<Self> {
        self.step(py, segfuse::Frame::distinct)
    }

    fn join(&self, py: Python, right: &Self, how: &str, keys: Vec<String>) -> PyResult<Self> {
        let kind = join_kind(how)?;
        self.step(py, |frame| frame.join(&right.0, kind, keys))
    }

    fn join_on(&self, py: Python, right: &Self, how: &str, condition: Expr) -> PyResult<Self> {
        let kind = join_kind(how)?;
        self.step(py, |frame| frame.join_on(&right.0, kind, condition.0))
    }

    fn union_all(&self, py: Python, other: &Self) -> PyResult<Self> {
        self.step(py, |frame| frame.union_all(&other.0))
    }

    fn bind(&self, py: Python, values: Vec<Expr>) -> PyResult<Self> {
        self.step(py, |frame| frame.bind(unwrapped(values)))
    }

    fn scalar(&self, py: Python) -> PyResult<Expr> {
        built(py, || self.0.scalar()).map(Expr)
    }

    fn contains(&self, py: Python, value: Expr) -> PyResult<Expr> {
        built(py, || value.0.is_in_frame(&self.0)).map(Expr)
    }

    fn columns(&self, py: Python) -> PyResult<Vec<(String, String)>> {
        Ok(columns(&*self.run(py, segfuse::Frame::schema)?))
    }

    fn export_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsules::of_schema(py, &*self.run(py, segfuse::Frame::schema)?)
    }

    fn explain(&self, py: Python, format: &str) -> PyResult<String> {
        use ExplainFormat::*;
        let formats = [("stages", Stages), ("programs", Programs), ("cuda", Cuda), ("graphviz", Graphviz)];
        let format = one_of("format", format, &formats)?;
        self.run(py, |frame| frame.explain_as(format))
    }

    fn explain_analyze(&self, py: Python) -> PyResult<String> {
        self.run(py, segfuse::Frame::explain_analyze)
    }

    fn collect(&self, py: Python) -> PyResult<Outcome> {
        Outcome::new(py, self.run(py, segfuse::Frame::run)?)
    }

    fn cache(&self, py: Python) -> PyResult<Self> {
        let (cached, profile) = self.run(py, segfuse::Frame::cache_with_profile)?;
        errors::warn(py, &profile).map(|()| Self(cached))
    }

    fn stream(&self, py: Python) -> PyResult<Stream> {
        let control = Control::new();
        let reader = engine::run_under(py, &control, || self.0.controlled_by(&control).stream())?;
        Ok(Stream::new(reader, control))
    }

    fn write(&self, py: Python, path: PathBuf, format: &str) -> PyResult<Outcome> {
        use Format::*;
        let format = one_of("format", format, &[("parquet", Parquet), ("arrow", Arrow), ("csv", Csv), ("json", Json)])?;
        let options = WriteOptions { format: Some(format), ..WriteOptions::default() };
        Outcome::new(py, self.run(py, |frame| frame.write(OutputFile::with_options(&path, options)?))?)
    }
}
