//! Loops that write wherever a number tells them to.
//!
//! They read a block of input before they write any of it. A core may hold back a load until it knows where every
//! earlier store goes, and one value at a time then runs up to three times slower.

use bytemuck::{Pod, cast_slice_mut};

use super::{Vector, with_width};
use crate::simd::prefetch_next_line;

const BLOCK: usize = 8;

/// Calls `visit` with each number and its item, in order.
#[inline(always)]
pub fn for_each_numbered<T: Copy>(numbers: &[u32], items: &[T], mut visit: impl FnMut(usize, T)) {
    let ((number_blocks, last_numbers), (item_blocks, last_items)) =
        (numbers.as_chunks::<BLOCK>(), items.as_chunks::<BLOCK>());
    for (&numbers, items) in number_blocks.iter().zip(item_blocks) {
        (0..BLOCK).for_each(|index| visit(numbers[index] as usize, items[index]));
    }
    last_numbers.iter().zip(last_items).for_each(|(number, item)| visit(*number as usize, *item));
}

/// Adds to `counts` how often each number occurs.
pub fn count_into(numbers: &[u32], counts: &mut [u32]) {
    for_each_numbered(numbers, numbers, |number, _| counts[number] += 1);
}

/// Where each of consecutive parts of these sizes starts.
pub fn starts(counts: &[u32]) -> Vec<u32> {
    let mut end = 0;
    let starts = counts.iter().map(|count| {
        end += count;
        end - count
    });
    starts.collect()
}

/// Writes each value at the cursor that its number names, and advances that cursor.
pub fn scatter(values: &Vector, numbers: &[u32], cursors: &mut [u32], out: &mut [u8]) {
    #[inline(never)]
    fn typed<T: Pod>(values: &[T], numbers: &[u32], cursors: &mut [u32], out: &mut [T]) {
        let mut advance = |number: u32| {
            let cursor = &mut cursors[number as usize];
            std::mem::replace(cursor, *cursor + 1) as usize
        };
        let ((number_blocks, last_numbers), (blocks, last)) =
            (numbers.as_chunks::<BLOCK>(), values.as_chunks::<BLOCK>());
        for (&numbers, &values) in number_blocks.iter().zip(blocks) {
            let mut places = [0; BLOCK];
            (0..BLOCK).for_each(|index| places[index] = advance(numbers[index]));
            (0..BLOCK).for_each(|index| {
                // There are more cursors than streams that a core can follow by itself.
                prefetch_next_line(&out[places[index]]);
                out[places[index]] = values[index];
            });
        }
        last_numbers.iter().zip(last).for_each(|(number, value)| out[advance(*number)] = *value);
    }
    with_width!(values.ty, T => typed::<T>(values.dense().values(), numbers, cursors, cast_slice_mut(out)))
}
