// Reductions over a window's frames, for any team. A frame is the merge of at most two nodes on each level of a tree
// that it spans, so it costs the logarithm of its width, and nothing outside it is ever added and taken away again.
#pragma once
#include "scalar.cuh"
#include "scan.cuh"

struct FrameBounds {
  i64 start, end;
};

// Level `n` has a node for each whole run of 2^n elements. The levels above the leaves lie end to end in `nodes`.
template <class Accumulator, class Team> class FrameTree {
  using Index = typename Team::Index;
  typename Team::template Slots<Accumulator> leaves, nodes;

  // Where a level starts, and how many nodes it has.
  struct Tier {
    Index first, count;

    INLINE Tier above() const { return {first + count, count / 2}; }
  };

  INLINE Accumulator at(Tier tier, Index i) const { return tier.first == 0 ? leaves[i] : nodes[tier.first - len + i]; }

 public:
  const Index len;

  // `element` gives an accumulator of one element.
  template <class Element>
  INLINE FrameTree(Team& team, Index len, Element element)
      : leaves(team.template allocate<Accumulator>()), nodes(team.template allocate<Accumulator>()), len(len) {
    team.for_each(len, [&](Index i, bool inside) {
      const Accumulator own = element(i, inside);
      if (inside) leaves[i] = own;
    });
    team.sync();
    NO_UNROLL for (Tier tier{0, len}; tier.count > 1; tier = tier.above()) {
      team.for_each_singly(tier.count / 2, [&](Index i) {
        Accumulator pair = at(tier, 2 * i);
        pair.merge(at(tier, 2 * i + 1));
        nodes[tier.above().first - len + i] = pair;
      });
      team.sync();
    }
  }

  INLINE Accumulator merge(FrameBounds frame) const {
    Index start = lesser<i64>(greater<i64>(frame.start, 0), len), end = lesser<i64>(greater<i64>(frame.end, 0), len);
    Accumulator merged;
    NO_UNROLL for (Tier tier{0, len}; start < end; tier = tier.above(), start /= 2, end /= 2) {
      if (start % 2 == 1) merged.merge(at(tier, start++));
      if (end % 2 == 1) merged.merge(at(tier, --end));
    }
    return merged;
  }
};

template <class T, class Accumulator, class Team, class Bounds>
INLINE auto frames(Team& team, const FrameTree<Accumulator, Team>& tree, Bounds bounds) {
  const auto slots = team.template allocate<T>();
  team.for_each_singly(tree.len, [&](auto i) { slots[i] = tree.merge(bounds(i, true)).result(); });
  team.sync();
  return make_array(tree.len, [=](i64 i) { return slots[i]; });
}

// How many entries of an ascending array are less than `value`.
template <class Read, class T> INLINE i64 search(const Array<Read>& array, T value, bool inside) {
  i64 low = 0, high = inside ? array.count : 0;
  NO_UNROLL while (low < high) {
    const i64 middle = (low + high) / 2;
    if (op::lt<T>(array.read(middle), value)) low = middle + 1;
    else high = middle;
  }
  return low;
}
