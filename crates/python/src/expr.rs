//! Expressions.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyCapsule, PyFloat, PyString, PyTuple};
use segfuse::internal::{called_from, parse_type};
use segfuse::{Window, WindowBound, lit};

use crate::capsules;
use crate::errors::exception;
use crate::frame::one_of;

#[pyclass(frozen, from_py_object, module = "segfuse._native")]
#[derive(Clone)]
pub struct Expr(pub segfuse::Expr);

/// Calls the builder so that its errors point at the user's Python code.
pub fn built<T>(py: Python, build: impl FnOnce() -> T) -> PyResult<T> {
    static CALL_SITE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let site = CALL_SITE.import(py, "segfuse._caller", "call_site")?.call0()?;
    let (line, start): (PyBackedStr, usize) = site.extract()?;
    Ok(called_from(&line, start..line.len(), build))
}

pub fn unwrapped(exprs: Vec<Expr>) -> impl Iterator<Item = segfuse::Expr> {
    exprs.into_iter().map(|expr| expr.0)
}

/// A value, whether it sorts descending, and whether NULLs come last.
pub type SortKey = (Expr, bool, bool);

pub fn sort_keys(keys: Vec<SortKey>) -> impl Iterator<Item = segfuse::SortKey> {
    keys.into_iter().map(|(Expr(value), descending, nulls_last)| {
        let key = if descending { value.desc() } else { value.asc() };
        if nulls_last { key } else { key.nulls_first() }
    })
}

/// One end of a window's frame: none if unbounded; else whether it precedes the row, and by how much, if at all.
type End = Option<(bool, Option<Expr>)>;

fn bound(end: End) -> WindowBound {
    match end {
        None => WindowBound::Unbounded,
        Some((_, None)) => WindowBound::CurrentRow,
        Some((true, Some(distance))) => WindowBound::Preceding(distance.0),
        Some((false, Some(distance))) => WindowBound::Following(distance.0),
    }
}

impl Expr {
    fn then(&self, py: Python, step: impl FnOnce(segfuse::Expr) -> segfuse::Expr) -> PyResult<Self> {
        built(py, || step(self.0.clone())).map(Self)
    }

    /// Gives `step` the list, and a way to call Python's `function` for the body of a lambda.
    fn with_lambda(
        &self,
        function: &Bound<PyAny>,
        step: impl FnOnce(segfuse::ListExpr, &mut dyn FnMut(&[segfuse::Expr]) -> segfuse::Expr) -> segfuse::Expr,
    ) -> PyResult<Self> {
        let (py, mut failure) = (function.py(), None);
        let call = |arguments: &[segfuse::Expr]| -> PyResult<Self> {
            Ok(function.call1(PyTuple::new(py, arguments.iter().cloned().map(Self))?)?.extract()?)
        };
        let mut body = |arguments: &[segfuse::Expr]| {
            call(arguments).map(|body| body.0).unwrap_or_else(|error| {
                failure = Some(error);
                segfuse::null()
            })
        };
        let made = self.then(py, |list| step(list.list(), &mut body));
        failure.map_or(made, Err)
    }
}

#[pymethods]
impl Expr {
    #[staticmethod]
    fn column(py: Python, name: &str) -> PyResult<Self> {
        built(py, || segfuse::col(name)).map(Self)
    }

    /// `value` is None, a bool, a float, a str, or an integer of 64 bits.
    #[staticmethod]
    fn literal(py: Python, value: &Bound<PyAny>) -> PyResult<Self> {
        let make = || match value {
            _ if value.is_none() => Ok(segfuse::null()),
            _ if value.is_instance_of::<PyBool>() => value.extract::<bool>().map(lit),
            _ if value.is_instance_of::<PyFloat>() => value.extract::<f64>().map(lit),
            _ if value.is_instance_of::<PyString>() => value.extract::<&str>().map(lit),
            _ => value.extract::<i64>().map(lit).or_else(|_| value.extract::<u64>().map(lit)),
        };
        built(py, make)?.map(Self)
    }

    #[staticmethod]
    fn parameter(py: Python, number: usize) -> PyResult<Self> {
        built(py, || segfuse::param(number)).map(Self)
    }

    #[staticmethod]
    fn count_rows(py: Python) -> PyResult<Self> {
        built(py, segfuse::count_rows).map(Self)
    }

    #[staticmethod]
    fn call(py: Python, function: &str, arguments: Vec<Self>) -> PyResult<Self> {
        built(py, || segfuse::call(function, unwrapped(arguments))).map(Self)
    }

    #[staticmethod]
    fn case(py: Python, arms: Vec<(Self, Self)>, otherwise: Self) -> PyResult<Self> {
        let build = || {
            let case = arms.into_iter().fold(None, |case: Option<segfuse::Case>, (Self(condition), Self(value))| {
                Some(match case {
                    Some(case) => case.when(condition).then(value),
                    None => segfuse::when(condition).then(value),
                })
            });
            case.into_iter().fold(otherwise.0, |otherwise, case| case.otherwise(otherwise))
        };
        built(py, build).map(Self)
    }

    fn alias(&self, py: Python, name: &str) -> PyResult<Self> {
        self.then(py, |expr| expr.alias(name))
    }

    /// `to` is a type's name in SQL, or the capsule of its Arrow schema.
    fn cast(&self, py: Python, to: &Bound<PyAny>, strict: bool) -> PyResult<Self> {
        let to = match to.cast::<PyCapsule>() {
            Ok(capsule) => capsules::data_type(capsule)?,
            Err(_) => parse_type(to.extract()?).map_err(|error| exception(py, error))?,
        };
        self.then(py, |expr| if strict { expr.cast(to) } else { expr.try_cast(to) })
    }

    fn filter(&self, py: Python, predicate: Self) -> PyResult<Self> {
        self.then(py, |expr| expr.filter(predicate.0))
    }

    fn sort(&self, py: Python) -> PyResult<Self> {
        self.then(py, segfuse::Expr::sort)
    }

    fn sort_by(&self, py: Python, keys: Vec<SortKey>) -> PyResult<Self> {
        self.then(py, |expr| expr.sort_by(sort_keys(keys)))
    }

    fn distinct(&self) -> Self {
        Self(self.0.clone().distinct())
    }

    fn over(
        &self,
        py: Python,
        partition_by: Vec<Self>,
        order_by: Vec<SortKey>,
        frame: Option<(String, End, End)>,
        ignore_nulls: bool,
    ) -> PyResult<Self> {
        let mut window = Window::new().partition_by(unwrapped(partition_by)).order_by(sort_keys(order_by));
        if let Some((units, start, end)) = frame {
            let framings: [(_, fn(_, _, _) -> _); 2] = [("rows", Window::rows), ("range", Window::range)];
            window = one_of("units", &units, &framings)?(window, bound(start), bound(end));
        }
        let window = if ignore_nulls { window.ignore_nulls() } else { window };
        self.then(py, |expr| expr.over(&window))
    }

    fn list_filter(&self, predicate: &Bound<PyAny>, is_indexed: bool) -> PyResult<Self> {
        self.with_lambda(predicate, |list, body| match is_indexed {
            true => list.filter_indexed(|element, position| body(&[element, position])),
            false => list.filter(|element| body(&[element])),
        })
    }

    fn list_transform(&self, function: &Bound<PyAny>, is_indexed: bool) -> PyResult<Self> {
        self.with_lambda(function, |list, body| match is_indexed {
            true => list.transform_indexed(|element, position| body(&[element, position])),
            false => list.transform(|element| body(&[element])),
        })
    }

    fn list_reduce(&self, step: &Bound<PyAny>, initial: Option<Self>) -> PyResult<Self> {
        self.with_lambda(step, |list, body| match initial {
            Some(initial) => list.fold(initial.0, |result, element| body(&[result, element])),
            None => list.reduce(|result, element| body(&[result, element])),
        })
    }

    fn name(&self) -> String {
        self.0.to_string()
    }
}
