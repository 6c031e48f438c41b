//! Evaluates segment programs.
//!
//! A [`Job`] cuts its input into [`Piece`]s, one for each task, and a piece into cache-sized [`Run`]s of whole
//! segments. A run holds a vector for each segment value. It cuts each domain into tiles, which hold a vector for
//! each element value. Most runs have one tile for each domain, whose values all instructions share. A long segment
//! has many: they are spread over the cores, and recompute what they need rather than store it.

mod arrays;
mod fold;
mod frames;
mod job;
mod ranking;
mod reductions;
mod run;
mod tile;

use std::ops::Range;

pub use job::{Job, Piece, Schedule};
pub use run::Run;

use crate::order::gallop;

/// Cuts `range` into the longest parts that weigh at most `budget`; what is heavier than that gets a part of its own.
/// `weight_before` gives the weight of everything before an index.
fn cut(
    mut range: Range<usize>,
    budget: usize,
    weight_before: impl Fn(usize) -> usize,
) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = range.next()?;
        let (limit, ends) = (weight_before(start) + budget, start + 2..range.end + 1);
        // Galloping keeps the search near `start`, in offsets that are about to be read anyway.
        range.start = gallop(ends, start, |end| weight_before(end) <= limit) - 1;
        Some(start..range.start)
    })
}
