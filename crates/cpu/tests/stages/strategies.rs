//! Inputs that provoke each strategy, the limits, and what must not depend on timing.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, FixedSizeListArray, Float64Array};
use arrow::datatypes::{DataType, Decimal128Type, Field};
use rand::prelude::*;
use segfuse_ir::*;

use crate::check;
use crate::naive::Case;
use crate::table::{Cell, Row};

fn long(value: i128) -> Scalar {
    Scalar::integer(Type::I64, value)
}

fn strategies(stage: Result<Stage>, rows: Vec<Row>) -> Vec<&'static str> {
    check(&mut StdRng::seed_from_u64(1), &Case { stage: stage.unwrap(), parameters: vec![], tables: vec![], rows })
}

/// Runs a sink, made from a key column and the row number, over rows with these keys.
fn keyed(
    keys: impl Iterator<Item = i128>,
    sink: impl Fn(&mut Builder, Nullable, Nullable) -> Sink,
) -> Vec<&'static str> {
    let mut builder = Builder::new(vec![ColumnType::Flat(Type::I64)]);
    let valid = builder.bool(true);
    let [key, row] =
        [Op::Column { column: 0, part: Part::Value }, Op::Row].map(|op| Nullable { value: builder.add(op), valid });
    let sink = sink(&mut builder, key, row);
    strategies(builder.finish(valid, sink), keys.map(|key| vec![Cell::flat(long(key), true)]).collect())
}

/// `rows` keys in no order, of `distinct` values that are `gap` apart.
fn keys(rows: i128, distinct: i128, gap: i128) -> impl Iterator<Item = i128> {
    (0..rows).map(move |row| (row * 7919 % distinct - 5) * gap)
}

#[test]
fn partitions() {
    let sink = |_: &mut Builder, key, row| Sink::Partition { keys: vec![key], payloads: vec![row] };
    assert_eq!(keyed(keys(70_000, 100, 1), sink), ["direct partition"]);
    assert_eq!(keyed(keys(70_000, 5000, 3), sink), ["dense partition"]);
    assert_eq!(keyed(keys(70_000, 60_000, 4), sink), ["dense partition"]);
    assert_eq!(keyed(keys(70_000, 2, 1 << 40), sink), ["hashed partition"]);
    assert_eq!(keyed(keys(70_000, 5000, 1 << 40), sink), ["hashed partition"]);
}

#[test]
fn aggregates() {
    let sink = |_: &mut Builder, key, Nullable { value, valid }| Sink::HashAggregate {
        keys: vec![key],
        reductions: vec![Reduction { reducer: Reducer::Sum, value, mask: valid }],
    };
    assert_eq!(keyed(keys(140_000, 100, 3), sink), ["dense tables"]);
    assert_eq!(keyed(keys(140_000, 100, 1 << 40), sink), ["hash tables"]);
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    assert_eq!(one_thread.install(|| keyed(keys(140_000, 139_000, 1), sink)), ["dense buckets"]);
    assert_eq!(one_thread.install(|| keyed(keys(140_000, 139_000, 1 << 40), sink)), ["hashed buckets"]);
}

#[test]
fn sorts() {
    let sink = |limit| {
        move |builder: &mut Builder, key: Nullable, _| Sink::Sort {
            keys: vec![builder.unary(Unary::OrderKey, key.value)],
            columns: vec![0],
            offset: 3,
            limit,
        }
    };
    assert_eq!(keyed(keys(140_000, 50_000, 1), sink(None)), ["full sort"]);
    assert_eq!(keyed(keys(140_000, 50_000, 1 << 40), sink(None)), ["full sort"]);
    assert_eq!(keyed((0..140_000).rev(), sink(Some(10))), ["top rows"]);
    assert_eq!(keyed(keys(140_000, 2, 1), sink(Some(10))), ["top rows"]);
}

/// Selects at the first, middle and last rank of one list.
fn select(values: impl Iterator<Item = i128>) -> Vec<&'static str> {
    let items: Vec<_> = values.map(|value| (long(value), true)).collect();
    let mut builder = Builder::new(vec![ColumnType::List(Type::I64)]);
    let (valid, span) = (builder.bool(true), builder.add(Op::Span { column: 0 }));
    let domain = builder.domain(span, span);
    let index = builder.add(Op::Position(domain));
    let value = builder.add(Op::Element { column: 0, part: Part::Value, index });
    let ranking = builder.add(Op::Ranking { over: Elements { domain, mask: valid }, value });
    let mut columns = Vec::new();
    for rank in [0, items.len() / 2, items.len() - 1].map(|rank| builder.integer(Type::I64, rank as i128)) {
        let selects = [false, true].map(|next| builder.add(Op::Select { ranking, rank, next }));
        columns.extend(selects.map(|value| Output::Flat(Nullable { value, valid })));
    }
    strategies(builder.finish(valid, Sink::Rows(columns)), vec![vec![Cell { valid: true, items }]])
}

#[test]
fn selects() {
    const LEN: i128 = 300_000;
    assert_eq!(select(keys(1000, 1000, 1)), ["short segments"]);
    assert_eq!(select(keys(20_000, 20_000, 1)), ["long segments"]);
    assert_eq!(select(keys(LEN, LEN, 1)), ["long segments", "sampled select"]);
    assert_eq!(select(keys(LEN, 3, 1)), ["long segments", "sampled select"]);
    // The sample takes every 19th value, so it misleads in both directions.
    for sign in [-1, 1] {
        assert!(select((0..LEN).map(|at| sign * if at % 19 == 0 { at + LEN } else { at })).contains(&"sampled select"));
    }
}

/// Sums the positions of a domain of `len` in each of `rows` rows.
fn sum_of_range(rows: usize, len: i128, context: &Context) -> Result<Vec<Chunk>> {
    let mut builder = Builder::new(vec![]);
    let (valid, len) = (builder.bool(true), builder.integer(Type::I64, len));
    let domain = builder.domain(len, len);
    let value = builder.add(Op::Position(domain));
    let value = builder.add(Op::Reduce(domain, Reduction { reducer: Reducer::Sum, value, mask: valid }));
    let stage = builder.finish(valid, Sink::Rows(vec![Output::Flat(Nullable { value, valid })]))?;
    segfuse_cpu::run(&stage, &[], &[], &[Chunk { rows, columns: vec![] }], context)
}

#[test]
fn huge_domains_are_refused() {
    for (rows, len) in [(1, 10_i128.pow(15)), (3, i64::MAX.into()), (10_000, 1 << 31)] {
        assert_eq!(sum_of_range(rows, len, &Context::default()).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn a_list_repeated_past_all_memory_is_refused() {
    let mut builder = Builder::new(vec![ColumnType::List(Type::F64)]);
    let (mask, span) = (builder.bool(true), builder.add(Op::Span { column: 0 }));
    let over = Elements { domain: builder.domain(span, span), mask };
    let stage = builder.finish(mask, Sink::Unnest { over, columns: vec![Output::Carried(0)] }).unwrap();
    let items = Arc::new(Float64Array::from(vec![0.0; 6_000_000]));
    let list =
        FixedSizeListArray::new(Arc::new(Field::new_list_field(DataType::Float64, false)), 6_000_000, items, None);
    let input = [Chunk { rows: 1, columns: vec![Arc::new(list)] }];
    assert_eq!(segfuse_cpu::run(&stage, &[], &[], &input, &Context::default()).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_cancelled_query_stops() {
    let context = Context::default();
    context.cancel();
    assert_eq!(sum_of_range(1, 5, &context).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn rows_that_generate_lists_are_spread_over_runs() {
    let context = Context::default();
    let chunks = sum_of_range(10, 10_000, &context).unwrap();
    assert_eq!(chunks[0].columns[0].as_primitive::<Decimal128Type>().values(), &[49_995_000; 10]);
    assert_eq!(context.take_strategies(), ["short segments"]);
}

/// Runs a sink, made from the only column, over 300,000 doubles of many magnitudes.
fn over_doubles(threads: usize, sink: impl Fn(&mut Builder, Nullable) -> Sink) -> (ArrayRef, Result<Vec<Chunk>>) {
    let column: ArrayRef = Arc::new(Float64Array::from_iter_values((1..=300_000).map(|n| f64::from(n).tan())));
    let mut builder = Builder::new(vec![ColumnType::Flat(Type::F64)]);
    let (value, valid) = (builder.add(Op::Column { column: 0, part: Part::Value }), builder.bool(true));
    let sink = sink(&mut builder, Nullable { value, valid });
    let (stage, input) =
        (builder.finish(valid, sink).unwrap(), [Chunk { rows: column.len(), columns: vec![column.clone()] }]);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    (column, pool.install(|| segfuse_cpu::run(&stage, &[], &[], &input, &Context::default())))
}

#[test]
fn a_float_total_has_the_same_bits_on_any_threads() {
    let sum = |builder: &mut Builder, Nullable { value, valid }| {
        let value = builder.add(Op::Total(Reduction { reducer: Reducer::Sum, value, mask: valid }));
        Sink::Total(vec![Nullable { value, valid }])
    };
    let [one, many] = [1, 5].map(|threads| over_doubles(threads, sum).1.unwrap().remove(0).columns);
    assert_eq!(one, many);
}

#[test]
fn the_earliest_failure_is_reported() {
    let failing = |builder: &mut Builder, mut column: Nullable| {
        for (first_row, message) in [(140_000, "late"), (120_000, "early")] {
            let (row, first_row) = (builder.add(Op::Row), builder.integer(Type::I64, first_row));
            let failed = builder.binary(Binary::Le, first_row, row);
            column.value = builder.check(column.value, failed, Error::new(ErrorKind::Compute, message));
        }
        Sink::Rows(vec![Output::Flat(column)])
    };
    assert_eq!(over_doubles(5, failing).1.unwrap_err().message(), "early");
}

#[test]
fn a_whole_column_becomes_a_list_without_a_copy() {
    let (column, chunks) = over_doubles(1, |_, column| Sink::Partition { keys: vec![], payloads: vec![column] });
    assert!(Arc::ptr_eq(chunks.unwrap()[0].columns[0].as_list::<i64>().values(), &column));
}
