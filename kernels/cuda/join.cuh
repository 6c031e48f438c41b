// Pairs the rows of a join. The right rows of one key are its *members*, and one of them, the *holder*, stands for it.
#pragma once
#include "key_table.cuh"

// A right row's holder, and its place among that holder's members.
struct alignas(8) Membership {
  u32 holder, rank;
};

// Fills the table. Given `counts`, zeroed, also counts each holder's members.
struct IndexKeys {
  KeyTable table;
  u64* counts;
  Membership* memberships;

  INLINE void run() const {
    const i64 row = first_index();
    if (row >= table.keys.rows || !table.keys.takes_part(row)) return;
    const u32 holder = table.insert(row);
    if (counts) memberships[row] = {holder, u32(atomicAdd(counts + holder, 1))};
  }
};

// Lists each holder's members, at the offsets of their counts.
struct ListMembers {
  Keys keys;
  const Membership* memberships;
  const i64* offsets;
  u32* members;

  INLINE void run() const {
    const i64 row = first_index();
    if (row < keys.rows && keys.takes_part(row)) members[offsets[memberships[row].holder] + memberships[row].rank] = row;
  }
};

// Finds each left row's holder. Given `lengths`, also says how many rows of the result it makes.
struct FindKeys {
  KeyTable table;
  Keys left;
  const i64* counts;
  i64 *holders, *lengths;
  bool* matched;

  INLINE void run() const {
    const i64 row = first_index();
    if (row >= left.rows) return;
    const i64 holder = left.takes_part(row) ? table.find(left, row) : NO_ROW;
    holders[row] = holder, matched[row] = holder != NO_ROW;
    if (lengths) lengths[row] = holder == NO_ROW ? 1 : counts[holder];
  }
};

// Gives each row of the result its left and its right row.
struct PairRows {
  const i64* result_offsets;
  i64 left_count;
  const i64 *holders, *member_offsets;
  const u32* members;
  i64 *left_rows, *right_rows;
  bool* matched;

  INLINE void run() const {
    const i64 pair = first_index();
    if (pair >= result_offsets[left_count]) return;
    const i64 row = list_of(result_offsets, pair, 0, left_count - 1), holder = holders[row];
    left_rows[pair] = row, matched[pair] = holder != NO_ROW;
    right_rows[pair] = holder == NO_ROW ? NO_ROW : members[member_offsets[holder] + pair - result_offsets[row]];
  }
};
