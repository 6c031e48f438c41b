//! The engine's errors and warnings, as the classes of `segfuse._errors`.

use pyo3::prelude::*;
use segfuse::{Error, ErrorKind, Profile};

pub fn exception(py: Python, error: Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Syntax => "ParseError",
        ErrorKind::Invalid => "InvalidError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::Compute => "ComputeError",
        ErrorKind::Io => "IoError",
        ErrorKind::Gpu => "GpuError",
        ErrorKind::Limit => "LimitError",
        ErrorKind::Cancelled => "CancelledError",
        _ => "InternalError",
    };
    let made = py.import("segfuse._errors").and_then(|errors| errors.call_method1(class, (error.to_string(),)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// Fails if Python is set to treat warnings as errors.
pub fn warn(py: Python, profile: &Profile) -> PyResult<()> {
    let warn = |text| py.import("segfuse._errors")?.call_method1("warn", (text,)).map(drop);
    profile.warnings().iter().try_for_each(warn)
}
