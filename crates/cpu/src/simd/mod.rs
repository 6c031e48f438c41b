//! The few loops that a compiler cannot vectorise by itself, and the run-time choice of instruction set.
#![allow(unsafe_code)]

use arrow::buffer::BooleanBuffer;
use bytemuck::Pod;

/// Runs `body`, compiled for the widest vectors that this CPU has. Mark it `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the CPU has AVX2.
        return unsafe { with_avx2(body) };
    }
    body()
}

pub fn count(mask: &[u8]) -> usize {
    mask.iter().map(|holds| usize::from(*holds)).sum()
}

pub fn compress<T: Pod>(values: &[T], mask: &[u8], out: &mut [T]) {
    let mut count = 0;
    for (value, holds) in values.iter().zip(mask) {
        let Some(out) = out.get_mut(count) else { break };
        *out = *value;
        count += usize::from(*holds);
    }
}

pub fn pack(mask: &[u8]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(mask.len(), |index| mask[index] != 0)
}

pub fn unpack(bits: &BooleanBuffer, out: &mut [u8]) {
    out.iter_mut().zip(bits).for_each(|(out, bit)| *out = bit.into());
}

pub fn counts_before(mask: &[u8], offsets: &[usize]) -> Vec<usize> {
    let mut total = 0;
    let ends = offsets.windows(2).map(|pair| {
        total += count(&mask[pair[0]..pair[1]]);
        total
    });
    std::iter::once(0).chain(ends).collect()
}
