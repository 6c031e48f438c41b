//! Turns sort-then-slice into top-k: `list_sort(xs)[:10]` sorts ten values.

use crate::expr::{ExprId, Exprs, Kind, Named};
use crate::functions::sort_direction;
use crate::lower::{Call, Lowered};

pub fn rewrite(exprs: &mut Exprs, id: ExprId) -> Option<ExprId> {
    let ("list_slice", &[sorted, first, last]) = exprs.call(id)? else { return None };
    let ("list_sort", [list, words @ ..]) = exprs.call(sorted)? else { return None };
    let (start, end) = (exprs.scalar(first)?.to_i128(), exprs.scalar(last)?.to_i128());
    if start < 0 || end < 0 || sort_direction(exprs, words).nulls_first {
        return None;
    }
    let top = exprs.like(id, Kind::Call(Named { name: "top_k", definition: expand }), [&[*list, last], words].concat());
    Some(if start <= 1 { top } else { exprs.with_argument(id, 0, top) })
}

fn expand(c: &Call) -> Lowered {
    let descending = sort_direction(&c.exprs, &c.arguments()[2..]).descending;
    c.top(&c.list(0), c.item_type(0), descending, c.flat(1).value).into()
}
