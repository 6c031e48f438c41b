//! Stages derived from a planned one, which together give its result from input that comes in pieces.

mod merge;

use std::collections::HashMap;

use segfuse_ir::{
    Binary, Builder, ColumnType, DomainId, Elements, Nullable, Op, Output, Part, Program, Result, Sink, Stage, Type,
    Value,
};

pub(super) use self::merge::Merge;

/// Whether `stage` reads the positions of its rows.
pub(super) fn numbers_rows(stage: &Stage) -> bool {
    stage.program.nodes().any(|(_, node)| node.op == Op::Row)
}

/// `stage` with one more parameter, the number of its first row.
pub(super) fn counting_on(stage: &Stage) -> Result<Stage> {
    let (program, mut builder) = (&stage.program, Builder::from(stage.program.clone()));
    let (first, row) = (builder.parameter(Type::I64), builder.add(Op::Row));
    let renamed = HashMap::from([(row, builder.binary(Binary::Add, row, first))]);
    let renamed = copy(program, |_| true, renamed, &mut builder);
    let mut sink = stage.sink.clone();
    let (values, domains) = sink.reads_mut();
    values.into_iter().for_each(|value| *value = renamed[value]);
    domains.into_iter().for_each(|domain| rename_domain(program, &renamed, domain, &mut builder));
    builder.finish(renamed[&stage.keep], sink)
}

/// The elements that `stage` makes rows of, if it reads no list and each follows from its position alone.
pub(super) fn generated(stage: &Stage) -> Option<Elements> {
    let (Sink::Unnest { over, .. }, program) = (&stage.sink, &stage.program) else { return None };
    let is_flat = program.columns.iter().all(|ty| matches!(ty, ColumnType::Flat(_)));
    let is_pointwise =
        program.nodes().all(|(_, node)| node.op.domain().is_none() || node.op == Op::Position(over.domain));
    (is_flat && is_pointwise).then_some(*over)
}

/// How many elements each row has, kept or not.
pub(super) fn lengths(stage: &Stage, over: Elements) -> Result<Stage> {
    // An unnest's `keep` is always true.
    rows_of(stage, [Output::Flat(Nullable { value: stage.program[over.domain].len, valid: stage.keep })])
}

/// `stage` for some of the elements that it has [`generated`]. Two more columns give the first and their count.
pub(super) fn stretch(stage: &Stage, over: Elements) -> Result<Stage> {
    let mut program = stage.program.clone();
    let width = program.columns.len();
    program.columns.extend([ColumnType::Flat(Type::I64); 2]);
    let mut builder = Builder::from(program);
    let [first, count] = [width, width + 1].map(|column| read(&mut builder, column).value);
    let domain = builder.domain(count, count);
    let [old, new] = [over.domain, domain].map(|domain| builder.add(Op::Position(domain)));
    let renamed = HashMap::from([(old, builder.binary(Binary::Add, new, first))]);
    let renamed = copy(&stage.program, |_| true, renamed, &mut builder);
    let mut sink = stage.sink.clone();
    let (values, domains) = sink.reads_mut();
    values.into_iter().for_each(|value| *value = renamed[value]);
    domains.into_iter().for_each(|old| *old = domain);
    builder.finish(renamed[&stage.keep], sink)
}

/// The program of `stage`, with a sink that has these columns of each kept row.
pub(super) fn rows_of(stage: &Stage, columns: impl IntoIterator<Item = Output>) -> Result<Stage> {
    Builder::from(stage.program.clone()).finish(stage.keep, Sink::Rows(columns.into_iter().collect()))
}

/// Groups the rows by their first `keys` columns, and makes lists of the others.
pub(super) fn partition(types: &[ColumnType], keys: usize) -> Result<Stage> {
    let mut builder = Builder::new(types.to_vec());
    let mut columns: Vec<_> = (0..types.len()).map(|column| read(&mut builder, column)).collect();
    let (all, payloads) = (builder.bool(true), columns.split_off(keys));
    for Nullable { value, valid } in &mut columns {
        let zero = builder.integer(builder[*value].ty, 0);
        *value = builder.choose(*valid, *value, zero);
    }
    builder.finish(all, Sink::Partition { keys: columns, payloads })
}

/// Sorts the rows by their first `keys` columns, and gives the first `limit` with their columns from `first_column` on.
pub(super) fn sort(types: &[ColumnType], keys: usize, first_column: usize, limit: Option<u64>) -> Result<Stage> {
    let mut builder = Builder::new(types.to_vec());
    let (all, keys) = (builder.bool(true), (0..keys).map(|column| read(&mut builder, column).value).collect());
    builder.finish(all, Sink::Sort { keys, columns: (first_column..types.len()).collect(), offset: 0, limit })
}

fn read(builder: &mut Builder, column: usize) -> Nullable {
    let [value, valid] = [Part::Value, Part::Valid].map(|part| builder.add(Op::Column { column, part }));
    Nullable { value, valid }
}

/// Adds to `builder` the `wanted` instructions of `program`, but for those that are `renamed` already. Gives the new
/// name of each.
fn copy(
    program: &Program,
    wanted: impl Fn(Value) -> bool,
    mut renamed: HashMap<Value, Value>,
    builder: &mut Builder,
) -> HashMap<Value, Value> {
    for (value, node) in program.nodes() {
        if wanted(value) && !renamed.contains_key(&value) {
            let mut op = node.op.clone();
            op.operands_mut().into_iter().for_each(|operand| *operand = renamed[operand]);
            op.domain_mut().into_iter().for_each(|domain| rename_domain(program, &renamed, domain, builder));
            renamed.insert(value, builder.add(op));
        }
    }
    renamed
}

fn rename_domain(program: &Program, renamed: &HashMap<Value, Value>, domain: &mut DomainId, builder: &mut Builder) {
    *domain = builder.domain(renamed[&program[*domain].len], renamed[&program[*domain].bound]);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::Int64Array;
    use segfuse_cpu::{KeyColumns, Route};
    use segfuse_ir::{Chunk, Context};

    use super::*;

    #[test]
    fn what_lies_under_null_keys_does_not_part_them() {
        let nulls = Int64Array::new((0..100).collect(), Some(vec![false; 100].into()));
        let (input, types) = ([Chunk { rows: 100, columns: vec![Arc::new(nulls)] }], [ColumnType::Flat(Type::I64)]);
        let (context, keys) = (Context::default(), KeyColumns::new(&types, &[0]).unwrap());
        assert_eq!(keys.deal(&input, &Route::Hash { round: 0 }, &context).unwrap().into_iter().flatten().count(), 1);
        let groups = segfuse_cpu::run(&partition(&types, 1).unwrap(), &[], &[], &input, &context).unwrap();
        assert_eq!(groups.iter().map(|chunk| chunk.rows).sum::<usize>(), 1);
    }
}
