//! Turns sort-then-index into a selection: `list_sort(xs)[i]` sorts nothing.

use crate::expr::{ExprId, Exprs, Kind, Named};
use crate::functions::{position_from_one, sort_direction};
use crate::lower::{Call, Lowered};

pub fn rewrite(exprs: &mut Exprs, id: ExprId) -> Option<ExprId> {
    let ("list_extract", &[sorted, position]) = exprs.call(id)? else { return None };
    let ("list_sort", [list, words @ ..]) = exprs.call(sorted)? else { return None };
    // Inside a lambda, or after an unnest, many positions may be read from one sort.
    let (of_list, of_position) = (exprs[*list].facts, exprs[position].facts);
    let is_read_often = exprs[id].facts.lambdas != 0 || (of_position.reads_rows && of_position.origin > of_list.origin);
    let arguments = (!is_read_often).then(|| [&[*list, position], words].concat())?;
    Some(exprs.like(id, Kind::Call(Named { name: "select_element", definition: expand }), arguments))
}

fn expand(c: &Call) -> Lowered {
    let (list, position, direction) = (c.list(0), c.flat(1), sort_direction(&c.exprs, &c.arguments()[2..]));
    let len = c.length(&list);
    let item = c.selected(&list, c.item_type(0), direction, position_from_one(c, position.value, len), len);
    c.only_if(position.valid, item.into())
}
