//! Counts each key in a frame that moves.

use std::ops::Range;

use segfuse_ir::{Context, Result};

use crate::order::kept_in_order;
use crate::tuning::TILE;

/// The key of an element that is not kept.
const NONE: u32 = u32::MAX;

/// Keys are numbered in ascending order. *Offsets* count from the first element that any frame reaches.
pub struct Slider<'a> {
    pub(super) context: &'a Context,
    frames: &'a [Range<usize>],
    start: usize,
    /// For each offset: its key, and the next offset that has the same.
    links: Vec<(u32, u32)>,
    /// For each key: how often the frame has it, and at which offset first. While that is never, any of its offsets.
    tallies: Vec<(u32, u32)>,
    frame: Range<usize>,
    steps: usize,
}

impl<'a> Slider<'a> {
    /// For those of `frames` that lie within `reach`. `keys` use `bits` bits, and count where `mask` holds.
    pub fn new(
        frames: &'a [Range<usize>],
        reach: Range<usize>,
        (keys, bits): (&[u64], u32),
        mask: &[u8],
        context: &'a Context,
    ) -> Result<Self> {
        let keys = &keys[reach.clone()];
        let offsets = kept_in_order(keys, bits, &mask[reach.clone()], context)?;
        let runs = || offsets.chunk_by(|a, b| keys[*a] == keys[*b]);
        let (mut links, mut tallies) = (context.allocate(keys.len())?, context.allocate(runs().count())?);
        links.resize(keys.len(), (NONE, 0));
        for (run, key) in runs().zip(0..) {
            tallies.push((0, run[0] as u32));
            let nexts = run[1..].iter().chain(run);
            run.iter().zip(nexts).for_each(|(offset, next)| links[*offset] = (key, *next as u32));
        }
        Ok(Self { context, frames, start: reach.start, links, tallies, frame: 0..0, steps: 0 })
    }

    /// A place that has it, for each key.
    pub(super) fn examples(&self) -> impl ExactSizeIterator<Item = usize> {
        self.tallies.iter().map(|(_, offset)| self.place(*offset))
    }

    /// Where an offset stands among all the run's elements.
    pub(super) fn place(&self, offset: u32) -> usize {
        self.start + offset as usize
    }

    /// Moves to the frame of `element`. For each key that enters or leaves, `changed` gets its new count and first offset.
    #[inline]
    pub(super) fn move_to(&mut self, element: usize, mut changed: impl FnMut(usize, u32, u32)) -> Result<()> {
        let frame = &self.frames[element];
        let Range { start, end } = match frame.is_empty() {
            true => self.frame.end..self.frame.end,
            false => frame.start - self.start..frame.end - self.start,
        };
        while self.frame != (start..end) {
            self.steps += 1;
            if self.steps.is_multiple_of(TILE) {
                self.context.proceed()?;
            }
            let Range { start: front, end: back } = self.frame;
            let (offset, enters);
            (self.frame, offset, enters) = match () {
                () if front == back && front != start => {
                    self.frame = start..start;
                    continue;
                }
                () if front < start => (front + 1..back, front, false),
                () if back > end => (front..back - 1, back - 1, false),
                () if front > start => (front - 1..back, front - 1, true),
                () => (front..back + 1, back, true),
            };
            let ((key, next), offset) = (self.links[offset], offset as u32);
            let Some((count, first)) = self.tallies.get_mut(key as usize) else { continue };
            (*count, *first) = match enters {
                true => (*count + 1, if *count == 0 { offset } else { offset.min(*first) }),
                false => (*count - 1, if offset == *first { next } else { *first }),
            };
            changed(key as usize, *count, *first);
        }
        Ok(())
    }
}
