//! DLPack's capsules, in their versioned and their legacy form.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::Tensor;

const MAJOR_VERSION: u32 = 1;
const READ_ONLY: u64 = 1;

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Device {
    /// Arrow's device types have the same numbers.
    pub kind: i32,
    pub id: i32,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Element {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

#[repr(C)]
struct Description {
    data: *mut c_void,
    device: Device,
    dimensions: i32,
    element: Element,
    shape: *const i64,
    /// In elements; null if the rows lie end to end.
    strides: *const i64,
    byte_offset: u64,
}

type Deleter<T> = Option<unsafe extern "C" fn(*mut T)>;

#[repr(C)]
struct Legacy {
    description: Description,
    context: *mut c_void,
    deleter: Deleter<Self>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Deleter<Self>,
    flags: u64,
    description: Description,
}

/// What a capsule points to.
trait Managed: Sized + 'static {
    /// The capsule's name, and its name once a consumer has taken over.
    const NAMES: [&'static CStr; 2];

    fn new(description: Description, deleter: Deleter<Self>, flags: u64) -> Self;
    fn deleter(&self) -> Deleter<Self>;
    /// None in a version that may lay it out otherwise.
    fn description(&self) -> Option<&Description>;
}

impl Managed for Legacy {
    const NAMES: [&'static CStr; 2] = [c"dltensor", c"used_dltensor"];

    fn new(description: Description, deleter: Deleter<Self>, _: u64) -> Self {
        Self { description, context: null_mut(), deleter }
    }

    fn deleter(&self) -> Deleter<Self> {
        self.deleter
    }

    fn description(&self) -> Option<&Description> {
        Some(&self.description)
    }
}

impl Managed for Versioned {
    const NAMES: [&'static CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];

    fn new(description: Description, deleter: Deleter<Self>, flags: u64) -> Self {
        Self { version: [MAJOR_VERSION, 0], context: null_mut(), deleter, flags, description }
    }

    fn deleter(&self) -> Deleter<Self> {
        self.deleter
    }

    fn description(&self) -> Option<&Description> {
        (self.version[0] == MAJOR_VERSION).then_some(&self.description)
    }
}

/// A producer's tensor, which is handed back on drop.
struct Taken<T: Managed>(NonNull<T>);

// SAFETY: the description is only read, and DLPack lets any thread call a deleter, with or without the GIL.
unsafe impl<T: Managed> Send for Taken<T> {}
// SAFETY: as above.
unsafe impl<T: Managed> Sync for Taken<T> {}

impl<T: Managed> Drop for Taken<T> {
    fn drop(&mut self) {
        // SAFETY: the tensor is ours to delete, once.
        unsafe { self.0.as_ref().deleter().inspect(|delete| delete(self.0.as_ptr())) };
    }
}

/// Takes over the tensor in a capsule.
pub fn consume(capsule: &Bound<PyCapsule>) -> PyResult<Tensor> {
    if capsule.is_valid_checked(Some(Legacy::NAMES[0])) { take::<Legacy>(capsule) } else { take::<Versioned>(capsule) }
}

fn take<T: Managed>(capsule: &Bound<PyCapsule>) -> PyResult<Tensor> {
    let managed = capsule.pointer_checked(Some(T::NAMES[0]))?.cast::<T>();
    // SAFETY: a capsule of this name holds such a tensor, whose shape and strides have an entry for each dimension.
    // Renaming it, which cannot fail for a valid capsule, makes the tensor ours.
    unsafe {
        ffi::PyCapsule_SetName(capsule.as_ptr(), T::NAMES[1].as_ptr());
        let owner = Arc::new(Taken(managed));
        let description = managed.as_ref().description();
        let description = description.ok_or_else(|| PyBufferError::new_err("the tensor is not of DLPack 1"))?;
        let entries = |first: *const i64| match first.is_null() {
            true => &[],
            false => std::slice::from_raw_parts(first, description.dimensions as usize),
        };
        let shape = entries(description.shape);
        Ok(Tensor {
            address: description.data as u64 + description.byte_offset,
            device: description.device,
            element: description.element,
            shape: shape.iter().map(|len| *len as usize).collect(),
            is_compact: is_compact(shape, entries(description.strides)),
            _owner: owner,
        })
    }
}

/// The stride of a dimension of one entry means nothing.
fn is_compact(shape: &[i64], strides: &[i64]) -> bool {
    let mut dimensions = shape.iter().zip(strides).zip(compact_strides(shape));
    shape.contains(&0) || dimensions.all(|((len, stride), compact)| *len == 1 || *stride == compact)
}

fn compact_strides(shape: &[i64]) -> impl Iterator<Item = i64> {
    (1..=shape.len()).map(|later| shape[later..].iter().product())
}

/// One of our tensors in a consumer's hands.
#[repr(C)]
struct Lent<T> {
    managed: T,
    _shape_and_strides: Vec<i64>,
    _tensor: Tensor,
}

pub fn produce<'py>(py: Python<'py>, tensor: &Tensor, is_versioned: bool) -> PyResult<Bound<'py, PyCapsule>> {
    if is_versioned { lend::<Versioned>(py, tensor) } else { lend::<Legacy>(py, tensor) }
}

fn lend<'py, T: Managed>(py: Python<'py>, tensor: &Tensor) -> PyResult<Bound<'py, PyCapsule>> {
    let shape: Vec<_> = tensor.shape.iter().map(|len| *len as i64).collect();
    let numbers: Vec<_> = shape.iter().copied().chain(compact_strides(&shape)).collect();
    let description = Description {
        data: tensor.address as *mut c_void,
        device: tensor.device,
        dimensions: shape.len() as i32,
        element: tensor.element,
        shape: numbers.as_ptr(),
        strides: numbers[shape.len()..].as_ptr(),
        byte_offset: 0,
    };
    // On the host, a result may be a table's own memory.
    let managed = T::new(description, Some(delete::<T>), if tensor.is_on_gpu() { 0 } else { READ_ONLY });
    let lent =
        NonNull::from(Box::leak(Box::new(Lent { managed, _shape_and_strides: numbers, _tensor: tensor.clone() })));
    // SAFETY: the pointer is good until `delete`, which the consumer or else the capsule calls.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, lent.cast(), T::NAMES[0], Some(delete_unless_taken::<T>)) }
}

unsafe extern "C" fn delete<T>(managed: *mut T) {
    // SAFETY: `lend` made this the first field of a box.
    drop(unsafe { Box::from_raw(managed.cast::<Lent<T>>()) });
}

unsafe extern "C" fn delete_unless_taken<T: Managed>(capsule: *mut ffi::PyObject) {
    let name = T::NAMES[0].as_ptr();
    // SAFETY: Python calls this on a capsule that `lend` made, which owns its tensor while it has its first name.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, name) == 1 {
            delete::<T>(ffi::PyCapsule_GetPointer(capsule, name).cast());
        }
    }
}
