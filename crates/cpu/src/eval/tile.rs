//! Cuts a domain into tiles, and evaluates the element values of each.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use segfuse_ir::{Binary, DomainId, Error, ErrorKind, Level, Op, Result, Type, Value};

use super::{Job, Run, cut};
use crate::data::Vector;
use crate::data::pointwise::binary;
use crate::parallel;
use crate::tuning::{PARALLEL_SEGMENT_MIN, TILE};

/// Positions must fit the 32 bits that sorts carry them in.
const SEGMENT_MAX: usize = u32::MAX as usize;

/// Past this many elements in one run, the list of its tiles would itself be huge.
const RUN_MAX: u64 = 1 << 36;

/// A domain's elements in one run.
pub struct Tiling<'a> {
    /// Where each segment starts among the elements, and where the last one ends.
    pub offsets: Vec<usize>,
    /// At least one.
    pub extents: Vec<Extent>,
    /// The values of the tile, if there is only one.
    shared: Mutex<Vec<Option<Vector<'a>>>>,
}

/// Whole segments, or a part of one that is too long for a tile.
pub struct Extent {
    pub segments: Range<usize>,
    pub elements: Range<usize>,
    /// How many elements of the segment earlier tiles hold.
    pub skipped: usize,
}

impl Tiling<'_> {
    pub fn new(job: &Job, lengths: &Vector) -> Result<Self> {
        let offsets = offsets_of(lengths.dense().values())?;
        let mut extents = job.context.allocate(offsets[lengths.len] / TILE + 1)?;
        for segments in cut(0..lengths.len, TILE, |segment| offsets[segment]) {
            let (start, end) = (offsets[segments.start], offsets[segments.end]);
            extents.extend((0..(end - start).max(1)).step_by(TILE).map(|skipped| Extent {
                segments: segments.clone(),
                elements: start + skipped..end.min(start + skipped + TILE),
                skipped,
            }));
        }
        job.context.note_strategy(if extents.len() == 1 { "short segments" } else { "long segments" });
        Ok(Self { offsets, extents, shared: Mutex::new(vec![None; job.operands.len()]) })
    }

    /// How many elements there are.
    pub fn len(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }
}

/// Where each segment of these lengths starts, and where the last one ends.
pub fn offsets_of(lengths: &[i64]) -> Result<Vec<usize>> {
    let too_long = |what: String| Err(Error::new(ErrorKind::Limit, what));
    if let Some(len) = lengths.iter().find(|len| **len as u64 > SEGMENT_MAX as u64) {
        return too_long(format!("a list or group of {len} elements is past the limit of {SEGMENT_MAX}"));
    }
    let total: u64 = lengths.iter().map(|len| *len as u64).sum();
    if total > RUN_MAX {
        return too_long(format!("{} lists of {total} elements in all are past the limit of {RUN_MAX}", lengths.len()));
    }
    let mut end = 0;
    let ends = lengths.iter().map(|len| {
        end += *len as usize;
        end
    });
    Ok(std::iter::once(0).chain(ends).collect())
}

impl<'a> Run<'a> {
    /// The result of `visit` for each tile of `domain`.
    pub(super) fn map_tiles<R: Send>(
        &self,
        domain: DomainId,
        visit: impl Fn(&mut Tile<'_, 'a>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.zip_tiles(domain, vec![(); self.tiling(domain)?.extents.len()], |tile, ()| visit(tile))
    }

    /// As [`Self::map_tiles`], handing each tile one of `inputs`.
    pub(super) fn zip_tiles<I: Send, R: Send>(
        &self,
        domain: DomainId,
        mut inputs: Vec<I>,
        visit: impl Fn(&mut Tile<'_, 'a>, I) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let tiling = self.tiling(domain)?;
        if let [extent] = &tiling.extents[..] {
            let values = &mut tiling.shared.lock().unwrap_or_else(PoisonError::into_inner);
            let mut tile = Tile { run: self, extent, offsets: Cow::Borrowed(&tiling.offsets), values };
            return Ok(vec![visit(&mut tile, inputs.remove(0))?]);
        }
        let task = |(extent, input): (&Extent, I)| {
            self.job.context.proceed()?;
            let Range { start, end } = extent.elements;
            let offsets = &tiling.offsets[extent.segments.start..=extent.segments.end];
            let offsets = offsets.iter().map(|offset| (*offset).clamp(start, end) - start).collect();
            visit(&mut Tile { run: self, extent, offsets, values: &mut vec![None; self.job.operands.len()] }, input)
        };
        let tiles = tiling.extents.iter().zip(inputs);
        if tiling.len() < PARALLEL_SEGMENT_MIN { tiles.map(task).collect() } else { parallel::map(tiles, task) }
    }
}

/// A cache-sized range of a domain's elements, whose values are computed when first asked for.
pub struct Tile<'t, 'a> {
    run: &'t Run<'a>,
    pub extent: &'t Extent,
    /// Where each of the tile's segments starts in it, and where the last one ends.
    pub offsets: Cow<'t, [usize]>,
    values: &'t mut [Option<Vector<'a>>],
}

impl<'a> Tile<'_, 'a> {
    pub fn len(&self) -> usize {
        self.extent.elements.len()
    }

    /// `value` for each element.
    pub fn get(&mut self, value: Value) -> Result<Vector<'a>> {
        // A stack of its own, since expressions may be deeper than a thread's.
        let mut pending = vec![value];
        while let Some(&next) = pending.last() {
            if self.values[next.index()].is_none() {
                self.values[next.index()] = self.without_operands(next);
            }
            let mut operands = self.run.job.operands[next.index()].iter();
            if self.values[next.index()].is_some() {
                pending.pop();
            } else if let Some(missing) = operands.find(|operand| self.values[operand.index()].is_none()) {
                pending.push(*missing);
            } else {
                self.values[next.index()] = Some(self.run.pointwise(next, |value| self.known(value), self.owners())?);
            }
        }
        Ok(self.known(value).clone())
    }

    /// Whether all `masks` hold, for each element.
    pub fn all(&mut self, masks: &[Value]) -> Result<Vector<'a>> {
        let everywhere = Vector::integer(Type::Bool, 1, self.len());
        masks.iter().try_fold(everywhere, |all, mask| Ok(binary(Binary::And, &all, &self.get(*mask)?)))
    }

    /// Each element's position in its segment.
    pub fn positions(&self) -> Vector<'a> {
        Vector::build(Type::I64, self.len(), |out: &mut [i64]| {
            for (_, lanes) in self.owners() {
                out[lanes].iter_mut().zip(self.extent.skipped as i64..).for_each(|(out, position)| *out = position);
            }
        })
    }

    fn known(&self, value: Value) -> &Vector<'a> {
        self.values[value.index()].as_ref().expect("operands come first")
    }

    /// Each segment with its lanes.
    pub fn owners(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.extent.segments.clone().zip(self.offsets.windows(2).map(|pair| pair[0]..pair[1]))
    }

    /// `value`, if it needs no other element value.
    fn without_operands(&self, value: Value) -> Option<Vector<'a>> {
        let node = &self.run.job.program[value];
        match (node.level, &node.op) {
            (Level::Element(_), Op::Position(_)) => Some(self.positions()),
            (Level::Element(_), op) => self.in_place(op),
            _ => Some(self.run.get(value).slice(self.extent.segments.clone()).spread(&self.offsets)),
        }
    }

    /// A read at each element's own position, if that is one unbroken range of the list's or array's values.
    fn in_place(&self, op: &Op) -> Option<Vector<'a>> {
        let (offsets, source, index) = self.run.indexed(op)?;
        let Op::Position(_) = self.run.job.program[index].op else { return None };
        let Range { start: first, end: last } = self.extent.segments;
        let start = offsets[first] + self.extent.skipped;
        let mut later_starts = offsets[first + 1..last].iter().zip(&self.offsets[1..]);
        let unbroken =
            later_starts.all(|(theirs, ours)| *theirs == start + ours) && start + self.len() <= offsets[last];
        unbroken.then(|| source.slice(start..start + self.len()))
    }
}
