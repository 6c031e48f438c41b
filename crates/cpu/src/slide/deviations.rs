//! Selects among the distances of a frame's values from a centre. They ascend to either side of it, so the search is for
//! how many of the nearest lie below.

use segfuse_ir::{Result, Type};

use super::{Follow, Slider, Tournament};
use crate::data::{Native, Vector};
use crate::order::gallop;

/// For each frame, the distance of its rank from its centre. `values`, which are the keys, are `I64` or `F64`.
pub fn deviations<'a>(
    slider: Slider<'a>,
    values: &Vector,
    centres: &'a Vector,
    ranks: &'a [i64],
) -> Result<Box<Follow<'a>>> {
    match values.ty {
        Type::F64 => of::<f64>(slider, values, centres, ranks, |a, b| (a - b).abs().to_bits()),
        _ => of::<i64>(slider, values, centres, ranks, i64::abs_diff),
    }
}

/// `distance` gives bits that ascend as the distances do.
fn of<'a, T: Native>(
    mut slider: Slider<'a>,
    values: &Vector,
    centres: &'a Vector,
    ranks: &'a [i64],
    distance: impl Fn(T, T) -> u64 + 'a,
) -> Result<Box<Follow<'a>>> {
    let mut by_key: Vec<T> = slider.context.allocate(slider.examples().len())?;
    by_key.extend(slider.examples().map(|place| values.values::<T>()[place]));
    let (mut counts, mut taken_below) = (Tournament::new(&slider, 0, |a, b| a + b)?, 0);
    let least = T::from_f64(f64::NEG_INFINITY);
    Ok(Box::new(move |elements| {
        let mut found = Vec::with_capacity(elements.len());
        for element in elements {
            slider.move_to(element, |key, count, _| counts.set(key, count))?;
            let (centre, rank, len) = (centres.values::<T>()[element], ranks[element] as usize, counts.all() as usize);
            if rank >= len {
                found.push(0);
                continue;
            }
            // An infinity is a NaN away from itself, and so must be alone on its side.
            let below = counts.before(by_key.partition_point(|value| *value < centre || *value == least));
            let of_rank = |rank| distance(by_key[counts.select(rank)], centre);
            let (down, up) = (|nth| of_rank(below - 1 - nth), |nth| of_rank(below + nth));
            let possible = (rank + 1).saturating_sub(len - below)..below.min(rank + 1);
            taken_below = gallop(possible, taken_below, |taken| down(taken) < up(rank - taken));
            let farthest = taken_below.checked_sub(1).map(down).max(rank.checked_sub(taken_below).map(up));
            found.push(farthest.unwrap_or(0));
        }
        Ok(Vector::collect(centres.ty, found.into_iter()))
    }))
}
