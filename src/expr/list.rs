//! Functions of lists.

use std::cell::Cell;

use segfuse_planner::query::ExprKind;

use super::{Expr, call, col, methods, name};

/// The functions of a list column. [`Expr::list`] gives them. Positions count from 1.
#[derive(Clone, Debug)]
#[must_use]
pub struct ListExpr(Expr);

/// A list of these elements.
#[track_caller]
pub fn list(elements: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
    call("list_value", elements.into_iter().map(Into::into))
}

impl Expr {
    /// The functions of this list.
    pub fn list(self) -> ListExpr {
        ListExpr(self)
    }
}

impl From<ListExpr> for Expr {
    fn from(list: ListExpr) -> Self {
        list.0
    }
}

impl ListExpr {
    methods! {
        /// How many elements there are, NULLs included.
        len() = "len";
        /// The element at `position`, or NULL if there is none. A negative one counts from the end.
        get(position) = "list_extract";
        /// The elements from `first` to `last`, both included. A negative bound counts from the end.
        slice(first, last) = "list_slice";
        /// The elements at a list of `positions`.
        select(positions) = "list_select";
        /// The elements in ascending order, with NULLs last.
        sort() = "list_sort";
        /// The elements in descending order, with NULLs last.
        reverse_sort() = "list_reverse_sort";
        /// The positions that would sort the list.
        grade_up() = "list_grade_up";
        /// The elements from last to first.
        reverse() = "list_reverse";
        /// Each element that is not NULL once, in any order.
        distinct() = "list_distinct";
        /// Whether `element` is in the list.
        contains(element) = "list_contains";
        /// Where `element` first stands, or NULL.
        position(element) = "list_position";
        /// This list, then the `other`.
        concat(other) = "list_concat";
        /// This list, then `element`.
        append(element) = "list_append";
        /// The running sums.
        cumsum() = "list_cumsum";
        /// The sum of products with the elements of the `other` list.
        dot_product(other) = "list_dot_product";
        /// A row for each element. The frame's other columns repeat.
        unnest() = "unnest";
    }

    /// The elements for which `predicate` is true.
    #[track_caller]
    pub fn filter(self, predicate: impl FnOnce(Expr) -> Expr) -> Expr {
        call("list_filter", [self.0, lambda(|[element]| predicate(element))])
    }

    /// The elements for which `predicate` of the element and its position is true.
    #[track_caller]
    pub fn filter_indexed(self, predicate: impl FnOnce(Expr, Expr) -> Expr) -> Expr {
        call("list_filter", [self.0, lambda(|[element, position]| predicate(element, position))])
    }

    /// `function` of each element.
    #[track_caller]
    pub fn transform(self, function: impl FnOnce(Expr) -> Expr) -> Expr {
        call("list_transform", [self.0, lambda(|[element]| function(element))])
    }

    /// `function` of each element and its position.
    #[track_caller]
    pub fn transform_indexed(self, function: impl FnOnce(Expr, Expr) -> Expr) -> Expr {
        call("list_transform", [self.0, lambda(|[element, position]| function(element, position))])
    }

    /// The elements' positions, from one. Unnested beside the list, they are SQL's `WITH ORDINALITY`.
    #[track_caller]
    pub fn positions(self) -> Expr {
        self.transform_indexed(|_, position| position)
    }

    /// Starts from the first element, and takes in each further one with `step(result so far, element)`.
    #[track_caller]
    pub fn reduce(self, step: impl FnOnce(Expr, Expr) -> Expr) -> Expr {
        call("list_reduce", [self.0, lambda(|[result, element]| step(result, element))])
    }

    /// Starts from `initial`, and takes in each element with `step(result so far, element)`.
    #[track_caller]
    pub fn fold(self, initial: impl Into<Expr>, step: impl FnOnce(Expr, Expr) -> Expr) -> Expr {
        call("list_reduce", [self.0, lambda(|[result, element]| step(result, element)), initial.into()])
    }
}

/// Parameters are numbered on from those of the lambdas around, so that an inner one never hides an outer one.
fn lambda<const N: usize>(body: impl FnOnce([Expr; N]) -> Expr) -> Expr {
    thread_local!(static IN_SCOPE: Cell<usize> = const { Cell::new(0) });
    let outer = IN_SCOPE.replace(IN_SCOPE.get() + N);
    let names: [_; N] = std::array::from_fn(|index| format!("#{}", outer + index + 1));
    let body = body(names.each_ref().map(|parameter| col(parameter)));
    IN_SCOPE.set(outer);
    let parameters = names.iter().map(|parameter| name(parameter)).collect();
    Expr::compose(|operands| Ok(ExprKind::Lambda { parameters, body: operands.take(body)? }))
}
