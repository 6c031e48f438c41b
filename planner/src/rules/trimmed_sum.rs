//! Sums or averages a slice of a sorted list by selecting its two ends: a trimmed mean sorts nothing.

use segfuse_ir::{Elements, Nullable, Reducer, Value};

use crate::expr::{ExprId, Exprs, Kind, Named, Over};
use crate::functions::{Expand, narrow_sum, slice_bounds, sort_direction};
use crate::lower::Call;

pub fn rewrite(exprs: &mut Exprs, id: ExprId) -> Option<ExprId> {
    let (aggregate, parts) = exprs.aggregate(id).filter(|(aggregate, _)| aggregate.over == Over::Lists)?;
    let ("list_slice", &[sorted, first, last]) = exprs.call(parts.inputs[0])? else { return None };
    let ("list_sort", [list, words @ ..]) = exprs.call(sorted)? else { return None };
    if !exprs[*list].ty.item().is_number() {
        return None;
    }
    let (name, definition): (_, Expand) = match aggregate.function.name {
        "sum" => ("trimmed_sum", |c| trimmed(c, |sum, _| narrow_sum(c, sum)).into()),
        "avg" => ("trimmed_mean", |c| trimmed(c, |sum, count| c.div(c.double(sum), c.double(count))).into()),
        _ => return None,
    };
    Some(exprs.like(id, Kind::Call(Named { name, definition }), [&[*list, first, last], words].concat()))
}

/// The slice holds every value strictly between its ends, and some copies of each end.
fn trimmed(c: &Call, finish: impl FnOnce(Value, Value) -> Value) -> Nullable {
    let (list, first, last) = (c.list(0), c.flat(1), c.flat(2));
    let direction = sort_direction(&c.exprs, &c.arguments()[3..]);
    let (ranking, len) = (c.ranking(&list, c.item_type(0)), c.length(&list));
    let (start, span) = slice_bounds(c, first.value, last.value, len);
    let leading_nulls = if direction.nulls_first { c.sub(len, ranking.count) } else { c.int(0) };
    let [from, to] = [start, c.add(start, span)].map(|at| c.min(c.max(c.sub(at, leading_nulls), 0), ranking.count));
    let count = c.sub(to, from);
    let lowest_rank = if direction.descending { c.sub(ranking.count, to) } else { from };
    let [low, high] = [lowest_rank, c.add(lowest_rank, c.sub(count, 1))].map(|rank| c.select(ranking, rank));

    let (over, value) = c.values(&list);
    let among = |condition| Elements { mask: c.and(over.mask, condition), ..over };
    let between = among(c.and(c.gt(value, low), c.lt(value, high)));
    let lows = c.min(c.sub(c.count(among(c.le(value, low))), lowest_rank), count);
    let highs = c.sub(c.sub(count, lows), c.count(between));
    let sum = c.reduce(over.domain, Reducer::Sum, value, between.mask);
    // No copies of infinity must add nothing, where a product would be NaN.
    let copies =
        |end, count| c.choose(c.gt(count, 0), c.mul(c.cast(c.type_of(sum), end), c.cast(c.type_of(sum), count)), 0);
    let sum = c.add(c.add(copies(low, lows), sum), copies(high, highs));
    let valid = c.and(c.and(first.valid, last.valid), c.gt(count, 0));
    Nullable { value: c.guarded(valid, || finish(sum, count)), valid }
}
