// Kernels that turn flags and lengths into positions and offsets. Each is a struct of its arguments with `run()`.
#pragma once
#include "grid.cuh"
#include "scan.cuh"

INLINE int size_class(i64 len) {
  int index = 0;
  while (index < SIZE_CLASSES - 1 && len > class_capacity(index)) ++index;
  return index;
}

// What the host learns of some lengths. It starts zeroed.
struct LengthStatistics {
  u64 elements, longest, elements_in_last_class;
  u64 rows_in_class[SIZE_CLASSES];
};

// One thread's share of LengthStatistics.
class LengthTally {
  Count<i64> in_last_class;
  Max<u64> longest;
  Count<int> rows[SIZE_CLASSES];

 public:
  INLINE void add(i64 len) {
    const int own = size_class(len);
    longest.add(true, len);
    in_last_class.count += own == SIZE_CLASSES - 1 ? len : 0;
    UNROLL for (int index = 0; index < SIZE_CLASSES; ++index) rows[index].add(index == own);
  }

  // Every thread of the launch calls this, with its block as `crew`.
  template <class Block> INLINE void publish(Block& crew, i64 elements, LengthStatistics& statistics) const {
    const auto add = [&](u64& total, auto mine) {
      const i64 count = crew.merge_all(mine).count;
      if (crew.is_leader() && count > 0) atomicAdd(&total, count);
    };
    UNROLL for (int index = 0; index < SIZE_CLASSES; ++index) add(statistics.rows_in_class[index], rows[index]);
    add(statistics.elements_in_last_class, in_last_class);
    const u64 in_block = crew.merge_all(longest).key;
    if (crew.is_leader()) atomicMax(&statistics.longest, in_block);
    if (first_index() == 0) statistics.elements = elements;
  }
};

// The positions of the flags that are set, in order.
struct KeptPositions {
  GridMemory grid;
  const bool* flags;
  i64 rows;
  i64 *positions, *count;

  INLINE void run() const {
    Crew<Grid::BLOCK> crew;
    Grid team(crew, grid, 0, gridDim.x);
    const i64 kept = for_each_kept(
        team, rows, [&](i64 i, bool inside) { return Kept<i64>{load(flags, i, inside), i}; },
        [&](i64 slot, i64 position) { positions[slot] = position; });
    if (team.is_leader()) *count = kept;
  }
};

// The offsets of lists with the given lengths.
struct OffsetsOfLengths {
  GridMemory grid;
  const i64* lengths;
  i64 rows;
  i64* offsets;
  LengthStatistics* statistics;

  INLINE void run() const {
    Crew<Grid::BLOCK> crew;
    Grid team(crew, grid, 0, gridDim.x);
    LengthTally tally;
    const Count<i64> total = for_each_prefix(
        team, rows, [&](i64 i, bool inside) { return Count<i64>{load(lengths, i, inside)}; },
        [&](i64 i, Count<i64> own, Count<i64> through) { offsets[i + 1] = through.count, tally.add(own.count); });
    if (team.is_leader()) offsets[0] = 0;
    tally.publish(crew, total.count, *statistics);
  }
};

// Turns a partition's bucket counts into the buckets' first places. Given `offsets`, also lists the buckets that are
// not empty, as groups.
struct PlaceBuckets {
  GridMemory grid;
  i64* counters;
  i64 buckets;
  i64 *groups, *offsets;
  LengthStatistics* statistics;

  INLINE void run() const {
    using RowsAndGroups = Both<Count<i64>, Count<i64>>;
    Crew<Grid::BLOCK> crew;
    Grid team(crew, grid, 0, gridDim.x);
    LengthTally tally;
    const RowsAndGroups total = for_each_prefix(
        team, buckets,
        [&](i64 bucket, bool inside) {
          const i64 rows = inside ? counters[bucket] : 0;
          return RowsAndGroups{{rows}, {rows > 0}};
        },
        [&](i64 bucket, RowsAndGroups own, RowsAndGroups through) {
          counters[bucket] = through.first.count - own.first.count;
          if (own.first.count == 0) return;
          tally.add(own.first.count);
          if (offsets) groups[through.second.count - 1] = bucket, offsets[through.second.count] = through.first.count;
        });
    if (offsets && team.is_leader()) offsets[0] = 0;
    tally.publish(crew, total.first.count, *statistics);
  }
};

// Lists the rows of each size class, in no order.
struct BinRows {
  const i64* offsets;
  i64 rows;
  u64* counts;
  // For the lengths of each class, the class that runs them.
  i64 joins[SIZE_CLASSES];
  i64* lists[SIZE_CLASSES];

  INLINE void run() const {
    u32* in_block = shared<u32[SIZE_CLASSES]>();
    u64* reserved = shared<u64[SIZE_CLASSES]>();
    const i64 row = first_index();
    if (threadIdx.x < SIZE_CLASSES) in_block[threadIdx.x] = 0;
    __syncthreads();
    const int own = row < rows ? joins[size_class(offsets[row + 1] - offsets[row])] : -1;
    const u32 rank = own < 0 ? 0 : atomicAdd(in_block + own, 1);
    __syncthreads();
    if (threadIdx.x < SIZE_CLASSES && in_block[threadIdx.x] > 0)
      reserved[threadIdx.x] = atomicAdd(counts + threadIdx.x, in_block[threadIdx.x]);
    __syncthreads();
    if (own >= 0) lists[own][reserved[own] + rank] = row;
  }
};
