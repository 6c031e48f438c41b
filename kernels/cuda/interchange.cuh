// Kernels between Arrow's layout, in which other libraries hold device data, and ours. Each is a struct of its
// arguments with `run()`, and takes a thread for each value.
#pragma once
#include "arguments.cuh"
#include "warp.cuh"

struct UnpackBits {
  const u8* bits;
  i64 first, count;
  bool* bytes;

  INLINE void run() const {
    const i64 i = first_index(), bit = first + i;
    if (i < count) bytes[i] = bits[bit / 8] >> bit % 8 & 1;
  }
};

// Also adds the number of false values to `unset`.
struct PackBits {
  const bool* bytes;
  i64 count;
  u32* words;
  u64* unset;

  INLINE void run() const {
    const i64 i = first_index();
    const u32 word = Warp::ballot(load(bytes, i, i < count));
    if (Warp::lane() != 0 || i >= count) return;
    words[i / 32] = word;
    const u64 missing = lesser<i64>(count - i, 32) - __popc(word);
    if (missing > 0) atomicAdd(unset, missing);
  }
};

// The lengths of lists whose offsets, of `bytes` each, nobody has checked.
struct CheckedLengths {
  const void* offsets;
  i64 bytes, rows, items;
  i64* lengths;
  // Both start as zero.
  struct {
    i64 first_offset, is_malformed;
  }* findings;

  INLINE i64 offset(i64 row) const {
    return bytes == 4 ? static_cast<const i32*>(offsets)[row] : static_cast<const i64*>(offsets)[row];
  }

  INLINE void run() const {
    const i64 row = first_index();
    if (row >= rows) return;
    const i64 start = offset(row), end = offset(row + 1);
    if (row == 0) findings->first_offset = start;
    if (0 <= start && start <= end && end <= items) lengths[row] = end - start;
    else findings->is_malformed = 1;
  }
};
