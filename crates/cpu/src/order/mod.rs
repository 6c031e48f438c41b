//! Sorting and selecting among unsigned keys.

use bytemuck::Pod;
use rayon::prelude::*;
use segfuse_ir::{Context, Result};

use crate::tuning::PARALLEL_MIN;

pub trait Key: Pod + Ord + Send + Sync {
    const MIN: Self;
    const MAX: Self;
}

impl Key for u32 {
    const MIN: Self = 0;
    const MAX: Self = u32::MAX;
}
impl Key for u64 {
    const MIN: Self = 0;
    const MAX: Self = u64::MAX;
}
impl Key for u128 {
    const MIN: Self = 0;
    const MAX: Self = u128::MAX;
}

pub fn sort_segments<K: Key>(keys: &mut [K], offsets: &[usize], _context: &Context) -> Result<()> {
    for pair in offsets.windows(2) {
        let keys = &mut keys[pair[0]..pair[1]];
        if keys.len() > PARALLEL_MIN { keys.par_sort_unstable() } else { keys.sort_unstable() }
    }
    Ok(())
}

pub fn select<K: Key>(keys: &[K], rank: usize, _context: &Context) -> Result<[K; 2]> {
    let mut keys = keys.to_vec();
    let (_, found, above) = keys.select_nth_unstable(rank);
    Ok([*found, above.iter().copied().min().unwrap_or(*found)])
}

pub fn between<K: Key>(keys: &[K], [low, high]: [K; 2], out: &mut [K]) -> (usize, usize) {
    let (mut below, mut inside) = (0, 0);
    for key in keys {
        out[inside] = *key;
        below += usize::from(*key < low);
        inside += usize::from((low <= *key) & (*key <= high));
    }
    (below, inside)
}
