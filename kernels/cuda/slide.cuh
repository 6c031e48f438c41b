// Statistics of the equal keys in frames whose ends never move back, for any team. An element is then in the frames
// of one run of rows, and so is any pair. Each is worked out once, and spread over its run.
#pragma once
#include "frame.cuh"
#include "grid_sort.cuh"
#include "tile_sort.cuh"

// A *slot* numbers the kept elements by key, and then by position.
template <class Order, class Keys, class Bounds> struct Slider {
  i64 len;
  Order order;
  Keys keys;
  Bounds bounds;

  INLINE i64 position(i64 slot) const { return order.read(slot); }
  INLINE auto key(i64 slot) const { return keys(position(slot), true).value; }

  // The rows whose frames hold the slot.
  INLINE FrameBounds rows(i64 slot) const {
    const i64 own = position(slot);
    return {first_where(len, [&](i64 row) { return bounds(row, true).end > own; }),
            first_where(len, [&](i64 row) { return bounds(row, true).start > own; })};
  }

  // Those of them in which it is the first of its key.
  INLINE FrameBounds rows_led(i64 slot) const {
    const FrameBounds all = rows(slot);
    return slot > 0 && key(slot - 1) == key(slot) ? FrameBounds{greater(all.start, rows(slot - 1).end), all.end} : all;
  }

  // The slots with the same key in the frame of `row`.
  INLINE FrameBounds equals(i64 slot, i64 row) const {
    const auto own = key(slot);
    const auto first_from = [&](i64 least) {
      return first_where(order.count, [&](i64 other) {
        const auto theirs = key(other);
        return theirs == own ? position(other) >= least : theirs > own;
      });
    };
    const FrameBounds frame = bounds(row, true);
    return {first_from(frame.start), first_from(frame.end)};
  }
};

template <class Team, class Keys, class Bounds> INLINE auto slider(Team& team, i64 len, Keys keys, Bounds bounds) {
  const auto by_key = order<decltype(keys(0, true).value)>(team, len, keys);
  return Slider<decltype(by_key), Keys, Bounds>{len, by_key, keys, bounds};
}

// Calls `spread(tree, slot)` for each slot, and gives `finish` of what has reached each row.
template <class T, class Accumulator, class Team, class Slider, class Spread, class Finish>
INLINE auto spread_slots(Team& team, const Slider& slider, Spread spread, Finish finish) {
  const FrameTree<Accumulator, Team> tree(team, slider.len, [](i64, bool) { return Accumulator(); });
  team.for_each_singly(slider.order.count, [&](i64 slot) { spread(tree, slot); });
  team.sync();
  return tabulate<T>(team, tree.len, [&](auto row) { return finish(tree.received(row).result()); });
}

// `element` gives an accumulator of one element.
template <class T, class Team, class Slider, class Element>
INLINE auto distinct(Team& team, const Slider& slider, Element element) {
  return spread_slots<T, decltype(element(0, true))>(
      team, slider,
      [&](const auto& tree, i64 slot) { tree.spread(slider.rows_led(slot), element(slider.position(slot), true)); },
      [](T result) { return result; });
}

// A key's slots in a frame change only where one of them enters or begins to lead. A run of slots scores in every frame
// that holds it, since a longer run outscores it there anyway. Its length leads the score, and then an early position;
// each has 32 bits, as no GPU could hold the arrays of a longer segment.
template <class T, class Team, class Slider, class Element>
INLINE auto modes(Team& team, const Slider& slider, Element element) {
  const auto score = [&](const auto& tree, i64 slot) {
    NO_UNROLL for (int leads = 0; leads < 2; ++leads) {
      const FrameBounds rows = leads ? slider.rows_led(slot) : slider.rows(slot);
      if (rows.start >= rows.end) continue;
      const FrameBounds run = slider.equals(slot, rows.start);
      tree.spread({slider.rows(run.end - 1).start, slider.rows(run.start).end},
                  {u64(run.end - run.start) << 32 | ~u32(slider.position(run.start))});
    }
  };
  return spread_slots<T, Max<u64>>(team, slider, score, [&](u64 best) { return best ? element(~u32(best), true) : T(0); });
}
