//! Orders rows by keys of any number of words, with sorts of single words.
//!
//! A *pair* holds a row's index in its low bits, which keeps the sort stable, and a *digit* of its key above them.
//! Only rows that tie on one digit are sorted by the next.

use segfuse_ir::{Context, Result};

use super::sort_segments;
use crate::data::Buffer;
use crate::parallel;
use crate::tuning::TILE;

/// The `u64` indices of the rows in stable ascending order. Each of `words` uses as many low bits as `bits` says.
pub fn stable_order(words: &[&[u64]], bits: &[u32], context: &Context) -> Result<Buffer> {
    stable_order_within(words, bits, &[0, words[0].len()], context)
}

/// The indices where `mask` holds, in stable ascending order of their `keys`, which use `bits` bits.
pub fn kept_in_order(keys: &[u64], bits: u32, mask: &[u8], context: &Context) -> Result<Vec<usize>> {
    let count = crate::simd::count(mask);
    let (mut kept, mut kept_keys) = (context.allocate(count)?, context.allocate(count)?);
    kept.extend((0..keys.len()).filter(|index| mask[*index] != 0));
    kept_keys.extend(kept.iter().map(|index| keys[*index]));
    let mut indices = context.allocate(count)?;
    indices
        .extend(stable_order(&[&kept_keys], &[bits], context)?.values::<u64>().iter().map(|nth| kept[*nth as usize]));
    Ok(indices)
}

/// As [`stable_order`], within each segment. Above its `bits`, a word may have any that are the same in all rows.
pub fn stable_order_within(words: &[&[u64]], bits: &[u32], offsets: &[usize], context: &Context) -> Result<Buffer> {
    let len = words[0].len();
    let sorter = Sorter { context, index_bits: len.next_power_of_two().ilog2() };
    let width = u64::BITS - sorter.index_bits;
    let digits = words.iter().zip(bits).flat_map(|(words, bits)| {
        (1..=bits.div_ceil(width)).map(move |nth| Digit { words, shift: bits.saturating_sub(nth * width) })
    });

    let mut buffer = Buffer::new(size_of_val(words[0]), context)?;
    let pairs = buffer.values_mut();
    update(pairs, |index, _| index as u64);
    sorter.sort(pairs, offsets, &digits.collect::<Vec<_>>())?;
    update(pairs, |_, pair| sorter.index(pair));
    Ok(buffer)
}

/// The bits of a word from `shift` up. Those that do not fit a pair belong to earlier digits.
struct Digit<'a> {
    words: &'a [u64],
    shift: u32,
}

struct Sorter<'a> {
    context: &'a Context,
    index_bits: u32,
}

impl Sorter<'_> {
    fn index(&self, pair: u64) -> u64 {
        pair & !(u64::MAX << self.index_bits)
    }

    fn sort(&self, pairs: &mut [u64], offsets: &[usize], digits: &[Digit]) -> Result<()> {
        let Some((Digit { words, shift }, later)) = digits.split_first() else { return Ok(()) };
        update(pairs, |_, pair| (words[self.index(pair) as usize] >> shift) << self.index_bits | self.index(pair));
        sort_segments(pairs, offsets, self.context)?;
        let mut segments = offsets.windows(2).take_while(|_| !later.is_empty());
        segments.try_for_each(|pair| self.break_ties(&mut pairs[pair[0]..pair[1]], later))
    }

    fn break_ties(&self, pairs: &mut [u64], later: &[Digit]) -> Result<()> {
        let tie = |a: &u64, b: &u64| a >> self.index_bits == b >> self.index_bits;
        let mut rest = pairs;
        let whole_ties = std::iter::from_fn(|| {
            let last = *rest.get(TILE).or(rest.last())?;
            rest.split_off_mut(..rest.partition_point(|pair| *pair <= last || tie(pair, &last)))
        });
        let sorted = parallel::map(whole_ties, |pairs| {
            pairs
                .chunk_by_mut(tie)
                .filter(|tied| tied.len() > 1)
                .try_for_each(|tied| self.sort(tied, &[0, tied.len()], later))
        });
        sorted.map(drop)
    }
}

/// Replaces each pair by a function of its position and itself.
fn update(pairs: &mut [u64], function: impl Fn(usize, u64) -> u64 + Sync) {
    parallel::for_each(pairs.chunks_mut(TILE).enumerate(), |(tile, pairs)| {
        pairs.iter_mut().zip(tile * TILE..).for_each(|(pair, position)| *pair = function(position, *pair));
    });
}
