// A hash table that holds one row for each distinct key. Rows are matched by comparing the keys themselves.
#pragma once
#include "gather.cuh"

// One column of a key, as bits.
struct KeyPart {
  const void* values;
  u64 bytes;

  INLINE u64 at(i64 row) const {
    return with_width(bytes, [&](auto zero) { return u64(static_cast<const decltype(zero)*>(values)[row]); });
  }
};

struct Keys {
  const KeyPart* parts;
  i64 part_count;
  const bool* keep;  // null if every row takes part
  i64 rows;

  INLINE bool takes_part(i64 row) const { return load_validity(keep, row, true); }

  INLINE u64 hash(i64 row) const {
    u64 hash = 0;
    for (int part = 0; part < part_count; ++part) {
      hash = (hash ^ parts[part].at(row)) * 0x9e3779b97f4a7c15;
      hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
      hash ^= hash >> 32;
    }
    return hash;
  }

  INLINE bool equal(i64 row, const Keys& other, i64 other_row) const {
    for (int part = 0; part < part_count; ++part)
      if (parts[part].at(row) != other.parts[part].at(other_row)) return false;
    return true;
  }
};

struct KeyTable {
  Keys keys;
  u32* slots;  // zeroed; a slot holds its row plus one
  u64 slot_mask;

  // The row that holds this row's key: itself, if it came first.
  INLINE u32 insert(i64 row) const {
    for (u64 slot = keys.hash(row);; ++slot) {
      u32* entry = slots + (slot & slot_mask);
      // A filled slot never changes, so most rows need no atomic.
      u32 holder = *const_cast<volatile u32*>(entry);
      if (holder == 0) holder = atomicCAS(entry, 0, row + 1);
      if (holder == 0) return row;
      if (keys.equal(row, keys, holder - 1)) return holder - 1;
    }
  }

  // In a later kernel: the row that holds another table's key, or NO_ROW.
  INLINE i64 find(const Keys& others, i64 row) const {
    for (u64 slot = others.hash(row);; ++slot) {
      const u32 holder = load(slots, slot & slot_mask, true);
      if (holder == 0) return NO_ROW;
      if (others.equal(row, keys, holder - 1)) return holder - 1;
    }
  }
};
