//! The instructions that look at a range of elements around each one, and the search that finds such ranges.

use std::ops::Range;

use segfuse_ir::{DomainId, Elements, Reduction, Result, Statistic, Type, Value};

use super::Run;
use super::arrays::{Array, Kept};
use super::tile::Tile;
use crate::data::pointwise::{cast, equality_keys, key_type, rank_keys};
use crate::data::{Buffer, MISSING, Native, Source, Vector, split_by_lengths, with_type};
use crate::order::{Wavelet, gallop};
use crate::parallel;
use crate::reduce::{reduction_items, states_of};
use crate::slide::{Slider, deviations, modes};
use crate::tuning::{FRAME_OVERLAP_MAX, TILE};

impl<'a> Run<'a> {
    pub(super) fn frame(&self, domain: DomainId, reduction: Reduction, bounds: [Value; 2]) -> Result<Array<'a>> {
        let (program, context, items) = (self.job.program, self.job.context, self.items(domain, reduction)?);
        let input = program[reduction.value].ty;
        let reduce = states_of(reduction.reducer, input).ranges(&items, context)?;
        let all = self.kept_by(domain, &[])?;
        let ty = reduction.reducer.result(input);
        let values = self.compact_with(&all, ty, &|tile| Ok(reduce(&self.frames(domain, tile, bounds)?)))?;
        Ok(Array { offsets: all.offsets, values: Source::Plain(values) })
    }

    /// Each tile indexes the elements that its frames reach. If tiles would overlap too much, they share one index.
    pub(super) fn frame_select(
        &self,
        Elements { domain, mask }: Elements,
        value: Value,
        bounds: [Value; 2],
        rank: Value,
    ) -> Result<Array<'a>> {
        let (all, ty, context) = (self.kept_by(domain, &[])?, self.job.program[value].ty, self.job.context);
        let (values, mask) = (self.stored(&all, value)?, self.stored(&all, mask)?);
        let keys =
            self.compact_with(&all, Type::U64, &|tile| Ok(cast(Type::U64, &rank_keys(&tile.get(value)?))))?.dense();
        let index = |reach: Range<usize>| {
            let bits = 8 * key_type(ty).bytes() as u32;
            Wavelet::new(&keys.values()[reach.clone()], bits, &mask.values()[reach], context)
        };

        let reaches = self.map_tiles(domain, |tile| Ok(reach(&self.frames(domain, tile, bounds)?).len()))?;
        let is_shared = reaches.iter().sum::<usize>() > FRAME_OVERLAP_MAX * all.len();
        context.note_strategy(if is_shared { "wide frames" } else { "narrow frames" });
        let shared = is_shared.then(|| index(0..all.len())).transpose()?;
        let selected = self.compact_with(&all, ty, &|tile| {
            let frames = self.frames(domain, tile, bounds)?;
            let own;
            let (index, first) = match &shared {
                Some(shared) => (shared, 0),
                None => {
                    let reach = reach(&frames);
                    own = index(reach.clone())?;
                    (&own, reach.start)
                }
            };
            let ranges = frames.iter().map(|it| if it.is_empty() { 0..0 } else { it.start - first..it.end - first });
            let mut places = index.select(ranges, tile.get(rank)?.dense().values());
            places.iter_mut().filter(|place| **place != MISSING).for_each(|place| *place += first);
            Ok(values.gather(&places))
        })?;
        Ok(Array { offsets: all.offsets, values: Source::Plain(selected) })
    }

    /// Stretches of elements slide side by side. Each is at least as long as its first frame, to pay for filling that.
    pub(super) fn slide(
        &self,
        over: Elements,
        key: Value,
        bounds: [Value; 2],
        statistic: Statistic,
        ty: Type,
    ) -> Result<Array<'a>> {
        let (all, program, context) = (self.kept_by(over.domain, &[])?, self.job.program, self.job.context);
        let keys =
            self.compact_with(&all, Type::U64, &|tile| Ok(cast(Type::U64, &equality_keys(&tile.get(key)?))))?.dense();
        let (bits, mask) = (8 * key_type(program[key].ty).bytes() as u32, self.stored(&all, over.mask)?);
        let mut frames = context.allocate(all.len())?;
        frames.resize(all.len(), 0..0);
        let lengths = self.tiling(over.domain)?.extents.iter().map(|extent| extent.elements.len());
        self.zip_tiles(over.domain, split_by_lengths(&mut frames, lengths), |tile, out| {
            self.frames(over.domain, tile, bounds).map(|frames| out.clone_from_slice(&frames))
        })?;
        let operands = match statistic {
            Statistic::Mode(value) => vec![self.stored(&all, value)?],
            Statistic::Distinct(reduction) => vec![self.items(over.domain, reduction)?],
            Statistic::Deviation { centre, rank } => {
                [key, centre, rank].into_iter().map(|value| self.stored(&all, value)).collect::<Result<_>>()?
            }
        };

        let stretch = |start: usize| Some(start..frames.len().min(start + frames.get(start)?.len().max(TILE)));
        let stretches: Vec<_> = std::iter::successors(stretch(0), |last| stretch(last.end)).collect();
        let mut results = Buffer::new(all.len() * ty.bytes(), context)?;
        let parts = split_by_lengths(results.values_mut::<u8>(), stretches.iter().map(|it| it.len() * ty.bytes()));
        parallel::map(stretches.into_iter().zip(parts), |(stretch, out)| {
            let reach = reach(&frames[stretch.clone()]);
            let slider = Slider::new(&frames, reach, (keys.values(), bits), mask.values(), context)?;
            let mut follow = match statistic {
                Statistic::Mode(_) => modes(slider, &operands[0]),
                Statistic::Distinct(it) => states_of(it.reducer, program[it.value].ty).distinct(slider, &operands[0]),
                Statistic::Deviation { .. } => deviations(slider, &operands[0], &operands[1], operands[2].values()),
            }?;
            stretch.step_by(TILE).zip(out.chunks_mut(TILE * ty.bytes())).try_for_each(|(start, out)| {
                context.proceed()?;
                follow(start..start + out.len() / ty.bytes()).map(|found| found.write(out))
            })
        })?;
        Ok(Array { offsets: all.offsets, values: Source::Plain(Vector::owned(ty, results)) })
    }

    /// `value` at `all` elements, spelled out.
    fn stored(&self, all: &Kept, value: Value) -> Result<Vector<'a>> {
        let ty = self.job.program[value].ty;
        Ok(Vector::owned(ty, self.compact_with(all, ty, &|tile| tile.get(value))?.into_buffer(self.job.context)?))
    }

    /// What the states of `reduction` take in, for all the run's elements.
    fn items(&self, domain: DomainId, reduction: Reduction) -> Result<Vector<'a>> {
        let program = self.job.program;
        let mut tiles = self.map_tiles(domain, |tile| reduction_items(program, reduction, |value| tile.get(value)))?;
        if tiles.len() == 1 {
            return Ok(tiles.remove(0));
        }
        let all = Buffer::concatenate(&Vec::from_iter(tiles.iter().map(Vector::values)), self.job.context)?;
        Ok(Vector::owned(tiles[0].ty, all))
    }

    /// The frame of each element of `tile`, among all the run's elements.
    fn frames(&self, domain: DomainId, tile: &mut Tile<'_, 'a>, [start, end]: [Value; 2]) -> Result<Vec<Range<usize>>> {
        let (starts, ends, offsets) = (tile.get(start)?.dense(), tile.get(end)?.dense(), &self.tiling(domain)?.offsets);
        let mut frames = Vec::with_capacity(tile.len());
        for (segment, lanes) in tile.owners() {
            let (first, len) = (offsets[segment], (offsets[segment + 1] - offsets[segment]) as i64);
            let bounds = starts.values::<i64>()[lanes.clone()].iter().zip(&ends.values::<i64>()[lanes]);
            frames.extend(bounds.map(|(start, end)| {
                let start = (*start).clamp(0, len);
                first + start as usize..first + (*end).clamp(start, len) as usize
            }));
        }
        Ok(frames)
    }
}

/// The least range that holds all `frames`.
fn reach(frames: &[Range<usize>]) -> Range<usize> {
    let frames = frames.iter().filter(|frame| !frame.is_empty()).cloned();
    frames.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
}

/// For each lane, how many entries of its segment are less than its value. `owners` gives each segment with its lanes.
pub(super) fn search(
    entries: &Vector,
    offsets: &[usize],
    values: &Vector,
    owners: &mut dyn Iterator<Item = (usize, Range<usize>)>,
) -> Vector<'static> {
    let values = values.dense();
    Vector::build(Type::I64, values.len, |out: &mut [i64]| {
        for (segment, lanes) in owners {
            let (own, out) = (offsets[segment]..offsets[segment + 1], &mut out[lanes.clone()]);
            with_type!(values.ty, T => search_segment::<T>(&entries.values()[own], &values.values()[lanes], out))
        }
    })
}

/// Searches from the previous answer, which for the bounds of frames is near.
fn search_segment<T: Native>(entries: &[T], values: &[T], out: &mut [i64]) {
    let mut found = 0;
    for (value, out) in values.iter().zip(out) {
        found = gallop(0..entries.len(), found, |index| !entries[index].ge(value) & !entries[index].is_unordered());
        *out = found as i64;
    }
}
