//! Arrays of Arrow's C interface whose buffers the host may not be able to read.
#![allow(unsafe_code)]

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use arrow::ffi::FFI_ArrowArray;

/// Keeps the memory behind some addresses alive.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// An array with no dictionary, by the addresses of its buffers on any device. An absent buffer's is 0.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub len: usize,
    pub offset: usize,
    /// None if nobody has counted.
    pub null_count: Option<usize>,
    pub buffers: Vec<u64>,
    pub children: Vec<Layout>,
}

impl Layout {
    pub fn of(array: &FFI_ArrowArray) -> Self {
        Self {
            len: array.len(),
            offset: array.offset(),
            null_count: array.null_count_opt(),
            buffers: (0..array.num_buffers()).map(|index| array.buffer(index) as u64).collect(),
            children: (0..array.num_children()).map(|index| Self::of(array.child(index))).collect(),
        }
    }

    /// An array with no NULLs: `data` is its buffer after the validity, if its type has one.
    pub fn without_nulls(len: usize, data: Option<u64>, children: Vec<Self>) -> Self {
        Self { len, offset: 0, null_count: Some(0), buffers: [0].into_iter().chain(data).collect(), children }
    }

    /// The address of the validity bits, if there may be a NULL.
    pub fn validity(&self) -> Option<u64> {
        self.buffers.first().copied().filter(|address| *address != 0 && self.null_count != Some(0))
    }

    /// A consumer may move a child out of its parent, so each holds on to `owner`.
    pub fn to_ffi(&self, owner: &Owner) -> FFI_ArrowArray {
        let mut children: Vec<_> = self.children.iter().map(|child| child.to_ffi(owner)).collect();
        let mut private = Box::new(Private {
            buffers: self.buffers.iter().map(|address| *address as *const c_void).collect(),
            child_pointers: children.iter_mut().map(std::ptr::from_mut).collect(),
            _children: children,
            _owner: owner.clone(),
        });
        let array = ArrowArray {
            length: self.len as i64,
            null_count: self.null_count.map_or(-1, |count| count as i64),
            offset: self.offset as i64,
            n_buffers: self.buffers.len() as i64,
            n_children: self.children.len() as i64,
            buffers: private.buffers.as_mut_ptr(),
            children: private.child_pointers.as_mut_ptr(),
            dictionary: null_mut(),
            release: Some(release),
            private_data: Box::into_raw(private),
        };
        // SAFETY: both are the C interface's struct, and its pointers stay good until `release`.
        unsafe { std::mem::transmute::<ArrowArray, FFI_ArrowArray>(array) }
    }
}

/// Arrow's own version can only be made from arrays in host memory.
#[repr(C)]
struct ArrowArray {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *mut *const c_void,
    children: *mut *mut FFI_ArrowArray,
    dictionary: *mut FFI_ArrowArray,
    release: Option<unsafe extern "C" fn(*mut ArrowArray)>,
    private_data: *mut Private,
}

struct Private {
    buffers: Vec<*const c_void>,
    child_pointers: Vec<*mut FFI_ArrowArray>,
    _children: Vec<FFI_ArrowArray>,
    _owner: Owner,
}

unsafe extern "C" fn release(array: *mut ArrowArray) {
    // SAFETY: the interface calls this once, on an array that `to_ffi` made.
    unsafe {
        drop(Box::from_raw((*array).private_data));
        (*array).release = None;
    }
}
