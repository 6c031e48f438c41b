//! How much memory tables and queries take.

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
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? << 10)
}
