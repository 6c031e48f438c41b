//! Functions of text. Positions and lengths count code points, from one.

use arrow::array::{BooleanArray, Int64Array};
use segfuse_ir::Result;

use super::Definition::Host;
use super::formula::{MAX_TEXT_BYTES, Row, TEXT_TOO_LONG};
use super::{Function, host};
use crate::bind::Arguments;
use crate::types::{BIGINT, BOOLEAN, SqlType};

const CANNOT_PAD: Option<&str> = Some("a text cannot be padded: the filler is empty, or the length too great");

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["lower", "lcase"],
        parameters: &["text"],
        doc: "In lower case.",
        example: ("lower('Ab')", "ab"),
        definition: host(to_text, |i| i.texts(|row| Some(String::from_iter(row.text(0).chars().map(lower))))),
    },
    Function {
        names: &["upper", "ucase"],
        parameters: &["text"],
        doc: "In upper case.",
        example: ("upper('Ab')", "AB"),
        definition: host(to_text, |i| i.texts(|row| Some(String::from_iter(row.text(0).chars().map(upper))))),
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
            failure: Some(TEXT_TOO_LONG),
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
        definition: Host { bind: to_text, kernel: |i| i.texts(replaced), failure: Some(TEXT_TOO_LONG) },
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
];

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

/// One letter for one: `İ` loses the dot that would follow as a second.
fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

/// One letter for one: `ß` has a capital of its own, and others whose capital is several letters stay as they are.
fn upper(letter: char) -> char {
    let capital = Some(letter.to_uppercase()).filter(|it| it.len() == 1).and_then(Iterator::last);
    if letter == 'ß' { 'ẞ' } else { capital.unwrap_or(letter) }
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
