// How generated code receives its inputs and reports its faults. The host writes arguments as 8-byte words.
#pragma once
#include "types.cuh"
#include "tuning.cuh"

template <class T> struct Parameter {
  u64 words[divide_up<int>(sizeof(T), 8)];
  INLINE operator T() const { return bit_cast<T>(words); }
};

// A kernel's arguments: in place if they fit in its parameter space, else in device memory.
template <class T, bool FITS = sizeof(T) <= PARAMETER_BYTES> struct Arguments {
  T inside;
  INLINE const T& operator*() const { return inside; }
};
template <class T> struct Arguments<T, false> {
  const T* outside;
  INLINE const T& operator*() const { return *outside; }
};

// Reads an input, which no kernel changes while it runs. Zero unless `inside`.
template <class T, class Index> INLINE T load(const T* values, Index i, bool inside) {
  if constexpr (is_same<T, bool>) return load(reinterpret_cast<const u8*>(values), i, inside) != 0;
  else if constexpr (sizeof(T) > 8) return inside ? values[i] : T(0);
  else return inside ? __ldg(values + i) : T(0);
}

// A column with no NULLs has no validity bytes.
INLINE bool load_validity(const bool* valid, i64 i, bool inside) {
  return load(valid, i, inside && valid) || (inside && !valid);
}

INLINE bool within(i64 index, i64 len) { return u64(index) < u64(len); }

// Where each row's list starts: at its offset, if there are offsets, plus `stride` for each row before it.
struct ListPlaces {
  const i64* offsets;
  i64 stride;

  INLINE i64 first(i64 row) const { return load(offsets, row, offsets != nullptr) + row * stride; }
};

// Where a query's kernels record the first of its checks that failed.
struct Status {
  u32* word;        // the complement of the fault's number, so that zero means none
  u64 first_fault;  // the number of this stage's fault 0
};

// The first check that failed in one thread. It stays in a register, so that element functions need no branch.
class Fault {
  u32 first = GREATEST<u32>;

 public:
  template <class T> INLINE T check(T value, bool failed, u32 fault) {
    if (failed) first = lesser(first, fault);
    return value;
  }

  INLINE void report(const Status& status) const {
    if (first != GREATEST<u32>) atomicMax(status.word, ~u32(status.first_fault + first));
  }
};
