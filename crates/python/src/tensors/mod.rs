//! Tensors in and out through DLPack. To the engine they are arrays of Arrow's C Device interface, on either device.

mod dlpack;
mod export;
mod import;

pub use export::collect_tensors;
pub use import::read_tensors;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use segfuse::arrow::datatypes::DataType;
use segfuse::device::ArrowDeviceArray;
use segfuse::internal::Owner;

use self::dlpack::{Device, Element};

const fn element(code: u8, bits: u8) -> Element {
    Element { code, bits, lanes: 1 }
}

/// A byte each, where Arrow has a bit. They cross as `UInt8`, with a cast that fuses into the query.
const BOOLEAN: Element = element(6, 8);

const NUMBERS: [(Element, DataType); 11] = [
    (element(0, 8), DataType::Int8),
    (element(0, 16), DataType::Int16),
    (element(0, 32), DataType::Int32),
    (element(0, 64), DataType::Int64),
    (element(1, 8), DataType::UInt8),
    (element(1, 16), DataType::UInt16),
    (element(1, 32), DataType::UInt32),
    (element(1, 64), DataType::UInt64),
    (element(2, 16), DataType::Float16),
    (element(2, 32), DataType::Float32),
    (element(2, 64), DataType::Float64),
];

/// A view of memory on some device, which it keeps alive.
#[pyclass(frozen, from_py_object, module = "segfuse._native")]
#[derive(Clone)]
pub struct Tensor {
    address: u64,
    device: Device,
    element: Element,
    #[pyo3(get)]
    shape: Vec<usize>,
    /// Whether the rows lie end to end. Only such a tensor can be read.
    is_compact: bool,
    _owner: Owner,
}

#[pymethods]
impl Tensor {
    #[new]
    fn new(capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        dlpack::consume(capsule)
    }

    #[getter]
    fn device(&self) -> (i32, i32) {
        (self.device.kind, self.device.id)
    }

    fn capsule<'py>(&self, py: Python<'py>, is_versioned: bool) -> PyResult<Bound<'py, PyCapsule>> {
        dlpack::produce(py, self, is_versioned)
    }
}

impl Tensor {
    fn is_on_gpu(&self) -> bool {
        self.device.kind == ArrowDeviceArray::CUDA
    }
}

/// The stream that a producer must make wait for its tensor. This starts CUDA.
#[pyfunction]
pub fn gpu_stream(py: Python) -> PyResult<usize> {
    static STREAM: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    match STREAM.get() {
        Some(stream) if crate::engine::check_process().is_ok() => Ok(*stream),
        _ => crate::engine::run(py, |_| segfuse::internal::gpu_stream()).map(|stream| *STREAM.get_or_init(|| stream)),
    }
}
