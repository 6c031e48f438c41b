// The block layer: a crew is THREADS threads that share on-chip memory; part of a warp, a warp, or a whole block.
// All of its threads call each function together, and every one gets the result.
#pragma once
#include "reducers.cuh"

// No accumulator is larger.
struct alignas(16) AccumulatorSlot {
  char bytes[64];

  template <class Accumulator> INLINE Accumulator& as() {
    static_assert(sizeof(Accumulator) <= sizeof(bytes));
    return *reinterpret_cast<Accumulator*>(bytes);
  }
};

// What lies before one part of a team, and what the whole team has.
template <class Accumulator> struct Prefix {
  Accumulator before, total;
};

template <int THREADS> class Crew {
  static constexpr int WARPS = divide_up(THREADS, 32);

  // Warps publish into the two halves in turn, so one barrier serves both this exchange and the last.
  struct Exchange {
    AccumulatorSlot halves[2][WARPS];
  };
  int half = 0;

  // Gives lane `w` what warp `w` holds, and the other lanes nothing.
  template <class Accumulator> INLINE Accumulator gather_warps(Accumulator of_warp) {
    Accumulator* published = &shared<Exchange>().halves[half ^= 1][0].template as<Accumulator>();
    static_assert(sizeof(Accumulator) <= sizeof(AccumulatorSlot));
    if (Warp::lane() == 0) published[warp()] = of_warp;
    __syncthreads();
    return Warp::lane() < WARPS ? published[Warp::lane()] : Accumulator();
  }

 public:
  using Lanes = ::Lanes<lesser(THREADS, 32)>;

  static INLINE int rank() { return threadIdx.x % THREADS; }
  static INLINE int warp() { return rank() / 32; }
  static INLINE int warps() { return WARPS; }
  static INLINE bool is_leader() { return rank() == 0; }

  static INLINE void sync() {
    if constexpr (WARPS > 1) __syncthreads();
    else Lanes::sync();
  }

  template <class Accumulator> INLINE Accumulator merge_all(Accumulator mine) {
    mine = mine.template across<Lanes>();
    if constexpr (WARPS > 1) mine = gather_warps(mine).template across<Warp>();
    return mine;
  }

  // `of_warp` is the same in all lanes of a warp.
  template <class Accumulator> INLINE Prefix<Accumulator> prefix_of_warps(Accumulator of_warp) {
    if constexpr (WARPS == 1) {
      return {Accumulator(), of_warp};
    } else {
      const Accumulator each = gather_warps(of_warp);
      return {(Warp::lane() < warp() ? each : Accumulator()).template across<Warp>(), each.template across<Warp>()};
    }
  }

  template <class Accumulator> INLINE Prefix<Accumulator> prefix_of_threads(Accumulator mine) {
    const Accumulator through = Lanes::merge_prefix(mine);
    Prefix<Accumulator> prefix = prefix_of_warps(Lanes::from(Lanes::COUNT - 1, through));
    prefix.before.merge(Lanes::exclusive(through));
    return prefix;
  }
};

// One thread's part of a batch: `load(k, position, inside)` for BATCH positions STRIDE apart, then `use(k, position)`.
// `left` positions remain from `first` on; if the batch `is_whole`, none is checked.
template <int BATCH, int STRIDE, class Index, class Load, class Use>
INLINE void take_batch(Index first, int left, bool is_whole, Load load, Use use) {
  if (is_whole) {
    UNROLL for (int k = 0; k < BATCH; ++k) load(k, first + k * STRIDE, true);
  } else {
    UNROLL for (int k = 0; k < BATCH; ++k) load(k, first + k * STRIDE, k * STRIDE < left);
  }
  UNROLL for (int k = 0; k < BATCH; ++k) use(k, first + k * STRIDE);
}
