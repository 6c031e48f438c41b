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

  INLINE Accumulator& at(Tier tier, Index i) const { return tier.first == 0 ? leaves[i] : nodes[tier.first - len + i]; }

  template <class Visit> INLINE void for_each_node(FrameBounds frame, Visit visit) const {
    Index start = lesser<i64>(greater<i64>(frame.start, 0), len), end = lesser<i64>(greater<i64>(frame.end, 0), len);
    NO_UNROLL for (Tier tier{0, len}; start < end; tier = tier.above(), start /= 2, end /= 2) {
      if (start % 2 == 1) visit(at(tier, start++));
      if (end % 2 == 1) visit(at(tier, --end));
    }
  }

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
    Accumulator merged;
    for_each_node(frame, [&](const Accumulator& node) { merged.merge(node); });
    return merged;
  }

  // The other way round: gives `state` to each element of the frame. Once the team has synchronised, an element can ask
  // what it has received.
  INLINE void spread(FrameBounds frame, Accumulator state) const {
    for_each_node(frame, [&](Accumulator& node) { node.merge_atomically(state); });
  }

  INLINE Accumulator received(Index i) const {
    Accumulator merged;
    NO_UNROLL for (Tier tier{0, len}; i < tier.count; tier = tier.above(), i /= 2) merged.merge(at(tier, i));
    return merged;
  }
};

// An array of `entry(i)` for each position.
template <class T, class Team, class Entry> INLINE auto tabulate(Team& team, typename Team::Index len, Entry entry) {
  const auto slots = team.template allocate<T>();
  team.for_each_singly(len, [&](auto i) { slots[i] = entry(i); });
  team.sync();
  return make_array(len, [=](i64 i) { return slots[i]; });
}

template <class T, class Accumulator, class Team, class Bounds>
INLINE auto frames(Team& team, const FrameTree<Accumulator, Team>& tree, Bounds bounds) {
  return tabulate<T>(team, tree.len, [&](auto i) { return tree.merge(bounds(i, true)).result(); });
}

// Where in `0..len` a condition begins to hold, or else `len`.
template <class Condition> INLINE i64 first_where(i64 len, Condition holds) {
  i64 low = 0, high = len;
  NO_UNROLL while (low < high) {
    const i64 middle = (low + high) / 2;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// How many entries of an ascending array are less than `value`.
template <class Read, class T> INLINE i64 search(const Array<Read>& array, T value, bool inside) {
  return first_where(inside ? array.count : 0, [&](i64 i) { return !op::lt<T>(array.read(i), value); });
}
