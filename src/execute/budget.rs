//! How much a query takes on at once. Its limits are kept by sizing the work, each kind to a share of them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use segfuse_cuda::{Gpu, Run};
use segfuse_ir::Context;

use super::spill::Disk;
use crate::placement::DEVICE_BYTES_PER_INPUT_BYTE;
use crate::settings::Settings;
use crate::tuning::STREAMED_BYTES;

/// A stage on the CPU holds its input, a rearranged copy and its result, while stores hold the fourth share.
const HOST_SHARES: usize = 4;

/// The part being read, the one being used, and what is made of that must fit beside a stage's share. Parts twice as
/// large save a tenth of the time, but take a sort well past its limit.
const READING_SHARES: usize = 16;

/// Kernels' scratch space, which does not grow with the data, is allowed beyond the GPU's limit.
const DEVICE_OVERHEAD: usize = 32 << 20;

/// So is the CPU's.
const HOST_OVERHEAD: usize = 8 << 20;

/// A default limit is taken to be at least this, so that a small query need not ask what is free.
const LEAST_DEFAULT: usize = 64 << 20;

pub(super) struct Budget {
    host: Limit,
    device: Limit,
    gpu: Option<Gpu>,
    /// The bytes that stores hold in host memory.
    stored: Arc<AtomicUsize>,
    pub disk: Disk,
}

/// In bytes. A default is worked out when it first matters.
struct Limit(OnceLock<usize>);

impl Limit {
    fn new(bytes: u64) -> Self {
        Self(if bytes == 0 { OnceLock::new() } else { usize::try_from(bytes).unwrap_or(usize::MAX).into() })
    }

    /// As much of `wanted` as one of `shares` holds.
    fn grant(&self, wanted: usize, shares: usize, free: impl FnOnce() -> usize) -> usize {
        match self.0.get() {
            None if wanted <= LEAST_DEFAULT / shares => wanted,
            _ => wanted.min((self.0.get_or_init(|| (free() / 4 * 3).max(LEAST_DEFAULT)) / shares).max(1)),
        }
    }
}

impl Budget {
    pub fn new(settings: &Settings, gpu: Option<&Gpu>) -> Self {
        Self {
            host: Limit::new(settings.memory_limit.get()),
            device: Limit::new(settings.gpu_memory_limit.get()),
            gpu: gpu.cloned(),
            stored: Arc::default(),
            disk: Disk::new(settings.failure),
        }
    }

    /// Makes `run` refuse to pass a limit that the session has set.
    pub fn enforce(&self, run: &mut Run) {
        self.device.0.get().into_iter().for_each(|limit| run.limit_memory(limit.saturating_add(DEVICE_OVERHEAD)));
    }

    /// How many of `wanted` bytes of input a stage may take at once.
    pub fn for_stage(&self, wanted: usize, on_gpu: bool) -> usize {
        let granted = self.host.grant(wanted, HOST_SHARES, free_host_memory);
        if on_gpu { self.on_device(granted, DEVICE_BYTES_PER_INPUT_BYTE as usize) } else { granted }
    }

    /// The context of a stage on the CPU. It may make more than it reads, so one whose input `is_divisible` is stopped
    /// at the limit. Any other may pass that, but not ask for more at once than the machine has left.
    pub fn for_cpu(&self, query: &Context, is_divisible: bool) -> Context {
        let limit = self.host.grant(usize::MAX, 1, free_host_memory).saturating_add(HOST_OVERHEAD);
        if is_divisible { query.within(limit, limit) } else { query.within(usize::MAX, limit.max(free_host_memory())) }
    }

    /// How many of `wanted` bytes may be read from a file or a store at once.
    pub fn for_reading(&self, wanted: usize) -> usize {
        self.host.grant(wanted.min(STREAMED_BYTES), READING_SHARES, free_host_memory)
    }

    /// Whether so many bytes may stay on the GPU.
    pub fn has_room_to_keep(&self, bytes: usize) -> bool {
        self.on_device(bytes, 1) == bytes
    }

    /// Room in host memory for a store, if there is any left.
    pub fn reserve(&self, bytes: usize) -> Option<Reservation> {
        let stored = self.stored.fetch_add(bytes, Ordering::Relaxed) + bytes;
        let reservation = Reservation { bytes, stored: self.stored.clone() };
        (self.for_stage(stored, false) == stored).then_some(reservation)
    }

    fn on_device(&self, wanted: usize, shares: usize) -> usize {
        // A GPU that cannot tell will fail the next call too, and be reported then.
        self.device.grant(wanted, shares, || self.gpu.as_ref().and_then(|gpu| gpu.free_memory().ok()).unwrap_or(0))
    }
}

/// Gives its bytes back when it is dropped.
pub(super) struct Reservation {
    bytes: usize,
    stored: Arc<AtomicUsize>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.stored.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// What the system and the process's control group have left. Asking takes as long as a small query, so an answer is
/// used for a second.
fn free_host_memory() -> usize {
    static LATEST: Mutex<Option<(Instant, usize)>> = Mutex::new(None);
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.take_if(|(when, _)| when.elapsed() > Duration::from_secs(1));
    let measure = || {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        // A group's own figure for free memory counts cached files as used.
        let in_group = system.cgroup_limits().map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
        (Instant::now(), usize::try_from(system.available_memory().min(in_group)).unwrap_or(usize::MAX))
    };
    latest.get_or_insert_with(measure).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_limit_is_three_quarters_of_what_is_free() {
        assert_eq!(Limit::new(0).grant(usize::MAX, 1, || 4 << 30), 3 << 30);
        assert_eq!(Limit::new(0).grant(usize::MAX, 1, || 0), LEAST_DEFAULT);
        assert_eq!(Limit::new(0).grant(1000, 1, || panic!("a small query asked what is free")), 1000);
        assert_eq!(Limit::new(1000).grant(usize::MAX, 4, || 4 << 30), 250);
    }
}
