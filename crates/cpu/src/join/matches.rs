//! Goes from the first right row of a key to all of them.

use std::ops::Range;

use segfuse_ir::{Context, Result};

use super::table::NO_ROW;
use crate::data::{Buffer, split_by_lengths};
use crate::tuning::JOINED_ROWS;
use crate::{order, parallel};

/// The right rows in order of their keys' first rows.
pub struct Duplicates {
    rows: Vec<u32>,
    /// For each right row, where the rows start whose first it is; and where the last ones end.
    starts: Vec<u32>,
}

impl Duplicates {
    /// `firsts` hold the first row with each right row's key, as `u32`s.
    pub fn new(firsts: &[Buffer], context: &Context) -> Result<Self> {
        let lengths = || firsts.iter().map(|firsts| firsts.values::<u32>().len());
        let len: usize = lengths().sum();
        let mut pairs = Buffer::new(len * size_of::<u64>(), context)?;
        let bases = lengths().scan(0, |end, len| Some(std::mem::replace(end, *end + len) as u64));
        let parts = split_by_lengths(pairs.values_mut::<u64>(), lengths());
        parallel::for_each(parts.into_iter().zip(firsts).zip(bases), |((pairs, firsts), base)| {
            for ((pair, first), row) in pairs.iter_mut().zip(firsts.values::<u32>()).zip(base..) {
                *pair = u64::from(*first) << 32 | row;
            }
        });
        order::sort_segments::<u64>(pairs.values_mut(), &[0, len], context)?;

        let pairs = pairs.values::<u64>();
        let (mut rows, mut starts) = (context.zeroed::<u32>(len)?, context.zeroed::<u32>(len + 1)?);
        parallel::for_each(rows.chunks_mut(JOINED_ROWS).zip(pairs.chunks(JOINED_ROWS)), |(rows, pairs)| {
            rows.iter_mut().zip(pairs).for_each(|(row, pair)| *row = *pair as u32);
        });
        parallel::for_each(
            starts.chunks_mut(JOINED_ROWS).zip((0..).step_by(JOINED_ROWS)),
            |(starts, base): (_, u64)| {
                let mut at = pairs.partition_point(|pair| pair >> 32 < base);
                for (start, first) in starts.iter_mut().zip(base..) {
                    at += pairs[at..].iter().take_while(|pair| *pair >> 32 < first).count();
                    *start = at as u32;
                }
            },
        );
        Ok(Self { rows, starts })
    }

    /// Runs `task` on the pairs of matching rows, some at a time, in order. It is given their places in `firsts`, and
    /// their right rows; a left row with no match comes once, with [`NO_ROW`].
    pub fn map_pairs<R: Send>(
        &self,
        firsts: &[u32],
        context: &Context,
        task: impl Fn(Buffer, Buffer) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (mut parts, mut pairs) = (Vec::<(Range<usize>, usize)>::new(), 0_usize);
        for (left, first) in firsts.iter().enumerate() {
            let count = self.of(*first).len();
            pairs = pairs.saturating_add(count);
            match parts.last_mut().filter(|(_, len)| *len < JOINED_ROWS) {
                Some((lefts, len)) => (lefts.end, *len) = (left + 1, *len + count),
                None => parts.push((left..left + 1, count)),
            }
        }
        // The pairs themselves are made in small buffers.
        context.expect(pairs.saturating_mul(size_of::<u64>()))?;
        parallel::map(parts, |(range, len)| {
            context.proceed()?;
            let bytes = len * size_of::<u32>();
            let (mut lefts, mut rights) = (Buffer::new(bytes, context)?, Buffer::new(bytes, context)?);
            let mut outs = lefts.values_mut::<u32>().iter_mut().zip(rights.values_mut::<u32>());
            for left in range {
                for (right, out) in self.of(firsts[left]).iter().zip(&mut outs) {
                    (*out.0, *out.1) = (left as u32, *right);
                }
            }
            task(lefts, rights)
        })
    }

    fn of(&self, first: u32) -> &[u32] {
        match first {
            NO_ROW => &[NO_ROW],
            _ => &self.rows[self.starts[first as usize] as usize..self.starts[first as usize + 1] as usize],
        }
    }
}
