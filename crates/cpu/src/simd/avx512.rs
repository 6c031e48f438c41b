//! The AVX-512 twins of `avx2`, where they are faster. A vector is sixteen 32-bit *words*.

use std::arch::x86_64::*;

use bytemuck::{cast_slice, pod_read_unaligned};

use super::network::network;
use super::{Key, Room, avx2};

type Vector = __m512i;

const BYTES: usize = 64;

/// VBMI2 is not used. It rules out the first CPUs with AVX-512, which slow their clocks for it.
#[inline]
pub fn is_available() -> bool {
    is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vbmi2") && avx2::is_available()
}

/// Each vector's keys go to the two ends of the gap in `out`. They are compressed in a register, since Zen 4 does that
/// very slowly on the way to memory.
#[target_feature(enable = "avx512f,popcnt")]
pub fn partition<K: Key>(keys: &[K], pivot: K, out: &mut [K]) -> usize {
    let (out, lanes) = (&mut out[..keys.len()], BYTES / size_of::<K>());
    let (mut start, mut end) = (0, keys.len());
    let mut deal = |vector: Vector, count: usize| {
        let below = below(vector, pivot) & first(count);
        let lows = below.count_ones() as usize;
        end -= count - lows;
        // SAFETY: `start` and `end` move toward each other by as many keys as were read, and `out` has room for all.
        unsafe {
            store(out.as_mut_ptr().add(start), to_front::<K>(vector, below), lows);
            store(out.as_mut_ptr().add(end), to_front::<K>(vector, !below), count - lows);
        }
        start += lows;
    };
    let vectors = keys.chunks_exact(lanes);
    let odd = vectors.remainder();
    for vector in vectors {
        deal(pod_read_unaligned(cast_slice(vector)), lanes);
    }
    deal(load_padded(odd, 0), odd.len());
    start
}

#[target_feature(enable = "avx512f")]
pub fn sort_short<'r, K: Key>(keys: &[K], room: &'r mut Room) -> &'r [K] {
    match size_of_val(keys).div_ceil(BYTES) {
        0..=2 => sort_vectors::<K, 2>(keys, room),
        3..=4 => sort_vectors::<K, 4>(keys, room),
        5..=8 => sort_vectors::<K, 8>(keys, room),
        _ => sort_vectors::<K, 16>(keys, room),
    }
}

network!("avx512f");

/// The vector of `keys` at `index`, with the greatest key wherever they have ended.
#[inline]
#[target_feature(enable = "avx512f")]
fn load_padded<K: Key>(keys: &[K], index: usize) -> Vector {
    let words = cast_slice::<K, i32>(keys);
    let present = _mm512_cmpgt_epi32_mask(_mm512_set1_epi32(words.len() as i32 - 16 * index as i32), word_numbers());
    // SAFETY: only the words that `present` marks are read, and those lie within `words`.
    unsafe { _mm512_mask_loadu_epi32(_mm512_set1_epi32(-1), present, words.as_ptr().wrapping_add(16 * index)) }
}

/// Keys are loaded as they are.
#[inline]
#[expect(clippy::extra_unused_type_parameters, reason = "the network passes it")]
fn unloaded<K>(keys: Vector) -> Vector {
    keys
}

/// The lesser and the greater key of each lane.
#[inline]
#[target_feature(enable = "avx512f")]
fn ordered<K>(a: Vector, b: Vector) -> [Vector; 2] {
    const XOR: i32 = 0x96;
    let low = if size_of::<K>() == 4 { _mm512_min_epu32(a, b) } else { _mm512_min_epu64(a, b) };
    // Intel's cores take minima and maxima on one port, and logic on two.
    [low, _mm512_ternarylogic_epi32::<XOR>(a, b, low)]
}

/// Word `i` of `own` meets word `i ^ word_flip` of `partner`, and the earlier of the two gets the lesser key.
#[inline]
#[target_feature(enable = "avx512f")]
fn exchange_lanes<K>(own: Vector, partner: Vector, word_flip: i32) -> Vector {
    let partner_words = _mm512_xor_si512(word_numbers(), _mm512_set1_epi32(word_flip));
    let [low, high] = ordered::<K>(own, _mm512_permutexvar_epi32(partner_words, partner));
    _mm512_mask_blend_epi32(_mm512_cmpgt_epi32_mask(word_numbers(), partner_words), low, high)
}

/// The keys of `a` and `b` in turns.
#[inline]
#[target_feature(enable = "avx512f")]
fn interleave<K>(a: Vector, b: Vector) -> [Vector; 2] {
    let low = match size_of::<K>() {
        4 => _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
        _ => _mm512_setr_epi32(0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23),
    };
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    [_mm512_permutex2var_epi32(a, low, b), _mm512_permutex2var_epi32(a, high, b)]
}

/// The lanes whose key is below `pivot`.
#[inline]
#[target_feature(enable = "avx512f")]
fn below<K: Key>(keys: Vector, pivot: K) -> u16 {
    match size_of::<K>() {
        4 => _mm512_cmplt_epu32_mask(keys, _mm512_set1_epi32(pivot.into() as i32)),
        _ => _mm512_cmplt_epu64_mask(keys, _mm512_set1_epi64(pivot.into() as i64)).into(),
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn to_front<K>(keys: Vector, lanes: u16) -> Vector {
    match size_of::<K>() {
        4 => _mm512_mask_compress_epi32(keys, lanes, keys),
        _ => _mm512_mask_compress_epi64(keys, lanes as u8, keys),
    }
}

/// Writes the first `count` keys.
///
/// # Safety
/// `out` has room for them.
#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn store<K>(out: *mut K, keys: Vector, count: usize) {
    // SAFETY: only the words of those keys are written.
    unsafe { _mm512_mask_storeu_epi32(out.cast(), first(count * size_of::<K>() / 4), keys) }
}

/// The first `count` of at most sixteen lanes.
#[inline]
fn first(count: usize) -> u16 {
    ((1_u32 << count) - 1) as u16
}

#[inline]
#[target_feature(enable = "avx512f")]
fn word_numbers() -> Vector {
    _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
}
