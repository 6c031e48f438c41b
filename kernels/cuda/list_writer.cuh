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
// warp then copies one list at a time.
template <class T, class Team> struct StagedWriter {
  T* list;
  PaddedSlots<T> staged;
  u32 neighbours;

  INLINE T& operator[](int i) const { return staged[i]; }

  INLINE void finish(int count) const {
    const int lane = Warp::lane(), lanes = __popc(neighbours);
    __syncwarp(neighbours);
    _Pragma("unroll 4") for (int owner = 0; owner < lanes; ++owner) {
      T* target = reinterpret_cast<T*>(__shfl_sync(neighbours, reinterpret_cast<u64>(list), owner));
      const int len = __shfl_sync(neighbours, count, owner);
      const PaddedSlots<T> source{staged.slots + (owner - lane) * Team::PADDED};
      NO_UNROLL for (int i = lane; i < len; i += lanes) target[i] = source[i];
    }
    __syncwarp(neighbours);
  }
};

template <class T, class Team> INLINE DirectWriter<T> list_writer(Team&, T* list) { return {list}; }

template <class T, int ITEMS> INLINE auto list_writer(Tile<1, ITEMS>& team, T* list) {
  if constexpr (ITEMS <= DIRECT_STORE_ITEMS) return DirectWriter<T>{list};
  else return StagedWriter<T, Tile<1, ITEMS>>{list, team.template allocate<T>(), team.neighbours};
}
