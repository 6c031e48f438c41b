//! Reduces any range of items in a time that grows with the logarithm of its length, and never takes an item back
//! out of a state.

use std::ops::Range;

use segfuse_ir::{Context, Result};

use super::state::State;
use crate::parallel;
use crate::tuning::{FRAME_LEAF, TILE};

pub struct Tree<'a, S: State> {
    items: &'a [S::Item],
    /// The state of each whole leaf of items, then of each pair of those, and so on.
    levels: Vec<Vec<S>>,
}

impl<'a, S: State> Tree<'a, S> {
    pub fn new(items: &'a [S::Item], context: &Context) -> Result<Self> {
        let leaves = items.as_chunks::<FRAME_LEAF>().0;
        let mut levels = vec![level(leaves, |leaf| add(S::EMPTY, leaf), context)?];
        while let Some(below) = levels.last().filter(|below| below.len() > 1) {
            levels.push(level(below.as_chunks::<2>().0, |[a, b]| a.merge(*b), context)?);
        }
        Ok(Self { items, levels })
    }

    #[inline]
    pub fn reduce(&self, range: Range<usize>) -> S {
        let (mut first, mut last) = (range.start.div_ceil(FRAME_LEAF), range.end / FRAME_LEAF);
        if range.len() < 2 * FRAME_LEAF {
            return add(S::EMPTY, &self.items[range]);
        }
        let mut front = add(S::EMPTY, &self.items[range.start..first * FRAME_LEAF]);
        let mut back = add(S::EMPTY, &self.items[last * FRAME_LEAF..range.end]);
        for level in &self.levels {
            if first >= last {
                break;
            }
            if first % 2 == 1 {
                front = front.merge(level[first]);
            }
            if last % 2 == 1 {
                back = level[last - 1].merge(back);
            }
            (first, last) = (first.div_ceil(2), last / 2);
        }
        front.merge(back)
    }
}

#[inline(always)]
fn add<S: State>(state: S, items: &[S::Item]) -> S {
    items.iter().fold(state, |state, item| state.merge(S::of(*item)))
}

fn level<T: Sync, S: State>(below: &[T], state_of: impl Fn(&T) -> S + Sync, context: &Context) -> Result<Vec<S>> {
    let mut states = context.allocate(below.len())?;
    states.resize(below.len(), S::EMPTY);
    parallel::for_each(states.chunks_mut(TILE).zip(below.chunks(TILE)), |(states, below)| {
        states.iter_mut().zip(below).for_each(|(state, below)| *state = state_of(below));
    });
    Ok(states)
}
