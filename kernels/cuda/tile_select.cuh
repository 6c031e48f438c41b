// Finds the values of given ranks in a segment that fits on chip, without sorting it.
#pragma once
#include "histogram.cuh"
#include "tile_sort.cuh"

// Keys as one vector load takes them.
template <class K> struct alignas(16) KeyVector {
  static constexpr int COUNT = 16 / sizeof(K);
  K each[COUNT];
};

// One team's shared memory, for all its rankings with keys of one width.
template <class K, class Team> struct alignas(16) SelectScratch {
  static constexpr int BINS = select_bins(Team::CAPACITY), CANDIDATES = select_candidates(Team::CAPACITY);
  using Counts = Histogram<int, BINS / Team::THREADS>;

  KeyVector<K> candidates[CANDIDATES / KeyVector<K>::COUNT + 1];
  // The last bin takes the keys that do not count.
  int histogram[BINS + 1];
  Bin<int> found;
  int collected;

  static INLINE SelectScratch& own() { return shared<SelectScratch[Team::TEAMS]>()[Team::team()]; }

  // Each thread clears the bins that it alone reads.
  INLINE void clear_histogram() {
    constexpr int PER_THREAD = BINS / Team::THREADS;
    UNROLL for (int i = 0; i < PER_THREAD; ++i) histogram[Team::rank() * PER_THREAD + i] = 0;
  }
};

// Narrows a window of stored keys by histograms until few are left, then ranks those by counting.
// Dropped elements hold the greatest key: they can tie with kept ones, but never come before them.
template <class K, int THREADS, int ITEMS> class TileSearch {
  using Team = Tile<THREADS, ITEMS>;
  using Keys = KeyVector<K>;
  using Scratch = SelectScratch<K, Team>;
  static constexpr int BINS = Scratch::BINS;
  static_assert(ITEMS <= 32, "a thread marks its keys in one word");

  Crew<THREADS> crew;
  Scratch& scratch = Scratch::own();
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

  INLINE Bin<int> find(Window<K, BINS> window, int rank) {
    const int shift = window.shift();
    scratch.clear_histogram();
    crew.sync();
    for_each_key([&](K key) {
      atomicAdd(scratch.histogram + (window.holds(key) ? int((key - window.low) >> shift) : BINS), 1);
    });
    crew.sync();
    typename Scratch::Counts counts;
    counts.read(crew, scratch.histogram);
    return counts.find(crew, rank, scratch.found);
  }

  // Shrinks a window to the keys in it, so that a run of equal keys ends the search at once.
  INLINE Window<K, BINS> tighten(Window<K, BINS> window) {
    Extremes<K> extremes;
    for_each_key([&](K key) {
      extremes.first.add(window.holds(key), key), extremes.second.add(window.holds(key), key);
    });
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
      const Keys& vector = keys[crew.rank() + k / Keys::COUNT * THREADS];
      candidates[atomicAdd(&scratch.collected, 1)] = vector.each[k % Keys::COUNT];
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
  // The key of `rank` among the `inside` keys of a window, and the next greater or equal one of all.
  // The crew has synchronised since it stored the keys and zeroed `collected`.
  static OUT_OF_LINE Selected<K> run(const K* keys, int stored, K low, K high, int rank, int inside) {
    TileSearch search(keys, stored);
    Window<K, BINS> window{low, high};
    while (inside > Scratch::CANDIDATES) {
      window = search.tighten(window);
      if (window.low == window.high) break;
      const Bin<int> bin = search.find(window, rank);
      window = window.bin(bin.index), rank -= bin.before, inside = bin.count;
    }
    Selected<K> found{window.low, window.low};
    if (window.low != window.high) found = search.rank_candidates(window, rank, inside);
    if (rank + 1 == inside) found.next = search.least_above(window.high);
    search.crew.sync();
    return found;
  }
};

// Reads the elements once, into keys on chip and a first histogram of them.
template <class T, int THREADS, int ITEMS> class TileRanking {
  using Team = Tile<THREADS, ITEMS>;
  using K = Key<T>;
  using Scratch = SelectScratch<K, Team>;

  K* keys;
  int stored;
  SampledBins<T, Scratch::BINS> sampled;
  typename Scratch::Counts first;

 public:
  int count;

  template <class Element>
  INLINE TileRanking(Team& team, int len, Element element)
      : keys(team.template allocate<K>().slots), stored(divide_up(len, Team::STEP) * Team::STEP),
        sampled(team, len, element) {
    Scratch& scratch = Scratch::own();
    scratch.clear_histogram();
    team.sync();
    K batch[Team::BATCH];
    int bins[Team::BATCH];
    team.for_each_batch(
        len,
        [&](int k, int i, bool inside) {
          const Kept<T> item = element(i, inside);
          const K key = to_key(item.value);
          batch[k] = item.keep ? key : GREATEST<K>, bins[k] = sampled.bin_of(item.keep, key);
        },
        [&](int k, int i) { keys[i] = batch[k], atomicAdd(scratch.histogram + bins[k], 1); });
    team.sync();
    first.read(team, scratch.histogram);
    count = first.total;
  }

  INLINE Selected<T> select(Team& team, i64 rank) const {
    if (!within(rank, count)) return {};
    Scratch& scratch = Scratch::own();
    if (team.is_leader()) scratch.collected = 0;
    const Bin<int> bin = first.find(team, int(rank), scratch.found);
    const auto window = sampled.window_of(bin.index);
    const int inside = bin.count + (window.high == GREATEST<K> ? stored - count : 0);
    const Selected<K> found =
        TileSearch<K, THREADS, ITEMS>::run(keys, stored, window.low, window.high, rank - bin.before, inside);
    return {from_key<T>(found.value), from_key<T>(rank + 1 == count ? found.value : found.next)};
  }
};

// A team of less than a warp sorts its few keys instead.
template <class T, int THREADS, int ITEMS> class RegisterRanking : public SortedRegisters<Key<T>, THREADS, ITEMS> {
  using Team = Tile<THREADS, ITEMS>;
  using K = Key<T>;

  // A tree of selections, since an index that is not constant would move the keys out of registers.
  template <int FIRST = 0, int COUNT = ITEMS> INLINE K own(int index) const {
    if constexpr (COUNT == 1) {
      return this->keys[FIRST];
    } else {
      const K low = own<FIRST, COUNT / 2>(index), high = own<FIRST + COUNT / 2, COUNT / 2>(index);
      return index & (COUNT / 2) ? high : low;
    }
  }

  INLINE T at(u32 rank) const { return from_key<T>(Lanes<THREADS>::from(rank / ITEMS, own(rank))); }

 public:
  template <class Element>
  INLINE RegisterRanking(Team&, int len, Element element) : SortedRegisters<K, THREADS, ITEMS>(len, keys_of(element)) {}

  INLINE Selected<T> select(Team&, i64 rank) const {
    if (!within(rank, this->count)) return {};
    return {at(rank), at(lesser<int>(rank + 1, this->count - 1))};
  }
};

template <class T, int THREADS, int ITEMS, class Element>
INLINE auto ranking(Tile<THREADS, ITEMS>& team, int len, Element element) {
  return Choose<(THREADS < 32), RegisterRanking<T, THREADS, ITEMS>, TileRanking<T, THREADS, ITEMS>>(team, len, element);
}
