// The last level of a partition with very many ids, in place of partition.cuh's, whose counters would be as large as
// the rows. A warp takes each bucket of the level before, and counts its ids on chip: once to learn how many groups
// there are, and once to place them. The generated program is partition.cuh's, but its `level` is a SmallBuckets.
#pragma once
#include "offsets.cuh"
#include "partition.cuh"
#include "tile.cuh"

struct SmallBuckets {
  // The rows of the level before, and where each of its buckets ends. A bucket is `id >> shift`.
  const void* source;
  const i64* ends;
  i64 buckets;
  u64 shift;
  // For each bucket: first the count of its groups, then of those before it.
  i64* group_counts;
  LengthStatistics* statistics;
  i64 *groups, *offsets;
};

template <class Program> struct SmallBucket {
  using Row = typename Program::Row;
  using Team = Tile<32, LOADS_IN_FLIGHT>;

  Team team;
  // The rows of each of this bucket's ids.
  int* const counts = shared<int[Team::TEAMS][PARTITION_IDS]>()[Team::team()];
  const i64 number, first_id, first_row;
  const int ids, len;
  const Row* const rows;

  INLINE SmallBucket(const SmallBuckets& level, i64 number)
      : number(number), first_id(number << level.shift), first_row(load(level.ends, number - 1, number > 0)),
        ids(1 << level.shift), len(level.ends[number] - first_row),
        rows(static_cast<const Row*>(level.source) + first_row) {
    team.sync();
    team.for_each_singly(ids, [&](int id) { counts[id] = 0; });
    for_each_row([&](const Row&, int* count) { atomicAdd(count, 1); });
  }

  template <class Visit> INLINE void for_each_row(Visit visit) const {
    Row batch[Team::BATCH];
    team.sync();
    team.for_each_batch(
        len, [&](int k, int i, bool inside) { batch[k] = inside ? rows[i] : Row{}; },
        [&](int k, int i) {
          if (i < len) visit(batch[k], counts + (batch[k].id & (ids - 1)));
        });
    team.sync();
  }

  template <class Visit> static INLINE void for_each(const SmallBuckets& level, Visit visit) {
    const i64 teams = i64(gridDim.x) * Team::TEAMS;
    NO_UNROLL for (i64 number = i64(blockIdx.x) * Team::TEAMS + Team::team(); number < level.buckets; number += teams)
      visit(SmallBucket(level, number));
  }
};

template <class Program> INLINE void count_groups(const Program& program) {
  using Bucket = SmallBucket<Program>;
  const SmallBuckets& level = program.level;
  LengthTally tally;
  Bucket::for_each(level, [&](Bucket bucket) {
    Count<int> groups;
    bucket.team.for_each_singly(bucket.ids, [&](int id) {
      if (bucket.counts[id] > 0) groups.add(true), tally.add(bucket.counts[id]);
    });
    groups = bucket.team.merge_all(groups);
    if (bucket.team.is_leader()) level.group_counts[bucket.number] = groups.count;
  });
  Crew<Bucket::Team::BLOCK> crew;
  tally.publish(crew, level.ends[level.buckets - 1], *level.statistics);
}

template <class Program> INLINE void place_groups(const Program& program) {
  using Bucket = SmallBucket<Program>;
  using RowsAndGroups = Both<Count<int>, Count<int>>;
  const SmallBuckets& level = program.level;
  if (first_index() == 0) level.offsets[0] = 0;
  Bucket::for_each(level, [&](Bucket bucket) {
    const i64 first_group = level.group_counts[bucket.number];
    for_each_prefix(
        bucket.team, bucket.ids,
        [&](int id, bool inside) {
          const int rows = inside ? bucket.counts[id] : 0;
          return RowsAndGroups{{rows}, {rows > 0}};
        },
        [&](int id, RowsAndGroups own, RowsAndGroups through) {
          if (own.first.count == 0) return;
          bucket.counts[id] = through.first.count - own.first.count;
          level.groups[first_group + through.second.count - 1] = bucket.first_id + id;
          level.offsets[first_group + through.second.count] = bucket.first_row + through.first.count;
        });
    bucket.for_each_row(
        [&](const auto& row, int* cursor) { program.write(bucket.first_row + atomicAdd(cursor, 1), row); });
  });
}
