//! Quickselect that leaves its input as it is.

use segfuse_ir::{Context, Result};

use super::{SAMPLE, Split, patience, pivot, split};
use crate::data::Buffer;
use crate::simd::{self, Key, Room};
use crate::tuning::SORTED_SELECT_BYTES;

/// The key of `rank`, and that of the next rank; or of `rank` again if it is the last.
#[inline]
pub fn select<K: Key>(keys: &[K], rank: usize, context: &Context) -> Result<[K; 2]> {
    if is_short(keys) {
        return Ok(select_short(keys, rank));
    }
    let [mut first, mut second] = [Buffer::new(size_of_val(keys), context)?, Buffer::new(size_of_val(keys), context)?];
    Ok(narrow(Some(keys), first.values_mut(), second.values_mut(), rank, patience(keys.len())))
}

fn is_short<K>(keys: &[K]) -> bool {
    size_of_val(keys) <= simd::short_bytes().min(SORTED_SELECT_BYTES)
}

fn select_short<K: Key>(keys: &[K], rank: usize) -> [K; 2] {
    let mut room = Room::new();
    let sorted = simd::sort_short(keys, &mut room);
    [sorted[rank], sorted[(rank + 1).min(sorted.len() - 1)]]
}

/// Selects among `input`, or else among `own`. Each step partitions into `spare`, and goes on in one part of that.
pub(super) fn narrow<K: Key>(
    input: Option<&[K]>,
    own: &mut [K],
    spare: &mut [K],
    rank: usize,
    patience: u32,
) -> [K; 2] {
    let keys = input.unwrap_or(own);
    if is_short(keys) {
        return select_short(keys, rank);
    }
    if patience == 0 {
        let (_, found, above) = own.select_nth_unstable(rank);
        return [*found, above.iter().copied().min().unwrap_or(*found)];
    }
    // A pivot a little nearer the middle than the rank most likely leaves the rank in the smaller part.
    let place = rank * SAMPLE / keys.len();
    let pivot = pivot(keys, if place < SAMPLE / 2 { place + 1 } else { place - 1 });
    let Split { low, low_are_equal } = split(keys.len(), pivot, |pivot| simd::partition(keys, pivot, spare));
    let (lows, highs) = spare.split_at_mut(low);
    if rank >= low {
        narrow(None, highs, &mut own[low..], rank - low, patience - 1)
    } else if rank + 1 == low && !highs.is_empty() {
        [simd::extremes(lows).1, simd::extremes(highs).0]
    } else if low_are_equal {
        [pivot; 2]
    } else {
        narrow(None, lows, &mut own[..low], rank, patience - 1)
    }
}

/// How many of a tile's `keys` are below `low`, and those from `low` to `high`.
pub fn between<K: Key>(keys: &[K], [low, high]: [K; 2]) -> (usize, Buffer) {
    let mut by_low = Buffer::scratch(size_of_val(keys));
    let below = simd::partition(keys, low, by_low.values_mut());
    let rest = &by_low.values()[below..];
    let mut inside = Buffer::scratch(size_of_val(rest));
    match high.successor() {
        Some(past) => {
            let count = simd::partition(rest, past, inside.values_mut());
            inside.truncate(count * size_of::<K>());
        }
        None => inside.values_mut().copy_from_slice(rest),
    }
    (below, inside)
}
