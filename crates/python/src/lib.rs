//! The native module of the Python package, `segfuse._native`.

#[pyo3::pymodule]
mod _native {}
