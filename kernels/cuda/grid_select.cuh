// Finds the values of given ranks in a segment of any length, usually in two reads and with nothing stored.
// The first read counts the keys into bins laid over a sample's range. The second collects the bin that holds the
// rank into each block's shared memory, where the search goes on; a block whose share does not fit reads again.
#pragma once
#include "arguments.cuh"
#include "grid.cuh"

template <class T, class Element> class GridRanking {
  using K = Key<T>;
  static constexpr int BINS = GRID_SELECT_BINS, BINS_PER_THREAD = BINS / Grid::BLOCK;
  static constexpr int CANDIDATES = (GRID_SCRATCH_BYTES - 4 * BINS - 64) / sizeof(K);

  struct Scratch {
    u32 histogram[BINS + 1];
    K candidates[CANDIDATES];
    Bin<i64> found;
    u32 collected;
  };

  Element element;
  i64 len;
  SampledBins<T, BINS> sampled;
  GridHistogram first;

  static INLINE Scratch& scratch() { return GridScratch::as<Scratch>(); }

  template <class Visit> INLINE void for_each_key(const Grid& team, Visit visit) const {
    // Loads first, so that what `visit` does for a few keys holds up none of them.
    K keys[Grid::BATCH];
    bool kept[Grid::BATCH];
    team.for_each_batch(
        len,
        [&](int k, i64 i, bool inside) {
          const Kept<T> item = element(i, inside);
          keys[k] = to_key(item.value), kept[k] = item.keep;
        },
        [&](int k, i64) { visit(kept[k], keys[k]); });
  }

  static INLINE void clear_histogram(const Grid& team) {
    __syncthreads();
    UNROLL for (int i = 0; i < BINS_PER_THREAD; ++i) scratch().histogram[i * Grid::BLOCK + team.crew.rank()] = 0;
    __syncthreads();
  }

 public:
  i64 count;

  INLINE GridRanking(Grid& team, i64 len, Element element)
      : element(element), len(len), sampled(team.crew, len, element) {
    clear_histogram(team);
    for_each_key(team, [&](bool keep, K key) { atomicAdd(scratch().histogram + sampled.bin_of(keep, key), 1); });
    __syncthreads();
    team.merge_histogram(scratch().histogram, first);
    count = first.total;
  }

  INLINE Selected<T> select(Grid& team, i64 wanted) const {
    if (!within(wanted, count)) return {};
    Bin<i64> bin = first.find(team.crew, wanted, scratch().found);
    Window<K, BINS> window = sampled.window_of(bin.index);
    i64 rank = wanted - bin.before;
    Min<K> above;
    u32 held = GREATEST<u32>;
    while (true) {
      const int shift = window.shift();
      Extremes<K> inside;
      const auto look_at = [&](bool keep, K key) {
        above.add(keep && key > window.high, key);
        if (!keep || !window.holds(key)) return false;
        inside.first.add(true, key), inside.second.add(true, key);
        atomicAdd(scratch().histogram + int((key - window.low) >> shift), 1);
        return true;
      };
      if (team.crew.is_leader()) scratch().collected = 0;
      clear_histogram(team);
      if (held <= CANDIDATES) {
        NO_UNROLL for (u32 i = team.crew.rank(); i < held; i += Grid::BLOCK) look_at(true, scratch().candidates[i]);
      } else {
        for_each_key(team, [&](bool keep, K key) {
          if (!look_at(keep, key)) return;
          const u32 slot = atomicAdd(&scratch().collected, 1);
          if (slot < CANDIDATES) scratch().candidates[slot] = key;
        });
        __syncthreads();
        held = scratch().collected;
      }
      const auto seen = team.merge_all(Both<Extremes<K>, Min<K>>{inside, above});
      const K least = seen.first.first.key, greatest = seen.first.second.key;
      if (least == greatest) {
        const bool next_is_above = rank + 1 == bin.count && wanted + 1 < count;
        return {from_key<T>(least), from_key<T>(next_is_above ? seen.second.key : least)};
      }
      GridHistogram narrowed;
      team.merge_histogram(scratch().histogram, narrowed);
      bin = narrowed.find(team.crew, rank, scratch().found);
      window = window.bin(bin.index), rank -= bin.before;
      window = {greater(window.low, least), lesser(window.high, greatest)};
    }
  }
};

template <class T, class Element> INLINE GridRanking<T, Element> ranking(Grid& team, i64 len, Element element) {
  return {team, len, element};
}
