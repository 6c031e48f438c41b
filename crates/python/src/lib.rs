//! The native module of the Python package, `segfuse._native`. It mirrors the Rust API with few conveniences: the classes
//! that users see are in `python/segfuse`.

mod arrays;
mod capsules;
mod durations;
mod engine;
mod errors;
mod expr;
mod frame;
mod import;
mod interrupt;
mod outcome;
mod profile;
mod session;
mod split;
mod stream;
mod tensors;

#[pyo3::pymodule]
mod _native {
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        arrays::{collect_device_array, read_array},
        expr::Expr,
        frame::Frame,
        outcome::Outcome,
        profile::{Profile, StageProfile},
        session::Session,
        split::{Piece, Split},
        stream::Stream,
        tensors::{Tensor, collect_tensors, gpu_stream, read_tensors},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Has NVRTC's wheels looked for in these folders of packages.
    #[pyfunction]
    fn search_packages(folders: Vec<PathBuf>) {
        segfuse::internal::search_packages(folders);
    }

    /// Waits for the compilations that cancelled queries left.
    #[pyfunction]
    fn await_compilations() {
        segfuse::internal::await_compilations();
    }

    #[pyfunction]
    fn gpu_name(py: Python) -> PyResult<String> {
        crate::engine::run(py, |_| segfuse::gpu_name())
    }

    /// For the driver, the GPU and NVRTC: whether it was found, and what it is or what is wrong.
    #[pyfunction]
    fn findings(py: Python) -> PyResult<[(&'static str, bool, String); 3]> {
        let findings = crate::engine::run(py, |_| Ok(segfuse::internal::findings()))?;
        Ok(findings.map(|(part, found)| (part, found.is_ok(), found.unwrap_or_else(|error| error.to_string()))))
    }
}
