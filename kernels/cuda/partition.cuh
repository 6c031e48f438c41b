// Groups rows by a dense id: an unstable radix partition, most significant digit first. Each level counts its buckets,
// has the counts summed into cursors, and scatters. The generated program is a struct of its arguments, with:
//   level                         a Level;
//   Row                           a struct of `u32 id` and the payloads;
//   read(row, inside, fault)      a Kept<Row> from the input, with the filter and the expressions fused in;
//   write(place, row)             stores a Row's payloads as columns.
#pragma once
#include "arguments.cuh"
#include "block.cuh"
#include "scalar.cuh"

// A wide field that needs no padding before it. With `#pragma pack`, NVRTC still stores an i128 as if it were aligned.
template <class T> class InWords {
  u32 words[sizeof(T) / 4];

 public:
  InWords() = default;
  INLINE InWords(T value) { memcpy(words, &value, sizeof(T)); }
  INLINE operator T() const { return bit_cast<T>(*this); }
};

struct Level {
  Status status;
  i64 rows;
  // A bucket is `id >> shift`, and `id >> earlier_shift` on the level before.
  u64 shift, earlier_shift;
  u64* counters;
  // Rows that the level before has ordered, and their count; null on the first level.
  const void* source;
  const i64* source_rows;
  // Null on the last level.
  void* target;
};

// One tile of a level's input. Since the level before has ordered it, its rows fall in a few neighbouring buckets, and
// shared memory counts a window of those. Rows past the window are in buckets too small to be contended.
template <class Program> struct PartitionTile {
  using Row = typename Program::Row;
  static constexpr int BLOCK = PARTITION_BLOCK, ITEMS = Program::ITEMS, ROWS = BLOCK * ITEMS;
  static constexpr u32 DROPPED = GREATEST<u32>;

  Row rows[ITEMS];
  u32 first_bucket = 0;

  static INLINE i64 input_rows(const Level& level) { return level.source ? *level.source_rows : level.rows; }

  INLINE PartitionTile(const Program& program, i64 first, i64 end, Fault& fault) {
    const Level& level = program.level;
    const int left = lesser<i64>(end - first, ROWS) - threadIdx.x;
    if (const Row* source = static_cast<const Row*>(level.source)) {
      first_bucket = source[first].id >> level.earlier_shift << (level.earlier_shift - level.shift);
      UNROLL for (int k = 0; k < ITEMS; ++k)
        rows[k] = k * BLOCK < left ? source[first + threadIdx.x + k * BLOCK] : Row{DROPPED};
    } else {
      UNROLL for (int k = 0; k < ITEMS; ++k) {
        const Kept<Row> item = program.read(first + threadIdx.x + k * BLOCK, k * BLOCK < left, fault);
        rows[k] = item.value;
        rows[k].id = item.keep ? item.value.id : DROPPED;
      }
    }
  }

  INLINE u32 bin(const Level& level, const Row& row) const { return (row.id >> u32(level.shift)) - first_bucket; }
};

template <class Program> INLINE void count_buckets(const Program& program) {
  using Tile = PartitionTile<Program>;
  const Level& level = program.level;
  u32* counts = shared<u32[PARTITION_WINDOW]>();
  u32 counted_from = 0;
  const auto flush = [&] {
    __syncthreads();
    for (int bin = threadIdx.x; bin < PARTITION_WINDOW; bin += Tile::BLOCK) {
      if (counts[bin] != 0) atomicAdd(level.counters + counted_from + bin, counts[bin]);
      counts[bin] = 0;
    }
    __syncthreads();
  };
  for (int bin = threadIdx.x; bin < PARTITION_WINDOW; bin += Tile::BLOCK) counts[bin] = 0;
  __syncthreads();

  Fault fault;
  const i64 rows = Tile::input_rows(level), stretch = divide_up<i64>(rows, i64(gridDim.x) * Tile::ROWS) * Tile::ROWS;
  const i64 end = lesser(rows, stretch * (blockIdx.x + 1));
  NO_UNROLL for (i64 first = stretch * blockIdx.x; first < end; first += Tile::ROWS) {
    const Tile tile(program, first, end, fault);
    if (tile.first_bucket != counted_from) flush(), counted_from = tile.first_bucket;
    UNROLL for (const auto& row : tile.rows) {
      if (row.id == Tile::DROPPED) continue;
      const u32 bin = tile.bin(level, row);
      if (bin < PARTITION_WINDOW) atomicAdd(counts + bin, 1);
      else atomicAdd(level.counters + counted_from + bin, 1);
    }
  }
  flush();
}

// A block takes one tile, orders it by bucket in shared memory, and writes each bucket's rows as a run.
template <class Program> INLINE void scatter_rows(const Program& program) {
  using Tile = PartitionTile<Program>;
  using Row = typename Program::Row;
  constexpr int BINS_PER_THREAD = PARTITION_WINDOW / Tile::BLOCK;
  const Level& level = program.level;
  const i64 first = i64(blockIdx.x) * Tile::ROWS, end = Tile::input_rows(level);
  if (first >= end) return;

  Row* staged = reinterpret_cast<Row*>(dynamic_shared());
  int* starts = shared<int[PARTITION_WINDOW]>();
  i64* displacements = shared<i64[PARTITION_WINDOW]>();
  const int own_bins = threadIdx.x * BINS_PER_THREAD;
  const auto write = [&](i64 place, const Row& row) {
    if (level.target) static_cast<Row*>(level.target)[place] = row;
    else program.write(place, row);
  };

  Fault fault;
  const Tile tile(program, first, end, fault);
  fault.report(level.status);
  UNROLL for (int i = 0; i < BINS_PER_THREAD; ++i) starts[own_bins + i] = 0;
  __syncthreads();

  int ranks[Tile::ITEMS];
  UNROLL for (int k = 0; k < Tile::ITEMS; ++k) {
    const u32 bin = tile.bin(level, tile.rows[k]);
    ranks[k] = -1;
    if (tile.rows[k].id == Tile::DROPPED) continue;
    if (bin < PARTITION_WINDOW) ranks[k] = atomicAdd(starts + bin, 1);
    else write(atomicAdd(level.counters + tile.first_bucket + bin, 1), tile.rows[k]);
  }
  __syncthreads();

  int counts[BINS_PER_THREAD];
  i64 reserved[BINS_PER_THREAD];
  Count<int> mine;
  UNROLL for (int i = 0; i < BINS_PER_THREAD; ++i) {
    mine.count += counts[i] = starts[own_bins + i];
    reserved[i] = counts[i] == 0 ? 0 : atomicAdd(level.counters + tile.first_bucket + own_bins + i, counts[i]);
  }
  const Prefix<Count<int>> slots = Crew<Tile::BLOCK>().prefix_of_threads(mine);
  int start = slots.before.count;
  UNROLL for (int i = 0; i < BINS_PER_THREAD; ++i) starts[own_bins + i] = start, start += counts[i];
  __syncthreads();

  UNROLL for (int k = 0; k < Tile::ITEMS; ++k)
    if (ranks[k] >= 0) staged[starts[tile.bin(level, tile.rows[k])] + ranks[k]] = tile.rows[k];
  // Not before now, so that staging hides the wait for the cursors.
  UNROLL for (int i = 0; i < BINS_PER_THREAD; ++i) displacements[own_bins + i] = reserved[i] - starts[own_bins + i];
  __syncthreads();

  for (int slot = threadIdx.x; slot < slots.total.count; slot += Tile::BLOCK) {
    const Row row = staged[slot];
    write(displacements[tile.bin(level, row)] + slot, row);
  }
}
