//! Device memory that is shared with other libraries of the process, whose work runs on streams of their own.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::{result, sys};
use segfuse_ir::Result;

use super::{Buffer, Device, Holder};
use crate::interchange::Owner;

impl Device {
    /// The `CUstream` on which all kernels run.
    pub fn kernel_stream(&self) -> usize {
        self.stream.0 as usize
    }

    /// Makes later kernels wait for another library's event.
    ///
    /// # Safety
    /// `event` must be a live `CUevent`.
    pub unsafe fn follow(&self, event: *mut c_void) -> Result<()> {
        // SAFETY: the caller vouches for the event, and the driver keeps what it needs of it.
        self.call("order its work", || unsafe {
            result::stream::wait_event(self.stream.0, event.cast(), sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT)
        })
    }
}

/// Another library's memory. It goes back once no kernel of ours can be reading it.
pub(crate) struct Borrowed {
    device: &'static Device,
    _owner: Owner,
}

impl Borrowed {
    pub fn new(device: &'static Device, owner: Owner) -> Arc<Self> {
        Arc::new(Self { device, _owner: owner })
    }

    /// Unchecked: a wrong range harms no host memory, but ends the process's use of the GPU.
    pub fn buffer(self: &Arc<Self>, address: u64, bytes: usize) -> Buffer {
        Buffer { address, bytes, holder: Holder::Lender { _loan: self.clone() } }
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        // SAFETY: the stream lives as long as the process.
        _ = self.device.call("finish its work", || unsafe { result::stream::synchronize(self.device.stream.0) });
    }
}

/// Our memory in another library's hands. That may let go while its kernels are pending, on streams unknown to us, so
/// the pool gets the memory back only after all work on the device, as with `cudaFree`.
pub(crate) struct Lent {
    pub device: &'static Device,
    pub buffers: Vec<Buffer>,
}

impl Drop for Lent {
    fn drop(&mut self) {
        _ = self.device.call("finish its work", result::ctx::synchronize);
    }
}
