//! Finds the values of given ranks without sorting.

use segfuse_ir::{Elements, Result, Type, Value};

use super::Run;
use super::tile::Tile;
use crate::data::pointwise::{from_keys, key_type, rank_keys};
use crate::data::{Buffer, Vector};
use crate::order;
use crate::simd::Key;
use crate::tuning::{STORED_RANKING_MAX, STREAMED_SAMPLE};

/// The kept values of each segment, as rank keys.
pub struct Ranking<'a> {
    over: Elements,
    value: Value,
    pub offsets: Vec<usize>,
    /// All keys; or, of one segment that is too long to store, an even sample.
    keys: Vector<'a>,
}

impl<'a> Run<'a> {
    pub(super) fn rank(&self, over: Elements, value: Value) -> Result<Ranking<'a>> {
        let (ty, len) = (key_type(self.job.program[value].ty), self.tiling(over.domain)?.len());
        if self.len() > 1 || len <= STORED_RANKING_MAX {
            let kept = self.kept(over)?;
            let keys = self.compact_with(&kept, ty, &|tile| Ok(rank_keys(&tile.get(value)?)))?;
            let keys = if keys.is_same() { Vector::owned(ty, keys.into_buffer(self.job.context)?) } else { keys };
            return Ok(Ranking { over, value, offsets: kept.offsets, keys });
        }
        self.job.context.note_strategy("sampled select");
        // An odd stride does not fall in step with data whose period is a power of two.
        let stride = (len / STREAMED_SAMPLE) | 1;
        let tiles = self.map_tiles(over.domain, |tile| {
            let first = tile.extent.skipped.next_multiple_of(stride) - tile.extent.skipped;
            let picks: Vec<_> = (first..tile.len()).step_by(stride).collect();
            let mask = tile.get(over.mask)?;
            let picked = mask.gather(&picks);
            let keys = rank_keys(&tile.get(value)?.gather(&picks).filter(&picked, picked.count()));
            Ok((mask.count(), keys.values::<u8>().to_vec()))
        })?;
        let count = tiles.iter().map(|(count, _)| count).sum();
        let sample = Buffer::concatenate(&Vec::from_iter(tiles.iter().map(|(_, keys)| &keys[..])), self.job.context)?;
        Ok(Ranking { over, value, offsets: vec![0, count], keys: Vector::owned(ty, sample) })
    }

    /// The value of each segment's rank, and that of the next rank.
    pub(super) fn select(&self, ranking: &Ranking<'a>, ranks: &Vector) -> Result<[Vector<'a>; 2]> {
        match ranking.keys.ty {
            Type::U32 => self.select_keys::<u32>(ranking, ranks.dense().values()),
            _ => self.select_keys::<u64>(ranking, ranks.dense().values()),
        }
    }

    fn select_keys<K: Key>(&self, ranking: &Ranking<'a>, ranks: &[i64]) -> Result<[Vector<'a>; 2]> {
        let (ty, keys) = (self.job.program[ranking.value].ty, ranking.keys.values::<K>());
        let zero = rank_keys(&Vector::integer(ty, 0, 1)).values::<K>()[0];
        let mut found = Vec::with_capacity(ranks.len());
        for (pair, rank) in ranking.offsets.windows(2).zip(ranks) {
            let rank = usize::try_from(*rank).ok().filter(|rank| *rank < pair[1] - pair[0]);
            found.push(match (rank, keys.get(pair[0]..pair[1])) {
                (None, _) => [zero; 2],
                (Some(rank), Some(keys)) => order::select(keys, rank, self.job.context)?,
                (Some(rank), None) => self.select_sampled(ranking, rank)?,
            });
        }
        Ok([0, 1].map(|next| from_keys(ty, &Vector::collect(ranking.keys.ty, found.iter().map(|pair| pair[next])))))
    }

    /// Brackets the rank between two sampled keys, then in one pass counts the keys below and collects those inside.
    fn select_sampled<K: Key>(&self, ranking: &Ranking<'a>, rank: usize) -> Result<[K; 2]> {
        let (context, count) = (self.job.context, ranking.offsets[1]);
        let (next, sample) = ((rank + 1).min(count - 1), ranking.keys.values::<K>());
        let centre = (rank as f64 / count as f64 * sample.len() as f64) as usize;
        // Four standard deviations of the sampled rank.
        let margin = 2 * sample.len().isqrt() + 1;
        let sampled = |rank: Option<usize>, otherwise| match rank.filter(|rank| *rank < sample.len()) {
            Some(rank) => order::select(sample, rank, context).map(|[key, _]| key),
            None => Ok(otherwise),
        };
        let (mut low, mut high) =
            (sampled(centre.checked_sub(margin), K::MIN)?, sampled(Some(centre + margin), K::MAX)?);
        loop {
            let tiles = self.map_tiles(ranking.over.domain, |tile| bracket(tile, ranking, [low, high]))?;
            let below: usize = tiles.iter().map(|tile| tile.below).sum();
            let inside: usize = tiles.iter().map(|tile| tile.inside).sum();
            if rank < below {
                low = K::MIN;
            } else if next >= below + inside {
                high = K::MAX;
            } else if low == high {
                return Ok([low; 2]);
            } else {
                let keys = Buffer::concatenate(&Vec::from_iter(tiles.iter().map(|tile| &tile.keys[..])), context)?;
                return order::select(keys.values(), rank - below, context);
            }
        }
    }
}

/// How a tile's keys lie around a bracket.
struct Bracketed {
    below: usize,
    inside: usize,
    /// The bytes of those inside, unless they are all equal.
    keys: Vec<u8>,
}

fn bracket<K: Key>(tile: &mut Tile, ranking: &Ranking, [low, high]: [K; 2]) -> Result<Bracketed> {
    let mask = tile.get(ranking.over.mask)?;
    let keys = rank_keys(&tile.get(ranking.value)?.filter(&mask, mask.count())).dense();
    let (below, inside) = order::between(keys.values(), [low, high]);
    let keys = if low == high { Vec::new() } else { inside.values().to_vec() };
    Ok(Bracketed { below, inside: inside.values::<K>().len(), keys })
}
