//! Forces each of the GPU's size classes and grouping strategies by the data, and asserts that it ran.
//! The CPU runs the same cases, for their answers.

use std::collections::BTreeSet;
use std::sync::Arc;

use libtest_mimic::Trial;
use rand::prelude::*;
use segfuse::Backend;

use super::Case;
use super::data::{Shape, Spread, Table, Type, batch};
use super::groups::{Groups, Keys};
use super::lists::{ABOVE, Aggregate, Column, Lists};
use super::naive::Direction;
use crate::support::{Setting, Value, on_each_backend};

/// Each class, with lengths at both of its ends and between.
const CLASSES: [(&str, &[usize]); 10] = [
    ("thread_2", &[0, 1, 2, 2, 0]),
    ("thread_8", &[0, 1, 2, 3, 7, 8, 0]),
    ("thread_32", &[0, 1, 2, 3, 9, 17, 31, 32, 0]),
    ("lanes_64", &[33, 34, 47, 63, 64]),
    ("lanes_128", &[65, 66, 97, 127, 128]),
    ("warp_256", &[129, 130, 200, 255, 256]),
    ("warp_1024", &[257, 512, 700, 1023, 1024]),
    ("block_4096", &[1025, 2048, 3001, 4095, 4096]),
    ("block_16384", &[4097, 9000, 16383, 16384]),
    ("grid", &[16385, 70_001]),
];

/// The plainest elements, and the most awkward.
const ELEMENTS: [(&str, Type, Spread, f64); 2] =
    [("floats", Type::Float, Spread::Wide, 0.0), ("doubles_with_nulls", Type::Double, Spread::Extreme, 0.1)];

type MakeCase = Arc<dyn Fn(&mut StdRng) -> Case + Send + Sync>;
type Program = fn(&Lists, &Value) -> Vec<Column>;

/// Between them, every primitive that works on a list's elements.
const PROGRAMS: [(&str, Program); 8] = [
    ("select", |xs, bound| {
        let of = |lists: &Lists, name| lists.aggregate(&Aggregate::named(name, 93));
        vec![of(&xs.compared(ABOVE, bound), "median"), of(xs, "quantile_disc"), of(xs, "sum"), of(xs, "min")]
    }),
    ("sort", |xs, _| vec![xs.sorted(Direction::UP).whole()]),
    ("sort_with_payload", |xs, _| vec![xs.graded(Direction { descending: true, nulls_first: true }).whole()]),
    ("compact_and_scan", |xs, bound| vec![xs.compared(ABOVE, bound).whole(), xs.running_sums().whole()]),
    ("positions", |xs, bound| vec![xs.compared(ABOVE, bound).sliced(2, -2).followed_by(xs).whole()]),
    ("unnest", |xs, bound| vec![xs.compared(ABOVE, bound).unnested()]),
    ("phases", |xs, _| {
        let above = xs.compared_with_own(ABOVE, "median").aggregate(&Aggregate::named("median", 50));
        vec![
            above,
            xs.trimmed().aggregate(&Aggregate::named("avg", 0)),
            xs.sorted(Direction::DOWN).sliced(1, 10).whole(),
        ]
    }),
    ("runs_and_fold", |xs, bound| vec![xs.distinct().whole(), xs.folded(bound)]),
];

/// Lengths at which other engines have read past the end, or sorted a negative NaN first.
const TRAPS: [(&str, &[usize]); 4] =
    [("last_is_empty", &[3, 0]), ("all_are_empty", &[0, 0, 0]), ("no_rows", &[]), ("nans", &[5, 41, 4001])];

/// A name, the keys, the number of groups, the rows of each, and the strategies that a median must take.
const GROUPINGS: [(&str, Keys, usize, usize, &[&str]); 8] = [
    ("few_dense", Keys::Integers(1), 3, 20_000, &["dense_keys", "partition_levels_1", "grid"]),
    ("words", Keys::Words, 300, 40, &["dense_keys", "partition_levels_1"]),
    ("pairs", Keys::Pairs, 2000, 10, &["dense_keys", "partition_levels_2"]),
    ("dense", Keys::Integers(1), 140_000, 2, &["dense_keys", "partition_levels_2", "small_buckets"]),
    ("many_dense", Keys::Integers(1), 270_000, 1, &["dense_keys", "partition_levels_3", "small_buckets"]),
    ("few_sparse", Keys::Integers(1 << 40), 5, 3000, &["hashed_keys"]),
    ("many_sparse", Keys::Integers(1 << 40), 20_000, 3, &["hashed_keys"]),
    ("doubles", Keys::Doubles, 700, 30, &["hashed_keys"]),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![];
    let mut add = |name: String, strategies: Vec<&'static str>, make: MakeCase| {
        trials.extend(on_each_backend(&format!("size_classes::{name}"), move |backend| {
            check(&make(&mut StdRng::seed_from_u64(1)), backend, &strategies);
        }));
    };
    let alone = CLASSES.iter().map(|class| (class.0, std::slice::from_ref(class)));
    for (name, classes) in alone.chain([("mixed", &CLASSES[..])]) {
        for (elements, ty, spread, null_items) in ELEMENTS {
            for (program_name, program) in PROGRAMS {
                let make = move |rng: &mut StdRng| {
                    // Enough short lists to fill several blocks.
                    let repeated =
                        |(_, lengths): &(_, &[usize])| lengths.repeat((4000 / lengths.iter().sum::<usize>()).max(1));
                    let mut lengths: Vec<_> = classes.iter().flat_map(repeated).collect();
                    lengths.shuffle(rng);
                    if program_name == "positions" {
                        // It concatenates, and its class is that of the result.
                        lengths.iter_mut().for_each(|len| *len = len.div_ceil(2));
                    }
                    listed(Shape { ty, spread, lengths, null_items, null_lists: null_items }, program, rng)
                };
                let runs = |class: &&str| match *class {
                    // Beside longer lists, or the room for a top ten, these leave their lists to the next class.
                    "thread_2" | "thread_8" => classes.len() == 1 && program_name != "phases",
                    "lanes_64" | "lanes_128" => classes.len() == 1,
                    _ => true,
                };
                let strategies = classes.iter().map(|(class, _)| *class).filter(runs).collect();
                add(format!("{name}::{program_name}::{elements}"), strategies, Arc::new(make));
            }
        }
    }
    for (class, lengths) in CLASSES {
        add(format!("{class}::frames"), vec![class], Arc::new(|rng| framed(lengths, &FRAMES, rng)));
        add(format!("{class}::slides"), vec![class], Arc::new(|rng| framed(lengths, &SLIDES, rng)));
    }
    // The greatest integer has the key that also stands for a dropped element.
    for (name, ty) in [("integers", Type::INTEGER), ("big_integers", Type::BIGINT)] {
        let make = move |rng: &mut StdRng| {
            let lengths = CLASSES.iter().flat_map(|(_, lengths)| lengths.iter().copied()).collect();
            let quantiles: Program =
                |xs, _| [0, 50, 99, 100].map(|q| xs.aggregate(&Aggregate::named("quantile_disc", q))).into();
            listed(Shape { ty, ..doubles(lengths) }, quantiles, rng)
        };
        add(format!("traps::ends_of_the_range::{name}"), vec![], Arc::new(make));
    }
    for (name, lengths) in TRAPS {
        for (program_name, program) in &PROGRAMS[..2] {
            let make = move |rng: &mut StdRng| listed(doubles(lengths.repeat(10)), *program, rng);
            add(format!("traps::{name}::{program_name}"), vec![], Arc::new(make));
        }
    }
    for (name, keys, groups, rows, strategies) in GROUPINGS {
        let case = move |aggregates: &'static [&'static str]| {
            Arc::new(move |rng: &mut StdRng| {
                let groups = grouped(keys, vec![rows; groups], rng);
                let columns = aggregates.iter().map(|name| groups.aggregate(&Aggregate::named(name, 0))).collect();
                Case::grouped(groups, columns)
            })
        };
        add(format!("partition::{name}"), strategies.to_vec(), case(&["median"]));
        add(format!("hash_aggregate::{name}"), strategies[..1].to_vec(), case(&["sum", "count", "max"]));
    }
    add("partition::wide_payload".into(), vec!["wide_payload"], Arc::new(wide_payload));
    // One long group makes its bucket too large for a warp.
    for (name, longest, strategy) in [("small_buckets", 9000, "small_buckets"), ("one_large_bucket", 20_000, "grid")] {
        let strategies = vec!["dense_keys", "partition_levels_3", strategy];
        add(format!("partition::{name}"), strategies, Arc::new(move |rng| scattered_ids(longest, rng)));
    }
    add("top_n".into(), vec!["top_n"], Arc::new(|rng| ordered(Some(100), rng)));
    add("full_sort".into(), vec![], Arc::new(|rng| ordered(None, rng)));
    trials
}

fn check(case: &Case, backend: Backend, strategies: &[&str]) {
    let outcome = case.check(&Setting::Optimised.session(backend), "optimised");
    let stages = outcome.profile().stages();
    assert!(stages.iter().all(|stage| stage.backend() == backend), "a stage of {} ran elsewhere", case.sql());
    let ran: Vec<_> = stages.iter().flat_map(|stage| stage.strategies()).collect();
    let missing = strategies.iter().filter(|strategy| backend == Backend::Gpu && !ran.contains(strategy));
    assert_eq!(missing.collect::<Vec<_>>(), [] as [&&str; 0], "strategies missing from {ran:?}");
    assert!(strategies.contains(&"small_buckets") || !ran.contains(&&"small_buckets"), "a large bucket got one warp");
}

fn doubles(lengths: Vec<usize>) -> Shape {
    Shape { ty: Type::Double, spread: Spread::Extreme, lengths, null_items: 0.1, null_lists: 0.0 }
}

fn listed(shape: Shape, program: Program, rng: &mut StdRng) -> Case {
    let table = Table::new(shape, rng);
    Case::of_each_row(program(&Lists::of(&table), &Spread::Narrow.draw(table.shape.ty, rng)), table.batches)
}

fn grouped(keys: Keys, lengths: Vec<usize>, rng: &mut StdRng) -> Groups {
    Groups::new(&Table::new(doubles(lengths), rng), keys, true, rng)
}

/// A window's SQL, and its result at a place among a partition's values.
type Window = (&'static str, fn(&[i32], usize) -> i32);

const FRAMES: [Window; 2] = [
    ("sum(v) OVER (PARTITION BY p ORDER BY id ROWS BETWEEN 37 PRECEDING AND 3 FOLLOWING)", |values, place| {
        by_rows(values, place).iter().sum()
    }),
    ("max(v) OVER (PARTITION BY p ORDER BY a RANGE 5 PRECEDING)", |values, place| {
        *by_pairs(values, place, 5).iter().max().unwrap()
    }),
];

const SLIDES: [Window; 2] = [
    ("mode(v) OVER (PARTITION BY p ORDER BY id ROWS BETWEEN 37 PRECEDING AND 3 FOLLOWING)", |values, place| {
        let frame = by_rows(values, place);
        *frame.iter().rev().max_by_key(|value| frame.iter().filter(|other| other == value).count()).unwrap()
    }),
    ("sum(DISTINCT v) OVER (PARTITION BY p ORDER BY a GROUPS 9 PRECEDING)", |values, place| {
        BTreeSet::from_iter(by_pairs(values, place, 9)).into_iter().sum()
    }),
];

fn by_rows(values: &[i32], place: usize) -> &[i32] {
    &values[place.saturating_sub(37)..values.len().min(place + 4)]
}

fn by_pairs(values: &[i32], place: usize, preceding: usize) -> &[i32] {
    &values[(place / 2).saturating_sub(preceding) * 2..values.len().min(place / 2 * 2 + 2)]
}

/// Partitions of these lengths, whose key `a` rises every second row.
fn framed(lengths: &[usize], windows: &[Window; 2], rng: &mut StdRng) -> Case {
    let (mut stored, mut framed): ([Vec<Value>; 4], [Vec<Value>; 2]) = Default::default();
    for (partition, len) in lengths.iter().copied().enumerate() {
        let values: Vec<i32> = (0..len).map(|_| rng.random_range(-20..20)).collect();
        for place in 0..len {
            let row = [stored[0].len(), partition, place / 2].map(|it| Value::Integer(it as i128));
            let row = row.into_iter().chain([Value::Double(values[place].into())]);
            stored.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
            let results = windows.map(|(_, result)| Value::Double(result(&values, place).into()));
            framed.iter_mut().zip(results).for_each(|(column, value)| column.push(value));
        }
    }
    let [id, p, a] = [0, 1, 2].map(|column| Type::INTEGER.array(&stored[column]));
    let table = batch([("id", id), ("p", p), ("a", a), ("v", Type::Double.array(&stored[3]))]);
    let columns =
        windows.iter().zip(framed).map(|((sql, _), values)| Column { sql: sql.to_string(), values, tolerance: 0.0 });
    Case { batches: vec![table], columns: columns.collect(), clauses: "ORDER BY id".into() }
}

/// Four different doubles travel with each row.
fn wide_payload(rng: &mut StdRng) -> Case {
    let groups = grouped(Keys::Integers(1), vec![50; 100], rng);
    let median = groups.aggregate(&Aggregate::named("median", 50));
    let scaled = |factor: u32| {
        let scale = |value: &Value| {
            if let Value::Double(value) = value { Value::Double(value * f64::from(factor)) } else { Value::Null }
        };
        Column {
            sql: format!("median(v * {factor})"),
            values: median.values.iter().map(scale).collect(),
            tolerance: 0.0,
        }
    };
    let columns = [2, 4, 8, 16].map(scaled).into();
    Case::grouped(groups, columns)
}

/// Over a million ids, of which every tenth has a few rows.
fn scattered_ids(longest: usize, rng: &mut StdRng) -> Case {
    let mut lengths: Vec<_> = (0..110_000).map(|_| rng.random_range(1..=5)).collect();
    lengths.extend([33, 300, longest]);
    lengths.shuffle(rng);
    let groups = grouped(Keys::Integers(10), lengths, rng);
    let median = groups.aggregate(&Aggregate::named("median", 50));
    Case::grouped(groups, vec![median])
}

/// The key `a` rises with the row, and breaks the ties among NaNs, zeros and NULLs.
fn ordered(limit: Option<usize>, rng: &mut StdRng) -> Case {
    let groups = Groups::new(&Table::new(doubles(vec![1; 50_000]), rng), Keys::Integers(1), false, rng);
    let v: Vec<_> = groups.members.rows.iter().flatten().flatten().cloned().collect();
    let order = Direction::DOWN.grade(&v);
    let column = |sql: &str, values: &[Value]| {
        let values = order.iter().skip(3).take(limit.unwrap_or(usize::MAX)).map(|row| values[*row].clone()).collect();
        Column { sql: sql.into(), values, tolerance: 0.0 }
    };
    let columns = vec![column("v", &v), column("a", &groups.keys[0].values)];
    let limit = limit.map(|limit| format!("LIMIT {limit}")).unwrap_or_default();
    Case { batches: groups.batches, columns, clauses: format!("ORDER BY v DESC, a {limit} OFFSET 3") }
}
