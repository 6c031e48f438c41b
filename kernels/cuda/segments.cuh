// Runs a generated program over the segments of one size class. The program is a struct of its arguments, with:
//   launch                                   a Launch;
//   ARENA_BYTES, ARENA_IS_SHARED             what its arrays need for each element, and where;
//   Totals                                   its accumulators over all segments, with `each(other, visit)`;
//   segment(team, row, totals, fault)        called by every thread of a team;
//   finish(totals, fault)                    called by one thread, after all size classes, if HAS_TOTALS.
#pragma once
#include "grid_select.cuh"
#include "list_writer.cuh"
#include "scalar.cuh"
#include "slide.cuh"
#include "tile_select.cuh"

struct Launch {
  Status status;

  i64 rows;
  // The rows of this size class and their count; null if all rows are of it.
  const i64* listed;
  const i64* listed_count;

  // A row's extent bounds all its domains: its span in `extents` (if not null), and at least `least_extent`.
  const i64* extents;
  i64 least_extent;

  // Where arrays go, unless in shared memory.
  char* arena;

  // Each block of each of the stage's launches leaves its totals in one slot. The last to finish merges them.
  void* partials;
  i64 first_partial, partial_count;
  u64* finished;

  // For Grid only; the counters start at zero.
  GridMemory grid;
  u64 *next_entry, *arena_used;

  INLINE i64 entries() const { return listed ? *listed_count : rows; }
  INLINE i64 row(i64 entry) const { return listed ? listed[entry] : entry; }
  INLINE i64 extent(i64 row) const { return greater(extents ? extents[row + 1] - extents[row] : 0, least_extent); }
};

template <int BLOCK, class Program>
INLINE void finish_block(const Program& program, typename Program::Totals totals, Fault fault) {
  using Totals = typename Program::Totals;
  const Launch& launch = program.launch;
  if constexpr (Program::HAS_TOTALS) {
    Crew<BLOCK> crew;
    const auto merge_block = [&] { totals.each(totals, [&](auto& mine, auto&) { mine = crew.merge_all(mine); }); };
    Totals* partials = static_cast<Totals*>(launch.partials);
    __syncthreads();
    merge_block();
    bool is_last = false;
    if (crew.is_leader()) {
      partials[launch.first_partial + blockIdx.x] = totals;
      __threadfence();
      is_last = atomicAdd(launch.finished, 1) + 1 == launch.partial_count;
      __threadfence();
    }
    if (__syncthreads_or(is_last)) {
      totals = Totals();
      NO_UNROLL for (i64 i = crew.rank(); i < launch.partial_count; i += BLOCK)
        totals.each(partials[i], [](auto& mine, auto& theirs) { mine.merge(theirs); });
      merge_block();
      if (crew.is_leader()) program.finish(totals, fault);
    }
  }
  fault.report(launch.status);
}

// For programs with no domains: a thread takes several rows at a time, to keep more loads in flight.
template <class Team, class Program> INLINE void run_rows(const Program& program) {
  typename Program::Totals totals;
  Fault fault;
  Team team;
  const i64 rows = program.launch.rows, stride = i64(gridDim.x) * Team::BLOCK;
  i64 row = i64(blockIdx.x) * Team::BLOCK + threadIdx.x;
  NO_UNROLL for (; row + (ROWS_IN_FLIGHT - 1) * stride < rows; row += ROWS_IN_FLIGHT * stride) {
    UNROLL for (int k = 0; k < ROWS_IN_FLIGHT; ++k) program.segment(team, row + k * stride, totals, fault);
  }
  NO_UNROLL for (; row < rows; row += stride) program.segment(team, row, totals, fault);
  finish_block<Team::BLOCK>(program, totals, fault);
}

template <class Team, class Program> INLINE void run_tiles(const Program& program) {
  const Launch& launch = program.launch;
  typename Program::Totals totals;
  Fault fault;
  Team team;
  constexpr i64 BLOCK_ARENA = i64(Program::ARENA_BYTES) * Team::PADDED * Team::TEAMS;
  char* arena = Program::ARENA_IS_SHARED ? dynamic_shared() : launch.arena + blockIdx.x * BLOCK_ARENA;
  const i64 entries = launch.entries(), teams = gridDim.x * Team::TEAMS;
  NO_UNROLL for (i64 entry = i64(blockIdx.x) * Team::TEAMS + team.team(); entry < entries; entry += teams) {
    team.begin(arena, entries - entry);
    program.segment(team, launch.row(entry), totals, fault);
    if (Program::ARENA_BYTES > 0) team.sync();
  }
  finish_block<Team::BLOCK>(program, totals, fault);
}

// Deals long segments out to blocks. A segment worth two or more blocks' equal share of the elements gets that many
// blocks, and all such teams run at once. The other segments wait in a queue for any one block.
class GridSchedule {
  const Launch& launch;
  Crew<Grid::BLOCK>& crew;
  const i64 entries = launch.entries();
  i64 share;

  INLINE int blocks_for(i64 entry) const {
    const i64 extent = entry < entries ? launch.extent(launch.row(entry)) : 0;
    return extent < 2 * share ? 0 : extent / share;
  }

 public:
  struct Job {
    i64 entry;
    int first_block, blocks;
  };

  INLINE GridSchedule(const Launch& launch, Crew<Grid::BLOCK>& crew) : launch(launch), crew(crew) {
    Count<i64> elements;
    NO_UNROLL for (i64 entry = crew.rank(); entry < entries; entry += Grid::BLOCK)
      elements.count += launch.extent(launch.row(entry));
    share = greater<i64>(divide_up<i64>(crew.merge_all(elements).count, gridDim.x), GRID_LEAST_SHARE);
  }

  // This block's part in a team of several blocks, or else the next job in the queue.
  INLINE Job first() {
    Job& job = shared<Job>();
    Count<int> wanted;
    NO_UNROLL for (i64 entry = crew.rank(); entry < entries; entry += Grid::BLOCK) wanted.count += blocks_for(entry);
    const Prefix<Count<int>> blocks = crew.prefix_of_threads(wanted);
    if (blockIdx.x >= blocks.total.count) return next();
    int first_block = blocks.before.count;
    NO_UNROLL for (i64 entry = crew.rank(); wanted.count > 0 && entry < entries; entry += Grid::BLOCK) {
      const int count = blocks_for(entry);
      if (within(int(blockIdx.x) - first_block, count)) job = {entry, first_block, count};
      first_block += count;
    }
    __syncthreads();
    return job;
  }

  // Has no blocks when the queue is empty.
  INLINE Job next() {
    Job& job = shared<Job>();
    __syncthreads();
    if (crew.is_leader()) {
      i64 entry;
      NO_UNROLL do entry = atomicAdd(launch.next_entry, 1);
      while (blocks_for(entry) > 0);
      job = {entry, int(blockIdx.x), entry < entries};
    }
    __syncthreads();
    return job;
  }
};

template <class Team, class Program> INLINE void run_grid(const Program& program) {
  const Launch& launch = program.launch;
  typename Program::Totals totals;
  Fault fault;
  Crew<Team::BLOCK> crew;
  GridSchedule schedule(launch, crew);
  NO_UNROLL for (GridSchedule::Job job = schedule.first(); job.blocks > 0; job = schedule.next()) {
    Team team(crew, launch.grid, job.first_block, job.blocks);
    const i64 row = launch.row(job.entry);
    if constexpr (Program::ARENA_BYTES > 0) {
      const i64 slots = divide_up<i64>(launch.extent(row), 16) * 16;
      const Count<i64> first_slot{team.is_leader() ? i64(atomicAdd(launch.arena_used, slots)) : 0};
      team.begin(launch.arena + team.merge_all(first_slot).count * Program::ARENA_BYTES, slots);
    }
    program.segment(team, row, totals, fault);
  }
  finish_block<Team::BLOCK>(program, totals, fault);
}
