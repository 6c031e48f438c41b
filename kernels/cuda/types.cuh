// Scalar types and the few traits that the library needs. NVRTC has no standard library.
#pragma once

#define INLINE __forceinline__
// For large skeletons that hold no generated code: a module compiles each once, however often it is used.
#define OUT_OF_LINE __noinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using i128 = __int128;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using u128 = unsigned __int128;
using f32 = float;
using f64 = double;

template <bool FIRST, class A, class B> struct Choice { using Type = A; };
template <class A, class B> struct Choice<false, A, B> { using Type = B; };
template <bool FIRST, class A, class B> using Choose = typename Choice<FIRST, A, B>::Type;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_float = is_same<T, f32> || is_same<T, f64>;
template <class T> constexpr bool is_signed = !is_float<T> && T(-1) < T(1);

template <class T>
using Unsigned = Choose<sizeof(T) == 1, u8,
                 Choose<sizeof(T) == 2, u16, Choose<sizeof(T) == 4, u32, Choose<sizeof(T) == 8, u64, u128>>>>;

template <class T> constexpr Unsigned<T> TOP_BIT = Unsigned<T>(1) << (8 * sizeof(T) - 1);
template <class T> constexpr T LEAST = is_signed<T> ? T(TOP_BIT<T>) : T(0);
template <class T> constexpr T GREATEST = T(~LEAST<T>);

template <class To, class From> INLINE To bit_cast(const From& from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T> INLINE constexpr T lesser(T a, T b) { return b < a ? b : a; }
template <class T> INLINE constexpr T greater(T a, T b) { return a < b ? b : a; }
template <class T> INLINE constexpr T divide_up(T a, T b) { return (a + b - 1) / b; }
constexpr int log2_of(int power) { return power <= 1 ? 0 : 1 + log2_of(power / 2); }
INLINE int bit_width(u32 bits) { return 32 - __clz(bits); }
INLINE int bit_width(u64 bits) { return 64 - __clzll(bits); }

// For loops in which the grid's threads take indices in turn.
INLINE i64 first_index() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
INLINE i64 index_stride() { return i64(gridDim.x) * blockDim.x; }

// What an element function gives: a value, and whether the filters before it keep the element.
template <class T> struct Kept {
  bool keep;
  T value;

  static constexpr bool IS_MASKED = true;
  template <class U> INLINE Kept<U> with(U other) const { return {keep, other}; }
};

// The same where there is no filter, so that an element's slot is its position.
template <class T> struct Unmasked : Kept<T> {
  static constexpr bool IS_MASKED = false;
  template <class U> INLINE Unmasked<U> with(U other) const { return {{this->keep, other}}; }
};

// One shared object of type T for each block. Every caller that names the same type gets the same object.
template <class T> INLINE T& shared() {
  __shared__ __align__(16) char storage[sizeof(T)];
  return *reinterpret_cast<T*>(storage);
}

// The shared memory whose size the launch chose.
INLINE char* dynamic_shared() {
  extern __shared__ __align__(16) char dynamic_storage[];
  return dynamic_storage;
}
