// Aggregates rows by a dense id, with atomics. The generated program is a struct of its arguments, with:
//   table                         an AggregateTable;
//   States                        one accumulator for each reduction, with `each(other, visit)`;
//   read(row, inside, fault)      a Kept<Entry<States>> of one row;
//   write(group, states)          stores the results as columns.
#pragma once
#include "arguments.cuh"
#include "reducers.cuh"
#include "scalar.cuh"

struct AggregateTable {
  Status status;
  i64 rows, ids;
  void* states;
  bool* occupied;
  // When writing results: the ids that are occupied.
  const i64* groups;
  i64 group_count;
};

template <class States> struct Entry {
  u32 id;
  States states;
};

template <class States> INLINE void merge_atomically(States& into, States from) {
  into.each(from, [](auto& mine, auto& theirs) { mine.merge_atomically(theirs); });
}

template <class Program> INLINE void clear_states(const Program& program) {
  using States = typename Program::States;
  const AggregateTable& table = program.table;
  for (i64 id = first_index(); id < table.ids; id += index_stride())
    static_cast<States*>(table.states)[id] = States(), table.occupied[id] = false;
}

// Each block keeps a cache of states in shared memory, whose slots go to the first ids that ask. It holds all of a few
// groups, in several copies so that lanes do not contend, and of many groups the frequent ones.
template <class Program> INLINE void accumulate(const Program& program) {
  using States = typename Program::States;
  constexpr u32 SLOTS = 1 << log2_of(AGGREGATE_CACHE_BYTES / (sizeof(States) + sizeof(u32))), FREE = GREATEST<u32>;
  struct Cache {
    States states[SLOTS];
    u32 owners[SLOTS];
  };
  const AggregateTable& table = program.table;
  Cache& cache = shared<Cache>();
  const auto merge_into_table = [&](u32 id, const States& states) {
    merge_atomically(static_cast<States*>(table.states)[id], states);
    table.occupied[id] = true;
  };
  for (u32 slot = threadIdx.x; slot < SLOTS; slot += blockDim.x)
    cache.states[slot] = States(), cache.owners[slot] = FREE;
  __syncthreads();

  Fault fault;
  const u32 copies = greater<i64>(1, lesser<i64>(SLOTS / table.ids, 32)), copy = threadIdx.x % copies;
  NO_UNROLL for (i64 first = first_index(); first < table.rows; first += ROWS_IN_FLIGHT * index_stride()) {
    Kept<Entry<States>> batch[ROWS_IN_FLIGHT];
    UNROLL for (int k = 0; k < ROWS_IN_FLIGHT; ++k) {
      const i64 row = first + k * index_stride();
      batch[k] = program.read(row, row < table.rows, fault);
    }
    UNROLL for (const auto& item : batch) {
      if (!item.keep) continue;
      const u32 id = item.value.id, slot = (id * copies + copy) % SLOTS;
      const u32 owner = atomicCAS(cache.owners + slot, FREE, id);
      if (owner == FREE || owner == id) merge_atomically(cache.states[slot], item.value.states);
      else merge_into_table(id, item.value.states);
    }
  }
  fault.report(table.status);

  __syncthreads();
  for (u32 slot = threadIdx.x; slot < SLOTS; slot += blockDim.x)
    if (cache.owners[slot] != FREE) merge_into_table(cache.owners[slot], cache.states[slot]);
}

template <class Program> INLINE void write_results(const Program& program) {
  const AggregateTable& table = program.table;
  for (i64 group = first_index(); group < table.group_count; group += index_stride())
    program.write(group, static_cast<typename Program::States*>(table.states)[table.groups[group]]);
}
