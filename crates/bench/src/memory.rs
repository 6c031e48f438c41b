//! How much memory tables and queries take.

use std::process::Command;

use segfuse::arrow::array::RecordBatch;

pub fn bytes_of(batches: &[RecordBatch]) -> u64 {
    let arrays = batches.iter().flat_map(RecordBatch::columns);
    arrays.filter_map(|array| array.to_data().get_slice_memory_size().ok()).sum::<usize>() as u64
}

/// How far the process's resident memory rose during `work`, if Linux tells.
pub fn with_host_peak<T>(work: impl FnOnce() -> T) -> (T, Option<u64>) {
    // This sets the peak to what is resident now.
    let before = std::fs::write("/proc/self/clear_refs", "5").ok().and_then(|()| resident_peak());
    let outcome = work();
    (outcome, resident_peak().zip(before).map(|(after, before)| after.saturating_sub(before)))
}

pub fn resident_peak() -> Option<u64> {
    process_bytes("VmHWM:")
}

pub fn resident() -> Option<u64> {
    process_bytes("VmRSS:")
}

/// What all programs hold on the first GPU, CUDA's own memory included.
pub fn used_on_device() -> Option<u64> {
    let asked = Command::new("nvidia-smi").args(["--query-gpu=memory.used", "--format=csv,noheader,nounits"]).output();
    Some(String::from_utf8(asked.ok()?.stdout).ok()?.lines().next()?.parse::<u64>().ok()? << 20)
}

fn process_bytes(field: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? << 10)
}
