//! The instructions that store their elements: compaction and sorts.

use segfuse_ir::{DomainId, Elements, Level, Nullable, Result, Type, Value};

use super::Run;
use super::tile::Tile;
use crate::data::pointwise::{cast, from_keys, key_type, rank_keys, zip};
use crate::data::{Buffer, FlatBuilder, Source, Vector, split_by_lengths};
use crate::tuning::{PARALLEL_MIN, TILE};
use crate::{order, parallel, simd};

/// Stored values for each segment of a run.
pub struct Array<'a> {
    pub offsets: Vec<usize>,
    pub values: Source<'a>,
}

/// Where the elements that a mask keeps land once the rest are dropped.
pub struct Kept {
    domain: DomainId,
    /// All must hold.
    masks: Vec<Value>,
    /// Where each segment starts, and where the last one ends.
    pub offsets: Vec<usize>,
    /// How many each tile keeps.
    counts: Vec<usize>,
}

pub(super) type Compute<'c, 'a> = dyn Fn(&mut Tile<'_, 'a>) -> Result<Vector<'a>> + Sync + 'c;

impl Kept {
    pub fn len(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }
}

impl<'a> Run<'a> {
    /// Counts the elements that `over` keeps.
    pub fn kept(&self, over: Elements) -> Result<Kept> {
        self.kept_by(over.domain, &[over.mask])
    }

    /// Counts the elements at which all `masks` hold.
    pub fn kept_by(&self, domain: DomainId, masks: &[Value]) -> Result<Kept> {
        let tiling = self.tiling(domain)?;
        let masks: Vec<_> = masks.iter().copied().filter(|mask| !self.job.program.is_true(*mask)).collect();
        if masks.is_empty() {
            let counts = tiling.extents.iter().map(|extent| extent.elements.len()).collect();
            return Ok(Kept { domain, masks, offsets: tiling.offsets.clone(), counts });
        }
        let tile_offsets = self.map_tiles(domain, |tile| {
            let mask = tile.all(&masks)?;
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
        Ok(Kept { domain, masks, offsets, counts })
    }

    /// `value` at each kept element.
    pub fn compact(&self, kept: &Kept, value: Value) -> Result<Vector<'a>> {
        match self.job.program[value].level {
            Level::Constant => Ok(self.get(value).repeat(0, kept.len())),
            _ => self.compact_with(kept, self.job.program[value].ty, &|tile| tile.get(value)),
        }
    }

    /// Appends `column` at each kept element to `builder`.
    pub fn compact_into(&self, kept: &Kept, column: Nullable, builder: &mut FlatBuilder) -> Result<()> {
        let out = builder.grow(&self.compact(kept, column.valid)?, self.job.context)?;
        self.write_kept(kept, self.job.program[column.value].ty, &|tile| tile.get(column.value), out)
    }

    /// Appends to `builder` a value of each segment, once for each of its kept elements.
    pub fn repeat_into(&self, kept: &Kept, [values, valid]: [&Vector<'a>; 2], builder: &mut FlatBuilder) -> Result<()> {
        let spread =
            |values: &Vector, tile: &Tile| Ok(values.slice(tile.extent.segments.clone()).spread(&tile.offsets));
        let valid = match valid.is_same() {
            true => valid.repeat(0, kept.len()),
            false => self.compact_with(kept, Type::Bool, &|tile| spread(valid, tile))?,
        };
        self.write_kept(kept, values.ty, &|tile| spread(values, tile), builder.grow(&valid, self.job.context)?)
    }

    /// The array with its values stored as they are, which is how a search wants them.
    pub(super) fn decoded(&self, Array { offsets, values }: Array<'a>, ty: Type) -> Result<Array<'a>> {
        if matches!(&values, Source::Plain(vector) if !vector.is_same()) {
            return Ok(Array { offsets, values });
        }
        let mut plain = Buffer::new(offsets[self.len()] * ty.bytes(), self.job.context)?;
        parallel::for_each(plain.values_mut::<u8>().chunks_mut(TILE * ty.bytes()).enumerate(), |(tile, out)| {
            values.slice(tile * TILE..tile * TILE + out.len() / ty.bytes()).write(out);
        });
        Ok(Array { offsets, values: Source::Plain(Vector::owned(ty, plain)) })
    }

    /// What `compute` gives at each kept element.
    pub(super) fn compact_with(&self, kept: &Kept, ty: Type, compute: &Compute<'_, 'a>) -> Result<Vector<'a>> {
        if let [count] = kept.counts[..] {
            let filtered =
                self.map_tiles(kept.domain, |tile| Ok(compute(tile)?.filter(&tile.all(&kept.masks)?, count)));
            return Ok(filtered?.remove(0));
        }
        let mut buffer = Buffer::new(kept.len() * ty.bytes(), self.job.context)?;
        self.write_kept(kept, ty, compute, buffer.values_mut())?;
        Ok(Vector::owned(ty, buffer))
    }

    fn write_kept(&self, kept: &Kept, ty: Type, compute: &Compute<'_, 'a>, out: &mut [u8]) -> Result<()> {
        let parts = split_by_lengths(out, kept.counts.iter().map(|count| count * ty.bytes()));
        self.zip_tiles(kept.domain, parts, |tile, out| {
            compute(tile)?.write_filtered(&tile.all(&kept.masks)?, out);
            Ok(())
        })?;
        Ok(())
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
        if self.job.program[key].ty == Type::U64 {
            return self.order_by_digits(kept, key);
        }
        let pairs = self.compact_with(&kept, Type::U64, &|tile| {
            let pair = |key: u32, position: u64| u64::from(key) << 32 | position;
            Ok(zip(Type::U64, &cast(Type::U32, &tile.get(key)?), &tile.positions(), pair))
        })?;
        let stored = self.sort(pairs, &kept.offsets)?;
        Ok(Array { offsets: kept.offsets, values: Source::Encoded { stored, ty: Type::I64, decode: low_32_bits } })
    }

    /// For keys that leave no room for a position. Pairs of 128 bits would sort without vectors.
    fn order_by_digits(&self, kept: Kept, key: Value) -> Result<Array<'a>> {
        let context = self.job.context;
        let keys = self.compact(&kept, key)?.into_buffer(context)?;
        let keys = keys.values::<u64>();
        let differences = |tile: &[u64]| Ok(tile.iter().fold(0, |bits, key| bits | key ^ keys[0]));
        let differences = parallel::map(keys.chunks(PARALLEL_MIN), differences)?.into_iter().max().unwrap_or(0);
        let mut order =
            order::stable_order_within(&[keys], &[u64::BITS - differences.leading_zeros()], &kept.offsets, context)?;
        if self.len() > 1 || !kept.masks.is_empty() {
            let positions = self.compact_with(&kept, Type::I64, &|tile| Ok(tile.positions()))?;
            let positions = positions.values::<u64>();
            parallel::for_each(order.values_mut::<u64>().chunks_mut(PARALLEL_MIN), |indices| {
                indices.iter_mut().for_each(|index| *index = positions[*index as usize]);
            });
        }
        Ok(Array { offsets: kept.offsets, values: Source::Plain(Vector::owned(Type::I64, order)) })
    }

    fn sort(&self, keys: Vector<'a>, offsets: &[usize]) -> Result<Vector<'a>> {
        let (ty, context) = (keys.ty, self.job.context);
        let mut keys = keys.into_buffer(context)?;
        match ty {
            Type::U32 => order::sort_segments::<u32>(keys.values_mut(), offsets, context)?,
            _ => order::sort_segments::<u64>(keys.values_mut(), offsets, context)?,
        }
        Ok(Vector::owned(ty, keys))
    }
}

fn low_32_bits<'a>(ty: Type, pairs: &Vector<'a>) -> Vector<'a> {
    cast(ty, &cast(Type::U32, pairs))
}
