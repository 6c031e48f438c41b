//! Functions that make a list of values or of other lists.

use segfuse_ir::{Result, Type, Value};

use super::Definition::{Macro, Scalar};
use super::nested::flatten;
use super::{Function, host};
use crate::SideTable;
use crate::bind::Arguments;
use crate::expr::ExprId;
use crate::lower::{Call, DAY, List, Lowered, Table};
use crate::tuning::MAX_CHOSEN_IN_TURN;
use crate::types::{BIGINT, SqlType, TIMESTAMP};

const MAX_RANGE: i128 = 1 << 32;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["list_value", "list_pack"],
        parameters: &["..."],
        doc: "A list of the arguments, which may be NULL. Written `[x, y]`.",
        example: ("[1, NULL, 2.5]", "[1.0, NULL, 2.5]"),
        definition: Scalar { bind: bind_literal, expand: literal },
    },
    Function {
        names: &["range"],
        parameters: &["start?", "stop", "step?"],
        doc: "The integers from `start` (0) up to but not including `stop`; at most 2^32 of them. Also the \
              timestamps between two dates or timestamps, in steps of an interval.",
        example: ("range(7, 1, -2)", "[7, 5, 3]"),
        definition: Scalar { bind: bind_range, expand: |c| range(c, 0) },
    },
    Function {
        names: &["generate_series"],
        parameters: &["start?", "stop", "step?"],
        doc: "As `range`, but including `stop`.",
        example: ("generate_series(1, 3)", "[1, 2, 3]"),
        definition: Scalar { bind: bind_range, expand: |c| range(c, 1) },
    },
    Function {
        names: &["list_concat", "list_cat"],
        parameters: &["list", "..."],
        doc: "The lists end to end, skipping NULL ones.",
        example: ("list_concat([1], NULL, [2, 3])", "[1, 2, 3]"),
        definition: Scalar { bind: lists, expand: |c| concatenation(c).with_valid(c.always) },
    },
    Function {
        names: &["list_append", "array_push_back"],
        parameters: &["list", "x"],
        doc: "The list with `x` at its end. A NULL list counts as empty.",
        example: ("list_append([1, 2], NULL)", "[1, 2, NULL]"),
        definition: Macro(|a| with_item(a, 0, 1)),
    },
    Function {
        names: &["list_prepend"],
        parameters: &["x", "list"],
        doc: "The list with `x` at its start. A NULL list counts as empty.",
        example: ("list_prepend(0, [1, 2])", "[0, 1, 2]"),
        definition: Macro(|a| with_item(a, 1, 0)),
    },
    Function {
        names: &["array_push_front"],
        parameters: &["list", "x"],
        doc: "`list_prepend(x, list)`.",
        example: ("array_push_front([1, 2], 0)", "[0, 1, 2]"),
        definition: Macro(|a| a.list(0).and_then(|_| a.call("list_prepend", vec![a.values[1], a.values[0]]))),
    },
    Function {
        names: &["flatten"],
        parameters: &["lists"],
        doc: "The inner lists end to end, skipping NULL ones.",
        example: ("flatten([[1], NULL, [2, 3]])", "[1, 2, 3]"),
        definition: host(bind_flatten, flatten),
    },
    Function {
        names: &["unnest"],
        parameters: &["list"],
        doc: "A row for each element. Several in one select list are read side by side, and padded with NULLs.",
        example: ("unnest([7])", "7"),
        definition: Macro(|a| a.unnest()),
    },
];

fn bind_range(a: &mut Arguments) -> Result<SqlType> {
    if !(0..a.len()).any(|index| a.ty(index).is_temporal()) {
        return a.positions(0).map(|()| BIGINT.list());
    }
    a.count_is(&[3])?;
    let ends = [a.moment(0)?, a.moment(1)?];
    let ty = ends.into_iter().find(|ty| ty.zone().is_some()).map_or(TIMESTAMP, |ty| ty.timestamp());
    a.interval(2)?;
    a.cast(0, &ty).and_then(|()| a.cast(1, &ty)).map(|()| ty.list())
}

fn lists(a: &mut Arguments) -> Result<SqlType> {
    (0..a.len()).try_for_each(|index| a.list(index).map(drop))?;
    a.unify()
}

/// Binds `||` of lists.
pub fn joined_lists(a: &mut Arguments) -> Result<SqlType> {
    a.expansion = Some(|c| c.only_if(c.and(c.list(0).valid, c.list(1).valid), concatenation(c)));
    lists(a)
}

fn with_item(a: &mut Arguments, list: usize, item: usize) -> Result<ExprId> {
    a.list_and_item(list, item)?;
    a.values[item] = a.call("list_value", vec![a.values[item]])?;
    a.call("list_concat", a.values.clone())
}

/// Lists between brackets need no host.
fn bind_flatten(a: &mut Arguments) -> Result<SqlType> {
    let (item, argument) = (a.list(0)?, a.values[0]);
    match a.exprs().call(argument).map(|(name, lists)| (name, lists.to_vec())) {
        _ if item == SqlType::Null => a.delegate("coalesce"),
        _ if !item.unboxed().is_list() => Err(a.wrong_type(0, "a list of lists")),
        Some(("list_value", lists)) if !lists.is_empty() => {
            a.values = lists;
            a.delegate("list_concat")
        }
        _ => Ok(item),
    }
}

fn bind_literal(a: &mut Arguments) -> Result<SqlType> {
    let item = a.common_type()?.boxed();
    (0..a.len()).try_for_each(|index| a.cast_part(index, &item)).map(|()| item.list())
}

fn literal(c: &Call) -> Lowered {
    let ty = c.result_type().item();
    let Some(array) = (c.len() > MAX_CHOSEN_IN_TURN).then(|| c.exprs.array(c.arguments(), ty)).flatten() else {
        return c.list_of(c.len(), c.null(ty).flat(), |index| c.flat(index)).into();
    };
    let (len, ty) = (c.int(c.len() as i128), ty.machine());
    List::dense(c.always, len, len, move |code, position| {
        code.lookup(Table::Side(SideTable::Constants(array.clone())), ty, position)
    })
    .into()
}

fn concatenation(c: &Call) -> Lowered {
    (1..c.len()).fold(c.list(0), |so_far, index| c.concatenated(so_far, c.list(index))).into()
}

/// `past` is how far beyond `stop` the range ends.
fn range(c: &Call, past: i128) -> Lowered {
    let arguments: Vec<_> = (0..c.len()).map(|index| c.flat(index)).collect();
    let valid = arguments.iter().fold(c.always, |valid, argument| c.and(valid, argument.valid));
    let (start, stop, step) = match arguments[..] {
        [start, stop, ref step @ ..] => (start.value, stop.value, step.first().map_or(c.int(1), |step| step.value)),
        _ => (c.int(0), arguments[0].value, c.int(1)),
    };
    if c.result_type().item().is_moment() {
        return timestamps(c, valid, [start, stop, step], past).into();
    }
    integers(c, valid, [start, stop, step], past).into()
}

fn integers(c: &Call, valid: Value, [start, stop, step]: [Value; 3], past: i128) -> List {
    let count = steps(c, [start, stop, step].map(|value| c.cast(Type::I128, value)), past);
    let fits = c.le(count, MAX_RANGE);
    c.fail(c.and(valid, c.not(fits)), "a range is longer than 2^32 elements");
    let len = c.choose(c.and(c.keep(), c.and(valid, fits)), c.cast(Type::I64, count), 0);
    List::dense(valid, len, len, move |code, position| code.present(code.add(start, code.mul(position, step))))
}

/// A range of numbers on the step's own scale: instants; wall times if it has days; and if it has months, wall times
/// on a calendar whose months are all 31 days long.
fn timestamps(c: &Call, valid: Value, [start, stop, step]: [Value; 3], past: i128) -> List {
    const MONTH: i128 = 31 * DAY;
    let (ty, span) = (c.result_type().item(), c.span(step));
    let (has_months, has_days) = (c.ne(span.months, 0), c.ne(span.days, 0));
    let is_mixed = c.and(has_months, c.or(has_days, c.ne(span.micros, 0)));
    c.fail(c.and(valid, is_mixed), "the step of a range cannot mix months with days or less");
    let first_day = c.month_of(c.clock(start, ty).days).1;
    let [start, stop] = [start, stop].map(|end| {
        let wall_time = c.wall_time(end, ty);
        let (days, micros) = c.floor_divide(wall_time, DAY);
        let (month, day) = c.month_of(days);
        // A month's last day stands for the later days that it lacks.
        let day = c.choose(c.eq(days, c.last_day_of(month)), c.max(day, first_day), day);
        let stretched = c.add(c.add(c.mul(month, MONTH), c.mul(day, DAY)), micros);
        c.choose(has_months, stretched, c.choose(has_days, wall_time, end))
    });
    let step =
        c.choose(has_months, c.mul(c.max(c.min(span.months, 1_i128 << 20), -1_i128 << 20), MONTH), c.elapsed(span));
    c.map(integers(c, valid, [start, stop, step], past), move |c, point, _| {
        let (month, rest) = c.floor_divide(point.value, MONTH);
        let (day, micros) = c.floor_divide(rest, DAY);
        let days = c.min(c.add(c.first_day_of(month), day), c.last_day_of(month));
        let wall_time = c.choose(has_months, c.add(c.mul(days, DAY), micros), point.value);
        c.present(c.choose(c.or(has_months, has_days), c.instant(wall_time, c.result_type().item()), point.value))
    })
}

/// None for a step of zero.
fn steps(c: &Call, [start, stop, step]: [Value; 3], past: i128) -> Value {
    let is_down = c.lt(step, 0);
    let distance = c.choose(is_down, c.sub(start, stop), c.sub(stop, start));
    let stride = c.choose(is_down, c.mul(step, -1), step);
    c.max(c.div(c.add(distance, c.add(stride, past - 1)), stride), 0)
}
