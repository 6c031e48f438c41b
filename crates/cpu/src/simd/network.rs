//! A bitonic sorting network in vector registers, for any instruction set.

/// Defines `sort_vectors`, compiled for `$features`, in a module that has the type `Vector` and the functions
/// `load_padded`, `ordered`, `exchange_lanes`, `interleave` and `unloaded`. A macro, since neither a generic function
/// nor a trait's safe method can choose its target features.
macro_rules! network {
    ($features:literal) => {
        /// Sorts in `N` registers. Key `i` lies in lane `i / N` of register `i % N`: the near exchanges, which are
        /// most, then need no shuffle.
        #[target_feature(enable = $features)]
        fn sort_vectors<'r, K: Key, const N: usize>(keys: &[K], room: &'r mut Room) -> &'r [K] {
            let mut vectors = [load_padded(keys, 0); N];
            for (index, vector) in vectors.iter_mut().enumerate().skip(1) {
                *vector = load_padded(keys, index);
            }
            $crate::simd::network::merges!(vectors, 2:; 4: 1; 8: 2 1; 16: 4 2 1; 32: 8 4 2 1; 64: 16 8 4 2 1;
                128: 32 16 8 4 2 1; 256: 64 32 16 8 4 2 1;);
            // Repeated perfect shuffles transpose.
            for _ in 0..N.ilog2() {
                let before = vectors;
                for index in 0..N / 2 {
                    [vectors[2 * index], vectors[2 * index + 1]] =
                        interleave::<K>(before[index], before[index + N / 2]);
                }
            }
            for vector in &mut vectors {
                *vector = unloaded::<K>(*vector);
            }
            &room.fill(bytemuck::cast_slice(&vectors))[..keys.len()]
        }

        /// Puts each key `i` and its partner `i ^ PARTNER` in order.
        #[inline]
        #[target_feature(enable = $features)]
        fn exchange<K, const N: usize, const PARTNER: usize>(vectors: &mut [Vector; N]) {
            let (before, word_flip) = (*vectors, (PARTNER / N * size_of::<K>() / 4) as i32);
            for (index, vector) in vectors.iter_mut().enumerate() {
                let partner = index ^ (PARTNER % N);
                *vector = if word_flip == 0 {
                    ordered::<K>(before[index.min(partner)], before[index.max(partner)])[usize::from(index > partner)]
                } else {
                    exchange_lanes::<K>(before[index], before[partner], word_flip)
                };
            }
        }
    };
}

/// Merges runs into each size that the vectors hold: a mirrored exchange, and then one at each distance.
macro_rules! merges {
    ($vectors:ident, $($size:literal: $($distance:literal)*;)*) => {$(
        if $size * size_of::<K>() <= size_of_val(&$vectors) {
            exchange::<K, N, { $size - 1 }>(&mut $vectors);
            $(exchange::<K, N, $distance>(&mut $vectors);)*
        }
    )*};
}
pub(super) use {merges, network};
