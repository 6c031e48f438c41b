//! Functions of text. Positions and lengths count code points, from one.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array};
use arrow::buffer::OffsetBuffer;
use segfuse_ir::Result;

use super::Definition::{Aggregate, Host, Macro};
use super::Method::Ordered;
use super::formula::{MAX_TEXT_BYTES, Row, list_array, text_array};
use super::list_making::joined_lists;
use super::{Aggregation, Formula, Function, Inputs, host};
use crate::Parameter;
use crate::bind::Arguments;
use crate::expr::{ExprId, Named};
use crate::lower::{Call, Group, Lowered};
use crate::query::Literal;
use crate::types::{BIGINT, BOOLEAN, SqlType};

const TOO_LONG: Option<&str> = Some("a text would be over 2^31 bytes long");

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
        names: &["lower", "lcase"],
        parameters: &["text"],
        doc: "In lower case.",
        example: ("lower('Ab')", "ab"),
        definition: host(to_text, |i| i.texts(|row| Some(recased(row.text(0), char::to_lowercase)))),
    },
    Function {
        names: &["upper", "ucase"],
        parameters: &["text"],
        doc: "In upper case.",
        example: ("upper('Ab')", "AB"),
        definition: host(to_text, |i| i.texts(|row| Some(recased(row.text(0), char::to_uppercase)))),
    },
    Function {
        names: &["char_length", "character_length"],
        parameters: &["text"],
        doc: "The number of code points, as `length(text)` is.",
        example: ("char_length('née')", "3"),
        definition: host(to_number, |i| i.values::<Int64Array, _>(|row| Some(length(row.text(0))))),
    },
    Function {
        names: &["strlen"],
        parameters: &["text"],
        doc: "The number of bytes.",
        example: ("strlen('née')", "4"),
        definition: host(to_number, |i| i.values::<Int64Array, _>(|row| Some(row.text(0).len() as i64))),
    },
    Function {
        names: &["substring", "substr"],
        parameters: &["text", "start", "length?"],
        doc: "The part from `start`, which if negative counts from the end. A negative `length` reaches backward.",
        example: ("substring('hello', 2, 3)", "ell"),
        definition: host(with_positions, |i| i.texts(|row| Some(substring(row)))),
    },
    Function {
        names: &["text_slice"],
        parameters: &["text", "first", "last"],
        doc: "The part from `first` to `last`, as for a list. Written `text[first:last]`.",
        example: ("'hello'[2:-2]", "ell"),
        definition: host(with_positions, |i| {
            i.texts(|row| {
                let from_one = |at: i64| if at < 0 { at + length(row.text(0)) + 1 } else { at };
                Some(part(row.text(0), from_one(row.integer(1)).saturating_sub(1), from_one(row.integer(2))))
            })
        }),
    },
    Function {
        names: &["left"],
        parameters: &["text", "n"],
        doc: "The first `n` code points; if it is negative, all but the last `-n`.",
        example: ("left('hello', 2)", "he"),
        definition: host(with_positions, |i| i.texts(|row| Some(part(row.text(0), 0, taken(row))))),
    },
    Function {
        names: &["right"],
        parameters: &["text", "n"],
        doc: "The last `n` code points; if it is negative, all but the first `-n`.",
        example: ("right('hello', 2)", "lo"),
        definition: host(with_positions, |i| {
            i.texts(|row| Some(part(row.text(0), length(row.text(0)).saturating_sub(taken(row)), i64::MAX)))
        }),
    },
    Function {
        names: &["trim"],
        parameters: &["text", "characters?"],
        doc: "Without spaces, or any of `characters`, at either end.",
        example: ("trim('xaxx', 'x')", "a"),
        definition: host(to_text, |i| i.texts(|row| Some(row.text(0).trim_matches(trimmed(row))))),
    },
    Function {
        names: &["ltrim"],
        parameters: &["text", "characters?"],
        doc: "As `trim`, at the start.",
        example: ("ltrim('  a')", "a"),
        definition: host(to_text, |i| i.texts(|row| Some(row.text(0).trim_start_matches(trimmed(row))))),
    },
    Function {
        names: &["rtrim"],
        parameters: &["text", "characters?"],
        doc: "As `trim`, at the end.",
        example: ("rtrim('1.50', '0')", "1.5"),
        definition: host(to_text, |i| i.texts(|row| Some(row.text(0).trim_end_matches(trimmed(row))))),
    },
    Function {
        names: &["lpad"],
        parameters: &["text", "length", "filler"],
        doc: "Cut to `length`, or filled up to it at the start.",
        example: ("lpad('7', 3, '0')", "007"),
        definition: Host {
            bind: padding,
            kernel: |i| i.texts(|row| padded(row).map(|(text, filling)| filling + text)),
            failure: CANNOT_PAD,
        },
    },
    Function {
        names: &["rpad"],
        parameters: &["text", "length", "filler"],
        doc: "As `lpad`, at the end.",
        example: ("rpad('a', 4, 'xy')", "axyx"),
        definition: Host {
            bind: padding,
            kernel: |i| i.texts(|row| padded(row).map(|(text, filling)| [text, &filling].concat())),
            failure: CANNOT_PAD,
        },
    },
    Function {
        names: &["repeat"],
        parameters: &["text", "n"],
        doc: "`n` times over.",
        example: ("repeat('ab', 2)", "abab"),
        definition: Host {
            bind: with_positions,
            kernel: |i| i.texts(|row| repeated(row.text(0), row.integer(1))),
            failure: TOO_LONG,
        },
    },
    Function {
        names: &["reverse"],
        parameters: &["text"],
        doc: "The code points backward.",
        example: ("reverse('abc')", "cba"),
        definition: host(to_text, |i| i.texts(|row| Some(row.text(0).chars().rev().collect::<String>()))),
    },
    Function {
        names: &["replace"],
        parameters: &["text", "old", "new"],
        doc: "With each `old` replaced by `new`.",
        example: ("replace('a-b-c', '-', '')", "abc"),
        definition: Host { bind: to_text, kernel: |i| i.texts(replaced), failure: TOO_LONG },
    },
    Function {
        names: &["strpos", "instr"],
        parameters: &["text", "part"],
        doc: "Where `part` first starts, or 0. Written `position(part IN text)`.",
        example: ("strpos('hello', 'l')", "3"),
        definition: host(to_number, |i| {
            i.values::<Int64Array, _>(|row| {
                Some(row.text(0).find(row.text(1)).map_or(0, |at| length(&row.text(0)[..at]) + 1))
            })
        }),
    },
    Function {
        names: &["contains"],
        parameters: &["text", "part"],
        doc: "Whether `part` occurs in `text`; for a list, `list_contains`.",
        example: ("contains('hello', 'ell')", "true"),
        definition: host(
            |a| if a.ty(0).unboxed().is_list() { a.delegate("list_contains") } else { to_flag(a) },
            |i| i.values::<BooleanArray, _>(|row| Some(row.text(0).contains(row.text(1)))),
        ),
    },
    Function {
        names: &["starts_with", "prefix"],
        parameters: &["text", "part"],
        doc: "Whether `text` starts with `part`.",
        example: ("starts_with('hello', 'he')", "true"),
        definition: host(to_flag, |i| i.values::<BooleanArray, _>(|row| Some(row.text(0).starts_with(row.text(1))))),
    },
    Function {
        names: &["ends_with", "suffix"],
        parameters: &["text", "part"],
        doc: "Whether `text` ends with `part`.",
        example: ("ends_with('hello', 'he')", "false"),
        definition: host(to_flag, |i| i.values::<BooleanArray, _>(|row| Some(row.text(0).ends_with(row.text(1))))),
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

const CANNOT_PAD: Option<&str> = Some("a text cannot be padded: the filler is empty, or the length too great");

pub fn to_text(a: &mut Arguments) -> Result<SqlType> {
    a.texts(0..a.len()).map(|()| SqlType::Text)
}

pub fn to_flag(a: &mut Arguments) -> Result<SqlType> {
    to_text(a).map(|_| BOOLEAN)
}

fn to_number(a: &mut Arguments) -> Result<SqlType> {
    to_text(a).map(|_| BIGINT)
}

fn with_positions(a: &mut Arguments) -> Result<SqlType> {
    a.texts(0..1)?;
    a.positions(1).map(|()| SqlType::Text)
}

fn padding(a: &mut Arguments) -> Result<SqlType> {
    a.texts([0, 2])?;
    a.expect(1, "an integer", SqlType::is_integer)?;
    a.cast(1, &BIGINT).map(|()| SqlType::Text)
}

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
    a.cast_all(SqlType::Text)?;
    let separator = a.values[0];
    let parts = (1..a.len()).map(|index| a.call("||", vec![separator, a.values[index]])).collect::<Result<_>>()?;
    let (all, one) = (a.call("concat", parts)?, a.literal(Literal::Integer(1)));
    let length = a.call("char_length", vec![separator])?;
    let start = a.call("+", vec![length, one])?;
    a.call("substring", vec![all, start])
}

/// A letter whose other case is several letters stays as it is.
fn recased<C: ExactSizeIterator<Item = char>>(text: &str, case: fn(char) -> C) -> String {
    text.chars()
        .map(|letter| Some(case(letter)).filter(|it| it.len() == 1).and_then(Iterator::last).unwrap_or(letter))
        .collect()
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// The code points `start..end`, counted from zero and clamped.
fn part(text: &str, start: i64, end: i64) -> &str {
    let offset = |at: i64| text.char_indices().nth(at.max(0) as usize).map_or(text.len(), |(offset, _)| offset);
    &text[offset(start)..offset(end.max(start))]
}

fn substring(row: Row<'_>) -> &str {
    let (text, start) = (row.text(0), row.integer(1));
    let start = if start < 0 { length(text) + start } else { start - 1 };
    let end = row.optional(2, Row::integer).map_or(i64::MAX, |length| start.saturating_add(length));
    part(text, start.min(end), start.max(end))
}

/// How many code points `left` or `right` takes.
fn taken(row: Row) -> i64 {
    if row.integer(1) < 0 { length(row.text(0)) + row.integer(1) } else { row.integer(1) }
}

fn trimmed(row: Row<'_>) -> impl Fn(char) -> bool {
    let characters = row.optional(1, Row::text);
    move |letter| characters.map_or(letter.is_whitespace() && !letter.is_control(), |all| all.contains(letter))
}

fn repeated(text: &str, count: i64) -> Option<String> {
    let count = count.max(0) as usize;
    (text.len().checked_mul(count)? <= MAX_TEXT_BYTES).then(|| text.repeat(count))
}

fn padded(row: Row<'_>) -> Option<(&str, String)> {
    let (text, filler) = (part(row.text(0), 0, row.integer(1)), row.text(2));
    let missing = row.integer(1).max(0) - length(text);
    let times = if missing == 0 { 0 } else { missing.checked_div(length(filler))?.checked_add(1)? };
    Some((text, part(&repeated(filler, times)?, 0, missing).to_owned()))
}

fn replaced(row: Row) -> Option<String> {
    let [text, old, new] = [0, 1, 2].map(|index| row.text(index));
    if old.is_empty() {
        return Some(text.to_owned());
    }
    (text.matches(old).count() * new.len() <= MAX_TEXT_BYTES).then(|| text.replace(old, new))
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
