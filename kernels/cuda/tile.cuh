// A team runs a program over one segment. This one is a crew whose registers can hold the whole segment:
// at most THREADS * ITEMS elements. The team of many blocks is in grid.cuh, with the same functions.
#pragma once
#include "block.cuh"
#include "tuning.cuh"

// A team's stored run of values. One slot in 33 is left empty, so that threads that each own 32 neighbouring
// entries use different shared-memory banks.
template <class T> struct PaddedSlots {
  T* slots;
  INLINE T& operator[](int i) const { return slots[i + (i >> 5)]; }
};

template <int THREADS_, int ITEMS_> class Tile : public Crew<THREADS_> {
  char* arena;

 public:
  using Index = int;
  template <class T> using Slots = PaddedSlots<T>;
  static constexpr int THREADS = THREADS_, ITEMS = ITEMS_, CAPACITY = THREADS * ITEMS;
  static constexpr int BLOCK = greater(THREADS, SMALL_TEAM_BLOCK), TEAMS = BLOCK / THREADS;
  static constexpr int PADDED = CAPACITY + divide_up(CAPACITY, 32);
  // Elements that a thread takes between two looks at the length.
  static constexpr int BATCH = lesser(ITEMS, LOADS_IN_FLIGHT);

  static INLINE int team() { return threadIdx.x / THREADS; }

  // Starts a segment. All teams of the block share `block_arena`.
  INLINE void begin(char* block_arena) { arena = block_arena; }

  template <class T> INLINE Slots<T> allocate() {
    T* slots = reinterpret_cast<T*>(arena);
    arena += sizeof(T) * PADDED * TEAMS;
    return {slots + team() * PADDED};
  }

  // Calls `visit(position, inside)` for all of `0..len`, and with `inside` false for some positions past it.
  template <class Visit> INLINE void for_each(int len, Visit visit) const {
    NO_UNROLL for (int first = 0; first < len; first += THREADS * BATCH) {
      UNROLL for (int k = 0; k < BATCH; ++k) {
        const int i = first + k * THREADS + this->rank();
        visit(i, i < len);
      }
    }
  }

  // Calls `visit(k)`, with a constant `k`, for each of this thread's registers that `0..len` may reach.
  template <class Visit> static INLINE void for_each_item(int len, Visit visit) {
    UNROLL for (int first = 0; first < ITEMS; first += BATCH) {
      if (first == 0 || first * THREADS < len) {
        UNROLL for (int k = first; k < first + BATCH; ++k) visit(k);
      }
    }
  }

  // Sets `items[k] = make(position, inside)` for this thread's positions, and the others to `padding`.
  template <class T, class Make> INLINE void fill(T (&items)[ITEMS], int len, T padding, Make make) const {
    const auto take = [&](int k) {
      const int i = k * THREADS + this->rank();
      items[k] = make(i, i < len);
    };
    // Without a branch between them, all of a well-filled tile's loads are in flight at once.
    const int half = greater(ITEMS / 2, BATCH);
    UNROLL for (int k = 0; k < ITEMS; ++k) items[k] = padding;
    if (half < ITEMS && len > half * THREADS) {
      UNROLL for (int k = 0; k < ITEMS; ++k) take(k);
    } else {
      UNROLL for (int k = 0; k < half; ++k) take(k);
    }
  }
};
