// One pass of the grid's radix sort: orders keys by one byte, reading and writing each once. Blocks take tiles in turn,
// so that those at work fill neighbouring places, and move each through shared memory so that writes are runs.
#pragma once
#include "grid.cuh"

// Keys, each with a position if POSITIONS.
template <class K, bool POSITIONS> struct SortBuffer {
  K* keys;
  i64* positions;

  INLINE SortBuffer(Grid& team) : keys(team.allocate<K>()), positions(POSITIONS ? team.allocate<i64>() : nullptr) {}
};

// How a tile learns where its keys of one digit go. It announces its count at once, adds up the announcements before
// its own until one is complete, and then completes its own. A *turn* is one tile for each block.
struct DigitChain {
  static constexpr int TURN_SHIFT = 41;
  static constexpr u64 COMPLETE = u64(1) << (TURN_SHIFT - 1);

  GridWorkspace* workspaces;
  int block, blocks;
  u32 turn;

  INLINE volatile u64& link(int owner, u32 in_turn) const { return workspaces[owner].chain[in_turn % 3][threadIdx.x]; }
  INLINE void announce(u64 count) const { link(block, turn) = u64(turn) << TURN_SHIFT | count; }
  INLINE void complete(u64 end) const { announce(COMPLETE | end); }

  INLINE i64 first_place() const {
    u64 sum = 0;
    NO_UNROLL for (u32 owner = block, in_turn = turn; !(sum & COMPLETE);) {
      if (owner-- == 0) owner = blocks - 1, --in_turn;
      u64 word;
      while ((word = link(owner, in_turn)) >> TURN_SHIFT != in_turn) __nanosleep(0);
      sum += word;
    }
    return sum & (COMPLETE - 1);
  }
};

template <class K, bool POSITIONS> struct RadixPass {
  using Widest = Choose<POSITIONS, i64, K>;
  static constexpr int BLOCK = Grid::BLOCK, WARPS = BLOCK / 32;
  static constexpr int ITEMS = GRID_SORT_TILE_BYTES / sizeof(Widest) / BLOCK, TILE = BLOCK * ITEMS;

  SortBuffer<K, POSITIONS> from, to;
  i64 count;
  DigitChain chain;
  // The byte that this pass orders, and the one that it counts for the next pass.
  int shift, next_shift;
  bool is_stable;

  // A block counts the byte at `next_shift` in shared memory, and then adds that to the team's counts.
  static INLINE void start_counting() {
    if (threadIdx.x < RADIX) scratch().next_counts[threadIdx.x] = 0;
  }

  INLINE void count_next(bool inside, K key) const {
    atomicAdd(scratch().next_counts + (inside ? u8(key >> next_shift) : RADIX), 1);
  }

  INLINE void finish_counting() const {
    __syncthreads();
    if (threadIdx.x < RADIX && next_shift > shift && scratch().next_counts[threadIdx.x] > 0)
      atomicAdd(chain.workspaces->digit_counts[next_shift / 8] + threadIdx.x, scratch().next_counts[threadIdx.x]);
  }

  // Counts without moving anything.
  INLINE void only_count() const {
    start_counting();
    __syncthreads();
    NO_UNROLL for (i64 first = i64(chain.block) * TILE; first < count; first += stride()) {
      const int left = lesser<i64>(count - first, TILE) - first_item();
      K keys[ITEMS];
      read_tile(first, keys);
      UNROLL for (int k = 0; k < ITEMS; ++k) count_next(k * 32 < left, keys[k]);
    }
  }

  // Out of line, so that it has all the registers to itself.
  static OUT_OF_LINE void run(RadixPass pass) {
    Crew<BLOCK> crew;
    start_counting();
    K keys[ITEMS];
    i64 first = i64(pass.chain.block) * TILE;
    pass.read_tile(first, keys);
    NO_UNROLL for (; first < pass.count; first += pass.stride(), ++pass.chain.turn) pass.move_tile(crew, first, keys);
    pass.finish_counting();
  }

 private:
  struct Scratch {
    Widest staged[TILE];
    // How many of the tile's keys each warp has of each digit; then where they start in the tile.
    alignas(16) u16 of_warp[WARPS][RADIX];
    // Where the tile's first key would go if it had each digit.
    K* targets[RADIX];
    u32 next_counts[RADIX + 1];
  };

  static INLINE Scratch& scratch() { return GridScratch::as<Scratch>(); }
  INLINE u32 digit(K key) const { return u8(key >> shift); }
  INLINE i64 stride() const { return i64(chain.blocks) * TILE; }
  static INLINE int first_item() { return Crew<BLOCK>::warp() * 32 * ITEMS + Warp::lane(); }

  // How many keys with the same digit this warp has met before this lane's.
  static INLINE u32 rank_in_warp(u32 own, u16* counts) {
    u32 others = 0;
    UNROLL for (int bit = 0; bit < 8; ++bit) others |= Warp::differing(own & 1 << bit);
    const u32 rank = counts[own] + Warp::count_before(~others);
    Warp::sync();
    if (~others >> Warp::lane() == 1) counts[own] = rank + 1;
    Warp::sync();
    return rank;
  }

  // The same in no order, which is several times cheaper. Two counts share a word.
  static INLINE u32 any_rank_in_warp(u32 own, u16* counts) {
    return u16(atomicAdd(reinterpret_cast<u32*>(counts) + own / 2, 1 << own % 2 * 16) >> own % 2 * 16);
  }

  // A thread's own digit: its keys in the tile, the first one's slot, and in the first tile its place.
  struct Run {
    int count, slot;
    i64 place;
  };

  // Turns the warps' counts into their first slots in the tile.
  INLINE Run lay_out(Crew<BLOCK>& crew, bool is_first_tile) const {
    const u32 own = threadIdx.x;
    Run run{};
    if (own < RADIX) {
      UNROLL for (int warp = 0; warp < WARPS; ++warp) run.count += scratch().of_warp[warp][own];
      if (!is_first_tile) chain.announce(run.count);
    }
    if (is_first_tile) {
      const Count<i64> in_all{own < RADIX ? i64(chain.workspaces->digit_counts[shift / 8][own]) : 0};
      run.place = crew.prefix_of_threads(in_all).before.count;
    }
    int slot = run.slot = crew.prefix_of_threads(Count<int>{run.count}).before.count;
    if (own < RADIX) UNROLL for (int warp = 0; warp < WARPS; ++warp) {
      const int count = scratch().of_warp[warp][own];
      scratch().of_warp[warp][own] = slot;
      slot += count;
    }
    return run;
  }

  // Keys past the end stand in as the greatest key, and so take the last tile's last slots.
  INLINE void read_tile(i64 first, K (&keys)[ITEMS]) const {
    const K* source = from.keys + first + first_item();
    __builtin_assume(__isGlobal(source));
    const int left = greater<i64>(lesser<i64>(count - first, TILE), 0) - first_item();
    UNROLL for (int k = 0; k < ITEMS; ++k) keys[k] = k * 32 < left ? source[k * 32] : GREATEST<K>;
  }

  // Takes the tile's `keys`, and leaves those of the block's next tile, which load while these are written.
  INLINE void move_tile(Crew<BLOCK>& crew, i64 first, K (&keys)[ITEMS]) const {
    const int len = lesser<i64>(count - first, TILE), rank = crew.rank(), own = first_item();
    K* staged_keys = reinterpret_cast<K*>(scratch().staged);
    u16* counts = scratch().of_warp[crew.warp()];
    // Two to a register.
    u32 slots[ITEMS / 2] = {};
    const auto slot = [&](int k) { return u16(slots[k / 2] >> k % 2 * 16); };

    reinterpret_cast<u128*>(counts)[Warp::lane()] = 0;
    Warp::sync();
    if (POSITIONS || is_stable || len < TILE) {
      UNROLL for (int k = 0; k < ITEMS; ++k) slots[k / 2] += rank_in_warp(digit(keys[k]), counts) << k % 2 * 16;
    } else {
      UNROLL for (int k = 0; k < ITEMS; ++k) slots[k / 2] += any_rank_in_warp(digit(keys[k]), counts) << k % 2 * 16;
    }
    __syncthreads();
    Run run = lay_out(crew, first == 0);
    __syncthreads();
    UNROLL for (int k = 0; k < ITEMS; ++k) {
      slots[k / 2] += u32(counts[digit(keys[k])]) << k % 2 * 16;
      staged_keys[slot(k)] = keys[k];
    }
    read_tile(first + stride(), keys);
    // Not before now, so that the earlier tiles have had time.
    if (rank < RADIX) {
      if (first != 0) run.place = chain.first_place();
      chain.complete(run.place + run.count);
      scratch().targets[rank] = to.keys + run.place - run.slot;
    }
    __syncthreads();
    K moved[ITEMS];
    const auto target = [&](int k, K key) { return scratch().targets[digit(key)] + rank + k * BLOCK; };
    UNROLL for (int k = 0; k < ITEMS; ++k) {
      moved[k] = staged_keys[rank + k * BLOCK];
      K* place = target(k, moved[k]);
      __builtin_assume(__isGlobal(place));
      if (k * BLOCK < len - rank) *place = moved[k];
      count_next(k * BLOCK < len - rank, moved[k]);
    }
    if constexpr (POSITIONS) {
      __syncthreads();
      UNROLL for (int k = 0; k < ITEMS; ++k)
        if (k * 32 < len - own) scratch().staged[slot(k)] = from.positions[first + own + k * 32];
      __syncthreads();
      UNROLL for (int k = 0; k < ITEMS; ++k)
        if (k * BLOCK < len - rank) to.positions[target(k, moved[k]) - to.keys] = scratch().staged[rank + k * BLOCK];
    }
  }
};
