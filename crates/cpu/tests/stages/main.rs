//! Checks the backend against a naive evaluator: on random stages, and on stages that provoke each strategy.

mod frames;
mod generate;
mod joins;
mod naive;
mod scalar;
mod strategies;
mod table;

use rand::prelude::*;
use segfuse_ir::{ColumnType, Context, ErrorKind, Sink};

use crate::generate::Generator;
use crate::naive::Case;

/// Asserts that the backend agrees with the naive evaluator, and returns the strategies that it chose.
fn check(rng: &mut StdRng, case: &Case) -> Vec<&'static str> {
    let (Case { stage, parameters, tables, rows }, context) = (case, Context::default());
    let tables = tables.iter().zip(&stage.program.tables);
    let tables = tables.map(|(cells, ty)| table::to_array(rng, ColumnType::Flat(*ty), &Vec::from_iter(cells)));
    let (tables, input) = (tables.collect::<Vec<_>>(), table::to_chunks(rng, &stage.program.columns, rows));
    match (segfuse_cpu::run(stage, parameters, &tables, &input, &context), naive::run(case)) {
        (Ok(chunks), Some(expected)) => {
            let mut found = table::from_chunks(&stage.output_types(), &chunks);
            if let Sink::Partition { keys, .. } | Sink::HashAggregate { keys, .. } = &stage.sink {
                found.sort_by(|a, b| table::compare_keys(&a[..keys.len()], &b[..keys.len()]));
            }
            assert_eq!(table::difference(&found, &expected), None, "in\n{stage}");
        }
        (Err(error), None) => assert_eq!(error.kind(), ErrorKind::Compute, "{error} in\n{stage}"),
        (found, _) => panic!("only one side failed: {:?} in\n{stage}", found.err()),
    }
    context.take_strategies()
}

fn check_random(seeds: std::ops::Range<u64>, has_domains: bool, lengths: impl Fn(&mut StdRng) -> Vec<usize>) {
    for seed in seeds {
        let mut generator = Generator::new(seed, has_domains);
        let lengths = lengths(&mut generator.rng);
        let case = generator.case(&lengths);
        println!("seed {seed}:\n{}", case.stage);
        check(&mut generator.rng, &case);
    }
}

fn few_short_lists(rng: &mut StdRng) -> Vec<usize> {
    let lengths = [0..1, 0..4, 4..5, 0..70].choose(rng).unwrap().clone();
    (0..rng.random_range(0..40)).map(|_| rng.random_range(lengths.clone())).collect()
}

#[test]
fn random_list_programs() {
    check_random(0..1000, true, few_short_lists);
}

#[test]
fn random_flat_programs() {
    check_random(0..600, false, few_short_lists);
}

#[test]
fn random_list_programs_over_many_tiles() {
    check_random(0..12, true, |_| vec![3, 0, 6000, 7000, 17_000, 2]);
}

#[test]
fn random_flat_programs_over_many_runs() {
    check_random(0..6, false, |_| vec![1; 35_000]);
}
