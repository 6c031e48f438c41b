// Sorts a segment of any length: a stable radix sort, least significant byte first, that skips the bytes in which
// all keys agree.
#pragma once
#include "radix_pass.cuh"
#include "scan.cuh"

// Which bits are set in some key, and which are clear in some key.
template <class K> struct BitsSeen : Shuffled<BitsSeen<K>> {
  K set = 0, clear = 0;

  INLINE void merge(BitsSeen other) { set |= other.set, clear |= other.clear; }
  INLINE K varying() const { return set & clear; }
};

// Leaves the kept keys sorted in `buffer`, and returns their count.
template <class T, bool POSITIONS, class Element>
INLINE i64 radix_sort(Grid& team, i64 len, SortBuffer<Key<T>, POSITIONS>& buffer, Element element) {
  using K = Key<T>;
  struct Entry {
    K key;
    i64 position;
  };
  using Pass = RadixPass<K, POSITIONS>;
  Pass pass{buffer, {team}, 0, {team.workspaces, team.block, team.blocks, 1}, -8, 0, false};
  BitsSeen<K> bits;
  // The lowest byte is counted on the way in, since it is usually the first to vary.
  __syncthreads();
  pass.start_counting();
  __syncthreads();
  const i64 count = pass.count = for_each_kept(
      team, len,
      [&](i64 i, bool inside) {
        const auto item = element(i, inside);
        return item.with(Entry{to_key(item.value), i});
      },
      [&](i64 slot, Entry entry) {
        buffer.keys[slot] = entry.key;
        if constexpr (POSITIONS) buffer.positions[slot] = entry.position;
        pass.count_next(true, entry.key);
        bits.set |= entry.key, bits.clear |= ~entry.key;
      });
  GridWorkspace& own = team.workspaces[team.block];
  if (threadIdx.x < RADIX) {
    UNROLL for (auto& counts : own.digit_counts) counts[threadIdx.x] = 0;
    UNROLL for (auto& links : own.chain) links[threadIdx.x] = 0;
  }
  // Merging waits for the whole team, so the keys are in place after it.
  const K varying = team.merge_all(bits).varying();
  if (varying == 0) return count;
  // The first byte above `shift` that varies, or else `shift`.
  const auto byte_after = [&](int shift) {
    const K above = shift + 8 < 8 * sizeof(K) ? varying >> (shift + 8) : 0;
    return above == 0 ? shift : shift + 8 + (bit_width(K(above & -above)) - 1) / 8 * 8;
  };

  pass.next_shift = byte_after(pass.shift);
  if (pass.next_shift != 0) pass.only_count();
  pass.finish_counting();
  team.sync();
  NO_UNROLL while (pass.next_shift > pass.shift) {
    pass.shift = pass.next_shift, pass.next_shift = byte_after(pass.shift);
    Pass::run(pass);
    team.sync();
    buffer = pass.to, pass.to = pass.from, pass.from = buffer;
    pass.chain.turn += divide_up<u32>(divide_up<i64>(count, Pass::TILE), team.blocks);
    // Before the first pass, bare keys had no order to keep.
    pass.is_stable = true;
  }
  return count;
}

template <class T, class Element> INLINE auto sorted(Grid& team, i64 len, Element element) {
  SortBuffer<Key<T>, false> buffer(team);
  const i64 count = radix_sort<T>(team, len, buffer, element);
  return make_array(count, [=](i64 i) { return from_key<T>(buffer.keys[i]); });
}

template <class T, class Element> INLINE auto order(Grid& team, i64 len, Element element) {
  SortBuffer<Key<T>, true> buffer(team);
  const i64 count = radix_sort<T>(team, len, buffer, element);
  return make_array(count, [=](i64 i) { return buffer.positions[i]; });
}
