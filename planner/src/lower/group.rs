//! Aggregates over a segment, whether it is a row's list or a group's values.

use segfuse_ir::{Nullable, Op, Reducer, Reduction, Value};

use super::{Call, List, Lowered, Lowering};
use crate::expr::{Aggregate, Direction};
use crate::functions::Method;
use crate::types::SqlType;

/// What an aggregate sees of one segment. All the lists run side by side, and the first one's mask holds for all.
#[derive(Clone)]
pub struct Group {
    pub rows: List,
    pub second: Option<List>,
    /// The order of the rows, after which their positions decide.
    pub order: Vec<SortBy>,
}

#[derive(Clone)]
pub struct SortBy {
    pub list: List,
    pub ty: SqlType,
    pub direction: Direction,
}

impl Group {
    pub fn keys(&self, code: &Lowering, position: Value) -> Vec<Value> {
        let keys = |by: &SortBy| code.sort_keys(code.element(&by.list, position).item, &by.ty, by.direction);
        self.order.iter().flat_map(keys).collect()
    }

    /// The rows in their order.
    pub fn ordered(&self, code: &Lowering) -> List {
        code.permuted(self.rows.clone(), code.permutation(&self.rows, |position| self.keys(code, position)))
    }

    /// The item of the first or last row in order, of those at `candidates`. Each key narrows them by one reduction,
    /// so nothing is sorted.
    pub fn extreme(&self, code: &Lowering, candidates: &List, reducer: Reducer) -> Nullable {
        let (position, found) = code.walk(candidates, |over, position, _| {
            let keys = code.packed(self.keys(code, position.value));
            let narrow = |mask, key| code.and(mask, code.eq(key, code.reduce(over.domain, reducer, key, mask)));
            let mask = keys.into_iter().fold(over.mask, narrow);
            (code.reduce(over.domain, reducer, position.value, mask), code.gt(code.count(over), 0))
        });
        let item = code.reread(|| code.element(&self.rows, position)).item;
        Nullable { valid: code.and(found, item.valid), ..item }
    }
}

impl Call<'_> {
    pub(super) fn aggregate_lists(&self, aggregate: &Aggregate) -> Lowered {
        let mut rows = self.list(0);
        let mut second = None;
        if aggregate.function.definition.inputs == 2 {
            let lists = self.side_by_side(rows, self.list(1));
            (rows, second) = (lists.0, Some(lists.1));
        }
        self.only_if(rows.valid, self.aggregate(aggregate, Group { rows, second, order: vec![] }))
    }

    /// Two lists that must be equally long. The first comes back NULL where either is.
    pub fn side_by_side(&self, first: List, second: List) -> (List, List) {
        let (first, second) = (self.dense(first), self.dense(second));
        let differ = self.and(self.and(first.valid, second.valid), self.ne(first.len, second.len));
        self.fail(differ, "the two lists differ in length");
        // Emptied where they differ, the first is never read past the second's end.
        (self.list_only_if(self.and(second.valid, self.not(differ)), first), second)
    }

    pub fn aggregate(&self, aggregate: &Aggregate, mut group: Group) -> Lowered {
        let definition = aggregate.function.definition;
        if let Some(second) = group.second.take_if(|_| aggregate.distinct) {
            group = self.distinct_pairs(group.rows, second);
        } else if aggregate.distinct {
            let ty = if aggregate.order.is_some() { self.item_type(0).clone() } else { self.item_type(0).unranked() };
            let rows = if definition.skips_nulls { group.rows.without_nulls() } else { group.rows };
            group.rows = self.deduplicated(self.sorted(&rows, &ty, Direction::default()), ty);
            group.order.iter_mut().for_each(|by| by.list = group.rows.clone());
        }
        let (value, how) = match definition.method {
            Method::Whole { how, expand } | Method::Ordered { how, expand } => (expand(self, &group), how),
            Method::Ranked(expand) => (expand(self, self.ranking(&group.rows, self.item_type(0))), "as a selection"),
            Method::Count | Method::Merge { .. } => {
                let (domain, reductions) = self.walk(&group.rows, |over, item, position| {
                    let second = group.second.as_ref().map(|list| self.element(list, position).item);
                    let inputs: Vec<_> = [item].into_iter().chain(second).collect();
                    (over.domain, self.reductions(aggregate, &inputs, over.mask))
                });
                let results: Vec<_> = reductions.into_iter().map(|it| self.op(Op::Reduce(domain, it))).collect();
                (self.merged(aggregate, self.gt(results[0], 0), &results).into(), "as a reduction")
            }
        };
        self.note(format!("{} {how}", self.exprs.brief(self.id)));
        value
    }

    /// One of each pair, in order.
    fn distinct_pairs(&self, first: List, second: List) -> Group {
        let by = |index, list: &List| SortBy {
            list: list.clone(),
            ty: self.item_type(index).unranked(),
            direction: Direction::default(),
        };
        let group = Group { order: vec![by(0, &first), by(1, &second)], rows: first, second: None };
        let positions = self.permutation(&group.rows, |position| group.keys(self, position));
        let sorted = [group.rows, second].map(|list| self.permuted(list, positions.clone()));
        let [first, second] = sorted.clone();
        let rows = first.filtered(move |code, _, at| {
            let [first, second] = [0, 1].map(|input| code.starts_run(&sorted[input], &group.order[input].ty, at));
            code.or(first, second)
        });
        Group { rows, second: Some(second), order: vec![] }
    }

    /// What a mergeable aggregate needs of the rows where `mask` holds. The first counts the rows that it takes.
    pub fn reductions(&self, aggregate: &Aggregate, inputs: &[Nullable], mask: Value) -> Vec<Reduction> {
        let definition = aggregate.function.definition;
        let mask = inputs.iter().filter(|_| definition.skips_nulls).fold(mask, |mask, it| self.and(mask, it.valid));
        let mut reductions = vec![Reduction::count(mask)];
        if let Method::Merge { partials, .. } = definition.method {
            reductions.extend(partials(self, inputs, mask));
        }
        reductions
    }

    /// A mergeable aggregate's value, from the results of its [`Self::reductions`] and whether it took `any` row.
    pub fn merged(&self, aggregate: &Aggregate, any: Value, results: &[Value]) -> Nullable {
        let Method::Merge { finish, .. } = aggregate.function.definition.method else {
            return self.present(results[0]);
        };
        let result = finish(self, &results[1..]);
        Nullable { valid: self.and(any, result.valid), ..result }
    }
}
