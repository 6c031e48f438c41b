//! Drops the sorting of a list whose order nothing observes: `list_median(list_sort(xs))` is `list_median(xs)`.

use recursive::recursive;

use crate::expr::{ExprId, Exprs, Kind, Over};

/// Functions that give the same for their list in any order.
const UNOBSERVANT: [&str; 5] = ["len", "list_contains", "list_distinct", "list_sort", "list_unique"];

pub fn rewrite(exprs: &mut Exprs, id: ExprId) -> Option<ExprId> {
    let ignores_order = match &exprs[id].kind {
        Kind::Call(function) => UNOBSERVANT.contains(&function.name),
        Kind::Aggregate(it) => it.over == Over::Lists && it.order.is_none() && it.function.definition.inputs == 1,
        _ => false,
    };
    ignores_order.then(|| with_unordered_list(exprs, id))
}

fn with_unordered_list(exprs: &mut Exprs, id: ExprId) -> ExprId {
    let list = unordered(exprs, exprs[id].arguments[0]);
    exprs.with_argument(id, 0, list)
}

/// The same elements in any order.
#[recursive]
fn unordered(exprs: &mut Exprs, list: ExprId) -> ExprId {
    if exprs.aggregate(list).is_some_and(|(aggregate, _)| aggregate.function.name == "list") {
        return exprs.without_order(list);
    }
    let ignores_position = |lambda: ExprId| matches!(exprs[lambda].kind, Kind::Lambda { parameters: 1, .. });
    match exprs.call(list) {
        Some(("list_sort" | "list_reverse", &[inner, ..])) => unordered(exprs, inner),
        Some(("list_filter" | "list_transform", &[_, lambda])) if ignores_position(lambda) => {
            with_unordered_list(exprs, list)
        }
        None if matches!(exprs[list].kind, Kind::Cast { .. }) => with_unordered_list(exprs, list),
        _ => list,
    }
}
