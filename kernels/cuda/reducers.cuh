// Accumulators. Each starts as the reduction of nothing, and has:
//   add(keep, values...)   takes one element, if it is kept;
//   merge(other)           takes another accumulator;
//   merge_atomically(...)  the same, where other threads merge into this one too;
//   across<Lanes>()        the merge of every lane's, in every lane;
//   result()
#pragma once
#include "keys.cuh"
#include "warp.cuh"

// Gives `across` to accumulators that have no quicker way.
template <class Self> struct Shuffled {
  template <class L> INLINE Self across() const { return L::merge_all(static_cast<const Self&>(*this)); }
};

template <class Index> struct Count {
  Index count = 0;

  INLINE void add(bool keep) { count += keep; }
  INLINE void merge(Count other) { count += other.count; }
  INLINE void merge_atomically(Count other) { atomicAdd(reinterpret_cast<Unsigned<Index>*>(&count), other.count); }
  template <class L> INLINE Count across() const { return {L::sum(count)}; }
  INLINE i64 result() const { return count; }
};

template <class Total> struct Sum : Shuffled<Sum<Total>> {
  Total total = 0;

  template <class T> INLINE void add(bool keep, T value) { total += Total(keep ? value : T(0)); }
  INLINE void merge(Sum other) { total += other.total; }
  INLINE Total result() const { return total; }

  INLINE void merge_atomically(Sum other) {
    if constexpr (is_float<Total>) {
      atomicAdd(&total, other.total);
    } else {
      u64* halves = reinterpret_cast<u64*>(&total);
      const u64 low = u64(other.total);
      const u64 high = u64(other.total >> 64) + (atomicAdd(halves, low) + low < low);
      if (high != 0) atomicAdd(halves + 1, high);
    }
  }
};

struct Product : Shuffled<Product> {
  f64 product = 1;

  INLINE void add(bool keep, f64 value) { product *= keep ? value : 1; }
  INLINE void merge(Product other) { product *= other.product; }
  INLINE f64 result() const { return product; }

  INLINE void merge_atomically(Product other) {
    u64 expected, found = bit_cast<u64>(1.0);
    do {
      expected = found;
      found =
          atomicCAS(reinterpret_cast<u64*>(&product), expected, bit_cast<u64>(bit_cast<f64>(expected) * other.product));
    } while (found != expected);
  }
};

template <class T> struct Min {
  Key<T> key = GREATEST<Key<T>>;

  INLINE void add(bool keep, T value) { key = keep ? lesser(key, to_key(value)) : key; }
  INLINE void merge(Min other) { key = lesser(key, other.key); }
  INLINE void merge_atomically(Min other) { atomicMin(&key, other.key); }
  template <class L> INLINE Min across() const { return {L::least(key)}; }
  INLINE T result() const { return from_key<T>(key); }
};

template <class T> struct Max {
  Key<T> key = 0;

  INLINE void add(bool keep, T value) { key = keep ? greater(key, to_key(value)) : key; }
  INLINE void merge(Max other) { key = greater(key, other.key); }
  INLINE void merge_atomically(Max other) { atomicMax(&key, other.key); }
  template <class L> INLINE Max across() const { return {L::greatest(key)}; }
  INLINE T result() const { return from_key<T>(key); }
};

// Sums deviations from a pivot that is one of the values, so that data far from zero loses no digits. Unlike
// Welford's update this needs no division for each element, and merges by atomic additions.
struct CoMoment : Shuffled<CoMoment> {
  static constexpr u64 NO_PIVOT = GREATEST<u64>;
  u64 pivot_x = NO_PIVOT, pivot_y = NO_PIVOT;
  f64 count = 0, sum_x = 0, sum_y = 0, sum_xy = 0;

  INLINE void add(bool keep, f64 x, f64 y) {
    if (keep && count == 0) pivot_x = bit_cast<u64>(x), pivot_y = bit_cast<u64>(y);
    const f64 dx = keep ? x - bit_cast<f64>(pivot_x) : 0, dy = keep ? y - bit_cast<f64>(pivot_y) : 0;
    count += keep, sum_x += dx, sum_y += dy, sum_xy += dx * dy;
  }

  INLINE void merge(CoMoment other) {
    if (other.count == 0) return;
    if (count == 0) pivot_x = other.pivot_x, pivot_y = other.pivot_y;
    other.move_pivot(pivot_x, pivot_y);
    count += other.count, sum_x += other.sum_x, sum_y += other.sum_y, sum_xy += other.sum_xy;
  }

  INLINE void merge_atomically(CoMoment other) {
    if (other.count == 0) return;
    other.move_pivot(agree_on(pivot_x, other.pivot_x), agree_on(pivot_y, other.pivot_y));
    atomicAdd(&count, other.count), atomicAdd(&sum_xy, other.sum_xy);
    atomicAdd(&sum_x, other.sum_x), atomicAdd(&sum_y, other.sum_y);
  }

  INLINE f64 result() const { return count == 0 ? 0 : sum_xy - sum_x * sum_y / count; }

 private:
  INLINE void move_pivot(u64 x, u64 y) {
    const f64 dx = bit_cast<f64>(pivot_x) - bit_cast<f64>(x), dy = bit_cast<f64>(pivot_y) - bit_cast<f64>(y);
    sum_xy += dx * sum_y + dy * sum_x + count * dx * dy;
    sum_x += count * dx, sum_y += count * dy;
  }

  static INLINE u64 agree_on(u64& pivot, u64 proposed) {
    const u64 earlier = atomicCAS(&pivot, NO_PIVOT, proposed);
    return earlier == NO_PIVOT ? proposed : earlier;
  }
};

// Two accumulators that travel as one, and so share barriers.
template <class A, class B> struct Both {
  A first;
  B second;

  INLINE void merge(const Both& other) { first.merge(other.first), second.merge(other.second); }
  template <class L> INLINE Both across() const { return {first.template across<L>(), second.template across<L>()}; }
};

// The least and the greatest of some keys.
template <class K> using Extremes = Both<Min<K>, Max<K>>;
