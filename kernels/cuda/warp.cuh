// The warp layer: WIDTH neighbouring lanes, a power of two from 1 to 32.
// All of them call each function together, and every one gets the result.
#pragma once
#include "types.cuh"

template <int WIDTH> struct Lanes {
  static constexpr int COUNT = WIDTH;

  static INLINE int lane() { return threadIdx.x % WIDTH; }
  static INLINE int first_lane() { return threadIdx.x % 32 / WIDTH * WIDTH; }
  static INLINE u32 mask() { return GREATEST<u32> >> (32 - WIDTH) << first_lane(); }

  static INLINE void sync() {
    if constexpr (WIDTH > 1) __syncwarp(mask());
  }

  // A bit for each lane whose `vote` is true.
  static INLINE u32 ballot(bool vote) {
    if constexpr (WIDTH == 1) return vote;
    else return (__ballot_sync(mask(), vote) & mask()) >> first_lane();
  }

  // A bit for each lane whose `vote` is zero where this lane's is not, or the reverse. C++ compiles to twice as much.
  static INLINE u32 differing(u32 vote) {
    static_assert(WIDTH == 32);
    u32 lanes;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; @p not.b32 %0, %0; }"
                 : "=r"(lanes) : "r"(vote));
    return lanes;
  }

  static INLINE int count_before(u32 votes) { return __popc(votes & ((1u << lane()) - 1)); }

  template <class T> static INLINE T from(int source, T value) {
    return by_words(value, [&](u32 word) { return __shfl_sync(mask(), word, source, WIDTH); });
  }

  template <class T> static INLINE T from_partner(int flipped_bits, T value) {
    return by_words(value, [&](u32 word) { return __shfl_xor_sync(mask(), word, flipped_bits, WIDTH); });
  }

  // Merges all lanes' accumulators. Every lane gets the same bits, so branches on the result do not diverge.
  template <class Accumulator> static INLINE Accumulator merge_all(Accumulator mine) {
    UNROLL for (int distance = 1; distance < WIDTH; distance *= 2) mine.merge(from_partner(distance, mine));
    return from(0, mine);
  }

  // Merges the accumulators of the lanes up to and including this one.
  template <class Accumulator> static INLINE Accumulator merge_prefix(Accumulator mine) {
    UNROLL for (int distance = 1; distance < WIDTH; distance *= 2) {
      const Accumulator earlier =
          by_words(mine, [&](u32 word) { return __shfl_up_sync(mask(), word, distance, WIDTH); });
      if (lane() >= distance) mine.merge(earlier);
    }
    return mine;
  }

  // The same, for the lanes before this one, from `merge_prefix`'s result.
  template <class Accumulator> static INLINE Accumulator exclusive(Accumulator prefix) {
    const Accumulator earlier = from(greater(lane() - 1, 0), prefix);
    return lane() == 0 ? Accumulator() : earlier;
  }

  template <class T> static INLINE T sum(T value) {
#if __CUDA_ARCH__ >= 800
    if constexpr (WIDTH == 32 && sizeof(T) == 4) return __reduce_add_sync(mask(), value);
#endif
    UNROLL for (int distance = 1; distance < WIDTH; distance *= 2) value += from_partner(distance, value);
    return value;
  }

  template <class K> static INLINE K least(K key) {
#if __CUDA_ARCH__ >= 800
    if constexpr (WIDTH == 32 && sizeof(K) == 4) return __reduce_min_sync(mask(), key);
    // The least high word, then the least low word among the lanes that have it.
    if constexpr (WIDTH == 32 && sizeof(K) == 8) {
      const u32 high = least(u32(key >> 32));
      return K(high) << 32 | least(key >> 32 == high ? u32(key) : GREATEST<u32>);
    }
#endif
    UNROLL for (int distance = 1; distance < WIDTH; distance *= 2) key = lesser(key, from_partner(distance, key));
    return key;
  }

  template <class K> static INLINE K greatest(K key) { return ~least(K(~key)); }

 private:
  template <class T, class Shuffle> static INLINE T by_words(T value, Shuffle shuffle) {
    if constexpr (WIDTH > 1) {
      u32 words[divide_up<int>(sizeof(T), 4)] = {};
      memcpy(words, &value, sizeof(T));
      UNROLL for (u32& word : words) word = shuffle(word);
      memcpy(&value, words, sizeof(T));
    }
    return value;
  }
};

using Warp = Lanes<32>;
