// Finds the values of given ranks in a segment that fits on chip, without sorting it.
#pragma once
#include "tile_sort.cuh"

// One search by a team of several threads: it narrows a window of keys by histograms until few are left, then ranks
// those by counting. Dropped elements hold the greatest key: they can tie with kept ones, but never come before them.
template <class K, int THREADS, int ITEMS> class TileSearch {
  using Team = Tile<THREADS, ITEMS>;
  static constexpr int BINS = select_bins(Team::CAPACITY), CANDIDATES = select_candidates(Team::CAPACITY);
  static constexpr int BINS_PER_THREAD = BINS / THREADS;
  static_assert(ITEMS <= 32, "a thread marks its keys in one word");

  struct alignas(16) Keys {
    static constexpr int COUNT = 16 / sizeof(K);
    K each[COUNT];
  };

  struct alignas(16) Scratch {
    // Keys outside the window go to one more bin, which is cheaper than a branch.
    int histogram[BINS + 4];
    Keys candidates[CANDIDATES / Keys::COUNT + 1];
    Bin<int> found;
    int collected;
  };

  Crew<THREADS> crew;
  Scratch& scratch = shared<Scratch[Team::TEAMS]>()[Team::team()];
  const Keys* keys;
  int stored;

  template <class Visit> INLINE void for_each_key(Visit visit) const {
    constexpr int LOADS = Team::BATCH / Keys::COUNT;
    NO_UNROLL for (int first = crew.rank(); first < stored / Keys::COUNT; first += LOADS * THREADS) {
      Keys batch[LOADS];
      UNROLL for (int k = 0; k < LOADS; ++k) batch[k] = keys[first + k * THREADS];
      UNROLL for (int k = 0; k < Team::BATCH; ++k) visit(batch[k / Keys::COUNT].each[k % Keys::COUNT]);
    }
  }

  INLINE void clear_histogram() {
    UNROLL for (int i = 0; i < BINS_PER_THREAD; ++i) scratch.histogram[crew.rank() * BINS_PER_THREAD + i] = 0;
  }

  // Takes a cleared histogram, and leaves one.
  INLINE Bin<int> find(Window<K, BINS> window, int rank) {
    const int shift = window.shift();
    for_each_key([&](K key) {
      atomicAdd(scratch.histogram + (window.holds(key) ? int((key - window.low) >> shift) : BINS), 1);
    });
    crew.sync();
    int counts[BINS_PER_THREAD];
    UNROLL for (int i = 0; i < BINS_PER_THREAD; ++i) counts[i] = scratch.histogram[crew.rank() * BINS_PER_THREAD + i];
    clear_histogram();
    return find_bin(crew, counts, rank, scratch.found);
  }

  // Shrinks a window to the keys in it, so that a run of equal keys ends the search at once.
  INLINE Window<K, BINS> tighten(Window<K, BINS> window) {
    Extremes<K> extremes;
    for_each_key([&](K key) { extremes.first.add(window.holds(key), key), extremes.second.add(window.holds(key), key); });
    extremes = crew.merge_all(extremes);
    return {extremes.first.key, extremes.second.key};
  }

  // The keys of `rank` and the next among the `inside` few that the window holds.
  INLINE Selected<K> rank_candidates(Window<K, BINS> window, int rank, int inside) {
    K* candidates = scratch.candidates[0].each;
    // Marks the few hits first, so that the loop over all keys has no branch.
    u32 hits = 0;
    int met = 0;
    for_each_key([&](K key) { hits = 2 * hits + window.holds(key), ++met; });
    NO_UNROLL for (; hits != 0; hits &= hits - 1) {
      const u32 k = met - __ffs(hits);
      candidates[atomicAdd(&scratch.collected, 1)] = keys[crew.rank() + k / Keys::COUNT * THREADS].each[k % Keys::COUNT];
    }
    if (crew.rank() < Keys::COUNT) candidates[inside + crew.rank()] = GREATEST<K>;
    crew.sync();
    Both<Max<K>, Max<K>> best;
    NO_UNROLL for (int mine = crew.rank(); mine < inside; mine += THREADS) {
      const K key = candidates[mine];
      int below = 0;
      NO_UNROLL for (int others = 0; others * Keys::COUNT < inside; ++others) {
        const Keys batch = scratch.candidates[others];
        UNROLL for (K other : batch.each) below += other < key;
      }
      best.first.add(below <= rank, key), best.second.add(below <= rank + 1, key);
    }
    best = crew.merge_all(best);
    return {best.first.key, best.second.key};
  }

  INLINE K least_above(K bound) {
    Min<K> least;
    for_each_key([&](K key) { least.add(key > bound, key); });
    return crew.merge_all(least).key;
  }

  INLINE TileSearch(const K* keys, int stored) : keys(reinterpret_cast<const Keys*>(keys)), stored(stored) {}

 public:
  // `count` of the `stored` keys are kept, and lie in `low..=high`.
  static OUT_OF_LINE Selected<K> run(const K* keys, int stored, int count, K low, K high, int wanted) {
    TileSearch search(keys, stored);
    Window<K, BINS> window{low, high};
    int rank = wanted, inside = high == GREATEST<K> ? stored : count;
    search.clear_histogram();
    if (search.crew.is_leader()) search.scratch.collected = 0;
    search.crew.sync();
    while (inside > CANDIDATES && window.low != window.high) {
      const Bin<int> bin = search.find(window, rank);
      window = window.bin(bin.index), rank -= bin.before, inside = bin.count;
      if (inside > CANDIDATES) window = search.tighten(window);
    }
    Selected<K> found{window.low, window.low};
    if (window.low != window.high) found = search.rank_candidates(window, rank, inside);
    if (wanted + 1 == count) found.next = found.value;
    else if (rank + 1 == inside) found.next = search.least_above(window.high);
    search.crew.sync();
    return found;
  }
};

// Reads the elements once, into keys on chip.
template <class T, int THREADS, int ITEMS> class TileRanking {
  using Team = Tile<THREADS, ITEMS>;
  using K = Key<T>;

  // Adding one wraps a dropped key to zero, where the maximum ignores it without a test.
  static constexpr K SKEW = USES_GREATEST_KEY<T> ? 0 : 1;

  K* keys;
  int stored;
  K low, high;

 public:
  int count;

  template <class Element>
  INLINE TileRanking(Team& team, int len, Element element)
      : keys(team.template allocate<K>().slots), stored(divide_up(len, Team::STEP) * Team::STEP) {
    Both<Count<int>, Extremes<K>> seen;
    K batch[Team::BATCH];
    team.for_each_batch(
        len,
        [&](int k, int i, bool inside) {
          const Kept<T> item = element(i, inside);
          batch[k] = item.keep ? to_key(item.value) : GREATEST<K>;
          seen.first.add(item.keep), seen.second.first.add(true, batch[k]);
          seen.second.second.add(SKEW == 1 || item.keep, batch[k] + SKEW);
        },
        [&](int k, int i) { keys[i] = batch[k]; });
    seen = team.merge_all(seen);
    count = seen.first.count, low = seen.second.first.key, high = seen.second.second.key - SKEW;
  }

  INLINE Selected<T> select(Team&, i64 rank) const {
    if (!within(rank, count)) return {};
    const Selected<K> found = TileSearch<K, THREADS, ITEMS>::run(keys, stored, count, low, high, rank);
    return {from_key<T>(found.value), from_key<T>(found.next)};
  }
};

// One thread sorts its few keys in registers.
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
