//! Drops rows on their way into a partition, once their group has enough better ones.

use segfuse_ir::{Binary, GroupTop, Nullable, Result, Type, Unary};

use super::{Groups, Packing};
use crate::data::Vector;
use crate::data::pointwise::{binary, cast, equality_keys, map, unary, zip};
use crate::eval::{Job, Run};
use crate::tuning::{SIEVE_ROWS_PER_PLACE, SIEVED_TOP_MAX};

/// Knows the best scores of each group among the rows of one lane so far. A score is greater for a better row.
pub struct Sieve {
    top: GroupTop,
    order: Nullable,
    groups: Groups,
    /// For each group, its `top.rows` best scores in ascending order. The first is its *bar*.
    best: Vec<u64>,
    rows_seen: usize,
    rows_in_all: usize,
}

impl Sieve {
    /// For a lane of so many `rows`, if that may pay.
    pub fn new(top: GroupTop, order: Nullable, packing: &Packing, rows: usize) -> Option<Self> {
        let groups = packing.dense_bits(rows).map_or_else(|| Groups::hashed(packing.bits.len()), Groups::dense);
        let sieve = Self { top, order, groups, best: vec![], rows_seen: 0, rows_in_all: rows };
        (top.rows <= SIEVED_TOP_MAX && sieve.rows_to_settle() <= rows).then_some(sieve)
    }

    /// Which of the rows that `keep` holds for may be wanted; or nothing, once sieving has proved not to pay.
    pub fn pass<'a>(
        &mut self,
        job: &Job,
        run: &Run<'a>,
        words: &[Vector],
        keep: &Vector<'a>,
    ) -> Result<Option<Vector<'a>>> {
        let (numbers, places) = (self.groups.number(words, job.context)?, self.top.rows);
        if self.rows_to_settle() > self.rows_in_all {
            return Ok(None);
        }
        let missing = self.groups.len() * places - self.best.len();
        job.context.reserve(&mut self.best, missing)?;
        self.best.resize(self.groups.len() * places, 0);

        let flip = if self.top.descending { 0 } else { u64::MAX };
        let keys = cast(Type::U64, &equality_keys(run.get(self.order.value)));
        let (scores, valid) = (map(Type::U64, &keys, move |key: u64| key ^ flip).dense(), run.get(self.order.valid));
        let best = &mut self.best[..];
        let reaches = |number: u32, score: u64| u8::from(score >= best[number as usize * places]);
        let contends = binary(Binary::And, keep, &zip(Type::Bool, &numbers, &scores, reaches));

        let entering = binary(Binary::And, &contends, valid);
        let count = entering.count();
        let [numbers, scores] = [&numbers, &scores].map(|column| column.filter(&entering, count).dense());
        for (number, score) in numbers.values::<u32>().iter().zip(scores.values()) {
            enter(&mut best[*number as usize * places..][..places], *score);
        }
        // Rows that come in the order of their scores all pass.
        let is_in_vain = self.rows_seen >= self.rows_to_settle() && count > run.len() / 2;
        self.rows_seen += run.len();
        let nulls = binary(Binary::And, keep, &unary(Unary::Not, valid));
        Ok((!is_in_vain).then(|| binary(Binary::Or, &contends, &nulls)))
    }

    /// How many rows it takes for the bars to stop most others.
    fn rows_to_settle(&self) -> usize {
        self.groups.len() * self.top.rows * SIEVE_ROWS_PER_PLACE
    }
}

/// Keeps the greatest of `score` and the ascending `best`, without a branch.
fn enter(best: &mut [u64], mut score: u64) {
    for place in best.iter_mut().rev() {
        (*place, score) = (score.max(*place), score.min(*place));
    }
}
