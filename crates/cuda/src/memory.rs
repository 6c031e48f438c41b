//! A run's device memory: its budget, and the pages from which small zeroed buffers are cut.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use segfuse_ir::{Error, ErrorKind, Result, Type};
use segfuse_kernels::tuning::{ZERO_PAGE_BUFFERS, ZERO_PAGE_BYTES};

use crate::Run;
use crate::driver::{Buffer, Stream};
use crate::table::Values;

#[derive(Default)]
pub(crate) struct Memory {
    /// Bytes that the run's buffers hold.
    held: Arc<AtomicUsize>,
    limit: Option<usize>,
    is_exhausted: bool,
    allocations: u64,
    /// The allocation that a test wants to fail.
    failing: Option<u64>,
    /// What is left of the current page of zeros.
    zeros: Option<Buffer>,
}

impl Run<'_> {
    /// Refuses allocations that would make this run's buffers hold more than `bytes`.
    pub fn limit_memory(&mut self, bytes: usize) {
        self.memory.limit = Some(bytes);
    }

    /// Whether the device or the limit has refused an allocation since the last call. The run can go on after that.
    pub fn take_exhaustion(&mut self) -> bool {
        std::mem::take(&mut self.memory.is_exhausted)
    }

    /// The error for work that smaller pieces, or the CPU, could do.
    pub(crate) fn too_large(&mut self, message: String) -> Error {
        self.memory.is_exhausted = true;
        Error::new(ErrorKind::Limit, message)
    }

    /// For tests: refuses the allocation that comes after `successes` more.
    pub fn fail_allocation(&mut self, successes: u64) {
        self.memory.failing = Some(self.memory.allocations + successes);
    }

    /// Room for `count` values of `bytes` each, with arbitrary contents.
    pub(crate) fn allocate(&mut self, count: usize, bytes: usize) -> Result<Buffer> {
        self.allocate_for(Stream::Kernels, count.saturating_mul(bytes))
    }

    /// Room that `stream` is the first to use.
    pub(crate) fn allocate_for(&mut self, stream: Stream, bytes: usize) -> Result<Buffer> {
        let (held, limit) = (
            self.memory.held.load(Ordering::Relaxed).saturating_add(bytes),
            self.memory.limit.unwrap_or(isize::MAX as usize),
        );
        let buffer = if held > limit || self.memory.failing == Some(self.memory.allocations) {
            Err(self.too_large(format!("out of GPU memory: no room for {bytes} more bytes")))
        } else {
            self.gpu.device().allocate(bytes, stream, &self.memory.held)
        };
        self.memory.allocations += 1;
        let buffer = buffer.inspect_err(|error| self.memory.is_exhausted |= error.kind() == ErrorKind::Limit)?;
        self.counters.peak_bytes = self.counters.peak_bytes.max(held as u64);
        Ok(buffer)
    }

    pub(crate) fn copied(&mut self, source: &Buffer) -> Result<Buffer> {
        let target = self.allocate(source.bytes(), 1)?;
        if source.bytes() > 0 {
            self.gpu.device().copy(source, &target)?;
        }
        Ok(target)
    }

    pub(crate) fn has_made(&self, buffer: &Buffer) -> bool {
        buffer.account().is_some_and(|account| Arc::ptr_eq(account, &self.memory.held))
    }

    pub(crate) fn allocate_values(&mut self, ty: Type, count: usize, nullable: bool) -> Result<Values> {
        let valid = nullable.then(|| self.allocate(count, 1)).transpose()?;
        Ok(Values { ty, data: self.allocate(count, ty.bytes())?, valid })
    }

    pub(crate) fn zeroed(&mut self, count: usize, bytes: usize) -> Result<Buffer> {
        let (bytes, room) = (count * bytes, (count * bytes).next_multiple_of(16));
        let page = match self.memory.zeros.take() {
            Some(page) if page.bytes() >= room => page,
            _ => {
                let page = self.allocate((room * ZERO_PAGE_BUFFERS).min(ZERO_PAGE_BYTES).max(room), 1)?;
                self.gpu.device().fill(&page, 0)?;
                page
            }
        };
        self.memory.zeros = Some(page.slice(room, page.bytes() - room)).filter(|rest| rest.bytes() > 0);
        Ok(page.slice(0, bytes))
    }
}
