//! Seeded random chains of list and group operations, windows and joins, checked against a naive evaluator.

mod data;
mod groups;
mod joins;
mod lists;
mod naive;
pub mod size_classes;
mod windows;

use libtest_mimic::Trial;
use rand::prelude::*;
use segfuse::arrow::array::RecordBatch;
use segfuse::{Backend, Outcome, Session};

use self::data::{Shape, Table};
use self::groups::{Groups, Keys};
use self::lists::{Column, Lists};
use crate::support::{BACKENDS, Setting, Value, on_backend, rows_of};

/// A query on the table `t`, and what it must give.
struct Case {
    batches: Vec<RecordBatch>,
    columns: Vec<Column>,
    clauses: String,
}

/// `SEGFUSE_TEST_SEEDS` asks for another number of seeds. The GPU has fewer, since it compiles each chain.
pub fn trials() -> Vec<Trial> {
    let asked = std::env::var("SEGFUSE_TEST_SEEDS").ok().map(|seeds| seeds.parse().expect("a number of seeds"));
    let kinds = [
        ("lists", random_lists as fn(&mut StdRng) -> Case),
        ("groups", random_groups),
        ("windows", windows::random_case),
        ("joins", joins::random_case),
    ];
    let mut trials = vec![];
    for backend in BACKENDS {
        let (seeds, per_trial) = if backend == Backend::Gpu { (30, 1) } else { (300, 20) };
        let seeds: Vec<u64> = (0..asked.unwrap_or(seeds)).collect();
        for (name, make) in kinds {
            for seeds in seeds.chunks(per_trial).map(<[u64]>::to_vec) {
                trials.push(on_backend(backend, &format!("property::{name}::from_seed_{}", seeds[0]), move || {
                    for seed in seeds {
                        let case = make(&mut StdRng::seed_from_u64(seed));
                        for setting in Setting::all(backend) {
                            case.check(&setting.session(backend), &format!("seed {seed}, {}", setting.name()));
                        }
                    }
                }));
            }
        }
    }
    trials
}

fn random_lists(rng: &mut StdRng) -> Case {
    let table = Table::new(Shape::random(rng), rng);
    let chain =
        |lists, steps, rng: &mut StdRng| (0..steps).fold(lists, |lists: Lists, _| lists.random_step(Some(&table), rng));
    // The columns share their first steps, as real queries do.
    let stem = chain(Lists::of(&table), rng.random_range(0..3), rng);
    if rng.random_bool(0.1) {
        return Case::of_each_row(vec![chain(stem, 1, rng).unnested()], table.batches);
    }
    let mut columns: Vec<_> =
        (0..2).map(|_| chain(stem.clone(), rng.random_range(0..3), rng).random_ending(rng)).collect();
    let filtered = rng.random_bool(0.3);
    for column in columns.iter_mut().filter(|_| filtered) {
        column.values =
            column.values.drain(..).zip(&table.k).filter(|(_, k)| **k > 0).map(|(value, _)| value).collect();
    }
    Case { batches: table.batches, columns, clauses: if filtered { "WHERE k > 0" } else { "" }.into() }
}

fn random_groups(rng: &mut StdRng) -> Case {
    let table = Table::new(Shape::random(rng), rng);
    let groups = Groups::new(&table, Keys::random(rng), rng.random_bool(0.8), rng);
    let columns = (0..rng.random_range(1..4)).map(|_| groups.random_column(rng)).collect();
    Case::grouped(groups, columns)
}

impl Case {
    fn of_each_row(columns: Vec<Column>, batches: Vec<RecordBatch>) -> Self {
        Self { batches, columns, clauses: String::new() }
    }

    fn grouped(groups: Groups, columns: Vec<Column>) -> Self {
        let clauses = groups.clauses();
        Self { batches: groups.batches, columns: groups.keys.into_iter().chain(columns).collect(), clauses }
    }

    fn sql(&self) -> String {
        let items: Vec<_> = self.columns.iter().map(|column| column.sql.as_str()).collect();
        format!("SELECT {} FROM t {}", items.join(", "), self.clauses)
    }

    fn check(&self, session: &Session, label: &str) -> Outcome {
        let context = format!("{label}: {}\non {}", self.sql(), self.batches[0].schema());
        session.register("t", self.batches.clone()).unwrap();
        let outcome = session.execute(&self.sql()).unwrap_or_else(|error| panic!("{context}\n{error}"));
        let rows = rows_of(outcome.batches());
        assert_eq!(rows.len(), self.columns[0].values.len(), "{context}\nthe number of rows");
        for (index, column) in self.columns.iter().enumerate() {
            for (row, (expected, found)) in column.values.iter().zip(rows.iter().map(|row| &row[index])).enumerate() {
                let same = naive::same(expected, found, column.tolerance);
                assert!(same, "{context}\nrow {row} of {}: {}", column.sql, difference(expected, found));
            }
        }
        outcome
    }
}

fn difference(expected: &Value, found: &Value) -> String {
    let (Value::List(expected), Value::List(found)) = (expected, found) else {
        return format!("expected {:.200}, found {:.200}", format!("{expected:?}"), format!("{found:?}"));
    };
    let at = expected.iter().zip(found).take_while(|(a, b)| naive::same(a, b, 0.0)).count();
    let show =
        |list: &[Value]| format!("{} elements, from {at} on {:?}", list.len(), &list[at..list.len().min(at + 4)]);
    format!("expected {}; found {}", show(expected), show(found))
}
