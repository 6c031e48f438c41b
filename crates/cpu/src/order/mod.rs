//! Sorts and selects among unsigned keys, by vectorised partitions that end in a sorting network.

mod select;
mod sort;
#[cfg(test)]
mod tests;
mod wavelet;
mod words;

use std::ops::Range;

pub use select::{between, select};
pub use sort::sort_segments;
pub use wavelet::Wavelet;
pub use words::{kept_in_order, stable_order, stable_order_within};

use crate::simd::{self, Key, Room};

/// Keys that a pivot is chosen from.
const SAMPLE: usize = 8;

/// The key of `rank` in an even sample.
fn pivot<K: Key>(keys: &[K], rank: usize) -> K {
    let stride = keys.len() / SAMPLE;
    let sample: [K; SAMPLE] = std::array::from_fn(|index| keys[index * stride + stride / 2]);
    simd::sort_short(&sample, &mut Room::new())[rank]
}

/// How often `len` keys may be partitioned before the pivots count as bad luck, and the standard library takes over.
fn patience(len: usize) -> u32 {
    2 * len.ilog2()
}

/// The first of `range` that is not `is_less`, or its end. The search goes outward from `guess`, which should be near.
#[inline]
pub fn gallop(range: Range<usize>, guess: usize, is_less: impl Fn(usize) -> bool) -> usize {
    let guess = guess.clamp(range.start, range.end);
    let (mut low, mut high, mut step) = (guess, guess, 1);
    while low > range.start && !is_less(low - 1) {
        (high, low, step) = (low - 1, low.saturating_sub(step).max(range.start), 2 * step);
    }
    while high < range.end && is_less(high) {
        (low, high, step) = (high + 1, range.end.min(high + step), 2 * step);
    }
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = std::hint::select_unpredictable(is_less(middle), (middle + 1, high), (low, middle));
    }
    low
}

/// How a partition came out.
struct Split {
    /// Keys in the first part: at least one.
    low: usize,
    low_are_equal: bool,
}

/// Partitions around `pivot`, which is one of the keys. If none is below it, its equals are set apart instead, so
/// that repeated keys make progress too.
fn split<K: Key>(len: usize, pivot: K, mut partition: impl FnMut(K) -> usize) -> Split {
    match partition(pivot) {
        0 => Split { low: pivot.successor().map_or(len, partition), low_are_equal: true },
        low => Split { low, low_are_equal: false },
    }
}
