//! Turns `list(x ORDER BY x)` into `list_sort(list(x))`: a sort of values alone, which the other rules know.

use crate::expr::{ExprId, Exprs, Over};
use crate::functions::list_sort;

pub fn rewrite(exprs: &mut Exprs, id: ExprId) -> Option<ExprId> {
    let (aggregate, parts) =
        exprs.aggregate(id).filter(|(it, _)| it.function.name == "list" && it.over != Over::Frame)?;
    let direction = *aggregate.order.as_ref()?.first().filter(|_| parts.keys[0] == parts.inputs[0])?;
    let gathered = exprs.without_order(id);
    Some(list_sort(exprs, gathered, direction))
}
