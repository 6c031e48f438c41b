// Passes that follow the elements' order, for any team. Each warp owns one stretch of the segment: it reduces the
// stretch, learns what lies before it, and walks it again. A team of one warp needs only the walk.
#pragma once
#include "arguments.cuh"
#include "block.cuh"

// Evaluates `element(position, inside)` over this warp's stretch, and hands each result to `visit`, in order.
template <class Team, class Element, class Visit>
INLINE void walk_stretch(const Team& team, typename Team::Index len, Element element, Visit visit) {
  using Index = typename Team::Index;
  constexpr int WIDTH = Team::Lanes::COUNT, BATCH = Team::BATCH;
  const Index stretch = divide_up<Index>(len, team.warps() * WIDTH) * WIDTH;
  const Index end = lesser<Index>(len, stretch * (team.warp() + 1));
  NO_UNROLL for (Index first = stretch * team.warp(); first < end; first += WIDTH * BATCH) {
    const int left = lesser<Index>(end - first, WIDTH * BATCH), lane = Team::Lanes::lane();
    decltype(element(first, true)) batch[BATCH];
    take_batch<BATCH, WIDTH>(
        first + lane, left - lane, WIDTH > 1 && left == WIDTH * BATCH,
        [&](int k, Index i, bool inside) { batch[k] = element(i, inside); },
        [&](int k, Index i) { visit(i, k * WIDTH < left - lane, batch[k]); });
  }
}

// Calls `emit(slot, value)` for each element that `element` keeps, with the number kept before it. Returns the count.
template <class Team, class Element, class Emit>
INLINE typename Team::Index for_each_kept(Team& team, typename Team::Index len, Element element, Emit emit) {
  using Index = typename Team::Index;
  using Lanes = typename Team::Lanes;
  using Item = decltype(element(len, true));
  if constexpr (Item::IS_MASKED) {
    Prefix<Count<Index>> kept;
    if (team.warps() > 1) {
      walk_stretch(team, len, element, [&](Index, bool, Item item) { kept.total.add(item.keep); });
      kept = team.prefix_of_warps(kept.total.template across<Lanes>());
    }
    Index slot = kept.before.count;
    walk_stretch(team, len, element, [&](Index, bool, Item item) {
      const u32 votes = Lanes::ballot(item.keep);
      if (item.keep) emit(slot + Lanes::count_before(votes), item.value);
      slot += __popc(votes);
    });
    return team.warps() > 1 ? kept.total.count : slot;
  } else {
    Item batch[Team::BATCH];
    team.for_each_batch(
        len, [&](int k, Index i, bool inside) { batch[k] = element(i, inside); },
        [&](int k, Index i) {
          if (batch[k].keep) emit(i, batch[k].value);
        });
    return len;
  }
}

// `element` gives an accumulator of one element. Calls `emit(position, own, through)` with the merge of those up to
// and including it. Returns the merge of all.
template <class Team, class Element, class Emit>
INLINE auto for_each_prefix(Team& team, typename Team::Index len, Element element, Emit emit) {
  using Index = typename Team::Index;
  using Lanes = typename Team::Lanes;
  using Accumulator = decltype(element(len, true));
  Prefix<Accumulator> prefix;
  if (team.warps() > 1) {
    walk_stretch(team, len, element, [&](Index, bool, Accumulator own) { prefix.total.merge(own); });
    prefix = team.prefix_of_warps(prefix.total.template across<Lanes>());
  }
  walk_stretch(team, len, element, [&](Index i, bool inside, Accumulator own) {
    Accumulator through = prefix.before;
    through.merge(Lanes::merge_prefix(own));
    if (inside) emit(i, own, through);
    prefix.before = Lanes::from(Lanes::COUNT - 1, through);
  });
  return team.warps() > 1 ? prefix.total : prefix.before;
}

// A stored run of values. `Read` turns a slot's number into its value.
template <class Read> struct Array {
  i64 count;
  Read read;

  INLINE auto at(i64 index, bool inside) const {
    using T = decltype(read(0));
    return inside && within(index, count) ? read(index) : T(0);
  }
};

template <class Read> INLINE Array<Read> make_array(i64 count, Read read) { return {count, read}; }

template <class T, class Team, class Element> INLINE auto compact(Team& team, i64 len, Element element) {
  const auto slots = team.template allocate<T>();
  const i64 count = for_each_kept(team, len, element, [&](auto slot, T value) { slots[slot] = value; });
  team.sync();
  return make_array(count, [=](i64 i) { return slots[i]; });
}

template <class T, class Team, class Element> INLINE auto scan(Team& team, i64 len, Element element) {
  const auto slots = team.template allocate<T>();
  for_each_prefix(team, len, element, [&](auto i, auto, auto through) { slots[i] = through.result(); });
  team.sync();
  return make_array(len, [=](i64 i) { return slots[i]; });
}
