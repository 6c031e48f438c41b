// Sorts a segment that fits in a tile's registers, by a sorting network: odd-even merges inside each thread, then
// bitonic merges through shuffles, and through the result's own slots between warps.
#pragma once
#include "scan.cuh"
#include "tile.cuh"

template <class K> INLINE void put_in_order(K& a, K& b) {
  // Only 32-bit keys have instructions for the lesser and the greater. Wider ones share one comparison.
  const K least = lesser(a, b);
  b = sizeof(K) == 4 ? greater(a, b) : K(a ^ b ^ least);
  a = least;
}

// Merges the sorted halves of `keys[FIRST..FIRST + COUNT]`, looking at every STRIDE-th key.
template <int FIRST, int COUNT, int STRIDE, class K, int ITEMS> INLINE void merge_registers(K (&keys)[ITEMS]) {
  if constexpr (2 * STRIDE < COUNT) {
    merge_registers<FIRST, COUNT, 2 * STRIDE>(keys);
    merge_registers<FIRST + STRIDE, COUNT, 2 * STRIDE>(keys);
    UNROLL for (int k = FIRST + STRIDE; k + STRIDE < FIRST + COUNT; k += 2 * STRIDE)
      put_in_order(keys[k], keys[k + STRIDE]);
  } else {
    put_in_order(keys[FIRST], keys[FIRST + STRIDE]);
  }
}

template <int FIRST, int COUNT, class K, int ITEMS> INLINE void sort_registers(K (&keys)[ITEMS]) {
  if constexpr (COUNT > 1) {
    sort_registers<FIRST, COUNT / 2>(keys);
    sort_registers<FIRST + COUNT / 2, COUNT / 2>(keys);
    merge_registers<FIRST, COUNT, 1>(keys);
  }
}

// One step of a bitonic merge: compares each key with one of thread `rank ^ flipped_bits`, whose keys are taken
// backwards if MIRRORED. The lower thread keeps the lesser. Warps that are not `busy` only keep the barriers.
template <bool MIRRORED, int THREADS, int ITEMS, class K>
INLINE void exchange(K (&keys)[ITEMS], int flipped_bits, PaddedSlots<K> slots, bool busy) {
  using Threads = Crew<THREADS>;
  const int rank = Threads::rank(), partner = rank ^ flipped_bits;
  const auto settle = [&](K& mine, K theirs) {
    if constexpr (sizeof(K) == 4) mine = rank < partner ? lesser(mine, theirs) : greater(mine, theirs);
    else mine = (theirs < mine) == (rank < partner) ? theirs : mine;
  };
  if (THREADS > 32 && flipped_bits >= 32) {
    if (busy) UNROLL for (int k = 0; k < ITEMS; ++k) slots.template in_run<ITEMS>(rank, k) = keys[k];
    Threads::sync();
    if (busy) UNROLL for (int k = 0; k < ITEMS; ++k)
      settle(keys[k], slots.template in_run<ITEMS>(partner, MIRRORED ? ITEMS - 1 - k : k));
    Threads::sync();
  } else if (busy) {
    UNROLL for (int k = 0; k < ITEMS / 2; ++k) {
      K &front = keys[k], &back = keys[ITEMS - 1 - k];
      const K their_front = Threads::Lanes::from_partner(flipped_bits, front);
      const K their_back = Threads::Lanes::from_partner(flipped_bits, back);
      settle(front, MIRRORED ? their_back : their_front);
      settle(back, MIRRORED ? their_front : their_back);
    }
  }
}

// Merges the sorted keys of each of the first `needed` threads, a power of two, into one run over all of them.
template <int THREADS, int ITEMS, class K>
INLINE void merge_threads(K (&keys)[ITEMS], int needed, PaddedSlots<K> slots, bool busy) {
  NO_UNROLL for (int threads = 2; THREADS > 1 && threads <= needed; threads *= 2) {
    exchange<true, THREADS>(keys, threads - 1, slots, busy);
    NO_UNROLL for (int distance = threads / 4; THREADS > 2 && distance > 0; distance /= 2)
      exchange<false, THREADS>(keys, distance, slots, busy);
    if (busy) UNROLL for (int distance = ITEMS / 2; distance > 0; distance /= 2) {
      UNROLL for (int k = 0; k < ITEMS; ++k)
        if (!(k & distance)) put_in_order(keys[k], keys[k | distance]);
    }
  }
}

// The keys of a team of a few lanes, read straight into registers and sorted there. Thread `r` ends with the `r`-th
// run of ITEMS. Dropped elements stand in as the greatest key.
template <class K, int THREADS, int ITEMS> struct SortedRegisters {
  K keys[ITEMS];
  int count = 0;

  template <class Element> INLINE SortedRegisters(int len, Element element) {
    UNROLL for (int k = 0; k < ITEMS; ++k) {
      const int i = k * THREADS + Crew<THREADS>::rank();
      const Kept<K> item = element(i, i < len);
      count += item.keep;
      keys[k] = item.keep ? item.value : K(~K(0));
    }
    count = decltype(element(0, true))::IS_MASKED ? Lanes<THREADS>::sum(count) : len;
    sort_registers<0, ITEMS>(keys);
    merge_threads<THREADS>(keys, THREADS, {}, true);
  }
};

// Sorts the first `count` slots. The merges stop at the power of two that holds them.
template <int THREADS, int ITEMS, class K> OUT_OF_LINE void sort_slots(PaddedSlots<K> slots, int count) {
  using Threads = Crew<THREADS>;
  const int rank = Threads::rank(), needed = 1 << bit_width(u32(greater(count - 1, 0) / ITEMS));
  const bool busy = Threads::warp() * 32 < needed;
  K keys[ITEMS];
  if (busy) {
    UNROLL for (int k = 0; k < ITEMS; ++k)
      keys[k] = k < count - rank * ITEMS ? slots.template in_run<ITEMS>(rank, k) : K(~K(0));
    sort_registers<0, ITEMS>(keys);
  }
  merge_threads<THREADS>(keys, needed, slots, busy);
  if (busy) UNROLL for (int k = 0; k < ITEMS; ++k) slots.template in_run<ITEMS>(rank, k) = keys[k];
  Threads::sync();
}

// Sorts the keys that `element` keeps into `slots`, and returns their count.
template <int THREADS, int ITEMS, class K, class Element>
INLINE int sort_keys(Tile<THREADS, ITEMS>& team, int len, PaddedSlots<K> slots, Element element) {
  const int count = for_each_kept(team, len, element, [&](int slot, K key) { slots[slot] = key; });
  team.sync();
  sort_slots<THREADS, ITEMS>(slots, count);
  return count;
}

// An element function that gives the keys of another's values.
template <class Element> INLINE auto keys_of(Element element) {
  return [=](int i, bool inside) {
    const auto item = element(i, inside);
    return item.with(to_key(item.value));
  };
}

template <class T, int THREADS, int ITEMS, class Element>
INLINE auto sorted(Tile<THREADS, ITEMS>& team, int len, Element element) {
  const auto slots = team.template allocate<Key<T>>();
  int count;
  // This compiles a network for each use. `order` does without, since a window has several, of wide keys.
  if constexpr (THREADS < 32) {
    const SortedRegisters<Key<T>, THREADS, ITEMS> in_order(len, keys_of(element));
    UNROLL for (int k = 0; k < ITEMS; ++k) slots.template in_run<ITEMS>(team.rank(), k) = in_order.keys[k];
    team.sync();
    count = in_order.count;
  } else {
    count = sort_keys(team, len, slots, keys_of(element));
  }
  return make_array(count, [=](i64 i) { return from_key<T>(slots[i]); });
}

// A key with its position below it, so that no two are equal and the network is stable.
template <class T> using Placed = Choose<sizeof(T) <= 2, u32, Choose<sizeof(T) == 4, u64, u128>>;

template <class T, int THREADS, int ITEMS, class Element>
INLINE auto order(Tile<THREADS, ITEMS>& team, int len, Element element) {
  using K = Placed<T>;
  static_assert(THREADS * ITEMS <= GREATEST<u16>);
  const auto slots = team.template allocate<K>();
  const int count = sort_keys(team, len, slots, [&](int i, bool inside) {
    const auto item = element(i, inside);
    return item.with(K(K(item.value) << 16 | K(i)));
  });
  return make_array(count, [=](i64 i) { return i64(u16(slots[i])); });
}
