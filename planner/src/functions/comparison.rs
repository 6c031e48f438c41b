//! Comparisons. All NaNs are equal and above infinity, and text compares by its bytes.

use arrow::array::UInt32Array;
use arrow::compute::{sort, take};
use segfuse_ir::{Binary, Nullable, Result, Value};

use super::Definition::{Macro, Scalar};
use super::{Function, canonical};
use crate::SideTable;
use crate::bind::Arguments;
use crate::lower::{Call, Lowered, Table};
use crate::tuning::MAX_COMPARED_IN_TURN;
use crate::types::{BOOLEAN, SqlType};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["="],
        parameters: &["x", "y"],
        doc: "Whether they are equal. Every NaN equals every NaN, and -0.0 equals 0.0.",
        example: ("1 = 1.0", "true"),
        definition: Scalar { bind: compared, expand: |c| c.strict(|[x, y]| c.eq(x, y)) },
    },
    Function {
        names: &["<>"],
        parameters: &["x", "y"],
        doc: "Whether they differ.",
        example: ("'a' <> 'A'", "true"),
        definition: Scalar { bind: compared, expand: |c| c.strict(|[x, y]| c.ne(x, y)) },
    },
    Function {
        names: &["<"],
        parameters: &["x", "y"],
        doc: "Whether `x` is less. NaN is above infinity, and text compares by its bytes.",
        example: ("'Z' < 'a'", "true"),
        definition: Scalar { bind: compared, expand: |c| c.strict(|[x, y]| ordered(c, Binary::Lt, x, y)) },
    },
    Function {
        names: &["<="],
        parameters: &["x", "y"],
        doc: "Whether `x` is less or equal.",
        example: ("2 <= 2", "true"),
        definition: Scalar { bind: compared, expand: |c| c.strict(|[x, y]| ordered(c, Binary::Le, x, y)) },
    },
    Function {
        names: &[">"],
        parameters: &["x", "y"],
        doc: "Whether `x` is greater.",
        example: ("2 > 2", "false"),
        definition: Scalar { bind: compared, expand: |c| c.strict(|[x, y]| ordered(c, Binary::Lt, y, x)) },
    },
    Function {
        names: &[">="],
        parameters: &["x", "y"],
        doc: "Whether `x` is greater or equal.",
        example: ("2 >= 3", "false"),
        definition: Scalar { bind: compared, expand: |c| c.strict(|[x, y]| ordered(c, Binary::Le, y, x)) },
    },
    Function {
        names: &["between"],
        parameters: &["x", "low", "high"],
        doc: "`x >= low AND x <= high`.",
        example: ("3 BETWEEN 1 AND 3", "true"),
        definition: Macro(|a| {
            let above = a.call(">=", vec![a.values[0], a.values[1]])?;
            let below = a.call("<=", vec![a.values[0], a.values[2]])?;
            a.call("and", vec![above, below])
        }),
    },
    Function {
        names: &["in"],
        parameters: &["x", "candidate", "..."],
        doc: "Whether `x` equals a candidate; NULL if it does not and one is NULL.",
        example: ("2 IN (1, 2, NULL)", "true"),
        definition: Scalar { bind: compared, expand: is_in },
    },
    Function {
        names: &["is not distinct from"],
        parameters: &["x", "y"],
        doc: "Whether they are equal or both NULL.",
        example: ("NULL IS NOT DISTINCT FROM NULL", "true"),
        definition: Scalar { bind: compared, expand: |c| c.present(c.same(c.flat(0), c.flat(1))).into() },
    },
    Function {
        names: &["is distinct from"],
        parameters: &["x", "y"],
        doc: "Whether they differ or just one is NULL.",
        example: ("1 IS DISTINCT FROM NULL", "true"),
        definition: Scalar { bind: compared, expand: |c| c.present(c.not(c.same(c.flat(0), c.flat(1)))).into() },
    },
    Function {
        names: &["least"],
        parameters: &["x", "..."],
        doc: "The least argument that is not NULL.",
        example: ("least(3, NULL, 2)", "2"),
        definition: Scalar { bind: unified, expand: |c| extreme(c, Binary::Min) },
    },
    Function {
        names: &["greatest"],
        parameters: &["x", "..."],
        doc: "The greatest argument that is not NULL.",
        example: ("greatest(3, NULL, 2)", "3"),
        definition: Scalar { bind: unified, expand: |c| extreme(c, Binary::Max) },
    },
];

fn compared(a: &mut Arguments) -> Result<SqlType> {
    a.compared().map(|()| BOOLEAN)
}

fn unified(a: &mut Arguments) -> Result<SqlType> {
    a.cast_all(a.common_type()?.boxed())?;
    a.comparable(0)
}

fn ordered(c: &Call, op: Binary, x: Value, y: Value) -> Value {
    let [x, y] = [x, y].map(|it| if *c.item_type(0) == SqlType::Text { c.rank(it, &SqlType::Text) } else { it });
    c.binary(op, x, y)
}

fn extreme(c: &Call, op: Binary) -> Lowered {
    let ranked = |index| {
        let item = c.flat(index);
        Nullable { value: c.wide_rank(item.value, c.result_type()), ..item }
    };
    let best = (1..c.len()).map(ranked).fold(ranked(0), |a, b| {
        let either = c.choose(a.valid, a.value, b.value);
        Nullable { value: c.choose(b.valid, c.binary(op, either, b.value), either), valid: c.or(a.valid, b.valid) }
    });
    Nullable { value: c.unrank(best.value, c.result_type()), ..best }.into()
}

fn is_in(c: &Call) -> Lowered {
    let x = c.flat(0);
    let is_constant = |index: &usize| {
        let id = c.arguments()[*index];
        c.exprs.scalar(id).is_some()
            || c.exprs.text(id).is_some()
            || c.exprs.constant_keys(&[id]).is_some_and(|key| key.is_valid(0))
    };
    let (constants, mut others): (Vec<_>, Vec<_>) = (1..c.len()).partition(is_constant);
    let found = search(c, x.value, &constants).unwrap_or_else(|| {
        others.extend(constants);
        c.never
    });
    let (found, all_valid) = others.into_iter().map(|index| c.flat(index)).fold((found, c.always), |so_far, it| {
        (c.or(so_far.0, c.and(it.valid, c.eq(x.value, it.value))), c.and(so_far.1, it.valid))
    });
    Nullable { value: found, valid: c.and(x.valid, c.or(found, all_valid)) }.into()
}

/// Whether `value` is one of many constant arguments, by a search in a sorted table.
fn search(c: &Call, value: Value, constants: &[usize]) -> Option<Value> {
    if constants.len() <= MAX_COMPARED_IN_TURN {
        return None;
    }
    let (ids, ty) = (Vec::from_iter(constants.iter().map(|index| c.arguments()[*index])), c.item_type(0));
    let values = c.exprs.constant_keys(&ids).or_else(|| c.exprs.array(&ids, ty))?;
    let sorted = sort(&canonical(&values).ok()?, None).ok()?;
    // Padded to a power of two, the search is the same program for lists of about one length.
    let padded = (0..ids.len().next_power_of_two()).map(|index| index.min(ids.len() - 1) as u32);
    let array = take(&sorted, &UInt32Array::from_iter_values(padded), None).ok()?;
    let entry = |index| c.lookup(Table::Side(SideTable::Constants(array.clone())), ty.machine(), index).value;
    let index = c.last_position(array.len().ilog2(), |at| ordered(c, Binary::Le, entry(at), value));
    Some(c.eq(entry(index), value))
}
