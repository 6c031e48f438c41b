//! Evaluates segment programs.
//!
//! A [`Job`] cuts its input into [`Piece`]s, one for each task, and a piece into cache-sized [`Run`]s of whole
//! segments. A run holds a vector for each segment value. It cuts each domain into tiles, which hold a vector for
//! each element value. Most runs have one tile for each domain, whose values all instructions share. A long segment
//! has many: they are spread over the cores, and recompute what they need rather than store it.

mod arrays;
mod fold;
mod job;
mod ranking;
mod reductions;
mod run;
mod tile;

pub use job::{Job, Piece, Schedule};
pub use run::Run;

/// The end of the longest range from `start`, up to `end`, that weighs at most `budget`; but at least one past
/// `start`. `weight_before` gives the weight of everything before an index.
fn cut(start: usize, end: usize, budget: usize, weight_before: impl Fn(usize) -> usize) -> usize {
    let limit = weight_before(start) + budget;
    let (mut fits, mut too_far) = (start + 1, end + 1);
    // Galloping keeps the search near `start`, in offsets that the run is about to read anyway.
    let mut step = 1;
    while fits + 1 < too_far {
        let probe = (fits + step).min(fits.midpoint(too_far));
        if weight_before(probe) <= limit {
            (fits, step) = (probe, step * 2);
        } else {
            too_far = probe;
        }
    }
    fits
}
