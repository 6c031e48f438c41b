//! Checks each twin that this CPU can run, at every short length.

use std::fmt::Debug;

use rand::distr::{Distribution, StandardUniform};
use rand::prelude::*;

use super::*;

/// Values of each length up to `longest`, some of them equal, with a mask of some density.
fn samples<T: Pod>(longest: usize) -> impl Iterator<Item = (Vec<T>, Vec<u8>)>
where
    StandardUniform: Distribution<T>,
{
    let mut rng = StdRng::seed_from_u64(1);
    (0..=longest).flat_map(|len| [0.1, 0.5, 0.95].map(|density| (len, density))).map(move |(len, density)| {
        let pool: Vec<T> = (0..len).map(|_| rng.random()).collect();
        (0..len).map(|_| (*pool.choose(&mut rng).unwrap(), u8::from(rng.random_bool(density)))).unzip()
    })
}

#[test]
fn compress_keeps_what_the_mask_does() {
    fn check<T: Pod + PartialEq + Debug>(samples: impl Iterator<Item = (Vec<T>, Vec<u8>)>) {
        for (values, mask) in samples {
            let kept: Vec<T> = values.iter().zip(&mask).filter(|pair| *pair.1 == 1).map(|pair| *pair.0).collect();
            for compress in [compress, portable::compress] {
                let mut out = vec![T::zeroed(); kept.len()];
                compress(&values, &mask, &mut out);
                assert_eq!(out, kept);
            }
        }
    }
    check::<u8>(samples(150));
    check::<u16>(samples(150));
    check::<u32>(samples(150));
    check::<u64>(samples(150));
}

type Partition<K> = unsafe fn(&[K], K, &mut [K]) -> usize;
type SortShort<K> = for<'r> unsafe fn(&[K], &'r mut Room) -> &'r [K];
type Twin<K> = (Partition<K>, SortShort<K>, usize);

/// The partition, the short sort and its limit, for each instruction set that this CPU has.
fn twins<K: Key>() -> Vec<Twin<K>> {
    let twins: [Option<Twin<K>>; _] = [
        Some((partition, sort_short, short_bytes())),
        Some((portable::partition, portable::sort_short, NARROW_SHORT_BYTES)),
        #[cfg(target_arch = "x86_64")]
        avx2::is_available().then_some((avx2::partition, avx2::sort_short, NARROW_SHORT_BYTES)),
    ];
    twins.into_iter().flatten().collect()
}

#[test]
fn partitions_and_short_sorts_put_keys_in_order() {
    fn sorted<K: Key>(keys: &[K]) -> Vec<K> {
        let mut keys = keys.to_vec();
        keys.sort();
        keys
    }
    fn check<K: Key + Debug>(samples: impl Iterator<Item = (Vec<K>, Vec<u8>)>) {
        for (keys, _) in samples {
            for (partition, sort_short, short_bytes) in twins::<K>() {
                let (pivot, mut out) = (keys.first().copied().unwrap_or(K::MAX), vec![K::MIN; keys.len() + 16]);
                // SAFETY: the CPU has the twin's features.
                let below = unsafe { partition(&keys, pivot, &mut out) };
                assert_eq!(out.split_off(keys.len()), [K::MIN; 16]);
                assert_eq!(below, keys.iter().filter(|key| **key < pivot).count());
                assert_eq!([sorted(&out[..below]), sorted(&out[below..])].concat(), sorted(&keys));
                if size_of_val(&keys[..]) <= short_bytes {
                    // SAFETY: as above.
                    assert_eq!(unsafe { sort_short(&keys, &mut Room::new()).to_vec() }, sorted(&keys));
                }
            }
        }
    }
    check::<u32>(samples(270));
    check::<u64>(samples(150));
}

#[test]
fn masks_are_counted_packed_and_unpacked() {
    for mask in samples::<u8>(300).map(|sample| sample.1).chain([vec![1; 1000]]) {
        let ones = |end: usize| mask[..end].iter().filter(|holds| **holds == 1).count();
        assert_eq!(count(&mask), ones(mask.len()));
        for step in [5, 200] {
            let offsets: Vec<_> = (0..=mask.len()).step_by(step).collect();
            assert_eq!(counts_before(&mask, &offsets), offsets.iter().map(|end| ones(*end)).collect::<Vec<_>>());
        }
        let (bits, skipped) = (pack(&mask), mask.len() / 3);
        assert!(bits.iter().map(u8::from).eq(mask.iter().copied()));
        let mut out = vec![7; mask.len() - skipped];
        unpack(&bits.slice(skipped, out.len()), &mut out);
        assert_eq!(out, mask[skipped..]);
    }
}
