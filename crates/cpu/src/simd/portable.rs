//! What any CPU runs. No branch depends on the data, since it could not be predicted.

use bytemuck::Pod;

use super::{Key, Room};

#[inline(always)]
pub fn run<R>(body: impl FnOnce() -> R) -> R {
    body()
}

pub fn compress<T: Pod>(values: &[T], mask: &[u8], out: &mut [T]) {
    let mut count = 0;
    for (value, holds) in values.iter().zip(mask) {
        let Some(out) = out.get_mut(count) else { break };
        *out = *value;
        count += usize::from(*holds);
    }
}

pub fn partition<K: Key>(keys: &[K], pivot: K, out: &mut [K]) -> usize {
    let (mut low, mut high) = (0, keys.len());
    for key in keys {
        (out[low], out[high - 1]) = (*key, *key);
        low += usize::from(*key < pivot);
        high -= usize::from(*key >= pivot);
    }
    low
}

pub fn sort_short<'r, K: Key>(keys: &[K], room: &'r mut Room) -> &'r [K] {
    let sorted = room.fill(keys);
    sorted.sort_unstable();
    sorted
}
