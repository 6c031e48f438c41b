//! Tables in and out through [Arrow's C Device interface](https://arrow.apache.org/docs/format/CDeviceDataInterface.html),
//! so that data on the GPU stays there: see [`Session::read_device`](crate::Session::read_device) and
//! [`Frame::collect_device`](crate::Frame::collect_device).
//!
//! A table is a struct array. On the GPU its columns are booleans, numbers, dates, times, timestamps and durations, and
//! lists of them.
//!
//! ```
//! use segfuse::{Session, col};
//!
//! let session = Session::new();
//! let made = session.sql("SELECT range(i + 1) AS xs FROM range(4) AS t(i)")?.collect_device()?;
//! // SAFETY: the array and its schema were made together.
//! let lists = unsafe { session.read_device(made.array, &made.schema) }?;
//! assert_eq!(lists.select([col("xs").list().median()]).collect()?[0].num_rows(), 4);
//! # Ok::<(), segfuse::Error>(())
//! ```

mod export;
pub(crate) mod host;
mod import;

use std::ffi::c_void;

use arrow::datatypes::DataType;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use segfuse_planner::Encoding;

use crate::Profile;

/// An array with the device that holds its buffers: the C interface's struct of this name. Dropping it releases them.
#[derive(Debug)]
#[repr(C)]
pub struct ArrowDeviceArray {
    /// The array, whose buffers the host can read only if the device is the CPU.
    pub array: FFI_ArrowArray,
    /// The number of a CUDA device, or -1 for the CPU.
    pub device_id: i64,
    /// [`Self::CPU`], [`Self::CUDA`], or another of the interface's constants.
    pub device_type: i32,
    /// Null, or a pointer to the `cudaEvent_t` after which the buffers are ready.
    pub sync_event: *mut c_void,
    reserved: [i64; 3],
}

#[allow(unsafe_code)]
// SAFETY: the event belongs to the array, which may move, and any thread may wait for a CUDA event.
unsafe impl Send for ArrowDeviceArray {}

impl ArrowDeviceArray {
    /// The `device_type` of host memory.
    pub const CPU: i32 = 1;
    /// The `device_type` of a CUDA GPU's memory.
    pub const CUDA: i32 = 2;
    const CUDA_HOST: i32 = 3;
    const CUDA_MANAGED: i32 = 13;

    /// An array whose buffers are ready. With `FFI_ArrowArray::empty()`, it is room for a producer to fill.
    pub fn new(array: FFI_ArrowArray, device_type: i32, device_id: i64) -> Self {
        Self { array, device_id, device_type, sync_event: std::ptr::null_mut(), reserved: [0; 3] }
    }
}

/// What [`Frame::collect_device`](crate::Frame::collect_device) gives.
#[derive(Debug)]
#[non_exhaustive]
pub struct DeviceOutcome {
    /// The rows, as a struct array whose buffers are ready.
    pub array: ArrowDeviceArray,
    /// The array's type. A list column is a large list.
    pub schema: FFI_ArrowSchema,
    /// What the query cost.
    pub profile: Profile,
    /// For each column, the length of its lists if they all have the same.
    #[doc(hidden)]
    pub list_lengths: Vec<Option<usize>>,
}

/// The `CUstream` that reads arrays on the GPU. This starts CUDA.
#[doc(hidden)]
pub fn gpu_stream() -> crate::Result<usize> {
    Ok(segfuse_cuda::Gpu::get()?.stream())
}

/// Whether kernels compute on such a column's values as Arrow lays them out, bits apart.
fn is_native(data_type: &DataType) -> bool {
    let value = crate::codec::value_type(data_type);
    let has_its_width = |ty: segfuse_ir::Type| value.primitive_width() == Some(ty.bytes());
    *value == DataType::Boolean || matches!(Encoding::of(value), Encoding::Native(ty) if has_its_width(ty))
}
