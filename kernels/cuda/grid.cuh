// The grid layer: a team of one or more whole blocks, for a segment of any length. Each phase streams the segment
// from memory. The kernel is launched cooperatively, so that all blocks run at once and can wait for each other.
#pragma once
#include "histogram.cuh"
#include "tuning.cuh"

constexpr int RADIX = 256;

// One block's part of the device memory through which a team's blocks talk.
struct GridWorkspace {
  AccumulatorSlot published[2];
  // In a team's first workspace: how many of a sort's keys have each value of each byte.
  u64 digit_counts[8][RADIX];
  // A DigitChain's links. No tile looks further back than its own block's last, so three turns never overlap.
  u64 chain[3][RADIX];
  // Used in turn: one is being filled, one may still be read, and one is being cleared.
  u64 histograms[3][GRID_SELECT_BINS];
};
static_assert(sizeof(GridWorkspace) == GRID_WORKSPACE_BYTES);

struct GridMemory {
  u64* arrivals;  // one zeroed word for each block
  GridWorkspace* workspaces;
};

// Shared memory that selecting and sorting take in turn.
struct GridScratch {
  char bytes[GRID_SCRATCH_BYTES];

  template <class T> static INLINE T& as() {
    static_assert(sizeof(T) <= sizeof(bytes));
    return *reinterpret_cast<T*>(shared<GridScratch>().bytes);
  }
};

using GridHistogram = Histogram<i64, GRID_SELECT_BINS / GRID_BLOCK>;

class Grid {
  u64* arrivals;
  char* arena = nullptr;
  i64 capacity = 0;
  u32 barriers = 0, exchanges = 0, histograms = 0;

 public:
  using Index = i64;
  using Lanes = Warp;
  template <class T> using Slots = T*;
  static constexpr int BLOCK = GRID_BLOCK, BATCH = LOADS_IN_FLIGHT;

  Crew<BLOCK>& crew;
  const int block, blocks;
  GridWorkspace* const workspaces;

  // The team of the blocks `first..first + count`. A block is in at most one team of several blocks in a launch.
  INLINE Grid(Crew<BLOCK>& crew, const GridMemory& memory, int first, int count)
      : arrivals(memory.arrivals + first), crew(crew), block(blockIdx.x - first), blocks(count),
        workspaces(memory.workspaces + first) {}

  INLINE int warp() const { return block * crew.warps() + crew.warp(); }
  INLINE int warps() const { return blocks * crew.warps(); }
  INLINE bool is_leader() const { return block == 0 && crew.is_leader(); }

  // Starts a segment whose arrays each have `slots` entries, a multiple of 16.
  INLINE void begin(char* segment_arena, i64 slots) { arena = segment_arena, capacity = slots; }

  template <class T> INLINE T* allocate() {
    T* slots = reinterpret_cast<T*>(arena);
    arena += sizeof(T) * capacity;
    return slots;
  }

  // Waits for the whole team, and makes its writes to device memory visible.
  INLINE void sync() {
    __syncthreads();
    if (blocks == 1) return;
    ++barriers;
    if (crew.is_leader()) {
      __threadfence();
      atomicAdd(arrivals, 1);
      while (*const_cast<volatile u64*>(arrivals) < u64(barriers) * blocks) __nanosleep(20);
      __threadfence();
    }
    __syncthreads();
  }

  // As Tile::for_each_batch. A block meets the same positions in every pass.
  template <class Load, class Use> INLINE void for_each_batch(i64 len, Load load, Use use) const {
    constexpr int STEP = BLOCK * BATCH;
    NO_UNROLL for (i64 first = i64(block) * STEP; first < len; first += i64(blocks) * STEP) {
      const int left = lesser<i64>(len - first, STEP);
      take_batch<BATCH, BLOCK>(first + crew.rank(), left - crew.rank(), left == STEP, load, use);
    }
  }

  template <class Visit> INLINE void for_each(i64 len, Visit visit) const {
    for_each_batch(len, [&](int, i64 i, bool inside) { visit(i, inside); }, [](int, i64) {});
  }

  template <class Visit> INLINE void for_each_singly(i64 len, Visit visit) const {
    NO_UNROLL for (i64 i = i64(block) * BLOCK + crew.rank(); i < len; i += i64(blocks) * BLOCK) visit(i);
  }

  template <class Accumulator> INLINE Accumulator merge_all(Accumulator mine) {
    mine = crew.merge_all(mine);
    return blocks == 1 ? mine : prefix_of_blocks(mine).total;
  }

  template <class Accumulator> INLINE Prefix<Accumulator> prefix_of_warps(Accumulator of_warp) {
    const Prefix<Accumulator> in_block = crew.prefix_of_warps(of_warp);
    if (blocks == 1) return in_block;
    Prefix<Accumulator> prefix = prefix_of_blocks(in_block.total);
    prefix.before.merge(in_block.before);
    return prefix;
  }

  // Adds up every block's histogram, which is in shared memory and complete.
  INLINE void merge_histogram(const u32* own, GridHistogram& histogram) {
    if (blocks == 1) return histogram.read(crew, own);
    const auto clear = [&](int turn) {
      NO_UNROLL for (int bin = block * BLOCK + crew.rank(); bin < GRID_SELECT_BINS; bin += blocks * BLOCK)
        workspaces->histograms[turn % 3][bin] = 0;
    };
    if (histograms == 0) clear(0), sync();
    u64* merged = workspaces->histograms[histograms % 3];
    clear(++histograms);
    NO_UNROLL for (int bin = crew.rank(); bin < GRID_SELECT_BINS; bin += BLOCK)
      if (own[bin] != 0) atomicAdd(merged + bin, own[bin]);
    sync();
    histogram.read(crew, merged);
  }

 private:
  template <class Accumulator> INLINE Prefix<Accumulator> prefix_of_blocks(Accumulator of_block) {
    const int half = ++exchanges % 2;
    if (crew.is_leader()) workspaces[block].published[half].as<Accumulator>() = of_block;
    sync();
    Accumulator before, total;
    NO_UNROLL for (int other = crew.rank(); other < blocks; other += BLOCK) {
      const Accumulator theirs = workspaces[other].published[half].as<Accumulator>();
      if (other < block) before.merge(theirs);
      total.merge(theirs);
    }
    return {crew.merge_all(before), crew.merge_all(total)};
  }
};
