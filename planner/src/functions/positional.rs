//! Aggregates that observe the order of the rows: that of their ORDER BY, and then of the input.

use segfuse_ir::{Nullable, Op, Reducer, Reduction, Result, Type};

use super::Definition::Aggregate;
use super::Method::Ordered;
use super::totals::{constant_count, count_at};
use super::{Aggregation, Bind, Definition, Function};
use crate::bind::Arguments;
use crate::expr::Direction;
use crate::lower::{Call, Group, Lowered, SortBy};
use crate::types::{BIGINT, SqlType};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["list", "array_agg"],
        parameters: &["x"],
        doc: "The values as a list, NULLs included.",
        example: ("list(x ORDER BY y)", "[2, 7, 2, 1, NULL]"),
        definition: ordered(1, |a| Ok(a.ty(0).list()), "as a segment", list),
    },
    Function {
        names: &["first", "arbitrary"],
        parameters: &["x"],
        doc: "The first value, even if it is NULL.",
        example: ("first(x ORDER BY y DESC)", "NULL"),
        definition: picked(|c, group| group.extreme(c, &group.rows.clone().positions(), Reducer::Min).into()),
    },
    Function {
        names: &["last"],
        parameters: &["x"],
        doc: "The last value, even if it is NULL.",
        example: ("last(y)", "50"),
        definition: picked(|c, group| group.extreme(c, &group.rows.clone().positions(), Reducer::Max).into()),
    },
    Function {
        names: &["any_value"],
        parameters: &["x"],
        doc: "The first value that is not NULL.",
        example: ("any_value(x ORDER BY y DESC)", "1"),
        definition: picked(|c, group| {
            group.extreme(c, &group.rows.clone().without_nulls().positions(), Reducer::Min).into()
        }),
    },
    Function {
        names: &["arg_min", "argmin", "min_by"],
        parameters: &["x", "y", "n?"],
        doc: "The first `x` with the least `y`, of the pairs with no NULL. With a constant `n`, a list of the `x` for \
              the `n` least `y`.",
        example: ("arg_min(x, y)", "2"),
        definition: ordered(2, by_second, "by position", |c, group| by_extreme(c, group, false)),
    },
    Function {
        names: &["arg_max", "argmax", "max_by"],
        parameters: &["x", "y", "n?"],
        doc: "As `arg_min`, for the greatest `y`.",
        example: ("arg_max(y, x, 2)", "[20, 10]"),
        definition: ordered(2, by_second, "by position", |c, group| by_extreme(c, group, true)),
    },
    Function {
        names: &["mode"],
        parameters: &["x"],
        doc: "The most frequent value; of several, the one that comes first.",
        example: ("mode(x)", "2"),
        definition: ordered(1, |a| a.comparable(0), "by a sort", mode),
    },
];

const fn ordered(inputs: usize, bind: Bind, how: &'static str, expand: fn(&Call, &Group) -> Lowered) -> Definition {
    Aggregate(Aggregation { inputs, skips_nulls: false, bind, method: Ordered { how, expand } })
}

/// An aggregate that gives one of its values.
const fn picked(expand: fn(&Call, &Group) -> Lowered) -> Definition {
    ordered(1, |a| Ok(a.ty(0)), "by position", expand)
}

fn by_second(a: &mut Arguments) -> Result<SqlType> {
    a.comparable(1)?;
    if a.len() == 2 { Ok(a.ty(0)) } else { constant_count(a, 2).map(|()| a.ty(0).list()) }
}

fn list(c: &Call, group: &Group) -> Lowered {
    let list = group.ordered(c);
    let any = c.gt(c.length(&list), 0);
    Lowered::from(list).with_valid(any)
}

fn by_extreme(c: &Call, group: &Group, descending: bool) -> Lowered {
    let Group { rows, second, mut order } = group.clone();
    let by = second.unwrap_or_else(|| rows.clone());
    // The key is read only where it is not NULL.
    let list = c.map(by.clone(), |c, key, _| c.present(key.value));
    order.insert(
        0,
        SortBy { list, ty: c.item_type(1).clone(), direction: Direction { descending, nulls_first: false } },
    );
    let rows = rows.filtered(move |code, item, at| code.and(item.valid, code.element(&by, at).item.valid));
    let group = Group { rows, second: None, order };
    if !c.result_type().is_list() {
        return group.extreme(c, &group.rows.clone().positions(), Reducer::Min).into();
    }
    let all = group.ordered(c);
    let any = c.gt(all.len, 0);
    Lowered::from(c.part(all.clone(), c.int(0), c.min(all.len, count_at(c, 2)))).with_valid(any)
}

/// Sorted by value, an element is of a longest run if the run still goes on that far from its start.
fn mode(c: &Call, group: &Group) -> Lowered {
    let mut rows = group.rows.clone().without_nulls();
    let mut ty = c.item_type(0).unranked();
    if ty.is_keyed_by_text() || ty == SqlType::Interval {
        rows = c.map(rows, |c, item, _| Nullable {
            value: c.cast(Type::I64, c.identity(item.value, c.item_type(0))),
            ..item
        });
        ty = BIGINT;
    }
    let by_value = |at| c.sort_keys(c.present(c.element(&rows, at).item.value), &ty, Direction::default());
    let positions = c.permutation(&rows, by_value);
    let sorted = c.permuted(rows, positions.clone());
    let (starts, longest) = c.walk(&sorted, |over, _, place| {
        let run_starts = Reduction { reducer: Reducer::Max, value: place, mask: c.starts_run(&sorted, &ty, place) };
        let starts = c.op(Op::Scan(over.domain, run_starts));
        (starts, c.reduce(over.domain, Reducer::Max, c.sub(place, c.at(starts, place)), over.mask))
    });
    let candidates = positions.filtered(move |code, _, place| {
        let end = code.add(code.at(starts, place), longest);
        code.and(code.lt(end, sorted.len), code.eq(code.at(starts, end), code.at(starts, place)))
    });
    group.extreme(c, &candidates, Reducer::Min).into()
}
