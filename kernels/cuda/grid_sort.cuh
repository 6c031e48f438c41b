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

// One block's part in a pass over one byte. Counting and moving are out of line and take plain values, so that
// each has all the registers to itself.
template <class K, bool POSITIONS> class RadixPass {
  using Buffer = SortBuffer<K, POSITIONS>;
  using Widest = Choose<POSITIONS, i64, K>;
  static constexpr int BLOCK = Grid::BLOCK, WARPS = BLOCK / 32;
  static constexpr int ITEMS = GRID_SORT_TILE_BYTES / sizeof(Widest) / BLOCK, TILE = BLOCK * ITEMS;

  struct Scratch {
    Widest staged[TILE];
    // How many of the tile's keys each warp has of each digit; then where they start in the tile.
    alignas(16) u16 of_warp[WARPS][RADIX];
    // The place in the output of the block's next key with each digit.
    i64 next_place[RADIX];
    // Where the tile's first key would go if it had each digit.
    K* targets[RADIX];
  };

  static INLINE Scratch& scratch() { return GridScratch::as<Scratch>(); }
  static INLINE u32 digit(K key, int shift) { return u8(key >> shift); }

  static OUT_OF_LINE void count_digits(const K* keys, i64 count, int shift, u64* counts) {
    __builtin_assume(__isGlobal(keys));
    u32* histogram = reinterpret_cast<u32*>(scratch().staged);
    if (threadIdx.x < RADIX) histogram[threadIdx.x] = 0;
    __syncthreads();
    NO_UNROLL for (; count > 0; keys += TILE, count -= TILE) {
      const int len = lesser<i64>(count, TILE);
      u32 digits[ITEMS];
      take_batch<ITEMS, BLOCK>(
          int(threadIdx.x), len - threadIdx.x, len == TILE,
          [&](int k, int i, bool inside) { digits[k] = inside ? digit(keys[i], shift) : RADIX; },
          [&](int k, int) { atomicAdd(histogram + digits[k], 1); });
    }
    __syncthreads();
    if (threadIdx.x < RADIX) counts[threadIdx.x] = histogram[threadIdx.x];
  }

  static INLINE void place_digits(Grid& team) {
    i64 in_earlier_blocks = 0, in_all = 0;
    if (threadIdx.x < RADIX) {
      _Pragma("unroll 16") for (int other = 0; other < team.blocks; ++other) {
        if (other == team.block) in_earlier_blocks = in_all;
        in_all += team.workspaces[other].digit_counts[threadIdx.x];
      }
    }
    const i64 with_lesser_digits = team.crew.prefix_of_threads(Count<i64>{in_all}).before.count;
    if (threadIdx.x < RADIX) scratch().next_place[threadIdx.x] = with_lesser_digits + in_earlier_blocks;
    __syncthreads();
  }

  // How many keys with the same digit this warp has met before this lane's.
  static INLINE u32 rank_in_warp(u32 own, u16* counts) {
    u32 others = 0;
    UNROLL for (int bit = 0; bit < 8; ++bit) {
      const i32 spread = i32(own << (31 - bit)) >> 31;
      others |= Warp::ballot(spread) ^ spread;
    }
    const u32 rank = counts[own] + Warp::count_before(~others);
    Warp::sync();
    if (~others >> Warp::lane() == 1) counts[own] = rank + 1;
    Warp::sync();
    return rank;
  }

  // Turns the warps' counts into their first slots in the tile, and reserves the tile's places in `keys`.
  static INLINE void reserve(Crew<BLOCK>& crew, K* keys) {
    const u32 own = threadIdx.x;
    Count<int> of_digit;
    if (own < RADIX) UNROLL for (int warp = 0; warp < WARPS; ++warp) of_digit.count += scratch().of_warp[warp][own];
    int start = crew.prefix_of_threads(of_digit).before.count;
    if (own >= RADIX) return;
    scratch().targets[own] = keys + scratch().next_place[own] - start;
    scratch().next_place[own] += of_digit.count;
    UNROLL for (int warp = 0; warp < WARPS; ++warp) {
      const int count = scratch().of_warp[warp][own];
      scratch().of_warp[warp][own] = start;
      start += count;
    }
  }

  // Keys past the end stand in as the greatest key, and so take the last tile's last slots.
  static OUT_OF_LINE void move(const K* from_keys, const i64* from_positions, i64 count, int shift, Buffer to) {
    __builtin_assume(__isGlobal(from_keys));
    Crew<BLOCK> crew;
    K* staged_keys = reinterpret_cast<K*>(scratch().staged);
    u16* counts = scratch().of_warp[crew.warp()];
    const int first = crew.warp() * 32 * ITEMS + Warp::lane(), rank = crew.rank();
    NO_UNROLL for (; count > 0; from_keys += TILE, from_positions += POSITIONS ? TILE : 0, count -= TILE) {
      const int len = lesser<i64>(count, TILE);
      K keys[ITEMS];
      // Two to a register.
      u32 slots[ITEMS / 2] = {};
      const auto slot = [&](int k) { return u16(slots[k / 2] >> k % 2 * 16); };
      reinterpret_cast<u128*>(counts)[Warp::lane()] = 0;
      Warp::sync();
      take_batch<ITEMS, 32>(
          first, len - first, len == TILE,
          [&](int k, int i, bool inside) { keys[k] = inside ? from_keys[i] : GREATEST<K>; },
          [&](int k, int) { slots[k / 2] += rank_in_warp(digit(keys[k], shift), counts) << k % 2 * 16; });
      __syncthreads();
      reserve(crew, to.keys);
      __syncthreads();
      UNROLL for (int k = 0; k < ITEMS; ++k) {
        slots[k / 2] += u32(counts[digit(keys[k], shift)]) << k % 2 * 16;
        staged_keys[slot(k)] = keys[k];
      }
      __syncthreads();
      const auto target = [&](int k) { return scratch().targets[digit(keys[k], shift)] + rank + k * BLOCK; };
      UNROLL for (int k = 0; k < ITEMS; ++k) {
        keys[k] = staged_keys[rank + k * BLOCK];
        K* place = target(k);
        __builtin_assume(__isGlobal(place));
        if (k * BLOCK < len - rank) *place = keys[k];
      }
      if constexpr (POSITIONS) {
        __syncthreads();
        UNROLL for (int k = 0; k < ITEMS; ++k)
          if (k * 32 < len - first) scratch().staged[slot(k)] = from_positions[first + k * 32];
        __syncthreads();
        UNROLL for (int k = 0; k < ITEMS; ++k)
          if (k * BLOCK < len - rank) to.positions[target(k) - to.keys] = scratch().staged[rank + k * BLOCK];
      }
    }
  }

 public:
  static INLINE void run(Grid& team, int shift, Buffer from, Buffer to, i64 count) {
    const i64 stretch = divide_up<i64>(count, team.blocks * 32) * 32;
    const i64 begin = stretch * team.block, own = lesser(count - begin, stretch);
    count_digits(from.keys + begin, own, shift, team.workspaces[team.block].digit_counts);
    team.sync();
    place_digits(team);
    move(from.keys + begin, POSITIONS ? from.positions + begin : nullptr, own, shift, to);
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
