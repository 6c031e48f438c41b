//! Booleans as bytes, which vectorise, and as the bits that Arrow stores. Eight are handled in each 64-bit word.

use arrow::buffer::{BooleanBuffer, Buffer};

use super::vectorized;

const ONES: u64 = 0x0101_0101_0101_0101;

/// How many booleans hold.
#[inline]
pub fn count(mask: &[u8]) -> usize {
    let (words, rest) = mask.as_chunks();
    // No byte of a sum of 31 words overflows, nor does the sum of its bytes.
    let sums = words.chunks(31).map(|words| words.iter().map(|word| u64::from_le_bytes(*word)).sum::<u64>());
    let counts = sums.map(|sum| (sum.wrapping_mul(ONES) >> 56) as usize);
    counts.sum::<usize>() + rest.iter().map(|holds| usize::from(*holds)).sum::<usize>()
}

/// How many booleans hold before each of the ascending `offsets`.
pub fn counts_before(mask: &[u8], offsets: &[usize]) -> Vec<usize> {
    let mut counts = vec![0; offsets.len()];
    if offsets.len() * 64 < mask.len() {
        (1..offsets.len()).for_each(|at| counts[at] = counts[at - 1] + count(&mask[offsets[at - 1]..offsets[at]]));
        return counts;
    }
    // A loop over each short segment would mispredict its end.
    let (words, mut total) = (words(mask), 0);
    vectorized!({
        let mut before_word = vec![0; words.len()];
        for (before, word) in before_word.iter_mut().zip(&words) {
            *before = total;
            total += word.count_ones() as usize;
        }
        for (count, offset) in counts.iter_mut().zip(offsets) {
            *count =
                before_word[offset / 64] + (words[offset / 64] & !(u64::MAX << (offset % 64))).count_ones() as usize;
        }
    });
    counts
}

pub fn pack(mask: &[u8]) -> BooleanBuffer {
    BooleanBuffer::new(Buffer::from_vec(words(mask)), 0, mask.len())
}

pub fn unpack(bits: &BooleanBuffer, out: &mut [u8]) {
    // Each byte gets all eight bits, keeps its own, and carries that to the top.
    let spread =
        |bits: u8| (((((u64::from(bits) * ONES) & 0x8040_2010_0804_0201) + 0x7f * ONES) >> 7) & ONES).to_le_bytes();
    let (aligned, (eights, rest)) = (bits.sliced(), out.as_chunks_mut());
    eights.iter_mut().zip(aligned.iter()).for_each(|(out, bits)| *out = spread(*bits));
    rest.copy_from_slice(&spread(aligned.get(eights.len()).copied().unwrap_or(0))[..rest.len()]);
}

/// The booleans as bits, with room for at least one more.
fn words(mask: &[u8]) -> Vec<u64> {
    // The multiplication moves the low bit of each byte into the top byte.
    let gather = |bytes| (u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    let ((eights, rest), mut last) = (mask.as_chunks(), [0; 8]);
    last[..rest.len()].copy_from_slice(rest);
    let mut words = vec![0; mask.len() / 64 + 1];
    let bytes = bytemuck::cast_slice_mut(&mut words);
    bytes.iter_mut().zip(eights).for_each(|(bits, eight)| *bits = gather(*eight));
    bytes[eights.len()] = gather(last);
    words
}
