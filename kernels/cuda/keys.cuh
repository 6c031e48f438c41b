// Keys: unsigned integers that compare as the values they stand for, and turn back into them.
// Every NaN has one key, above infinity's; -0.0 is just below 0.0.
#pragma once
#include "types.cuh"

template <class T> using Key = Choose<sizeof(T) <= 4, u32, u64>;

template <class T> INLINE Key<T> to_key(T value) {
  using K = Key<T>;
  if constexpr (is_float<T>) {
    constexpr K NAN_BITS = sizeof(T) == 4 ? K(0x7fc00000) : K(0x7ff8000000000000);
    const K bits = value == value ? bit_cast<K>(value) : NAN_BITS;
    const K sign = K(Choose<sizeof(T) == 4, i32, i64>(bits) >> (8 * sizeof(T) - 1));
    return bits ^ (sign | TOP_BIT<T>);
  } else {
    return Unsigned<T>(value ^ LEAST<T>);
  }
}

template <class T> INLINE T from_key(Key<T> key) {
  if constexpr (is_float<T>) return bit_cast<T>(key & TOP_BIT<T> ? key ^ TOP_BIT<T> : ~key);
  else return T(Unsigned<T>(key) ^ Unsigned<T>(LEAST<T>));
}

// The keys `low..=high`, cut into at most BINS equal bins.
template <class K, int BINS> struct Window {
  K low, high;

  INLINE int shift() const { return greater(0, bit_width(K(high - low)) - log2_of(BINS)); }
  INLINE bool holds(K key) const { return K(key - low) <= K(high - low); }

  INLINE Window bin(int index) const {
    const K first = low + (K(index) << shift());
    return {first, first + lesser<K>(high - first, (K(1) << shift()) - 1)};
  }
};

// The value of a rank, and of the one after it.
template <class T> struct Selected {
  T value, next;
};
