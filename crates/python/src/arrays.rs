//! Tables as single arrays of Arrow's PyCapsule interface, on the host or the GPU.
#![allow(unsafe_code)]

use std::ffi::CStr;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use segfuse::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use segfuse::device::ArrowDeviceArray;

use crate::capsules::SCHEMA;
use crate::engine;
use crate::frame::Frame;
use crate::session::Session;

const ARRAY: &CStr = c"arrow_array";
const DEVICE_ARRAY: &CStr = c"arrow_device_array";

/// Takes the array of either `__arrow_c_array__` or `__arrow_c_device_array__`.
#[pyfunction]
pub fn read_array(session: &Session, schema: &Bound<PyCapsule>, capsule: &Bound<PyCapsule>) -> PyResult<Frame> {
    let on_host = |array| ArrowDeviceArray::new(array, ArrowDeviceArray::CPU, -1);
    // SAFETY: capsules of these names hold an array and its schema, which their consumer may move.
    unsafe {
        let schema = FFI_ArrowSchema::from_raw(schema.pointer_checked(Some(SCHEMA))?.cast().as_ptr());
        let array = match capsule.is_valid_checked(Some(ARRAY)) {
            true => on_host(FFI_ArrowArray::from_raw(capsule.pointer_checked(Some(ARRAY))?.cast().as_ptr())),
            false => capsule.pointer_checked(Some(DEVICE_ARRAY))?.cast().replace(on_host(FFI_ArrowArray::empty())),
        };
        engine::run(capsule.py(), move |_| session.0.read_device(array, &schema)).map(Frame)
    }
}

#[pyfunction]
pub fn collect_device_array<'py>(
    py: Python<'py>,
    frame: &Frame,
) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
    let outcome = frame.run(py, segfuse::Frame::collect_device)?;
    crate::errors::warn(py, &outcome.profile)?;
    Ok((
        PyCapsule::new_with_value(py, outcome.schema, SCHEMA)?,
        PyCapsule::new_with_value(py, outcome.array, DEVICE_ARRAY)?,
    ))
}
