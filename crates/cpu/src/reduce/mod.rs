//! Reductions. One mergeable state for each reducer serves segments, scans, totals and groups alike.

mod state;
mod tree;

use std::any::Any;
use std::ops::Range;

use segfuse_ir::{Context, Program, Reducer, Reduction, Result, Scalar, Type, Value};

use self::state::{CoMoment, Count, FloatSum, IntegerSum, Max, Min, Point, Product, State};
use self::tree::Tree;
use crate::data::pointwise::{choose, from_keys, key_type, rank_keys};
use crate::data::{Vector, for_each_numbered, with_type};
use crate::simd::vectorized;
use crate::slide::{self, Follow, Slider};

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
    /// The running results of each segment, starting each from the first state.
    fn scan(&self, offsets: &[usize], items: &Vector) -> Vector<'static>;
    /// What reduces ranges of `items`. It needs no states.
    fn ranges<'i>(&self, items: &'i Vector, context: &Context) -> Result<Box<Ranges<'i>>>;
    /// What reduces the item of each distinct key in a slider's frames. It needs no states.
    fn distinct<'i>(&self, slider: Slider<'i>, items: &'i Vector) -> Result<Box<Follow<'i>>>;
    fn results(&self) -> Vector<'static>;
}

/// Gives the result of each range.
pub type Ranges<'i> = dyn Fn(&[Range<usize>]) -> Vector<'static> + Sync + 'i;

/// No states yet, of `reducer` over values of type `input`.
pub fn states_of(reducer: Reducer, input: Type) -> Box<dyn States> {
    fn table<S: State>(ty: Type) -> Box<dyn States> {
        Box::new(Table { ty, stored: ty, empty: S::EMPTY, states: Vec::new() })
    }
    fn of_keys<S: State>(ty: Type, neutral: Scalar) -> Box<dyn States> {
        let key = rank_keys(&Vector::same(neutral, 1));
        Box::new(Table { ty, stored: key.ty, empty: S::of(key.values()[0]), states: Vec::new() })
    }
    let (ty, neutral) = (reducer.result(input), neutral(reducer, input));
    match (reducer, key_type(input)) {
        (Reducer::Count, _) => table::<Count>(ty),
        (Reducer::Sum, _) => with_type!(input, T => table::<IntegerSum<T>>(ty), table::<FloatSum<T>>(ty)),
        (Reducer::Product, _) => table::<Product>(ty),
        (Reducer::Min, Type::U32) => of_keys::<Min<u32>>(ty, neutral),
        (Reducer::Min, Type::I128) => of_keys::<Min<i128>>(ty, neutral),
        (Reducer::Min, _) => of_keys::<Min<u64>>(ty, neutral),
        (Reducer::Max, Type::U32) => of_keys::<Max<u32>>(ty, neutral),
        (Reducer::Max, Type::I128) => of_keys::<Max<i128>>(ty, neutral),
        (Reducer::Max, _) => of_keys::<Max<u64>>(ty, neutral),
        (Reducer::CoMoment(_), _) => table::<CoMoment>(ty),
    }
}

/// The value that changes no result.
fn neutral(reducer: Reducer, ty: Type) -> Scalar {
    match (reducer, ty.range()) {
        (Reducer::Product, _) => Scalar::integer(ty, 1),
        (Reducer::Min, Some((_, greatest))) => Scalar::integer(ty, greatest),
        (Reducer::Min, None) => Scalar::float(ty, f64::NAN),
        (Reducer::Max, Some((least, _))) => Scalar::integer(ty, least),
        (Reducer::Max, None) => Scalar::float(ty, f64::NEG_INFINITY),
        _ => Scalar::integer(ty, 0),
    }
}

/// What the states of `reduction` take in. A masked value becomes one that changes nothing, so no loop needs a mask.
pub fn reduction_items<'a>(
    program: &Program,
    Reduction { reducer, value, mask }: Reduction,
    mut read: impl FnMut(Value) -> Result<Vector<'a>>,
) -> Result<Vector<'a>> {
    let (ty, values, mask) = (program[value].ty, read(value)?, read(mask)?);
    let masked = |values| choose(&mask, values, &Vector::same(neutral(reducer, ty), mask.len)).dense();
    Ok(match reducer {
        Reducer::Count => mask.dense(),
        Reducer::Sum | Reducer::Product => masked(&values),
        Reducer::Min | Reducer::Max => rank_keys(&masked(&values)),
        Reducer::CoMoment(other) => {
            let (xs, ys, mask) = (masked(&values), masked(&read(other)?), mask.dense());
            let points = mask.values::<u8>().iter().zip(xs.values()).zip(ys.values());
            Vector::build(ty, 3 * mask.len, |out: &mut [Point]| {
                out.iter_mut().zip(points).for_each(|(out, ((weight, x), y))| *out = [f64::from(*weight), *x, *y]);
            })
        }
    })
}

struct Table<S> {
    /// Of the results.
    ty: Type,
    /// Of what the states give: `ty`, or its rank keys.
    stored: Type,
    empty: S,
    states: Vec<S>,
}

impl<S: State> States for Table<S> {
    fn grow(&mut self, len: usize, context: &Context) -> Result<()> {
        let more = len - self.states.len();
        context.reserve(&mut self.states, more).map(|()| self.states.resize(len, self.empty))
    }

    fn add_segments(&mut self, offsets: &[usize], items: &Vector) {
        let (items, segments) = (items.values(), self.states.iter_mut().zip(offsets.windows(2)));
        vectorized!({
            for (state, pair) in segments {
                *state = state.merge(S::of_all(&items[pair[0]..pair[1]]));
            }
        })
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

    fn scan(&self, offsets: &[usize], items: &Vector) -> Vector<'static> {
        let items = items.values();
        let running = Vector::build(self.stored, items.len(), |out| {
            for pair in offsets.windows(2) {
                let mut state = self.states[0];
                for (out, item) in out[pair[0]..pair[1]].iter_mut().zip(&items[pair[0]..]) {
                    state = state.merge(S::of(*item));
                    *out = state.result();
                }
            }
        });
        from_keys(self.ty, &running)
    }

    fn ranges<'i>(&self, items: &'i Vector, context: &Context) -> Result<Box<Ranges<'i>>> {
        let (tree, &Self { ty, stored, empty, .. }) = (Tree::<S>::new(items.values(), context)?, self);
        Ok(Box::new(move |ranges| {
            from_keys(
                ty,
                &Vector::collect(stored, ranges.iter().map(|range| empty.merge(tree.reduce(range.clone())).result())),
            )
        }))
    }

    fn distinct<'i>(&self, slider: Slider<'i>, items: &'i Vector) -> Result<Box<Follow<'i>>> {
        let (items, &Self { ty, stored, empty, .. }) = (items.values(), self);
        slide::distinct(
            slider,
            empty,
            |place| S::of(items[place]),
            S::merge,
            move |states| from_keys(ty, &Vector::collect(stored, states.iter().map(|state| state.result()))),
        )
    }

    fn results(&self) -> Vector<'static> {
        from_keys(self.ty, &Vector::collect(self.stored, self.states.iter().map(|state| state.result())))
    }
}
