//! Selects by rank in any range of fixed keys, in a step for each bit of their number: a wavelet matrix.
//!
//! Each key is replaced by its rank among all. A level holds one bit of every rank, the highest first; the next level
//! has the ranks with that bit clear in front of the others, so that a range becomes two ranges.

use std::ops::Range;

use segfuse_ir::{Context, Result, Type};

use super::kept_in_order;
use crate::data::pointwise::map;
use crate::data::{Buffer, MISSING, Vector, split_by_lengths};
use crate::tuning::TILE;
use crate::{parallel, simd};

pub struct Wavelet {
    levels: Vec<Level>,
    /// Where each of the kept keys stands, in ascending order of the keys.
    places: Vec<usize>,
}

struct Level {
    /// The bits, and how many are set in earlier words.
    words: Vec<(u64, usize)>,
    clear: usize,
}

impl Wavelet {
    /// Of the `keys`, which use `bits` bits, where `mask` holds.
    pub fn new(keys: &[u64], bits: u32, mask: &[u8], context: &Context) -> Result<Self> {
        let places = kept_in_order(keys, bits, mask, context)?;
        let count = places.len();

        // What is not kept ranks last.
        let bytes = keys.len() * size_of::<u32>();
        let (mut ranks, mut next) = (Buffer::new(bytes, context)?, Buffer::new(bytes, context)?);
        let by_place = ranks.values_mut::<u32>();
        by_place.fill(count as u32);
        places.iter().zip(0..).for_each(|(place, rank)| by_place[*place] = rank);

        let mut levels = Vec::new();
        for bit in (0..usize::BITS - count.leading_zeros()).rev() {
            levels.push(Level::new(ranks.values(), bit, next.values_mut(), context)?);
            std::mem::swap(&mut ranks, &mut next);
        }
        Ok(Self { levels, places })
    }

    /// Where the key of each rank stands among the kept keys of its range; [`MISSING`] if there are too few.
    pub fn select(&self, ranges: impl Iterator<Item = Range<usize>>, ranks: &[i64]) -> Vec<usize> {
        let mut searches: Vec<_> =
            ranges.zip(ranks).map(|(range, rank)| (range.start, range.end, *rank as usize, 0_usize)).collect();
        // A level at a time, so that no search waits for its own last step.
        simd::vectorized!({
            for level in &self.levels {
                for (start, end, rank, found) in &mut searches {
                    let (set_before, set_through) = (level.set_before(*start), level.set_before(*end));
                    let clear = (*end - *start) - (set_through - set_before);
                    (*start, *end, *rank, *found) = std::hint::select_unpredictable(
                        *rank < clear,
                        (*start - set_before, *end - set_through, *rank, 2 * *found),
                        (level.clear + set_before, level.clear + set_through, rank.wrapping_sub(clear), 2 * *found + 1),
                    );
                }
            }
        });
        let place = |(start, end, rank, found)| self.places.get::<usize>(found).filter(|_| rank < end - start).copied();
        searches.into_iter().map(|search| place(search).unwrap_or(MISSING)).collect()
    }
}

impl Level {
    /// The level of `bit`. `next` gets the ranks in the order of the next level.
    fn new(ranks: &[u32], bit: u32, next: &mut [u32], context: &Context) -> Result<Self> {
        let where_bit_is = |ranks: &[u32], wanted: u32| {
            let ranks = Vector::borrowed(Type::U32, bytemuck::cast_slice(ranks));
            map(Type::Bool, &ranks, move |rank: u32| u8::from(rank >> bit & 1 == wanted))
        };
        let tiles = parallel::map(ranks.chunks(TILE), |ranks| {
            context.proceed().map(|()| simd::pack(where_bit_is(ranks, 1).values()))
        })?;
        let (mut words, mut set) = (context.allocate(ranks.len() / 64 + 2)?, 0);
        for word in tiles.iter().flat_map(|bits| bits.inner().typed_data::<u64>().iter().take(TILE / 64)).chain([&0]) {
            words.push((*word, set));
            set += word.count_ones() as usize;
        }

        let (fronts, backs) = next.split_at_mut(ranks.len() - set);
        let fronts = split_by_lengths(fronts, tiles.iter().map(|bits| bits.len() - bits.count_set_bits()));
        let backs = split_by_lengths(backs, tiles.iter().map(|bits| bits.count_set_bits()));
        parallel::for_each(ranks.chunks(TILE).zip(fronts).zip(backs), |((ranks, front), back)| {
            simd::compress(ranks, where_bit_is(ranks, 0).values(), front);
            simd::compress(ranks, where_bit_is(ranks, 1).values(), back);
        });
        Ok(Self { words, clear: ranks.len() - set })
    }

    #[inline(always)]
    fn set_before(&self, place: usize) -> usize {
        let (word, earlier) = self.words[place / 64];
        earlier + (word & !(u64::MAX << (place % 64))).count_ones() as usize
    }
}
