// What selection by histograms needs, in any team: windows of keys, a first window from a sample, and the search for
// the bin that holds a rank.
#pragma once
#include "block.cuh"
#include "tuning.cuh"

// The keys `low..=high`, cut into at most BINS equal bins.
template <class K, int BINS> struct Window {
  K low, high;

  INLINE int shift() const { return greater(0, bit_width(K(high - low)) - log2_of(BINS)); }
  INLINE bool holds(K key) const { return K(key - low) <= K(high - low); }

  INLINE Window bin(int index) const {
    const K first = low + (K(index) << shift());
    return {first, first + lesser<K>(high - first, (K(1) << shift()) - 1)};
  }
};

// Bins over the range of a sample, so that keys are counted as they are first read. The end bins also take all keys
// beyond them: a poor sample costs another round, never a wrong answer.
template <class T, int BINS> class SampledBins {
  using K = Key<T>;
  Window<K, BINS> range;
  int shift;

 public:
  // Each thread of the crew samples one element.
  template <int THREADS, class Index, class Element>
  INLINE SampledBins(Crew<THREADS>& crew, Index len, Element element) {
    const Index i =
        Unsigned<Index>(len) * (crew.rank() / SAMPLE_RUN) / (THREADS / SAMPLE_RUN) + crew.rank() % SAMPLE_RUN;
    const Kept<T> item = element(i, i < len);
    Extremes<K> extremes;
    extremes.first.add(item.keep, to_key(item.value)), extremes.second.add(item.keep, to_key(item.value));
    extremes = crew.merge_all(extremes);
    range = {lesser(extremes.first.key, extremes.second.key), extremes.second.key};
    shift = range.shift();
  }

  // A dropped element goes to one more bin, which is cheaper than a branch.
  INLINE int bin_of(bool keep, K key) const {
    return keep ? int(lesser<K>(greater(key, range.low) - range.low, range.high - range.low) >> shift) : BINS;
  }

  INLINE Window<K, BINS> window_of(int bin) const {
    Window<K, BINS> window = range.bin(bin);
    if (window.high == range.high) window.high = GREATEST<K> - !USES_GREATEST_KEY<T>;
    if (bin == 0) window.low = 0;
    return window;
  }
};

// The bin of a histogram that holds a rank.
template <class Index> struct Bin {
  int index;
  Index before, count;
};

// A histogram in a crew's registers: each thread has PER_THREAD neighbouring bins.
template <class Index, int PER_THREAD> class Histogram {
  Index counts[PER_THREAD], before;

 public:
  Index total;

  // `bins` are complete, and visible to the crew.
  template <int THREADS, class Counter> INLINE void read(Crew<THREADS>& crew, const Counter* bins) {
    Count<Index> mine;
    UNROLL for (int i = 0; i < PER_THREAD; ++i) mine.count += counts[i] = bins[crew.rank() * PER_THREAD + i];
    const Prefix<Count<Index>> prefix = crew.prefix_of_threads(mine);
    before = prefix.before.count, total = prefix.total.count;
  }

  // `found` is in shared memory; the crew has synchronised since it was last read.
  template <int THREADS> INLINE Bin<Index> find(Crew<THREADS>& crew, Index rank, Bin<Index>& found) const {
    Index end = before;
    UNROLL for (Index count : counts) end += count;
    if (before <= rank && rank < end) {
      Bin<Index> bin{};
      Index start = before;
      UNROLL for (int i = 0; i < PER_THREAD; ++i) {
        if (start <= rank) bin = {crew.rank() * PER_THREAD + i, start, counts[i]};
        start += counts[i];
      }
      found = bin;
    }
    crew.sync();
    return found;
  }
};

// The value of a rank, and of the one after it.
template <class T> struct Selected {
  T value, next;
};
