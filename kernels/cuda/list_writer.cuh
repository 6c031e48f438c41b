// Writes one list of a result: `writer[i] = value` for each element, then every thread of the team calls `finish`.
#pragma once
#include "tile.cuh"

// Neighbouring threads of a team write neighbouring elements, so stores go straight to memory.
template <class T> struct DirectWriter {
  T* list;

  INLINE T& operator[](i64 i) const { return list[i]; }
  INLINE void finish(i64) const {}
};

// Threads that each have a list would touch a sector for every element. They stage their lists in the arena, and the
// warp then copies a few lists at a time.
template <class T, class Team> struct StagedWriter {
  T* list;
  PaddedSlots<T> staged;
  bool is_whole_warp;

  INLINE T& operator[](int i) const { return staged[i]; }

  INLINE void finish(int count) const {
    if (!is_whole_warp) {
      NO_UNROLL for (int i = 0; i < count; ++i) list[i] = staged[i];
      return;
    }
    using Copiers = Lanes<STAGED_COPY_LANES>;
    const int lane = Copiers::lane();
    Warp::sync();
    _Pragma("unroll 4") for (int owner = 0; owner < Copiers::COUNT; ++owner) {
      T* target = Warp::from(Copiers::first_lane() + owner, list) + lane;
      const int left = Warp::from(Copiers::first_lane() + owner, count) - lane;
      const T* source = staged.slots + (owner - lane) * Team::PADDED + lane;
      UNROLL for (int i = 0; i < Team::CAPACITY; i += Copiers::COUNT)
        if (i < left) target[i] = source[i + i / 32];
    }
    Warp::sync();
  }
};

template <class T, class Team> INLINE DirectWriter<T> list_writer(Team&, T* list) { return {list}; }

template <class T, int ITEMS> INLINE auto list_writer(Tile<1, ITEMS>& team, T* list) {
  if constexpr (ITEMS <= DIRECT_STORE_ITEMS) return DirectWriter<T>{list};
  else return StagedWriter<T, Tile<1, ITEMS>>{list, team.template allocate<T>(), team.is_whole_warp};
}
