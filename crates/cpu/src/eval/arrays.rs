//! The instructions that store their elements: compaction and sorts.

use segfuse_ir::{Binary, Elements, Level, Result, Type, Value};

use super::Run;
use super::tile::Tile;
use crate::data::pointwise::{binary, cast, from_keys, key_type, rank_keys};
use crate::data::{Buffer, Source, Vector, split_by_lengths};
use crate::{order, simd};

/// Stored values for each segment of a run.
pub struct Array<'a> {
    pub offsets: Vec<usize>,
    pub values: Source<'a>,
}

/// Where the elements that a mask keeps land once the rest are dropped.
pub struct Kept {
    over: Elements,
    /// Where each segment starts, and where the last one ends.
    pub offsets: Vec<usize>,
    /// How many each tile keeps.
    counts: Vec<usize>,
}

impl Kept {
    pub fn len(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }
}

impl<'a> Run<'a> {
    /// Counts the elements that `over` keeps.
    pub fn kept(&self, over: Elements) -> Result<Kept> {
        let tiling = self.tiling(over.domain)?;
        if self.job.program.is_true(over.mask) {
            let counts = tiling.extents.iter().map(|extent| extent.elements.len()).collect();
            return Ok(Kept { over, offsets: tiling.offsets.clone(), counts });
        }
        let tile_offsets = self.map_tiles(over.domain, |tile| {
            let mask = tile.get(over.mask)?;
            Ok(match mask.truth() {
                Some(truth) => tile.offsets.iter().map(|offset| offset * usize::from(truth)).collect(),
                None => simd::counts_before(mask.values(), &tile.offsets),
            })
        })?;
        let (mut offsets, mut counts, mut total) = (vec![0; self.len() + 1], Vec::new(), 0);
        for (extent, local) in tiling.extents.iter().zip(tile_offsets) {
            let ends = offsets[extent.segments.start + 1..].iter_mut().zip(&local[1..]);
            ends.for_each(|(end, local)| *end = total + local);
            counts.push(local[local.len() - 1]);
            total += local[local.len() - 1];
        }
        Ok(Kept { over, offsets, counts })
    }

    /// `value` at each kept element.
    pub fn compact(&self, kept: &Kept, value: Value) -> Result<Vector<'a>> {
        match self.job.program[value].level {
            Level::Constant => Ok(self.get(value).repeat(0, kept.len())),
            _ => self.compact_with(kept, self.job.program[value].ty, &|tile| tile.get(value)),
        }
    }

    /// What `compute` gives at each kept element.
    pub(super) fn compact_with(
        &self,
        kept: &Kept,
        ty: Type,
        compute: &(dyn Fn(&mut Tile<'_, 'a>) -> Result<Vector<'a>> + Sync),
    ) -> Result<Vector<'a>> {
        let Elements { domain, mask } = kept.over;
        if let [count] = kept.counts[..] {
            return Ok(self.map_tiles(domain, |tile| Ok(compute(tile)?.filter(&tile.get(mask)?, count)))?.remove(0));
        }
        let mut buffer = Buffer::new(kept.len() * ty.bytes(), self.job.context)?;
        let parts = split_by_lengths(buffer.values_mut(), kept.counts.iter().map(|count| count * ty.bytes()));
        self.zip_tiles(domain, parts, |tile, out| {
            compute(tile)?.write_filtered(&tile.get(mask)?, out);
            Ok(())
        })?;
        Ok(Vector::owned(ty, buffer))
    }

    pub(super) fn compacted(&self, over: Elements, value: Value) -> Result<Array<'a>> {
        let kept = self.kept(over)?;
        Ok(Array { values: Source::Plain(self.compact(&kept, value)?), offsets: kept.offsets })
    }

    pub(super) fn sorted(&self, over: Elements, value: Value) -> Result<Array<'a>> {
        let (kept, ty) = (self.kept(over)?, self.job.program[value].ty);
        let keys = self.compact_with(&kept, key_type(ty), &|tile| Ok(rank_keys(&tile.get(value)?)))?;
        let stored = self.sort(keys, &kept.offsets)?;
        Ok(Array { offsets: kept.offsets, values: Source::Encoded { stored, ty, decode: from_keys } })
    }

    /// Sorts each key with its position in the 32 bits below it, which also makes the sort stable.
    pub(super) fn order(&self, over: Elements, key: Value) -> Result<Array<'a>> {
        let kept = self.kept(over)?;
        let pair = if self.job.program[key].ty == Type::U64 { Type::I128 } else { Type::U64 };
        let pairs = self.compact_with(&kept, pair, &|tile| {
            let high = binary(Binary::Mul, &cast(pair, &tile.get(key)?), &Vector::integer(pair, 1 << 32, tile.len()));
            Ok(binary(Binary::Or, &high, &cast(pair, &tile.positions())))
        })?;
        let stored = self.sort(pairs, &kept.offsets)?;
        Ok(Array { offsets: kept.offsets, values: Source::Encoded { stored, ty: Type::I64, decode: low_32_bits } })
    }

    fn sort(&self, keys: Vector<'a>, offsets: &[usize]) -> Result<Vector<'a>> {
        let (ty, context) = (keys.ty, self.job.context);
        let mut keys = keys.into_buffer(context)?;
        match ty {
            Type::U32 => order::sort_segments::<u32>(keys.values_mut(), offsets, context)?,
            Type::U64 => order::sort_segments::<u64>(keys.values_mut(), offsets, context)?,
            _ => order::sort_segments::<u128>(keys.values_mut(), offsets, context)?,
        }
        Ok(Vector::owned(ty, keys))
    }
}

fn low_32_bits<'a>(ty: Type, pairs: &Vector<'a>) -> Vector<'a> {
    cast(ty, &cast(Type::U32, pairs))
}
