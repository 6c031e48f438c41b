// Sorts a segment of any length: a stable radix sort, least significant byte first, that skips the bytes in which
// all keys agree. Each block owns one stretch, and moves it tile by tile through shared memory so that writes are runs.
#pragma once
#include "grid.cuh"
#include "scan.cuh"

// Which bits are set in some key, and which are clear in some key.
template <class K> struct BitsSeen : Shuffled<BitsSeen<K>> {
  K set = 0, clear = 0;

  INLINE void merge(BitsSeen other) { set |= other.set, clear |= other.clear; }
  INLINE K varying() const { return set & clear; }
};

// Keys, each with a position if POSITIONS.
template <class K, bool POSITIONS> struct SortBuffer {
  K* keys;
  i64* positions;

  INLINE SortBuffer(Grid& team) : keys(team.allocate<K>()), positions(POSITIONS ? team.allocate<i64>() : nullptr) {}
};

template <class K, bool POSITIONS> class RadixPass {
  using Buffer = SortBuffer<K, POSITIONS>;
  using Widest = Choose<POSITIONS, i64, K>;
  static constexpr int BLOCK = Grid::BLOCK, WARPS = BLOCK / 32;
  static constexpr int ITEMS = GRID_SORT_TILE_BYTES / sizeof(Widest) / BLOCK, TILE = BLOCK * ITEMS;

  struct Scratch {
    Widest staged[TILE];
    // How many of the tile's keys each warp has of each digit; then where they start in the tile.
    u16 of_warp[WARPS][RADIX];
    // Added to a key's slot in the tile, gives its place in the output.
    i64 displacement[RADIX];
    u32 histogram[RADIX];
  };

  Grid& team;
  Scratch& scratch = GridScratch::as<Scratch>();
  const int shift, rank = team.crew.rank();

  INLINE int digit(K key) const { return key >> shift & (RADIX - 1); }

  // Thread `d` gets the place of this block's first key with digit `d`.
  INLINE i64 first_places(const K* keys, i64 begin, i64 end) {
    if (rank < RADIX) scratch.histogram[rank] = 0;
    __syncthreads();
    for (i64 first = begin + rank; first < end; first += TILE) {
      K batch[ITEMS];
      UNROLL for (int k = 0; k < ITEMS; ++k) batch[k] = first + k * BLOCK < end ? keys[first + k * BLOCK] : 0;
      UNROLL for (int k = 0; k < ITEMS; ++k)
        if (first + k * BLOCK < end) atomicAdd(scratch.histogram + digit(batch[k]), 1);
    }
    __syncthreads();
    if (rank < RADIX) team.workspaces[team.block].digit_counts[rank] = scratch.histogram[rank];
    team.sync();
    i64 in_earlier_blocks = 0, in_all = 0;
    if (rank < RADIX) {
      _Pragma("unroll 8") for (int other = 0; other < team.blocks; ++other) {
        if (other == team.block) in_earlier_blocks = in_all;
        in_all += team.workspaces[other].digit_counts[rank];
      }
    }
    return team.crew.prefix_of_threads(Count<i64>{in_all}).before.count + in_earlier_blocks;
  }

  // How many keys with the same digit this warp has met before each of its own.
  INLINE void rank_in_warp(const K (&keys)[ITEMS], int (&slots)[ITEMS]) {
    u16* counts = scratch.of_warp[team.crew.warp()];
    UNROLL for (int i = 0; i < RADIX / 32; ++i) counts[Warp::lane() * (RADIX / 32) + i] = 0;
    Warp::sync();
    UNROLL for (int k = 0; k < ITEMS; ++k) {
      const int own = digit(keys[k]);
      u32 peers = GREATEST<u32>;
      UNROLL for (int bit = 1; bit < RADIX; bit *= 2) {
        const u32 votes = Warp::ballot(own & bit);
        peers &= own & bit ? votes : ~votes;
      }
      const int earlier = counts[own], ahead = Warp::count_before(peers);
      Warp::sync();
      if (ahead == 0) counts[own] = earlier + __popc(peers);
      Warp::sync();
      slots[k] = earlier + ahead;
    }
  }

  // Moves `len` keys. Those past it stand in as the greatest key, and so take the tile's last slots.
  INLINE void move_tile(Buffer from, Buffer to, i64 first, int len, i64& next_place) {
    const int mine = team.crew.warp() * 32 * ITEMS + Warp::lane();
    K keys[ITEMS];
    int slots[ITEMS];
    UNROLL for (int k = 0; k < ITEMS; ++k) keys[k] = mine + k * 32 < len ? from.keys[first + mine + k * 32] : GREATEST<K>;
    rank_in_warp(keys, slots);
    __syncthreads();

    Count<int> of_digit;
    if (rank < RADIX) {
      UNROLL for (int warp = 0; warp < WARPS; ++warp) of_digit.count += scratch.of_warp[warp][rank];
    }
    int start = team.crew.prefix_of_threads(of_digit).before.count;
    if (rank < RADIX) {
      scratch.displacement[rank] = next_place - start;
      next_place += of_digit.count;
      UNROLL for (int warp = 0; warp < WARPS; ++warp) {
        const int count = scratch.of_warp[warp][rank];
        scratch.of_warp[warp][rank] = start;
        start += count;
      }
    }
    __syncthreads();

    K* staged_keys = reinterpret_cast<K*>(scratch.staged);
    UNROLL for (int k = 0; k < ITEMS; ++k) {
      slots[k] += scratch.of_warp[team.crew.warp()][digit(keys[k])];
      staged_keys[slots[k]] = keys[k];
    }
    __syncthreads();
    const auto place = [&](int k) { return scratch.displacement[digit(keys[k])] + rank + k * BLOCK; };
    UNROLL for (int k = 0; k < ITEMS; ++k) {
      keys[k] = staged_keys[rank + k * BLOCK];
      if (rank + k * BLOCK < len) to.keys[place(k)] = keys[k];
    }
    if constexpr (POSITIONS) {
      __syncthreads();
      UNROLL for (int k = 0; k < ITEMS; ++k)
        if (mine + k * 32 < len) scratch.staged[slots[k]] = from.positions[first + mine + k * 32];
      __syncthreads();
      UNROLL for (int k = 0; k < ITEMS; ++k)
        if (rank + k * BLOCK < len) to.positions[place(k)] = scratch.staged[rank + k * BLOCK];
    }
  }

  INLINE RadixPass(Grid& team, int shift) : team(team), shift(shift) {}

 public:
  static OUT_OF_LINE void run(Grid& team, int shift, Buffer from, Buffer to, i64 count) {
    RadixPass pass(team, shift);
    const i64 stretch = divide_up<i64>(count, team.blocks * 32) * 32;
    const i64 begin = stretch * team.block, end = lesser(count, begin + stretch);
    i64 next_place = pass.first_places(from.keys, begin, end);
    NO_UNROLL for (i64 first = begin; first < end; first += TILE)
      pass.move_tile(from, to, first, lesser<i64>(TILE, end - first), next_place);
    team.sync();
  }
};

// Leaves the kept keys sorted in `buffer`, and returns their count.
template <class T, bool POSITIONS, class Element>
INLINE i64 radix_sort(Grid& team, i64 len, SortBuffer<Key<T>, POSITIONS>& buffer, Element element) {
  using K = Key<T>;
  struct Entry {
    K key;
    i64 position;
  };
  BitsSeen<K> bits;
  const i64 count = for_each_kept(
      team, len,
      [&](i64 i, bool inside) {
        const Kept<T> item = element(i, inside);
        return Kept<Entry>{item.keep, {to_key(item.value), i}};
      },
      [&](i64 slot, Entry entry) {
        buffer.keys[slot] = entry.key;
        if constexpr (POSITIONS) buffer.positions[slot] = entry.position;
        bits.set |= entry.key, bits.clear |= ~entry.key;
      });
  // Merging waits for the whole team, so the keys are in place after it.
  const K varying = team.merge_all(bits).varying();
  SortBuffer<K, POSITIONS> spare(team);
  NO_UNROLL for (int shift = 0; shift < 8 * sizeof(T); shift += 8) {
    if ((varying >> shift & (RADIX - 1)) == 0) continue;
    RadixPass<K, POSITIONS>::run(team, shift, buffer, spare, count);
    const auto emptied = buffer;
    buffer = spare, spare = emptied;
  }
  return count;
}

template <class T, class Element> INLINE auto sorted(Grid& team, i64 len, Element element) {
  SortBuffer<Key<T>, false> buffer(team);
  const i64 count = radix_sort<T>(team, len, buffer, element);
  return make_array(count, [=](i64 i) { return from_key<T>(buffer.keys[i]); });
}

template <class T, class Element> INLINE auto order(Grid& team, i64 len, Element element) {
  SortBuffer<Key<T>, true> buffer(team);
  const i64 count = radix_sort<T>(team, len, buffer, element);
  return make_array(count, [=](i64 i) { return buffer.positions[i]; });
}
