// Keys: unsigned integers that compare as the values they stand for, and turn back into them.
// Every NaN has one key, above infinity's; -0.0 is just below 0.0.
#pragma once
#include "types.cuh"

template <class T> using Key = Choose<sizeof(T) <= 4, u32, u64>;

// A float's bits are flipped so that they compare, then lowered so that minus infinity is zero. Negative NaNs wrap to
// the top, where one minimum joins them with the positive ones.
template <class T> constexpr Key<T> MANTISSA = Key<T>(sizeof(T) == 4 ? 0x007fffff : 0x000fffffffffffff);
template <class T> constexpr Key<T> NAN_KEY = Key<T>(0) - 2 * MANTISSA<T>;

// Whether some value has the greatest key, which also stands for dropped elements.
template <class T> constexpr bool USES_GREATEST_KEY = !is_float<T> && sizeof(T) == sizeof(Key<T>);

template <class T> INLINE Key<T> to_key(T value) {
  using K = Key<T>;
  if constexpr (is_float<T>) {
    const K bits = bit_cast<K>(value), sign = K(Choose<sizeof(T) == 4, i32, i64>(bits) >> (8 * sizeof(T) - 1));
    return lesser<K>((bits ^ (sign | TOP_BIT<T>)) - MANTISSA<T>, NAN_KEY<T>);
  } else {
    return Unsigned<T>(value ^ LEAST<T>);
  }
}

template <class T> INLINE T from_key(Key<T> key) {
  if constexpr (is_float<T>) {
    const Key<T> flipped = key < NAN_KEY<T> ? key + MANTISSA<T> : GREATEST<Key<T>>;
    return bit_cast<T>(flipped & TOP_BIT<T> ? flipped ^ TOP_BIT<T> : ~flipped);
  } else {
    return T(Unsigned<T>(key) ^ Unsigned<T>(LEAST<T>));
  }
}
