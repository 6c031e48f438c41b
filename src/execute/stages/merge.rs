//! Cuts a stage that reduces into one that gives each piece's states, and one that merges lists of those.

use segfuse_ir::{
    Builder, ColumnType, Error, Level, Nullable, Op, Output, Part, Program, Reducer, Reduction, Result, Sink, Stage,
    Value, position_or_push,
};
use segfuse_planner::states::{merge_states, states_of};

use super::copy;

/// The two halves of a total or a hash aggregate. Between them, the states are partitioned by their keys.
pub struct Merge {
    /// Gives the keys, then the states.
    pub partial: Stage,
    pub keys: usize,
    pub finish: Stage,
}

impl Merge {
    pub fn of(stage: &Stage) -> Result<Self> {
        let program = &stage.program;
        let totals = program.nodes().filter_map(|(value, node)| match node.op {
            Op::Total(reduction) => Some((value, reduction)),
            _ => None,
        });
        let (totals, mut reductions): (Vec<_>, Vec<_>) = totals.unzip();
        let keys = match &stage.sink {
            Sink::HashAggregate { keys, reductions: own } => {
                reductions.clone_from(own);
                &keys[..]
            }
            _ => &[],
        };
        let mut states = vec![];
        let mut column_of = |state| keys.len() + position_or_push(&mut states, state);
        let columns: Vec<Vec<_>> =
            reductions.iter().map(|it| states_of(*it).into_iter().map(&mut column_of).collect()).collect();
        let partial = partial(stage, keys, states)?;

        let mut lists = Lists::new(program, partial.output_types(), keys.len());
        let merged: Vec<_> =
            reductions.iter().zip(&columns).map(|(it, columns)| lists.merged(it.reducer, columns)).collect();
        let Lists { mut builder, all } = lists;
        let outputs = match &stage.sink {
            Sink::HashAggregate { .. } => {
                let results = merged.into_iter().map(|value| Output::Flat(Nullable { value, valid: all }));
                (0..keys.len()).map(Output::Carried).chain(results).collect()
            }
            Sink::Total(columns) => {
                let is_final = |value: Value| matches!(program[value].level, Level::Constant | Level::Total);
                let renamed = copy(program, is_final, totals.into_iter().zip(merged).collect(), &mut builder);
                let output =
                    |it: &Nullable| Output::Flat(Nullable { value: renamed[&it.value], valid: renamed[&it.valid] });
                columns.iter().map(output).collect()
            }
            _ => return Err(Error::internal("only reductions merge")),
        };
        Ok(Self { partial, keys: keys.len(), finish: builder.finish(all, Sink::Rows(outputs))? })
    }
}

fn partial(stage: &Stage, keys: &[Nullable], states: Vec<Reduction>) -> Result<Stage> {
    let mut builder = Builder::from(stage.program.clone());
    let valid = builder.bool(true);
    let sink = match keys {
        [] => Sink::Total(states.into_iter().map(|it| Nullable { value: builder.add(Op::Total(it)), valid }).collect()),
        _ => Sink::HashAggregate { keys: keys.to_vec(), reductions: states },
    };
    builder.finish(stage.keep, sink)
}

/// A program over keys and lists of states, all of one length in each row.
struct Lists {
    builder: Builder,
    all: Value,
}

impl Lists {
    fn new(original: &Program, mut columns: Vec<ColumnType>, keys: usize) -> Self {
        columns[keys..].iter_mut().for_each(|ty| *ty = ColumnType::List(ty.element()));
        let mut program = Program::default();
        (program.columns, program.faults) = (columns, original.faults.clone());
        (program.parameters, program.tables) = (original.parameters.clone(), original.tables.clone());
        let mut builder = Builder::from(program);
        Self { all: builder.bool(true), builder }
    }

    /// The result of `reducer`, whose [`states_of`] are in these columns.
    fn merged(&mut self, reducer: Reducer, columns: &[usize]) -> Value {
        let span = self.builder.add(Op::Span { column: columns[0] });
        let domain = self.builder.domain(span, span);
        let index = self.builder.add(Op::Position(domain));
        let read = |column: &usize| self.builder.add(Op::Element { column: *column, part: Part::Value, index });
        let states: Vec<_> = columns.iter().map(read).collect();
        merge_states(&mut self.builder, domain, reducer, &states)
    }
}
