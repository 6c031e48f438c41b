//! Cuts a stage that reduces into one that gives each piece's states, and one that merges lists of those.

use segfuse_ir::{
    Binary, Builder, ColumnType, DomainId, Error, Level, Nullable, Op, Output, Part, Program, Reducer, Reduction,
    Result, Sink, Stage, Type, Value, position_or_push,
};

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

/// What must be known of a piece. A co-moment needs the count, and for each side what gives its mean.
fn states_of(reduction: Reduction) -> Vec<Reduction> {
    let Reducer::CoMoment(other) = reduction.reducer else { return vec![reduction] };
    let of =
        |value| [Reducer::Sum, Reducer::Min, Reducer::Max].map(|reducer| Reduction { reducer, value, ..reduction });
    [reduction, Reduction::count(reduction.mask)].into_iter().chain(of(reduction.value)).chain(of(other)).collect()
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
        match reducer {
            Reducer::Count => {
                let sum = self.reduce(domain, Reducer::Sum, states[0], self.all);
                self.builder.cast(Type::I64, sum)
            }
            Reducer::CoMoment(_) => self.co_moment(domain, &states),
            _ => self.reduce(domain, reducer, states[0], self.all),
        }
    }

    /// The pieces' own moments, and those of their means about the overall mean.
    fn co_moment(&mut self, domain: DomainId, states: &[Value]) -> Value {
        let (count, has_rows) = (self.builder.cast(Type::F64, states[1]), self.builder.cast(Type::Bool, states[1]));
        let total = self.reduce(domain, Reducer::Sum, count, has_rows);
        let between = states[2..].chunks(3).fold(count, |product, side| {
            let overall = [(Reducer::Sum, side[0]), (Reducer::Min, side[1]), (Reducer::Max, side[2])];
            let overall = overall.map(|(reducer, value)| self.reduce(domain, reducer, value, has_rows));
            let (own, overall) = (self.mean(side, count), self.mean(&overall, total));
            let distance = self.builder.binary(Binary::Sub, own, overall);
            self.builder.binary(Binary::Mul, product, distance)
        });
        let moment = self.builder.binary(Binary::Add, states[0], between);
        self.reduce(domain, Reducer::Sum, moment, has_rows)
    }

    /// From a sum, a least and a greatest value. Clamping makes the mean of equal values exact, and their moment zero.
    fn mean(&mut self, side: &[Value], count: Value) -> Value {
        let mean = self.builder.binary(Binary::Div, side[0], count);
        let mean = self.builder.binary(Binary::Max, mean, side[1]);
        self.builder.binary(Binary::Min, mean, side[2])
    }

    fn reduce(&mut self, domain: DomainId, reducer: Reducer, value: Value, mask: Value) -> Value {
        self.builder.add(Op::Reduce(domain, Reduction { reducer, value, mask }))
    }
}
