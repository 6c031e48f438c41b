//! Statistics that follow a frame as it moves: each key that enters or leaves updates a tree over the distinct keys.

mod deviations;
mod slider;
mod tournament;

use std::ops::Range;

use segfuse_ir::Result;

pub use self::deviations::deviations;
pub use self::slider::Slider;
use self::tournament::Tournament;
use crate::data::{MISSING, Vector};

/// Moves a slider through the frames of some of a run's elements, which must follow those of the last call, and gives
/// the statistic of each.
pub type Follow<'a> = dyn FnMut(Range<usize>) -> Result<Vector<'static>> + 'a;

/// Gives one of `values`: that at the first place of the most frequent key.
pub fn modes<'a>(mut slider: Slider<'a>, values: &'a Vector) -> Result<Box<Follow<'a>>> {
    // The count leads, and an earlier place scores higher.
    let mut scores = Tournament::new(&slider, 0, u64::max)?;
    Ok(Box::new(move |elements| {
        let mut places = Vec::with_capacity(elements.len());
        for element in elements {
            slider.move_to(element, |key, count, first| scores.set(key, u64::from(count) << 32 | u64::from(!first)))?;
            let best = scores.all();
            places.push(if best >> 32 == 0 { MISSING } else { slider.place(!best as u32) });
        }
        Ok(values.gather(&places))
    }))
}

/// Merges the state at the first place of each key, and hands those of some frames to `finish`.
pub fn distinct<'a, S: Copy + 'a>(
    mut slider: Slider<'a>,
    empty: S,
    state_at: impl Fn(usize) -> S + 'a,
    merge: impl Fn(S, S) -> S + 'a,
    finish: impl Fn(&[S]) -> Vector<'static> + 'a,
) -> Result<Box<Follow<'a>>> {
    let (mut states, start) = (Tournament::new(&slider, empty, merge)?, slider.place(0));
    Ok(Box::new(move |elements| {
        let mut merged = Vec::with_capacity(elements.len());
        for element in elements {
            slider.move_to(element, |key, count, first| {
                states.set(key, if count == 0 { empty } else { state_at(start + first as usize) })
            })?;
            merged.push(states.all());
        }
        Ok(finish(&merged))
    }))
}
