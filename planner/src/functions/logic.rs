//! Three-valued logic, and tests for NULL.

use segfuse_ir::{Nullable, Result, Value};

use super::Definition::{Macro, Scalar};
use super::Function;
use crate::bind::Arguments;
use crate::lower::{Call, Lowered};
use crate::query::Literal;
use crate::types::{BOOLEAN, SqlType};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["and"],
        parameters: &["a", "b"],
        doc: "False if either is, else NULL if either is. Where `a` is false, `b` raises no error.",
        example: ("NULL AND false", "false"),
        definition: Scalar { bind: conditions, expand: and },
    },
    Function {
        names: &["or"],
        parameters: &["a", "b"],
        doc: "True if either is, else NULL if either is. Where `a` is true, `b` raises no error.",
        example: ("NULL OR true", "true"),
        definition: Scalar { bind: conditions, expand: or },
    },
    Function {
        names: &["not"],
        parameters: &["a"],
        doc: "The opposite.",
        example: ("NOT true", "false"),
        definition: Scalar { bind: conditions, expand: |c| c.strict(|[a]| c.not(a)) },
    },
    Function {
        names: &["is null"],
        parameters: &["x"],
        doc: "Whether `x` is NULL.",
        example: ("NULL IS NULL", "true"),
        definition: Scalar { bind: |_| Ok(BOOLEAN), expand: |c| c.present(c.not(c.argument(0).valid())).into() },
    },
    Function {
        names: &["is not null"],
        parameters: &["x"],
        doc: "Whether `x` has a value.",
        example: ("[] IS NOT NULL", "true"),
        definition: Scalar { bind: |_| Ok(BOOLEAN), expand: |c| c.present(c.argument(0).valid()).into() },
    },
    Function {
        names: &["coalesce", "ifnull"],
        parameters: &["x", "..."],
        doc: "The first argument that is not NULL. Those after it raise no error.",
        example: ("coalesce(NULL, 2, 3)", "2"),
        definition: Scalar { bind: |a| a.unify(), expand: coalesce },
    },
    Function {
        names: &["nullif"],
        parameters: &["x", "y"],
        doc: "NULL if `x = y`, else `x`.",
        example: ("nullif(2, 2)", "NULL"),
        definition: Macro(|a| {
            let (equal, null) = (a.call("=", a.values.clone())?, a.literal(Literal::Null));
            a.call("if", vec![equal, null, a.values[0]])
        }),
    },
    Function {
        names: &["if"],
        parameters: &["condition", "x", "y"],
        doc: "`CASE WHEN condition THEN x ELSE y END`.",
        example: ("if(1 > 2, 'a', 'b')", "b"),
        definition: Macro(|a| {
            let (values, place) = (a.values.clone(), a.place);
            let condition = a.exprs().condition(values[0], place)?;
            a.exprs().case(vec![condition], values[1..].to_vec(), place)
        }),
    },
];

fn conditions(a: &mut Arguments) -> Result<SqlType> {
    (0..a.len())
        .try_for_each(|index| a.expect(index, "a BOOLEAN", |ty| matches!(ty, SqlType::Machine(_))).map(drop))?;
    a.cast_all(BOOLEAN)
}

fn is_false(c: &Call, flag: Nullable) -> Value {
    c.and(flag.valid, c.not(flag.value))
}

fn decided(c: &Call, [a, b]: [Nullable; 2], is_true: Value, is_false: Value) -> Lowered {
    let valid = if c.and(a.valid, b.valid) == c.always { c.always } else { c.or(is_true, is_false) };
    Nullable { value: is_true, valid }.into()
}

fn and(c: &Call) -> Lowered {
    let a = c.flat(0);
    let b = c.guarded(c.not(is_false(c, a)), || c.flat(1));
    decided(c, [a, b], c.and(c.truth(a), c.truth(b)), c.or(is_false(c, a), is_false(c, b)))
}

fn or(c: &Call) -> Lowered {
    let a = c.flat(0);
    let b = c.guarded(c.not(c.truth(a)), || c.flat(1));
    decided(c, [a, b], c.or(c.truth(a), c.truth(b)), c.and(is_false(c, a), is_false(c, b)))
}

fn coalesce(c: &Call) -> Lowered {
    let (mut found, mut arms) = (c.never, vec![]);
    for index in 0..c.len() - 1 {
        let value = c.guarded(c.not(found), || c.argument(index));
        found = c.or(found, value.valid());
        arms.push((value.valid(), value));
    }
    let last = c.guarded(c.not(found), || c.argument(c.len() - 1));
    let valid = c.or(found, last.valid());
    c.first_of(arms, last).with_valid(valid)
}
