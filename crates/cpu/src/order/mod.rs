//! Sorts and selects among unsigned keys, by vectorised partitions that end in a sorting network.

mod select;
mod sort;
#[cfg(test)]
mod tests;
mod wavelet;
mod words;

pub use select::{between, select};
pub use sort::sort_segments;
pub use wavelet::Wavelet;
pub use words::{stable_order, stable_order_within};

use crate::simd::{self, Key, Short};

/// Keys that a pivot is chosen from.
const SAMPLE: usize = 8;

fn is_short<K>(keys: &[K]) -> bool {
    size_of_val(keys) <= size_of::<Short>()
}

/// The key of `rank` in an even sample.
fn pivot<K: Key>(keys: &[K], rank: usize) -> K {
    let stride = keys.len() / SAMPLE;
    let sample: [K; SAMPLE] = std::array::from_fn(|index| keys[index * stride + stride / 2]);
    simd::sort_short(&sample, &mut [0; _])[rank]
}

/// How often `len` keys may be partitioned before the pivots count as bad luck, and the standard library takes over.
fn patience(len: usize) -> u32 {
    2 * len.ilog2()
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
