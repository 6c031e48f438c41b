//! Joins, against a lookup in sorted rows.

use rand::prelude::*;
use segfuse_cpu::JoinIndex;
use segfuse_ir::Type::*;
use segfuse_ir::{ColumnType, Context, Join, Matches, Scalar, Type};

use crate::table::{self, Cell, Row, compare_keys, random_scalar};

/// Rows of keys, then a number and a list.
fn rows(rng: &mut StdRng, keys: &[Type], len: usize, spread: i128, has_extremes: bool) -> Vec<Row> {
    let row = |number: usize| {
        let key = |ty: &Type| {
            let plain = Scalar::integer(*ty, rng.random_range(0..=spread));
            Cell::flat(if has_extremes { random_scalar(rng, *ty, spread) } else { plain }, rng.random_ratio(9, 10))
        };
        let mut row: Row = keys.iter().map(key).collect();
        let value = Scalar::integer(I32, number as i128);
        row.extend([
            Cell::flat(value, true),
            Cell { valid: !number.is_multiple_of(5), items: vec![(value, true); number % 3] },
        ]);
        row
    };
    (0..len).map(row).collect()
}

/// Checks both kinds of join, and gives the strategies.
fn check(rng: &mut StdRng, keys: &[Type], left: &[Row], right: &[Row]) -> Vec<&'static str> {
    let width = keys.len();
    let types = keys.iter().map(|ty| ColumnType::Flat(*ty)).chain([ColumnType::Flat(I32), ColumnType::List(I32)]);
    let (types, context) = (types.collect::<Vec<_>>(), Context::default());
    let mut sorted: Vec<_> = right.iter().filter(|row| row[..width].iter().all(|cell| cell.valid)).collect();
    sorted.sort_by(|a, b| compare_keys(&a[..width], &b[..width]));
    for (matches, most) in [(Matches::All, usize::MAX), (Matches::Any, 1)] {
        let carried = vec![width, width + 1];
        let join = Join { keys: (0..width).zip(0..).collect(), matches, left: carried.clone(), right: carried };
        let index = JoinIndex::new(&join, &types, &table::to_chunks(rng, &types, right), &context).unwrap();
        let chunks = index.join(&table::to_chunks(rng, &types, left), &context).unwrap();
        let mut found = table::from_chunks(&join.output_types(&types, &types), &chunks);
        for row in found.iter_mut().filter(|row| row[4].items[0].0 == Scalar::bool(false)) {
            assert!(row[2].valid, "a right column with no NULLs has gained one");
            row.drain(2..4);
        }
        let expected = left.iter().flat_map(|row| {
            let order = |other: &Row| compare_keys(&other[..width], &row[..width]);
            let equal =
                sorted[sorted.partition_point(|it| order(it).is_lt())..].iter().take_while(|it| order(it).is_eq());
            let joined =
                |other: &[Cell]| [&row[width..], other, &[Cell::flat(Scalar::bool(!other.is_empty()), true)]].concat();
            let rows: Vec<_> = equal.take(most).map(|other| joined(&other[width..])).collect();
            if rows.is_empty() { vec![joined(&[])] } else { rows }
        });
        assert_eq!(table::difference(&found, &expected.collect::<Vec<_>>()), None, "{matches:?} of {keys:?}");
    }
    context.take_strategies()
}

#[test]
fn random_joins() {
    for seed in 0..300 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let types = [Bool, I8, I16, I32, I64, U8, U32, U64, F32, F64];
        let keys: Vec<_> = (0..rng.random_range(1..4)).map(|_| *types.choose(rng).unwrap()).collect();
        let [left, right] = [(); 2].map(|()| {
            let (len, spread, has_extremes) =
                (*[0, 1, 60, 60].choose(rng).unwrap(), rng.random_range(0..6), rng.random());
            rows(rng, &keys, len, spread, has_extremes)
        });
        check(rng, &keys, &left, &right);
    }
}

#[test]
fn large_joins_by_each_strategy() {
    let rng = &mut StdRng::seed_from_u64(1);
    for (ty, has_extremes, strategy) in
        [(I64, false, "direct join"), (I32, true, "hashed join"), (F64, false, "hashed join")]
    {
        let [left, right] = [(); 2].map(|()| rows(rng, &[ty], 20_000, 15_000, false));
        let right = [right, rows(rng, &[ty], 50, 15_000, has_extremes)].concat();
        assert_eq!(check(rng, &[ty], &left, &right), [strategy]);
    }
}

#[test]
fn few_rows_with_many_matches() {
    let rng = &mut StdRng::seed_from_u64(2);
    let (left, right) = (rows(rng, &[U8], 60, 0, false), rows(rng, &[U8], 3000, 0, false));
    check(rng, &[U8], &left, &right);
}
