//! Runs stages on a CUDA GPU: memory, transfers, compiling, and the choice of kernels.
//!
//! Internal to segfuse: any release may change this crate.

mod concat;
mod disk_cache;
mod driver;
mod findings;
mod interchange;
mod job;
mod memory;
mod modules;
mod nvrtc;
mod recent;
mod run;
mod stages;
mod table;
mod transfer;

use std::sync::OnceLock;

pub use disk_cache::cache_folder;
pub use findings::findings;
pub use interchange::{Layout, Owner};
pub use job::await_compilations;
pub use nvrtc::{Compiler, search_packages};
pub use run::{Counters, Run};
use segfuse_ir::{Context, Result};
pub use stages::{DeviceIndex, sources};
pub use table::DeviceTable;

use crate::driver::Device;
use crate::modules::Modules;
use crate::transfer::Ring;

/// The process's one GPU, with its memory pool and compiled kernels.
#[derive(Clone)]
pub struct Gpu(&'static Shared);

struct Shared {
    device: &'static Device,
    modules: Modules,
    ring: Ring,
}

static DEVICE: OnceLock<Result<Device>> = OnceLock::new();
static SHARED: OnceLock<Result<Shared>> = OnceLock::new();

impl Gpu {
    /// Opens the GPU on first use, and not before: CUDA does not survive a `fork`.
    /// The error says what is missing: driver, device or NVRTC.
    pub fn get() -> Result<Self> {
        let device = DEVICE.get_or_init(Device::open).as_ref().map_err(Clone::clone)?;
        let shared =
            SHARED.get_or_init(|| Ok(Shared { device, modules: Modules::new(device)?, ring: Ring::new(device) }));
        shared.as_ref().map(Self).map_err(Clone::clone)
    }

    /// Whether `get` would succeed at no cost. This never starts CUDA.
    pub fn is_open() -> bool {
        SHARED.get().is_some_and(Result::is_ok)
    }

    /// Whether there is a driver and a device, with or without NVRTC. This starts CUDA.
    pub fn is_present() -> bool {
        DEVICE.get_or_init(Device::open).is_ok()
    }

    pub fn name(&self) -> &str {
        &self.device().name
    }

    /// Counts what the pool keeps for later as free.
    pub fn free_memory(&self) -> Result<usize> {
        self.device().free_memory()
    }

    /// The `CUstream` that reads imported tables.
    pub fn stream(&self) -> usize {
        self.device().kernel_stream()
    }

    pub fn start<'a>(&self, context: &'a Context) -> Run<'a> {
        Run::new(self.clone(), context)
    }

    fn device(&self) -> &'static Device {
        self.0.device
    }

    fn modules(&self) -> &'static Modules {
        &self.0.modules
    }

    fn ring(&self) -> &'static Ring {
        &self.0.ring
    }
}
