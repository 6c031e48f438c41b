//! The few loops that a compiler cannot vectorise by itself, and the run-time choice of instruction set.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod masks;
#[cfg(target_arch = "x86_64")]
mod network;
mod portable;
#[cfg(test)]
mod tests;

use std::mem::MaybeUninit;

use bytemuck::Pod;

pub use masks::{count, counts_before, pack, unpack};

/// What [`short_bytes`] is without AVX-512.
const NARROW_SHORT_BYTES: usize = 256;

/// Where [`sort_short`] leaves its keys. Clearing it would take as long as sorting a few.
#[repr(align(64))]
pub struct Room([MaybeUninit<u8>; 1024]);

impl Room {
    #[inline(always)]
    pub fn new() -> Self {
        Self([MaybeUninit::uninit(); _])
    }

    #[inline(always)]
    fn fill<K: Key>(&mut self, keys: &[K]) -> &mut [K] {
        bytemuck::cast_slice_mut(self.0[..size_of_val(keys)].write_copy_of_slice(bytemuck::cast_slice(keys)))
    }
}

/// An unsigned integer.
pub trait Key: Pod + Ord + Send + Sync + Into<u128> {
    const MIN: Self;
    const MAX: Self;

    fn successor(self) -> Option<Self>;
}

macro_rules! keys {
    ($($key:ty),*) => {$(
        impl Key for $key {
            const MIN: Self = 0;
            const MAX: Self = <$key>::MAX;

            fn successor(self) -> Option<Self> {
                self.checked_add(1)
            }
        }
    )*};
}

keys!(u32, u64);

/// Calls a function of the first instruction set that the CPU has and that `$applies`, and else its twin in `portable`.
macro_rules! dispatch {
    ($function:ident $arguments:tt in $($set:ident $(if $applies:expr)?),+) => {{
        $(
            #[cfg(target_arch = "x86_64")]
            if $($applies &&)? $set::is_available() {
                // SAFETY: the CPU has the features that the function is compiled for.
                return unsafe { $set::$function $arguments };
            }
        )+
        portable::$function $arguments
    }};
}

/// Runs a block of plain loops, compiled for the widest vectors that this CPU has. Only what is inlined into the
/// block gains from them.
macro_rules! vectorized {
    ($body:block) => {
        $crate::simd::run(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;

#[inline(always)]
pub fn run<R>(body: impl FnOnce() -> R) -> R {
    dispatch!(run(body) in avx2)
}

/// Copies the values where `mask` holds, which must fill `out` exactly.
pub fn compress<T: Pod>(values: &[T], mask: &[u8], out: &mut [T]) {
    dispatch!(compress(values, mask, out) in avx2 if matches!(size_of::<T>(), 1 | 4 | 8))
}

/// Copies `keys` to `out`, those below `pivot` first, and counts these.
pub fn partition<K: Key>(keys: &[K], pivot: K, out: &mut [K]) -> usize {
    dispatch!(partition(keys, pivot, out) in avx512, avx2)
}

/// The most bytes of keys that [`sort_short`] takes on this CPU: half of its vector registers.
#[inline]
pub fn short_bytes() -> usize {
    #[cfg(target_arch = "x86_64")]
    if avx512::is_available() {
        return size_of::<Room>();
    }
    NARROW_SHORT_BYTES
}

/// The keys in order, if they are at most [`short_bytes`].
#[inline]
pub fn sort_short<'r, K: Key>(keys: &[K], room: &'r mut Room) -> &'r [K] {
    dispatch!(sort_short(keys, room) in avx512 if size_of_val(keys) > crate::tuning::NARROW_SORT_BYTES, avx2)
}

/// Asks for the cache line after that of `place`. It is only a hint.
#[inline(always)]
pub fn prefetch_next_line<T>(place: &T) {
    const LINE: usize = 64;
    let _next = std::ptr::from_ref(place).cast::<i8>().wrapping_add(LINE);
    // SAFETY: every x86-64 has the instruction, and it faults on no address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_next);
    }
}

/// The least and the greatest key.
pub fn extremes<K: Key>(keys: &[K]) -> (K, K) {
    vectorized!({
        let (mut least, mut greatest) = (K::MAX, K::MIN);
        for key in keys {
            (least, greatest) = (least.min(*key), greatest.max(*key));
        }
        (least, greatest)
    })
}
