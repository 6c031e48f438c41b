//! The AVX2 twins of `portable`. A vector is eight 32-bit *words*, and a 64-bit value is two words that move
//! together, so one function serves both widths.

use std::arch::x86_64::*;

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::network::network;
use super::{Key, Room, portable};

type Vector = __m256i;

const BYTES: usize = 32;

/// For each set of words, as bits, the permutation that moves them to the front and the rest to the back, in order.
static TO_FRONT: [[u8; 8]; 256] = {
    let (mut table, mut set) = ([[0; 8]; 256], 0);
    while set < 256_usize {
        let (mut next, mut word) = ([set.count_ones() as usize, 0], 0);
        while word < 8 {
            table[set][next[set >> word & 1]] = word;
            next[set >> word & 1] += 1;
            word += 1;
        }
        set += 1;
    }
    table
};

#[inline]
pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,fma,popcnt")]
pub fn run<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[target_feature(enable = "avx2,popcnt")]
pub fn compress<T: Pod>(values: &[T], mask: &[u8], out: &mut [T]) {
    const BLOCK: usize = 32;
    let (mut read, mut written) = (0, 0);
    for (block, holds) in values.as_chunks::<BLOCK>().0.iter().zip(mask.as_chunks::<BLOCK>().0) {
        let kept = _mm256_movemask_epi8(_mm256_slli_epi16::<7>(cast(*holds))) as u32;
        let start = written;
        (read, written) = (read + BLOCK, written + kept.count_ones() as usize);
        // Whole vectors are stored, so the last few kept values, however far apart, go one by one.
        let Some(room) = out.get_mut(start..start + BLOCK) else {
            let mut left = kept;
            for out in &mut out[start..written] {
                *out = block[left.trailing_zeros() as usize];
                left &= left - 1;
            }
            continue;
        };
        let (lanes, room, mut end) = (8.min(BYTES / size_of::<T>()), cast_slice_mut::<T, u8>(room), 0);
        for (index, values) in block.chunks_exact(lanes).enumerate() {
            let (set, values) = ((kept >> (index * lanes)) as u8 & u8::MAX >> (8 - lanes), cast_slice(values));
            if size_of::<T>() == 1 {
                let values = _mm_cvtsi64_si128(pod_read_unaligned(values));
                let moved = _mm_shuffle_epi8(values, _mm_cvtsi64_si128(cast(TO_FRONT[usize::from(set)])));
                room[end..end + 8].copy_from_slice(&_mm_cvtsi128_si64(moved).to_le_bytes());
            } else {
                const DOUBLED: [u8; 16] = [0, 3, 12, 15, 48, 51, 60, 63, 192, 195, 204, 207, 240, 243, 252, 255];
                let words = if size_of::<T>() == 4 { set } else { DOUBLED[usize::from(set)] };
                let moved: [u8; BYTES] = cast(to_front(pod_read_unaligned(values), words));
                room[end..end + BYTES].copy_from_slice(&moved);
            }
            end += set.count_ones() as usize * size_of::<T>();
        }
    }
    portable::compress(&values[read..], &mask[read..], &mut out[written..]);
}

/// Each vector is stored whole at both ends of the gap in `out`, and each end moves past its own keys.
#[target_feature(enable = "avx2,popcnt")]
pub fn partition<K: Key>(keys: &[K], pivot: K, out: &mut [K]) -> usize {
    if size_of_val(keys) < 2 * BYTES {
        return portable::partition(keys, pivot, out);
    }
    let (bytes, out) = (cast_slice::<K, u8>(keys), cast_slice_mut::<K, u8>(&mut out[..keys.len()]));
    let pivot = signed::<K>(splat(pivot));
    let below = |keys| _mm256_movemask_ps(_mm256_castsi256_ps(greater::<K>(pivot, signed::<K>(keys)))) as u8;
    let size = |words: u8| 4 * words.count_ones() as usize;

    // The odd keys go first, which leaves a gap of whole vectors.
    let (odd, vectors) = bytes.as_rchunks::<BYTES>();
    let (first, present) = (pod_read_unaligned(&bytes[..BYTES]), !(u8::MAX << (odd.len() / 4)));
    let (lows, highs) = (below(first) & present, !below(first) & present);
    out[..BYTES].copy_from_slice(&cast::<_, [u8; BYTES]>(to_front(first, lows)));
    out[bytes.len() - BYTES..].copy_from_slice(&cast::<_, [u8; BYTES]>(to_front(first, !highs)));
    let (mut start, mut gap) = (size(lows), vectors.len() * BYTES);
    for vector in vectors {
        let lows = below(cast(*vector));
        let moved = to_front(cast(*vector), lows);
        gap -= BYTES;
        // SAFETY: `start` counts bytes that were read and `gap` those that follow this vector, so
        // `start + gap + BYTES` is at most the length of `bytes`, which is that of `out`.
        unsafe {
            _mm256_storeu_si256(out.as_mut_ptr().add(start).cast(), moved);
            _mm256_storeu_si256(out.as_mut_ptr().add(start + gap).cast(), moved);
        }
        start += size(lows);
    }
    start / size_of::<K>()
}

#[target_feature(enable = "avx2")]
pub fn sort_short<'r, K: Key>(keys: &[K], room: &'r mut Room) -> &'r [K] {
    match size_of_val(keys).div_ceil(BYTES) {
        0..=2 => sort_vectors::<K, 2>(keys, room),
        3..=4 => sort_vectors::<K, 4>(keys, room),
        _ => sort_vectors::<K, 8>(keys, room),
    }
}

network!("avx2");

/// The vector of `keys` at `index`, signed, with the greatest key wherever they have ended.
#[inline]
#[target_feature(enable = "avx2")]
fn load_padded<K: Key>(keys: &[K], index: usize) -> Vector {
    let words = cast_slice::<K, i32>(keys);
    let present = _mm256_cmpgt_epi32(_mm256_set1_epi32(words.len() as i32 - 8 * index as i32), word_numbers());
    // SAFETY: only the words that `present` marks are read, and those lie within `words`.
    let loaded = unsafe { _mm256_maskload_epi32(words.as_ptr().wrapping_add(8 * index), present) };
    signed::<K>(_mm256_blendv_epi8(_mm256_set1_epi32(-1), loaded, present))
}

#[inline]
#[target_feature(enable = "avx2")]
fn unloaded<K>(keys: Vector) -> Vector {
    signed::<K>(keys)
}

/// Word `i` of `own` meets word `i ^ word_flip` of `partner`, and the earlier of the two gets the lesser key.
#[inline]
#[target_feature(enable = "avx2")]
fn exchange_lanes<K>(own: Vector, partner: Vector, word_flip: i32) -> Vector {
    let partner_words = _mm256_xor_si256(word_numbers(), _mm256_set1_epi32(word_flip));
    let [low, high] = ordered::<K>(own, _mm256_permutevar8x32_epi32(partner, partner_words));
    _mm256_blendv_epi8(low, high, _mm256_cmpgt_epi32(word_numbers(), partner_words))
}

/// The lesser and the greater signed key of each lane.
#[inline]
#[target_feature(enable = "avx2")]
fn ordered<K>(a: Vector, b: Vector) -> [Vector; 2] {
    if size_of::<K>() == 4 {
        return [_mm256_min_epi32(a, b), _mm256_max_epi32(a, b)];
    }
    let swap = _mm256_cmpgt_epi64(a, b);
    [_mm256_blendv_epi8(a, b, swap), _mm256_blendv_epi8(b, a, swap)]
}

/// The keys of `a` and `b` in turns.
#[inline]
#[target_feature(enable = "avx2")]
fn interleave<K>(a: Vector, b: Vector) -> [Vector; 2] {
    let (low, high) = match size_of::<K>() {
        4 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
        _ => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
    };
    [_mm256_permute2x128_si256::<0x20>(low, high), _mm256_permute2x128_si256::<0x31>(low, high)]
}

#[inline]
#[target_feature(enable = "avx2")]
fn greater<K>(a: Vector, b: Vector) -> Vector {
    if size_of::<K>() == 4 { _mm256_cmpgt_epi32(a, b) } else { _mm256_cmpgt_epi64(a, b) }
}

/// Flips each key's top bit, since AVX2 compares only signed numbers.
#[inline]
#[target_feature(enable = "avx2")]
fn signed<K>(keys: Vector) -> Vector {
    _mm256_xor_si256(keys, if size_of::<K>() == 4 { _mm256_set1_epi32(i32::MIN) } else { _mm256_set1_epi64x(i64::MIN) })
}

#[inline]
#[target_feature(enable = "avx2")]
fn splat<K: Key>(key: K) -> Vector {
    if size_of::<K>() == 4 { _mm256_set1_epi32(key.into() as i32) } else { _mm256_set1_epi64x(key.into() as i64) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn to_front(vector: Vector, words: u8) -> Vector {
    _mm256_permutevar8x32_epi32(vector, _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(cast(TO_FRONT[usize::from(words)]))))
}

#[inline]
#[target_feature(enable = "avx2")]
fn word_numbers() -> Vector {
    _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)
}
