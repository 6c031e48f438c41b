//! Quicksort that partitions back and forth between two buffers, on every core once the keys are many.

use segfuse_ir::{Context, Result};

use super::{SAMPLE, Split, patience, pivot, split};
use crate::data::{Buffer, split_by_lengths};
use crate::parallel;
use crate::simd::{self, Key, Room};
use crate::tuning::{PARALLEL_MIN, PARALLEL_PARTITION_MIN, TILE};

/// Sorts each segment of `keys`, whose first is at `offsets[0]`.
pub fn sort_segments<K: Key>(keys: &mut [K], offsets: &[usize], context: &Context) -> Result<()> {
    context.proceed()?;
    if keys.len() > PARALLEL_MIN && offsets.len() > 2 {
        let middle = offsets.len() / 2;
        let (first, second) = keys.split_at_mut(offsets[middle] - offsets[0]);
        let halves = [(first, &offsets[..=middle]), (second, &offsets[middle..])];
        return parallel::map(halves, |(keys, offsets)| sort_segments(keys, offsets, context)).map(drop);
    }
    let mut spare = Buffer::new(size_of_val(keys), context)?;
    let task = Task { context, share: (keys.len() / rayon::current_num_threads()).max(PARALLEL_PARTITION_MIN) };
    for pair in offsets.windows(2).filter(|pair| pair[1] - pair[0] > 1) {
        let keys = &mut keys[pair[0] - offsets[0]..pair[1] - offsets[0]];
        task.sort(keys, &mut spare.values_mut()[..keys.len()], Home::Keys, patience(keys.len()));
    }
    context.proceed()
}

/// Which buffer the sorted keys must end in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    Keys,
    Spare,
}

pub(super) struct Task<'a> {
    pub context: &'a Context,
    /// One thread's share of the keys. While parts are larger, some threads have none, and help to partition.
    pub share: usize,
}

impl Task<'_> {
    /// Gives up early if the query is cancelled.
    pub fn sort<K: Key>(&self, keys: &mut [K], spare: &mut [K], home: Home, patience: u32) {
        let len = keys.len();
        if size_of_val(keys) <= simd::short_bytes() {
            let mut room = Room::new();
            let sorted = simd::sort_short(keys, &mut room);
            return if home == Home::Keys { keys } else { spare }.copy_from_slice(sorted);
        }
        if patience == 0 {
            keys.sort_unstable();
            return settle(keys, spare, home);
        }
        let partition = if len / 2 > self.share { partition_in_parallel } else { simd::partition };
        let Split { low, low_are_equal } = split(len, pivot(keys, SAMPLE / 2), |pivot| partition(keys, pivot, spare));
        let home = if home == Home::Keys { Home::Spare } else { Home::Keys };
        let ((lows, highs), (low_spare, high_spare)) = (spare.split_at_mut(low), keys.split_at_mut(low));
        let mut sort_lows = || match low_are_equal {
            true => settle(lows, low_spare, home),
            false => self.sort(lows, low_spare, home, patience - 1),
        };
        let mut sort_highs = || self.sort(highs, high_spare, home, patience - 1);
        if len <= PARALLEL_MIN {
            sort_lows();
            sort_highs();
        } else if self.context.proceed().is_ok() {
            rayon::join(sort_lows, sort_highs);
        }
    }
}

/// Takes sorted `keys` home.
fn settle<K: Key>(keys: &[K], spare: &mut [K], home: Home) {
    if home == Home::Spare {
        spare.copy_from_slice(keys);
    }
}

/// Counts each tile's keys below the pivot, which tells every tile where its two parts go.
fn partition_in_parallel<K: Key>(keys: &[K], pivot: K, out: &mut [K]) -> usize {
    let mut counts = vec![0; keys.len().div_ceil(TILE)];
    parallel::for_each(keys.chunks(TILE).zip(&mut counts), |(tile, count)| {
        *count = tile.iter().filter(|key| **key < pivot).count();
    });
    let low = counts.iter().sum();
    let (lows, highs) = out.split_at_mut(low);
    let lows = split_by_lengths(lows, counts.iter().copied());
    let highs = split_by_lengths(highs, keys.chunks(TILE).zip(&counts).map(|(tile, count)| tile.len() - count));
    parallel::for_each(keys.chunks(TILE).zip(lows).zip(highs), |((tile, lows), highs)| {
        let mut parted = Buffer::scratch(size_of_val(tile));
        simd::partition(tile, pivot, parted.values_mut());
        lows.copy_from_slice(&parted.values()[..lows.len()]);
        highs.copy_from_slice(&parted.values()[lows.len()..]);
    });
    low
}
