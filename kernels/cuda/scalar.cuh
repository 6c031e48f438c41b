// The scalar operations of segment programs, by the names that programs print. Their meaning is fixed in the IR.
#pragma once
#include "keys.cuh"

namespace op {

// Unsigned and at least as wide as `int`, so that arithmetic wraps.
template <class T> using Wrapping = Choose<is_float<T>, T, Choose<(sizeof(T) < 4), u32, Unsigned<T>>>;

template <class T> INLINE T add(T a, T b) { return T(Wrapping<T>(a) + Wrapping<T>(b)); }
template <class T> INLINE T sub(T a, T b) { return T(Wrapping<T>(a) - Wrapping<T>(b)); }
template <class T> INLINE T mul(T a, T b) { return T(Wrapping<T>(a) * Wrapping<T>(b)); }
template <class T> INLINE T neg(T a) { return T(-Wrapping<T>(a)); }

template <class T> INLINE T abs(T a) {
  if constexpr (is_float<T>) return bit_cast<T>(bit_cast<Unsigned<T>>(a) & ~TOP_BIT<T>);
  else return is_signed<T> && a < T(1) ? neg(a) : a;
}

template <class T> INLINE T div(T a, T b) {
  if constexpr (is_float<T>) return a / b;
  else return b == 0 ? T(0) : is_signed<T> && b == T(-1) ? neg(a) : T(a / b);
}

template <class T> INLINE T rem(T a, T b) {
  if constexpr (is_float<T>) return T(::fmod(f64(a), f64(b)));
  else return b == 0 || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b);
}

template <class T> INLINE bool is_nan(T a) {
  if constexpr (is_float<T>) return a != a;
  else return false;
}

template <class T> INLINE bool eq(T a, T b) { return (a == b) | (is_nan(a) & is_nan(b)); }
template <class T> INLINE bool ne(T a, T b) { return !eq(a, b); }
template <class T> INLINE bool le(T a, T b) { return (a <= b) | is_nan(b); }
template <class T> INLINE bool lt(T a, T b) { return !le(b, a); }
template <class T> INLINE T min(T a, T b) { return lt(b, a) ? b : a; }
template <class T> INLINE T max(T a, T b) { return lt(a, b) ? b : a; }

template <class T> INLINE bool add_overflows(T a, T b) {
  const T sum = add(a, b);
  if constexpr (is_signed<T>) return T((sum ^ a) & (sum ^ b)) < 0;
  else return sum < a;
}

template <class T> INLINE bool sub_overflows(T a, T b) {
  if constexpr (is_signed<T>) return T((a ^ b) & (a ^ sub(a, b))) < 0;
  else return a < b;
}

template <class T> INLINE bool mul_overflows(T a, T b) {
  if constexpr (sizeof(T) == 16) {
    return a == -1 ? b == LEAST<T> : a != 0 && div(mul(a, b), a) != b;
  } else {
    using Wide = Choose<is_signed<T>, Choose<sizeof(T) == 8, i128, i64>, Choose<sizeof(T) == 8, u128, u64>>;
    return Wide(a) * Wide(b) != Wide(mul(a, b));
  }
}

template <class To, class From> INLINE To cast(From a) {
  if constexpr (is_float<From> && !is_float<To> && !is_same<To, bool>)
    return a != a ? To(0) : a <= From(LEAST<To>) ? LEAST<To> : a >= From(GREATEST<To>) ? GREATEST<To> : To(a);
  else return To(a);
}

template <class T> INLINE Unsigned<T> order_key(T a) { return Unsigned<T>(to_key(a == T(0) ? T(0) : a)); }

// Exact in f64 for either width.
template <class T> INLINE T floor(T a) { return T(::floor(f64(a))); }
template <class T> INLINE T ceil(T a) { return T(::ceil(f64(a))); }
template <class T> INLINE T trunc(T a) { return T(::trunc(f64(a))); }
template <class T> INLINE T round_half_even(T a) { return T(::rint(f64(a))); }
template <class T> INLINE T round_half_away(T a) { return T(::round(f64(a))); }
template <class T> INLINE T sqrt(T a) { return T(::sqrt(f64(a))); }

INLINE f64 mul_error(f64 a, f64 b) { return ::fma(a, b, -(a * b)); }
INLINE f64 ln(f64 a) { return ::log(a); }
using ::acos, ::asin, ::atan, ::atan2, ::cbrt, ::cos, ::cosh, ::exp, ::log10, ::log2, ::pow;
using ::sin, ::sinh, ::tan, ::tanh;

}  // namespace op
