//! Functions that join texts, or split one.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::OffsetBuffer;
use segfuse_ir::Result;

use super::Definition::{Aggregate, Macro};
use super::Method::Ordered;
use super::formula::{Row, list_array, text_array};
use super::list_making::joined_lists;
use super::text::to_text;
use super::{Aggregation, Formula, Function, Inputs, host};
use crate::Parameter;
use crate::bind::Arguments;
use crate::expr::{ExprId, Named};
use crate::lower::{Call, Group, Lowered};
use crate::query::Literal;
use crate::types::SqlType;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["||"],
        parameters: &["x", "y"],
        doc: "Two lists end to end; or else both values as text, end to end.",
        example: ("'a' || 1", "a1"),
        definition: host(concatenated, |i| i.texts(|row| Some([row.text(0), row.text(1)].concat()))),
    },
    Function {
        names: &["concat"],
        parameters: &["x", "..."],
        doc: "The values as text, end to end, skipping NULLs.",
        example: ("concat('a', NULL, 1)", "a1"),
        definition: Macro(concat),
    },
    Function {
        names: &["concat_ws"],
        parameters: &["separator", "x", "..."],
        doc: "As `concat`, with `separator` between the values.",
        example: ("concat_ws('-', 'a', NULL, 1)", "a-1"),
        definition: Macro(concat_separated),
    },
    Function {
        names: &["string_split", "str_split", "split", "string_to_array"],
        parameters: &["text", "separator"],
        doc: "The list of the parts between separators.",
        example: ("string_split('a,b', ',')", "[a, b]"),
        definition: host(|a| to_text(a).map(|text| text.list().boxed()), split),
    },
    Function {
        names: &["split_part"],
        parameters: &["text", "separator", "n"],
        doc: "The `n`th of those parts, counted from the end if negative, or `''`.",
        example: ("split_part('a,b', ',', -1)", "b"),
        definition: host(
            |a| a.texts(0..2).and_then(|()| a.positions(2)).map(|()| SqlType::Text),
            |i| {
                i.texts(|row| {
                    let (parts, n) = (parts(row), row.integer(2));
                    let index = if n < 0 { parts.len() as i64 + n } else { n - 1 };
                    Some(parts.get(index as usize).copied().unwrap_or_default())
                })
            },
        ),
    },
    Function {
        names: &["array_to_string", "list_to_string"],
        parameters: &["list", "separator"],
        doc: "The elements that are not NULL, as text with `separator` between them.",
        example: ("array_to_string([1, NULL, 2], '+')", "1+2"),
        definition: host(joining, join),
    },
    Function {
        names: &["string_agg", "group_concat", "listagg"],
        parameters: &["x", "separator?"],
        doc: "An aggregate: the values as text, with a constant `separator` (a comma) between them.",
        example: ("string_agg(x, '' ORDER BY y)", "2721"),
        definition: Aggregate(Aggregation {
            inputs: 1,
            skips_nulls: true,
            bind: separated,
            method: Ordered { how: "as a segment", expand: string_agg },
        }),
    },
];

fn concatenated(a: &mut Arguments) -> Result<SqlType> {
    if (0..2).any(|index| a.ty(index).unboxed().is_list()) { joined_lists(a) } else { a.cast_all(SqlType::Text) }
}

fn or_nothing(a: &mut Arguments, text: ExprId) -> Result<ExprId> {
    let nothing = a.literal(Literal::Text(String::new()));
    if a.exprs().text(text).is_some() { Ok(text) } else { a.call("coalesce", vec![text, nothing]) }
}

fn concat(a: &mut Arguments) -> Result<ExprId> {
    if (0..a.len()).any(|index| a.ty(index).unboxed().is_list()) {
        return a.call("list_concat", a.values.clone());
    }
    a.cast_all(SqlType::Text)?;
    let first = or_nothing(a, a.values[0])?;
    (1..a.len()).try_fold(first, |so_far, index| {
        let next = or_nothing(a, a.values[index])?;
        a.call("||", vec![so_far, next])
    })
}

/// Puts the separator before every value, and cuts off the first.
fn concat_separated(a: &mut Arguments) -> Result<ExprId> {
    (0..a.len())
        .try_for_each(|index| a.expect(index, "a value that is no list", |ty| !ty.unboxed().is_list()).map(drop))?;
    a.cast_all(SqlType::Text)?;
    let separator = a.values[0];
    let parts = (1..a.len()).map(|index| a.call("||", vec![separator, a.values[index]])).collect::<Result<_>>()?;
    let (all, one) = (a.call("concat", parts)?, a.literal(Literal::Integer(1)));
    let length = a.call("char_length", vec![separator])?;
    let start = a.call("+", vec![length, one])?;
    a.call("substring", vec![all, start])
}

/// An empty separator parts every code point from the next.
fn parts(row: Row<'_>) -> Vec<&str> {
    match (row.text(0), row.text(1)) {
        (text, "") => text.split_inclusive(|_| true).collect(),
        (text, separator) => text.split(separator).collect(),
    }
}

fn split(inputs: &Inputs) -> Result<ArrayRef> {
    let lists: Vec<_> = inputs.each(|row| Some(parts(row))).collect();
    let items = text_array(lists.iter().flatten().flatten().map(Some))?;
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.as_ref().map_or(0, Vec::len)));
    list_array(offsets, Arc::new(items), Some(lists.iter().map(Option::is_some).collect()))
}

fn joining(a: &mut Arguments) -> Result<SqlType> {
    if a.ty(0) != SqlType::Text.list().boxed() {
        a.list(0)?;
        a.cast(0, &SqlType::Text.list())?;
    }
    a.texts(1..2).map(|()| SqlType::Text)
}

/// NULL for a list of nothing but NULLs.
fn join(inputs: &Inputs) -> Result<ArrayRef> {
    let lists = inputs.arrays[0].as_list::<i32>();
    inputs.texts(|row| {
        let items = lists.value(row.position(0));
        let texts: Vec<_> = items.as_string::<i32>().iter().flatten().collect();
        (items.is_empty() || !texts.is_empty()).then(|| texts.join(row.text(1)))
    })
}

fn separated(a: &mut Arguments) -> Result<SqlType> {
    (1..a.len()).try_for_each(|index| a.constant_text(index).map(drop))?;
    a.cast_input(0, &SqlType::Text).map(|()| SqlType::Text)
}

fn string_agg(c: &Call, group: &Group) -> Lowered {
    let separator = c.exprs.aggregate(c.id).and_then(|(_, parts)| c.exprs.text(*parts.constants.first()?));
    let separator = c.present(c.parameter(Parameter::Text(separator.unwrap_or(",").into())));
    let (list, text) = (group.ordered(c), SqlType::Text.to_arrow());
    let any = c.gt(c.length(&list), 0);
    let kernel = Named { name: "array_to_string", definition: join as _ };
    let formula = Formula::of(kernel, [SqlType::Text.list().to_arrow(), text.clone()], text);
    c.only_if(any, c.computed(formula, &[list.into(), separator.into()], Some(c.id)).into())
}
