// Gives dense ids to keys that are too wide or sparse to be packed into one.
#pragma once
#include "key_table.cuh"

// Marks an id that is, for now, the row whose id it will be.
constexpr u32 SAME_AS_ROW = TOP_BIT<u32>;

struct NumberKeys {
  KeyTable table;
  u32* ids;
  i64* first_rows;
  u64* id_count;

  INLINE u32 provisional_id(i64 row) const {
    const u32 holder = table.insert(row);
    if (holder != row) return SAME_AS_ROW | holder;
    const u64 id = atomicAdd(id_count, 1);
    first_rows[id] = row;
    return id;
  }

  INLINE void run() const {
    const i64 row = first_index();
    if (row < table.keys.rows) ids[row] = table.keys.takes_part(row) ? provisional_id(row) : 0;
  }
};

struct ResolveIds {
  u32* ids;
  i64 rows;

  INLINE void run() const {
    const i64 row = first_index();
    if (row < rows && ids[row] & SAME_AS_ROW) ids[row] = ids[ids[row] ^ SAME_AS_ROW];
  }
};
