// Finds the values of given ranks in a segment that fits in a tile's registers, without sorting it.
#pragma once
#include "tile_sort.cuh"

// One team's shared memory, for all its rankings with keys of one width.
template <class K, int BINS, int CANDIDATES> struct alignas(16) SelectScratch {
  int histogram[BINS];
  K candidates[CANDIDATES];
  Bin<int> found;
  int collected;
};

// A team of several threads narrows a window of keys by histograms until few are left, then ranks those by counting.
// Dropped elements hold the greatest key: they can tie with kept ones, but never come before them.
template <class T, int THREADS, int ITEMS> class TileRanking {
  using Team = Tile<THREADS, ITEMS>;
  using K = Key<T>;
  static constexpr K DROPPED = GREATEST<K>;
  static constexpr int BINS = select_bins(Team::CAPACITY), CANDIDATES = select_candidates(Team::CAPACITY);
  static constexpr int BINS_PER_THREAD = BINS / THREADS;
  using Scratch = SelectScratch<K, BINS, CANDIDATES>;

  K keys[ITEMS];
  int len;
  Window<K, BINS> all;

  static INLINE Scratch& scratch() { return shared<Scratch[Team::TEAMS]>()[Team::team()]; }

  INLINE Bin<int> find(Team& team, Window<K, BINS> window, int rank) const {
    int* histogram = scratch().histogram;
    const int shift = window.shift();
    UNROLL for (int i = 0; i < BINS_PER_THREAD; ++i) histogram[team.rank() * BINS_PER_THREAD + i] = 0;
    team.sync();
    team.for_each_item(len, [&](int k) {
      if (window.holds(keys[k])) atomicAdd(histogram + ((keys[k] - window.low) >> shift), 1);
    });
    team.sync();
    int counts[BINS_PER_THREAD];
    UNROLL for (int i = 0; i < BINS_PER_THREAD; ++i) counts[i] = histogram[team.rank() * BINS_PER_THREAD + i];
    return find_bin(team, counts, rank, scratch().found);
  }

  // Shrinks a window to the keys in it, so that a run of equal keys ends the search at once.
  INLINE Window<K, BINS> tighten(Team& team, Window<K, BINS> window) const {
    Extremes<K> extremes;
    team.for_each_item(len, [&](int k) {
      extremes.first.add(window.holds(keys[k]), keys[k]), extremes.second.add(window.holds(keys[k]), keys[k]);
    });
    extremes = team.merge_all(extremes);
    return {extremes.first.key, extremes.second.key};
  }

  // The keys of `rank` and the next among the `inside` few that the window holds.
  INLINE Selected<K> rank_candidates(Team& team, Window<K, BINS> window, int rank, int inside) const {
    K* candidates = scratch().candidates;
    team.for_each_item(len, [&](int k) {
      if (window.holds(keys[k])) candidates[atomicAdd(&scratch().collected, 1)] = keys[k];
    });
    if (team.rank() < 3 && inside + team.rank() < CANDIDATES) candidates[inside + team.rank()] = DROPPED;
    team.sync();
    Both<Max<K>, Max<K>> best;
    for (int mine = team.rank(); mine < inside; mine += THREADS) {
      const K key = candidates[mine];
      int below = 0;
      NO_UNROLL for (int others = 0; others < inside; others += 4) {
        UNROLL for (int i = 0; i < 4; ++i) below += candidates[others + i] < key;
      }
      best.first.add(below <= rank, key), best.second.add(below <= rank + 1, key);
    }
    best = team.merge_all(best);
    return {best.first.key, best.second.key};
  }

  INLINE K least_above(Team& team, K key) const {
    Min<K> least;
    team.for_each_item(len, [&](int k) { least.add(keys[k] > key, keys[k]); });
    return team.merge_all(least).key;
  }

 public:
  int count;

  template <class Element> INLINE TileRanking(Team& team, int len, Element element) : len(len) {
    Both<Count<int>, Extremes<K>> seen;
    team.fill(keys, len, DROPPED, [&](int i, bool inside) {
      const Kept<T> item = element(i, inside);
      const K key = item.keep ? to_key(item.value) : DROPPED;
      seen.first.add(item.keep), seen.second.first.add(true, key), seen.second.second.add(item.keep, key);
      return key;
    });
    seen = team.merge_all(seen);
    count = seen.first.count;
    all = {seen.second.first.key, seen.second.second.key};
  }

  INLINE Selected<T> select(Team& team, i64 wanted) const {
    if (!within(wanted, count)) return {};
    Window<K, BINS> window = all;
    int rank = wanted, inside = all.high == DROPPED ? Team::CAPACITY : count;
    team.sync();
    if (team.is_leader()) scratch().collected = 0;
    if (inside <= CANDIDATES) team.sync();
    while (inside > CANDIDATES && window.low != window.high) {
      const Bin<int> bin = find(team, window, rank);
      window = window.bin(bin.index), rank -= bin.before, inside = bin.count;
      if (inside > CANDIDATES) window = tighten(team, window);
    }
    Selected<K> found{window.low, window.low};
    if (window.low != window.high) found = rank_candidates(team, window, rank, inside);
    if (wanted + 1 == count) found.next = found.value;
    else if (rank + 1 == inside) found.next = least_above(team, window.high);
    return {from_key<T>(found.value), from_key<T>(found.next)};
  }
};

// One thread sorts its few keys.
template <class T, int ITEMS> class TileRanking<T, 1, ITEMS> {
  using Team = Tile<1, ITEMS>;
  using K = Key<T>;
  K keys[ITEMS];

  // A tree of selections, since an index that is not constant would move the keys out of registers.
  template <int FIRST = 0, int COUNT = ITEMS> INLINE K at(int index) const {
    if constexpr (COUNT == 1) {
      return keys[FIRST];
    } else {
      const K low = at<FIRST, COUNT / 2>(index), high = at<FIRST + COUNT / 2, COUNT / 2>(index);
      return index & (COUNT / 2) ? high : low;
    }
  }

 public:
  int count = 0;

  template <class Element> INLINE TileRanking(Team&, int len, Element element) {
    UNROLL for (int i = 0; i < ITEMS; ++i) {
      const Kept<T> item = element(i, i < len);
      count += item.keep;
      keys[i] = item.keep ? to_key(item.value) : GREATEST<K>;
    }
    sort_registers<0, ITEMS>(keys);
  }

  INLINE Selected<T> select(Team&, i64 rank) const {
    if (!within(rank, count)) return {};
    return {from_key<T>(at(rank)), from_key<T>(at(lesser<int>(rank + 1, count - 1)))};
  }
};

template <class T, int THREADS, int ITEMS, class Element>
INLINE TileRanking<T, THREADS, ITEMS> ranking(Tile<THREADS, ITEMS>& team, int len, Element element) {
  return {team, len, element};
}
