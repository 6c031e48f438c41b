//! Functions that read a list by position, or search it.

use segfuse_ir::{Elements, Error, Nullable, Op, Reducer, Result, Type, Value};

use super::Definition::{Macro, Scalar};
use super::{Function, aggregate_names};
use crate::bind::Arguments;
use crate::expr::{Direction, ExprId};
use crate::lower::{Call, Code, Element, Lowered};
use crate::query::Literal;
use crate::types::{BIGINT, BOOLEAN, INTEGER, SqlType};

/// Enough for a list of 2^32 elements, the most that a range makes.
const SEARCH_STEPS: u32 = 32;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["len", "length"],
        parameters: &["list"],
        doc: "The number of elements, NULL ones included; of a text, its code points.",
        example: ("len([4, NULL])", "2"),
        definition: Scalar {
            bind: |a| if a.ty(0) == SqlType::Text { a.delegate("char_length") } else { a.list(0).map(|_| BIGINT) },
            expand: |c| Nullable { value: c.length(&c.list(0)), valid: c.list(0).valid }.into(),
        },
    },
    Function {
        names: &["array_length"],
        parameters: &["list", "dimension?"],
        doc: "`len(list)`. The only dimension is 1.",
        example: ("array_length([4, NULL], 1)", "2"),
        definition: Macro(|a| match a.values.get(1).copied() {
            Some(dimension) if a.exprs().whole_number(dimension) != Some(1) => Err(a.wrong_value(1, "dimension 1")),
            _ => a.call("len", vec![a.values[0]]),
        }),
    },
    Function {
        names: &["list_extract", "list_element"],
        parameters: &["list", "position"],
        doc: "One element, or NULL if out of range. A negative position counts from the end. Written `list[position]`.",
        example: ("[4, 5, 6][-1]", "6"),
        definition: Scalar { bind: bind_extract, expand: extract },
    },
    Function {
        names: &["list_slice"],
        parameters: &["list", "first", "last", "step?"],
        doc: "The elements from `first` to `last`, clamped to the list. Negative bounds count from the end. Written \
              `list[first:last]`.",
        example: ("[4, 5, 6, 7][2:-2]", "[5, 6]"),
        definition: Scalar { bind: bind_slice, expand: slice },
    },
    Function {
        names: &["array_pop_front"],
        parameters: &["list"],
        doc: "The list without its first element.",
        example: ("array_pop_front([4, 5, 6])", "[5, 6]"),
        definition: Macro(|a| fixed_slice(a, [2, -1])),
    },
    Function {
        names: &["array_pop_back"],
        parameters: &["list"],
        doc: "The list without its last element.",
        example: ("array_pop_back([4, 5, 6])", "[4, 5]"),
        definition: Macro(|a| fixed_slice(a, [1, -2])),
    },
    Function {
        names: &["list_select"],
        parameters: &["list", "positions"],
        doc: "The elements at `positions`, and NULL for one out of range. A NULL position is an error.",
        example: ("list_select([4, 5, 6], [3, 1, 9])", "[6, 4, NULL]"),
        definition: Scalar { bind: |a| guided(a, "a list of integers", SqlType::is_integer, BIGINT), expand: select },
    },
    Function {
        names: &["list_where"],
        parameters: &["list", "flags"],
        doc: "The elements whose flag is true. A NULL flag is an error.",
        example: ("list_where([4, 5, 6], [true, false, true])", "[4, 6]"),
        definition: Scalar { bind: |a| guided(a, "a list of BOOLEAN", |ty| *ty == BOOLEAN, BOOLEAN), expand: flagged },
    },
    Function {
        names: &["list_contains", "list_has"],
        parameters: &["list", "x"],
        doc: "Whether an element equals `x`; false for an empty list, even if `x` is NULL. Written `x IN list`.",
        example: ("list_contains([4, NULL], 5)", "false"),
        definition: Scalar {
            bind: |a| if a.ty(0) == SqlType::Text { a.delegate("contains") } else { searched(a).map(|()| BOOLEAN) },
            expand: contains,
        },
    },
    Function {
        names: &["list_position", "list_indexof"],
        parameters: &["list", "x"],
        doc: "The position of the first element that equals `x`, or of the first NULL if `x` is NULL; else NULL.",
        example: ("list_position([4, 5, 5], 5)", "2"),
        definition: Scalar { bind: |a| searched(a).map(|()| INTEGER), expand: position },
    },
    Function {
        names: &["list_aggregate", "list_aggr", "aggregate"],
        parameters: &["list", "name", "..."],
        doc: "The aggregate called `name`, over the elements, with any further arguments.",
        example: ("list_aggregate([4, 5, 9], 'quantile_cont', 0.75)", "7.0"),
        definition: Macro(aggregate_by_name),
    },
];

fn bind_extract(a: &mut Arguments) -> Result<SqlType> {
    match a.ty(0) {
        SqlType::Text => {
            a.values.push(a.values[1]);
            a.delegate("text_slice")
        }
        ty if ty.fields().is_some() => a.delegate("struct_extract"),
        _ => a.list(0).and_then(|item| a.positions(1).map(|()| item)),
    }
}

fn bind_slice(a: &mut Arguments) -> Result<SqlType> {
    match a.ty(0) {
        SqlType::Text if a.len() == 3 => a.delegate("text_slice"),
        _ => a.list(0).and_then(|item| a.positions(1).map(|()| item.list())),
    }
}

fn fixed_slice(a: &mut Arguments, bounds: [i128; 2]) -> Result<ExprId> {
    a.list(0)?;
    let [first, last] = bounds.map(|bound| a.literal(Literal::Integer(bound)));
    a.call("list_slice", vec![a.values[0], first, last])
}

/// A list, and a list that says which of its elements to take.
fn guided(a: &mut Arguments, wanted: &str, accepts: fn(&SqlType) -> bool, guide: SqlType) -> Result<SqlType> {
    let (item, given) = (a.list(0)?, a.list(1)?);
    if given != SqlType::Null && !accepts(&given) {
        return Err(a.wrong_type(1, wanted));
    }
    a.cast(1, &guide.list()).map(|()| item.list())
}

fn searched(a: &mut Arguments) -> Result<()> {
    match a.list_and_item(0, 1)? {
        item if item.is_wide_decimal() => Ok(()),
        item if item.is_keyed_by_text() || item == SqlType::Interval => {
            Err(Error::unsupported(format_args!("searching a list of {item}")))
        }
        _ => Ok(()),
    }
}

fn aggregate_by_name(a: &mut Arguments) -> Result<ExprId> {
    let id = a.values[1];
    let name = a.exprs().text(id).unwrap_or_default().to_lowercase();
    if !aggregate_names().any(|known| known == name) {
        return Err(a.wrong_value(1, "the name of an aggregate").suggesting(&name, aggregate_names()));
    }
    a.call(&format!("list_{name}"), [&a.values[..1], &a.values[2..]].concat())
}

/// Picks by the sign of `value`, at once if it is a literal.
fn if_negative(code: &Code, value: Value, then: Value, otherwise: Value) -> Value {
    match code.known(value) {
        Some(known) if known.to_i128() < 0 => then,
        Some(_) => otherwise,
        None => code.choose(code.lt(value, 0), then, otherwise),
    }
}

/// The position from zero of a position from one, or from the end.
pub fn position_from_one(code: &Code, position: Value, len: Value) -> Value {
    if_negative(code, position, code.add(len, position), code.sub(position, 1))
}

/// Where a slice starts, and how long it is.
pub fn slice_bounds(code: &Code, first: Value, last: Value, len: Value) -> (Value, Value) {
    let start = code.max(position_from_one(code, first, len), 0);
    let end = if_negative(code, last, code.add(code.add(len, last), 1), code.min(last, len));
    (start, code.sub(code.max(end, start), start))
}

fn extract(c: &Call) -> Lowered {
    let (list, position) = (c.dense_list(0), c.flat(1));
    let item = c.guarded(position.valid, || c.get(&list, position_from_one(c, position.value, list.len)));
    c.only_if(position.valid, item.into())
}

fn slice(c: &Call) -> Lowered {
    let (list, first, last) = (c.dense_list(0), c.flat(1), c.flat(2));
    let valid = c.and(first.valid, last.valid);
    if c.len() == 3 {
        let (start, len) = slice_bounds(c, first.value, last.value, list.len);
        return c.only_if(valid, c.part(list, start, len).into());
    }
    let Nullable { value: step, valid: has_step } = c.flat(3);
    let valid = c.and(valid, has_step);
    c.fail(c.and(c.and(valid, list.valid), c.eq(step, 0)), "the step of a slice is zero");
    let (low, high) = (if_negative(c, step, last.value, first.value), if_negative(c, step, first.value, last.value));
    let (start, span) = slice_bounds(c, low, high, list.len);
    let len = c.choose(c.gt(span, 0), c.add(c.abs(c.div(c.sub(span, 1), step)), 1), 0);
    let start = if_negative(c, step, c.sub(c.add(start, span), 1), start);
    let stepped =
        list.clone().rearranged(len, move |code, at| code.element(&list, code.add(start, code.mul(at, step))).item);
    c.only_if(valid, stepped.into())
}

fn select(c: &Call) -> Lowered {
    let list = c.dense_list(0);
    let valid = list.valid;
    let selected = c.map(c.list(1), move |c, position, _| {
        c.fail(c.not(position.valid), "a position in list_select is NULL");
        c.get(&list, c.sub(position.value, 1))
    });
    c.only_if(valid, selected.into())
}

fn flagged(c: &Call) -> Lowered {
    let (list, flags) = (c.dense_list(0), c.dense_list(1));
    let valid = list.valid;
    let chosen = c.filtered(flags, |c, flag, _| {
        c.fail(c.not(flag.valid), "a flag in list_where is NULL");
        flag.value
    });
    c.only_if(valid, c.map(chosen, move |c, _, position| c.get(&list, position)).into())
}

fn contains(c: &Call) -> Lowered {
    let (list, x) = (c.list(0), c.flat(1));
    let value = match c.unrolled(&list) {
        Some(elements) => elements.into_iter().fold(c.never, |found, Element { item, kept }| {
            c.or(found, c.and(kept, c.and(item.valid, c.eq(item.value, x.value))))
        }),
        None if c.varies(1) && !c.varies(0) => c.hoisted(|| search(c, c.values(&list), x.value).1),
        None => {
            let (over, value) = c.values(&list);
            c.reduce(over.domain, Reducer::Max, c.eq(value, x.value), over.mask)
        }
    };
    let length = || if c.varies(0) { c.length(&list) } else { c.hoisted(|| c.length(&list)) };
    let is_known = if x.valid == c.always { c.always } else { c.or(x.valid, c.eq(length(), 0)) };
    Nullable { value, valid: c.and(list.valid, is_known) }.into()
}

/// For many values against one list: sorts it once, and searches it for each. Gives how many items are less than
/// `value`, and whether one equals it.
fn search(c: &Call, (over, item): (Elements, Value), value: Value) -> (Value, Value) {
    if c.item_type(0).is_wide_decimal() {
        let error = Error::unsupported(format_args!("searching a list of {} within a lambda", c.item_type(0)));
        c.refuse(error.at(&c.exprs[c.id].place));
    }
    let sorted = c.op(Op::Sorted { over, value: item });
    let count = c.array_len(sorted, over);
    let less = c.last_position(SEARCH_STEPS, |n| c.and(c.le(n, count), c.lt(c.at(sorted, c.sub(n, 1)), value)));
    (less, c.and(c.lt(less, count), c.eq(c.at(sorted, less), value)))
}

fn position(c: &Call) -> Lowered {
    let (list, x) = (c.dense_list(0), c.flat(1));
    let scan = |x| c.walk(&list, |over, item, position| c.reduce(over.domain, Reducer::Min, position, c.same(item, x)));
    let sort_and_search = || {
        let (over, item) = c.values(&list);
        let key = c.sort_keys(c.present(item), &c.item_type(0).unranked(), Direction::default())[0];
        let (less, found) = search(c, (over, item), x.value);
        let first = c.choose(found, c.at(c.op(Op::Order { over, key }), less), list.len);
        c.choose(x.valid, first, scan(c.null(c.item_type(0)).flat()))
    };
    let first = match c.varies(1).then(|| c.unrolled(&list)) {
        Some(Some(elements)) => elements.into_iter().enumerate().rfold(list.len, |later, (position, element)| {
            c.choose(c.and(element.kept, c.same(element.item, x)), c.int(position as i128), later)
        }),
        Some(None) if !c.varies(0) => c.hoisted(sort_and_search),
        _ => scan(x),
    };
    Nullable { value: c.cast(Type::I32, c.add(first, 1)), valid: c.lt(first, list.len) }.into()
}
