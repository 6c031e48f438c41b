// Kernels that move whole rows, a thread for each value. Each is a struct of its arguments with `run()`.
#pragma once
#include "arguments.cuh"

// Calls `use` with a zero of the unsigned type that is `bytes` wide.
template <class Use> INLINE auto with_width(u64 bytes, Use use) {
  return bytes == 1   ? use(u8())
         : bytes == 2 ? use(u16())
         : bytes == 4 ? use(u32())
         : bytes == 8 ? use(u64())
                      : use(u128());
}

// A position that gathers zero, or an empty list.
constexpr i64 NO_ROW = -1;

// The list that holds `element`, which is one of `first..=last`.
INLINE i64 list_of(const i64* offsets, i64 element, i64 first, i64 last) {
  while (first < last) {
    const i64 middle = (first + last + 1) / 2;
    if (load(offsets, middle, true) <= element) first = middle;
    else last = middle - 1;
  }
  return first;
}

// `target[i] = source[positions[i]]`, for values of any width.
struct Gather {
  const i64* positions;
  i64 count;
  const void* source;
  void* target;
  u64 bytes;

  INLINE void run() const {
    const i64 i = first_index();
    if (i >= count) return;
    with_width(bytes, [&](auto zero) {
      using T = decltype(zero);
      static_cast<T*>(target)[i] = load(static_cast<const T*>(source), positions[i], positions[i] != NO_ROW);
    });
  }
};

// The lengths of the lists at some rows.
struct GatherLengths {
  const i64* rows;
  i64 count;
  const i64* offsets;
  i64* lengths;

  INLINE void run() const {
    const i64 i = first_index();
    if (i < count) lengths[i] = rows[i] == NO_ROW ? 0 : offsets[rows[i] + 1] - offsets[rows[i]];
  }
};

// Writes the offsets of lists that now have `shift` elements before them.
struct ShiftOffsets {
  ListPlaces source;
  i64 count, shift;
  i64* target;

  INLINE void run() const {
    const i64 i = first_index();
    if (i < count) target[i] = source.first(i) + shift;
  }
};

// Lays the lists at some rows end to end. A warp copies one stretch of the target, however many lists that crosses.
struct GatherLists {
  const i64* rows;  // null for all rows in order
  i64 count;
  ListPlaces source_places;
  const i64* target_offsets;
  const void* source;
  void* target;
  u64 bytes;

  INLINE void run() const {
    constexpr int STRETCH = 32 * GATHER_ITEMS;
    const i64 begin = first_index() / 32 * STRETCH, end = lesser(begin + STRETCH, target_offsets[count]);
    if (begin >= end) return;
    const i64 first = list_of(target_offsets, begin, 0, count - 1);
    const i64 last = list_of(target_offsets, end - 1, first, count - 1);
    with_width(bytes, [&](auto zero) {
      using T = decltype(zero);
      _Pragma("unroll 4") for (i64 element = begin + threadIdx.x % 32; element < end; element += 32) {
        const i64 list = list_of(target_offsets, element, first, last);
        const i64 start = source_places.first(rows ? load(rows, list, true) : list);
        const i64 position = start + element - load(target_offsets, list, true);
        static_cast<T*>(target)[element] = load(static_cast<const T*>(source), position, true);
      }
    });
  }
};
