//! Emits the glue of `partition.cuh`, `small_buckets.cuh` and `aggregate.cuh`. Their stages have one key, a dense `U32`
//! id that is never NULL, and their outputs are numbered without it.

use segfuse_ir::{Nullable, Program, Reducer, Reduction, Sink, Stage, Value};

use crate::expression::Writer;
use crate::source::{Argument, Code, Field, Module, Target, entry_point};
use crate::tuning::{
    PARTITION_BLOCK, PARTITION_ITEMS, PARTITION_PADDING_DIVISOR, PARTITION_TILE_BYTES, PLAIN_BLOCK, ROWS_IN_FLIGHT,
    SMALL_TEAM_BLOCK,
};

/// The most payload, validity included, that a partition moves with each row: two such rows for each thread fit any GPU.
pub const MAX_PAYLOAD_BYTES: usize = 24;

/// Entries: count a level's buckets; scatter its rows.
pub fn partition_module(stage: &Stage, target: Target) -> Module {
    let (writer, row_bytes) = partition_glue(stage);
    let tile_bytes = PARTITION_TILE_BYTES.min(target.dynamic_shared_bytes());
    let items = (tile_bytes / PARTITION_BLOCK / row_bytes).clamp(1, PARTITION_ITEMS);
    let mut head = Code::default();
    head.lines([&format!("static constexpr int ITEMS = {items};"), "", "Level level;"]);
    Module {
        rows_per_block: items * PARTITION_BLOCK,
        shared_bytes: items * PARTITION_BLOCK * row_bytes,
        record_bytes: row_bytes,
        ..writer.into_module(stage, "partition.cuh", &head, PARTITION_BLOCK, ["count_buckets", "scatter_rows"])
    }
}

/// Entries: count each bucket's groups; place them and their rows.
pub fn small_buckets_module(stage: &Stage) -> Module {
    let (writer, _) = partition_glue(stage);
    let mut head = Code::default();
    head.line("SmallBuckets level;");
    Module {
        rows_per_block: SMALL_TEAM_BLOCK / 32,
        ..writer.into_module(stage, "small_buckets.cuh", &head, SMALL_TEAM_BLOCK, ["count_groups", "place_groups"])
    }
}

/// Defines a partition's row, and how it is read and written. Also gives its size.
fn partition_glue(stage: &Stage) -> (Writer<'_>, usize) {
    let Sink::Partition { keys, payloads } = &stage.sink else { unreachable!("the stage is a partition") };
    let (program, id) = (&stage.program, keys[0].value);
    let mut writer = Writer::new(program);
    let stored = |(number, payload): (usize, &Nullable)| {
        writer
            .stored(*payload, Field::ItemValid)
            .into_iter()
            .map(move |(field, value)| (Argument::Output(number, field), value))
    };
    let mut fields: Vec<_> = payloads.iter().enumerate().flat_map(stored).collect();
    fields.sort_by_key(|(_, value)| program[*value].ty.bytes());
    let sizes: Vec<_> = [4].into_iter().chain(fields.iter().map(|(_, value)| program[*value].ty.bytes())).collect();
    let (field_alignment, row_bytes) = row_layout(&sizes);
    // The widest loads and stores that can move a row.
    let alignment = 1 << row_bytes.trailing_zeros().min(4);

    writer.code.lines(["".into(), format!("struct alignas({alignment}) Row {{"), "u32 id;".into()]);
    for (output, value) in &fields {
        let (ty, name) = (program[*value].ty, output.name());
        writer.code.line(if ty.bytes() > field_alignment {
            format!("InWords<{ty}> {name};")
        } else {
            format!("{ty} {name};")
        });
    }
    writer.code.lines(["};".into(), format!("static_assert(sizeof(Row) == {row_bytes});")]);
    writer.open_read("Row");
    let row: Vec<_> =
        [id].into_iter().chain(fields.iter().map(|(_, value)| *value)).map(|value| writer.name(value)).collect();
    writer.code.line(format!("return {{bool({}), {{{}}}}};", writer.both("inside", stage.keep), row.join(", ")));
    writer.code.lines(["}", "", "INLINE void write(i64 place, const Row& row) const {"]);
    for (output, _) in fields {
        let output = writer.argument(output);
        writer.code.line(format!("{output}[place] = row.{output};"));
    }
    writer.code.line("}");
    (writer, row_bytes)
}

/// The most that a field of a partition's row is aligned to, and the row's size.
fn row_layout(field_sizes: &[usize]) -> (usize, usize) {
    let bytes = |most: usize| struct_bytes(field_sizes.iter().map(|bytes| (*bytes, most.min(*bytes))));
    let (tight, padded) = (bytes(4), bytes(16));
    if (padded - tight) * PARTITION_PADDING_DIVISOR >= padded { (4, tight) } else { (16, padded) }
}

/// Entries: clear the states; accumulate the rows; write the results.
pub fn aggregate_module(stage: &Stage, id: Value, reductions: &[Reduction]) -> Module {
    let mut writer = Writer::new(&stage.program);
    let name = |number: usize| format!("state{number}");
    let fields: Vec<_> =
        reductions.iter().enumerate().map(|(number, r)| (writer.accumulator(r, "i64"), name(number))).collect();
    let bytes = state_bytes(&stage.program, reductions);

    writer.code.line("");
    writer.code.accumulators("States", &fields);
    writer.code.line(format!("static_assert(sizeof(States) == {bytes});"));
    writer.open_read("Entry<States>");
    writer.code.line("States states;");
    for (number, reduction) in reductions.iter().enumerate() {
        writer.accumulate(&format!("states.{}", name(number)), reduction, "inside");
    }
    writer.code.line(format!(
        "return {{bool({}), {{{}, states}}}};",
        writer.both("inside", stage.keep),
        writer.name(id)
    ));
    writer.code.lines(["}", "", "INLINE void write(i64 group, const States& states) const {"]);
    for number in 0..reductions.len() {
        let output = writer.argument(Argument::Output(number, Field::Values));
        writer.code.line(format!("{output}[group] = states.{}.result();", name(number)));
    }
    writer.code.line("}");

    let mut head = Code::default();
    head.line("AggregateTable table;");
    Module {
        rows_per_block: PLAIN_BLOCK * ROWS_IN_FLIGHT,
        record_bytes: bytes,
        ..writer.into_module(
            stage,
            "aggregate.cuh",
            &head,
            PLAIN_BLOCK,
            ["clear_states", "accumulate", "write_results"],
        )
    }
}

/// The size of one group's accumulators.
pub fn state_bytes(program: &Program, reductions: &[Reduction]) -> usize {
    struct_bytes(reductions.iter().map(|reduction| {
        let result = reduction.reducer.result(program[reduction.value].ty).bytes().max(4);
        (if matches!(reduction.reducer, Reducer::CoMoment(_)) { 6 * result } else { result }, result)
    }))
}

impl Writer<'_> {
    /// Opens the function that reads one input row, and defines the whole program in it.
    fn open_read(&mut self, result: &str) {
        self.code.lines(["", &format!("INLINE Kept<{result}> read(i64 row, bool inside, Fault& fault) const {{")]);
        self.define_spans();
        self.program.nodes().for_each(|(value, _)| self.define(value));
    }

    /// A module with a kernel for each of the `skeletons`, which overloads the skeleton's name.
    fn into_module<const N: usize>(
        self,
        stage: &Stage,
        file: &str,
        head: &Code,
        block: usize,
        skeletons: [&'static str; N],
    ) -> Module {
        let (mut source, arguments) = self.finish(file, head, &stage.output_types()[1..]);
        for name in skeletons {
            source += &entry_point(name, "Program", &format!("{block}, 2"), &format!("{name}<Program>(*arguments)"));
        }
        Module { source, entries: skeletons.into(), arguments, block, ..Module::default() }
    }
}

/// The size that C++ gives a struct of fields with these sizes and alignments.
fn struct_bytes(fields: impl Iterator<Item = (usize, usize)>) -> usize {
    let (end, alignment) = fields.fold((0_usize, 1), |(end, widest), (bytes, alignment)| {
        (end.next_multiple_of(alignment) + bytes, alignment.max(widest))
    });
    end.max(1).next_multiple_of(alignment)
}
