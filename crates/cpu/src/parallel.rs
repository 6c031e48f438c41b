//! The one parallel loop. Rayon is compiled once here, rather than again for each caller's types.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use segfuse_ir::Result;

use crate::tuning::LANES_PER_THREAD;

/// The result of `task` for each input, in order; or the error of the first input that fails, whichever ran first.
/// Each input should be at least a tile's worth of work.
pub fn map<I: Send, R: Send>(
    inputs: impl IntoIterator<Item = I>,
    task: impl Fn(I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut inputs = inputs.into_iter().peekable();
    let Some(first) = inputs.next() else { return Ok(Vec::new()) };
    if inputs.peek().is_none() {
        return Ok(vec![task(first)?]);
    }
    let slots: Vec<_> = std::iter::once(first).chain(inputs).map(|input| Mutex::new((Some(input), None))).collect();
    for_indices(slots.len(), &|index| {
        let (input, result) = &mut *slots[index].lock().unwrap_or_else(PoisonError::into_inner);
        input.take().map(&task).transpose().map(|done| *result = done)
    })?;
    Ok(slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect())
}

/// As [`map`], for a task that only writes through its input and cannot fail.
pub fn for_each<I: Send>(inputs: impl IntoIterator<Item = I>, task: impl Fn(I) + Sync) {
    let done = map(inputs, |input| {
        task(input);
        Ok(())
    });
    done.expect("no task fails");
}

/// How many lanes to cut work into, where a lane's state is cheap.
pub fn lanes() -> usize {
    rayon::current_num_threads() * LANES_PER_THREAD
}

fn for_indices(count: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    (0..count).into_par_iter().with_max_len(1).find_map_first(|index| task(index).err()).map_or(Ok(()), Err)
}
