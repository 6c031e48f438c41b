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
using ::acos, ::asin, ::atan, ::atan2, ::cos, ::cosh, ::exp, ::sin, ::sinh, ::tan, ::tanh;

// CUDA's functions may miss a result that is exact, which `floor(log2(8))` would turn into a wrong answer.
inline OUT_OF_LINE f64 pow(f64 base, f64 exponent) {
  if (exponent == 0.5 && base > 0) return ::sqrt(base);
  if (exponent != ::rint(exponent) || abs(exponent) > 1023) return ::pow(base, exponent);
  f64 power = 1, square = base;
  for (int bits = abs(exponent); bits > 0; bits /= 2, square *= square) {
    const bool is_exact =
        (bits % 2 == 0 || mul_error(power, square) == 0) && (bits == 1 || mul_error(square, square) == 0);
    if (bits % 2 == 1) power *= square;
    // A product's error is itself lost below the normal range.
    if (!is_exact || abs(power) < 1e-280) return ::pow(base, exponent);
  }
  return exponent < 0 ? 1 / power : power;
}

// `estimate`, or the whole number next to it if `inverse` takes that to `a`.
template <class Inverse> INLINE f64 snapped(f64 estimate, f64 a, Inverse inverse) {
  const f64 whole = ::rint(estimate);
  return abs(estimate - whole) <= 1e-15 * abs(whole) && inverse(whole) == a ? whole : estimate;
}

INLINE f64 log2(f64 a) {
  return snapped(::log2(a), a, [](f64 n) { return ::ldexp(1.0, int(n)); });
}
INLINE f64 log10(f64 a) {
  return snapped(::log10(a), a, [](f64 n) { return pow(10, n); });
}
INLINE f64 cbrt(f64 a) {
  return snapped(::cbrt(a), a, [](f64 n) { return n * n * n; });
}

}  // namespace op
