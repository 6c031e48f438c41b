use std::fmt::Debug;

use rand::prelude::*;
use segfuse_ir::Context;

use super::select::narrow;
use super::sort::{Home, Task};
use super::*;

/// Keys that are random, few, ascending, descending, and all the greatest.
fn shapes<K: Key>(len: usize, key: fn(u64) -> K) -> [Vec<K>; 5] {
    let mut rng = StdRng::seed_from_u64(len as u64);
    [
        (0..len).map(|_| key(rng.random())).collect(),
        (0..len).map(|_| *[K::MIN, key(5), key(6), K::MAX].choose(&mut rng).unwrap()).collect(),
        (0..len as u64).map(key).collect(),
        (0..len as u64).rev().map(key).collect(),
        vec![K::MAX; len],
    ]
}

fn sorted<K: Key>(keys: &[K]) -> Vec<K> {
    let mut keys = keys.to_vec();
    keys.sort();
    keys
}

fn check<K: Key + Debug>(key: fn(u64) -> K) {
    let context = Context::default();
    for keys in [1, 2, 17, 33, 64, 65, 129, 256, 257, 3000].into_iter().flat_map(|len| shapes(len, key)) {
        let (expected, len) = (sorted(&keys), keys.len());
        for patience in [1, patience(len)] {
            let (mut found, mut spare) = (keys.clone(), keys.clone());
            Task { context: &context, share: 500 }.sort(&mut found, &mut spare, Home::Keys, patience);
            assert_eq!(found, expected);
            for rank in (0..len).step_by(len / 20 + 1).chain([len - 1]) {
                let pair = [expected[rank], expected[(rank + 1).min(len - 1)]];
                assert_eq!(narrow(Some(&keys), &mut found, &mut spare, rank, patience), pair);
            }
        }
    }
}

#[test]
fn sorts_and_selects_keys_of_every_width_and_shape() {
    check(|key| key as u32);
    check(|key| key);
}

#[test]
fn sorts_many_segments_side_by_side() {
    let ([mut keys, ..], offsets) = (shapes(90_000, |key| key as u32), [0, 0, 5, 70_000, 70_001, 90_000]);
    let expected: Vec<_> = offsets.windows(2).flat_map(|pair| sorted(&keys[pair[0]..pair[1]])).collect();
    sort_segments(&mut keys, &offsets, &Context::default()).unwrap();
    assert_eq!(keys, expected);
}

#[test]
fn orders_rows_by_several_words_that_tie_for_long() {
    let mut rng = StdRng::seed_from_u64(1);
    for len in [0, 1, 2, 40_000] {
        let words = [1, 1 << 63 | 1 << 20 | 1, u64::MAX]
            .map(|mask| Vec::from_iter((0..len).map(|_| rng.random::<u64>() & mask)));
        let mut expected = Vec::from_iter(0..len);
        expected.sort_by_key(|row| words.each_ref().map(|words| words[*row as usize]));
        let order = stable_order(&words.each_ref().map(Vec::as_slice), &[1, 64, 64], &Context::default()).unwrap();
        assert_eq!(order.values::<u64>(), expected);
    }
}
