//! Reductions. One mergeable state for each reducer serves segments, scans, totals and groups alike.

mod state;

use std::any::Any;

use bytemuck::cast_slice_mut;
use segfuse_ir::{Context, Program, Reducer, Reduction, Result, Scalar, Type, Value};

use self::state::{All, CoMoment, Count, FloatSum, IntegerSum, Max, Min, Point, Product, State};
use crate::data::{Vector, for_each_numbered, pointwise, with_type};
use crate::simd::vectorized;

/// The states of one reduction for any number of segments or groups. `items` come from [`reduction_items`].
pub trait States: Any + Send + Sync {
    /// Adds empty states until there are `len`.
    fn grow(&mut self, len: usize, context: &Context) -> Result<()>;
    /// Reduces each segment of `items` into the state of the same number.
    fn add_segments(&mut self, offsets: &[usize], items: &Vector);
    /// Adds each item to the state of its group.
    fn add_scattered(&mut self, groups: &[u32], items: &Vector);
    /// Merges each state of `other`, which is of the same reduction, into the next of `targets`.
    fn merge(&mut self, other: &dyn States, targets: &mut dyn Iterator<Item = usize>);
    /// Writes the running results of each segment, starting each from the first state.
    fn scan(&self, offsets: &[usize], items: &Vector, out: &mut [u8]);
    fn results(&self) -> Vector<'static>;
}

/// No states yet, of `reducer` over values of type `input`.
pub fn states_of(reducer: Reducer, input: Type) -> Box<dyn States> {
    fn table<S: State>(result: Type) -> Box<dyn States> {
        Box::new(Table::<S> { result, states: Vec::new() })
    }
    let result = reducer.result(input);
    match reducer {
        Reducer::Count => table::<Count>(result),
        Reducer::Sum => with_type!(input, T => table::<IntegerSum<T>>(result), table::<FloatSum<T>>(result)),
        Reducer::Product => table::<Product>(result),
        Reducer::Min if input == Type::Bool => table::<All>(result),
        Reducer::Min => with_type!(input, T => table::<Min<T>>(result)),
        Reducer::Max => with_type!(input, T => table::<Max<T>>(result)),
        Reducer::CoMoment(_) => table::<CoMoment>(result),
    }
}

/// What the states of `reduction` take in. A masked value becomes one that changes nothing, so no loop needs a mask.
pub fn reduction_items<'a>(
    program: &Program,
    Reduction { reducer, value, mask }: Reduction,
    mut read: impl FnMut(Value) -> Result<Vector<'a>>,
) -> Result<Vector<'a>> {
    let (ty, values, mask) = (program[value].ty, read(value)?, read(mask)?);
    let masked = |values, neutral| pointwise::choose(&mask, values, &Vector::same(neutral, mask.len)).dense();
    let (zero, range) = (Scalar::integer(ty, 0), ty.range());
    Ok(match reducer {
        Reducer::Count => mask.dense(),
        Reducer::Sum => masked(&values, zero),
        Reducer::Product => masked(&values, Scalar::integer(ty, 1)),
        Reducer::Min => masked(&values, range.map_or(Scalar::float(ty, f64::NAN), |r| Scalar::integer(ty, r.1))),
        Reducer::Max => masked(&values, range.map_or(Scalar::float(ty, -f64::INFINITY), |r| Scalar::integer(ty, r.0))),
        Reducer::CoMoment(other) => {
            let (xs, ys, mask) = (masked(&values, zero), masked(&read(other)?, zero), mask.dense());
            let points = mask.values::<u8>().iter().zip(xs.values()).zip(ys.values());
            Vector::build(ty, 3 * mask.len, |out: &mut [Point]| {
                out.iter_mut().zip(points).for_each(|(out, ((weight, x), y))| *out = [f64::from(*weight), *x, *y]);
            })
        }
    })
}

struct Table<S> {
    result: Type,
    states: Vec<S>,
}

impl<S: State> States for Table<S> {
    fn grow(&mut self, len: usize, context: &Context) -> Result<()> {
        let more = len - self.states.len();
        context.reserve(&mut self.states, more).map(|()| self.states.resize(len, S::EMPTY))
    }

    fn add_segments(&mut self, offsets: &[usize], items: &Vector) {
        let (items, segments) = (items.values(), self.states.iter_mut().zip(offsets.windows(2)));
        vectorized(
            #[inline(always)]
            || {
                for (state, pair) in segments {
                    *state = state.merge(S::of_all(&items[pair[0]..pair[1]]));
                }
            },
        )
    }

    fn add_scattered(&mut self, groups: &[u32], items: &Vector) {
        let states = self.states.as_mut_slice();
        for_each_numbered(groups, items.values(), |group, item| states[group] = states[group].merge(S::of(item)));
    }

    fn merge(&mut self, other: &dyn States, targets: &mut dyn Iterator<Item = usize>) {
        let other: &Self = (other as &dyn Any).downcast_ref().expect("states of one reduction");
        for (state, target) in other.states.iter().zip(targets) {
            self.states[target] = self.states[target].merge(*state);
        }
    }

    fn scan(&self, offsets: &[usize], items: &Vector, out: &mut [u8]) {
        let (items, out) = (items.values(), cast_slice_mut(out));
        for pair in offsets.windows(2) {
            let mut state = self.states[0];
            for (out, item) in out[pair[0]..pair[1]].iter_mut().zip(&items[pair[0]..]) {
                state = state.merge(S::of(*item));
                *out = state.result();
            }
        }
    }

    fn results(&self) -> Vector<'static> {
        Vector::collect(self.result, self.states.iter().map(|state| state.result()))
    }
}
