//! Asks for huge pages: faulting a fresh buffer in 4 KB at a time costs more than most passes over it.
#![allow(unsafe_code)]

/// Advises that the allocation of `vector` be backed by huge pages. The system is free to decline.
#[cfg(target_os = "linux")]
pub fn prefer_huge<T>(vector: &mut Vec<T>) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = vector.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let len = (vector.capacity() * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies within the vector's allocation, and this advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn prefer_huge<T>(_: &mut Vec<T>) {}
