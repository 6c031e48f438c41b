//! How a reduction is made of those of the pieces of its input.

use segfuse_ir::{Binary, Builder, DomainId, Op, Reducer, Reduction, Type, Value};

/// What must be known of a piece. A co-moment needs the count, and for each side what gives its mean.
pub fn states_of(reduction: Reduction) -> Vec<Reduction> {
    let Reducer::CoMoment(other) = reduction.reducer else { return vec![reduction] };
    let of =
        |value| [Reducer::Sum, Reducer::Min, Reducer::Max].map(|reducer| Reduction { reducer, value, ..reduction });
    [reduction, Reduction::count(reduction.mask)].into_iter().chain(of(reduction.value)).chain(of(other)).collect()
}

/// The result of `reducer`, from its [`states_of`] in each piece. The pieces are the elements of `domain`.
pub fn merge_states(builder: &mut Builder, domain: DomainId, reducer: Reducer, states: &[Value]) -> Value {
    let (all, mut pieces) = (builder.bool(true), Pieces { builder, domain });
    match reducer {
        Reducer::Count => {
            let sum = pieces.reduce(Reducer::Sum, states[0], all);
            builder.cast(Type::I64, sum)
        }
        Reducer::CoMoment(_) => pieces.co_moment(states),
        _ => pieces.reduce(reducer, states[0], all),
    }
}

struct Pieces<'a> {
    builder: &'a mut Builder,
    domain: DomainId,
}

impl Pieces<'_> {
    /// The pieces' own moments, and those of their means about the overall mean.
    fn co_moment(&mut self, states: &[Value]) -> Value {
        let (count, has_rows) = (self.builder.cast(Type::F64, states[1]), self.builder.cast(Type::Bool, states[1]));
        let total = self.reduce(Reducer::Sum, count, has_rows);
        let between = states[2..].chunks(3).fold(count, |product, side| {
            let overall = [(Reducer::Sum, side[0]), (Reducer::Min, side[1]), (Reducer::Max, side[2])];
            let overall = overall.map(|(reducer, value)| self.reduce(reducer, value, has_rows));
            let (own, overall) = (self.mean(side, count), self.mean(&overall, total));
            let distance = self.builder.binary(Binary::Sub, own, overall);
            self.builder.binary(Binary::Mul, product, distance)
        });
        let moment = self.builder.binary(Binary::Add, states[0], between);
        self.reduce(Reducer::Sum, moment, has_rows)
    }

    /// From a sum, a least and a greatest value. Clamping makes the mean of equal values exact, and their moment zero.
    fn mean(&mut self, side: &[Value], count: Value) -> Value {
        let mean = self.builder.binary(Binary::Div, side[0], count);
        let mean = self.builder.binary(Binary::Max, mean, side[1]);
        self.builder.binary(Binary::Min, mean, side[2])
    }

    fn reduce(&mut self, reducer: Reducer, value: Value, mask: Value) -> Value {
        self.builder.add(Op::Reduce(self.domain, Reduction { reducer, value, mask }))
    }
}
