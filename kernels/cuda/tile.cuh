// A team runs a program over one segment. This one is a crew that can hold the whole segment on chip:
// at most THREADS * ITEMS elements. The team of many blocks is in grid.cuh, with the same functions.
#pragma once
#include "block.cuh"
#include "tuning.cuh"

// A team's stored run of values. One slot in 33 is left empty, so that threads that each own 32 neighbouring
// entries use different shared-memory banks.
template <class T> struct PaddedSlots {
  T* slots;
  INLINE T& operator[](int i) const { return slots[i + (i >> 5)]; }
  // Entry `k` of the `run`-th run of LEN entries, a power of two. With a constant `k`, a run takes one address.
  template <int LEN> INLINE T& in_run(int run, int k) const { return (&(*this)[run * LEN])[k + (k >> 5)]; }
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
  static constexpr int BATCH = lesser(ITEMS, LOADS_IN_FLIGHT), STEP = THREADS * BATCH;

  static INLINE int team() { return TEAMS == 1 ? 0 : threadIdx.x / THREADS; }

  // For teams of one thread: whether every lane of this warp has a segment now.
  bool is_whole_warp;

  // Starts a segment, with `left` segments to go from this team's on. All teams of the block share `block_arena`.
  INLINE void begin(char* block_arena, i64 left) {
    arena = block_arena;
    is_whole_warp = left + Warp::lane() >= 32;
  }

  template <class T> INLINE Slots<T> allocate() {
    T* slots = reinterpret_cast<T*>(arena);
    arena += sizeof(T) * PADDED * TEAMS;
    return {slots + team() * PADDED};
  }

  // Takes `0..len` in batches: `load(k, position, inside)` for each `k` of a batch, then `use(k, position)` for each.
  // The last batch has positions past `len`, for which `inside` is false; none is past CAPACITY.
  template <class Load, class Use> INLINE void for_each_batch(int len, Load load, Use use) const {
    NO_UNROLL for (int first = 0; first < len; first += STEP) {
      const int mine = first + this->rank();
      // Threads that each have a list of their own would diverge over the two paths.
      take_batch<BATCH, THREADS>(mine, len - mine, THREADS > 1 && len - first >= STEP, load, use);
    }
  }

  template <class Visit> INLINE void for_each(int len, Visit visit) const {
    for_each_batch(len, [&](int, int i, bool inside) { visit(i, inside); }, [](int, int) {});
  }

  // For work that is too large to be unrolled.
  template <class Visit> INLINE void for_each_singly(int len, Visit visit) const {
    NO_UNROLL for (int i = this->rank(); i < len; i += THREADS) visit(i);
  }
};
