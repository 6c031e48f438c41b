//! The instructions that look at a range of elements around each one, and the search that finds such ranges.

use std::ops::Range;

use segfuse_ir::{DomainId, Elements, Reduction, Result, Type, Value};

use super::Run;
use super::arrays::{Array, Compute};
use super::tile::Tile;
use crate::data::pointwise::{cast, key_type, rank_keys};
use crate::data::{Buffer, MISSING, Native, Source, Vector, with_type};
use crate::order::Wavelet;
use crate::reduce::{reduction_items, states_of};
use crate::tuning::FRAME_OVERLAP_MAX;

impl<'a> Run<'a> {
    pub(super) fn frame(&self, domain: DomainId, reduction: Reduction, bounds: [Value; 2]) -> Result<Array<'a>> {
        let (program, context) = (self.job.program, self.job.context);
        let mut tiles = self.map_tiles(domain, |tile| reduction_items(program, reduction, |value| tile.get(value)))?;
        let items = match &tiles[..] {
            [_] => tiles.remove(0),
            _ => {
                let all = Buffer::concatenate(&Vec::from_iter(tiles.iter().map(Vector::values)), context)?;
                Vector::owned(tiles[0].ty, all)
            }
        };
        drop(tiles);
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
        let stored = |ty, compute: &Compute<'_, 'a>| -> Result<Vector<'a>> {
            Ok(Vector::owned(ty, self.compact_with(&all, ty, compute)?.into_buffer(context)?))
        };
        let values = stored(ty, &|tile| tile.get(value))?;
        let keys = stored(Type::U64, &|tile| Ok(cast(Type::U64, &rank_keys(&tile.get(value)?))))?;
        let mask = stored(Type::Bool, &|tile| tile.get(mask))?;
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
            with_type!(values.ty, T => gallop::<T>(&entries.values()[own], &values.values()[lanes], out))
        }
    })
}

/// Searches outward from the previous answer, which for the bounds of frames is near.
fn gallop<T: Native>(entries: &[T], values: &[T], out: &mut [i64]) {
    let mut found = 0;
    for (value, out) in values.iter().zip(out) {
        let is_less = |entry: &T| !entry.ge(value) & !entry.is_unordered();
        let (mut low, mut high, mut step) = (found, found, 1);
        while low > 0 && !is_less(&entries[low - 1]) {
            (high, low, step) = (low - 1, low.saturating_sub(step), 2 * step);
        }
        while high < entries.len() && is_less(&entries[high]) {
            (low, high, step) = (high + 1, entries.len().min(high + step), 2 * step);
        }
        found = low + entries[low..high].partition_point(is_less);
        *out = found as i64;
    }
}
