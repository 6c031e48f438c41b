// Gives dense ids to keys that are too wide or sparse to be packed into one. A hash table holds one row for each
// distinct key, and rows are matched by comparing the keys themselves.
#pragma once
#include "arguments.cuh"
#include "gather.cuh"

// Marks an id that is, for now, the row whose id it will be.
constexpr u32 SAME_AS_ROW = TOP_BIT<u32>;

struct KeyPart {
  const void* values;
  u64 bytes;

  INLINE u64 at(i64 row) const {
    return with_width(bytes, [&](auto zero) { return u64(static_cast<const decltype(zero)*>(values)[row]); });
  }
};

struct NumberKeys {
  const KeyPart* parts;
  i64 part_count;
  const bool* keep;  // null if every row is kept
  i64 rows;
  u32* slots;  // zeroed; a slot holds its row plus one
  u64 slot_mask;
  u32* ids;
  i64* first_rows;
  u64* id_count;

  INLINE u64 hash(i64 row) const {
    u64 hash = 0;
    for (int part = 0; part < part_count; ++part) {
      hash = (hash ^ parts[part].at(row)) * 0x9e3779b97f4a7c15;
      hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
      hash ^= hash >> 32;
    }
    return hash;
  }

  INLINE bool same_key(i64 a, i64 b) const {
    for (int part = 0; part < part_count; ++part)
      if (parts[part].at(a) != parts[part].at(b)) return false;
    return true;
  }

  INLINE u32 provisional_id(i64 row) const {
    for (u64 slot = hash(row);; ++slot) {
      u32* entry = slots + (slot & slot_mask);
      // A filled slot never changes, so most rows need no atomic.
      u32 holder = *const_cast<volatile u32*>(entry);
      if (holder == 0) holder = atomicCAS(entry, 0, row + 1);
      if (holder == 0) break;
      if (same_key(row, holder - 1)) return SAME_AS_ROW | (holder - 1);
    }
    const u64 id = atomicAdd(id_count, 1);
    first_rows[id] = row;
    return id;
  }

  INLINE void run() const {
    const i64 row = first_index();
    if (row < rows) ids[row] = load_validity(keep, row, true) ? provisional_id(row) : 0;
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
