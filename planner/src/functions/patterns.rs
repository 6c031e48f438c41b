//! LIKE, and regular expressions.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBuilder, Datum, Scalar, StringArray};
use arrow::compute::kernels::comparison::{ilike, like};
use arrow::error::ArrowError;
use regex::{Captures, Regex};
use segfuse_ir::{Error, Result};

use super::Definition::Host;
use super::formula::Row;
use super::text::{to_flag, to_text};
use super::{Bind, Definition, Function, Inputs, Kernel, host};
use crate::bind::Arguments;
use crate::tuning::{LIKE_COMPILING_BYTES, LIKE_STEPS};
use crate::types::{BIGINT, BOOLEAN, SqlType};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["like"],
        parameters: &["text", "pattern"],
        doc: "Whether all of `text` fits `pattern`, in which `%` is any text and `_` any code point.",
        example: ("'hello' LIKE 'h_l%'", "true"),
        definition: host(to_flag, |i| fits(i, like)),
    },
    Function {
        names: &["ilike"],
        parameters: &["text", "pattern"],
        doc: "As LIKE, in any case.",
        example: ("'Hello' ILIKE 'h%'", "true"),
        definition: host(to_flag, |i| fits(i, ilike)),
    },
    Function {
        names: &["like_escape"],
        parameters: &["text", "pattern", "escape"],
        doc: "`text LIKE pattern ESCAPE escape`: what follows the constant `escape` stands for itself.",
        example: ("'5%' LIKE '_!%' ESCAPE '!'", "true"),
        definition: escaping(|i| fits(i, like)),
    },
    Function {
        names: &["ilike_escape"],
        parameters: &["text", "pattern", "escape"],
        doc: "The same for ILIKE.",
        example: ("'A_' ILIKE 'a!_' ESCAPE '!'", "true"),
        definition: escaping(|i| fits(i, ilike)),
    },
    Function {
        names: &["regexp_matches"],
        parameters: &["text", "pattern", "options?"],
        doc: "Whether a part of `text` fits a regular expression. The constant `options` are letters: `i` for any \
              case, `s` for a `.` that takes a line break, `l` for a literal pattern. Written `text ~ pattern`.",
        example: ("regexp_matches('a12', '\\d+')", "true"),
        definition: searching(|a| expression(a, 2, "").map(|_| BOOLEAN), |i| matches(i, false)),
    },
    Function {
        names: &["regexp_full_match"],
        parameters: &["text", "pattern", "options?"],
        doc: "Whether all of `text` does. Written `text SIMILAR TO pattern`.",
        example: ("regexp_full_match('a12', '\\d+')", "false"),
        definition: searching(|a| expression(a, 2, "").map(|_| BOOLEAN), |i| matches(i, true)),
    },
    Function {
        names: &["regexp_extract"],
        parameters: &["text", "pattern", "group?", "options?"],
        doc: "The first match, or that group of it; else `''`.",
        example: ("regexp_extract('a12', '([a-z])(\\d)', 2)", "1"),
        definition: searching(extraction, extract),
    },
    Function {
        names: &["regexp_replace"],
        parameters: &["text", "pattern", "new", "options?"],
        doc: "With the first match replaced by `new`, in which `\\1` is a group; with the option `g`, every match.",
        example: ("regexp_replace('a12', '(\\d)', '<\\1>', 'g')", "a<1><2>"),
        definition: Host {
            bind: |a| to_text(a).and_then(|_| expression(a, 3, "g")),
            kernel: replace,
            failure: Some(
                "a regular expression is not valid, or a backslash in its replacement is followed by neither another \
                 nor the number of one of its groups",
            ),
        },
    },
];

const fn searching(bind: Bind, kernel: Kernel) -> Definition {
    Host { bind, kernel, failure: Some("a regular expression is not valid") }
}

const fn escaping(kernel: Kernel) -> Definition {
    Host { bind: escaped, kernel, failure: Some("a pattern of LIKE ends with its escape character") }
}

fn escaped(a: &mut Arguments) -> Result<SqlType> {
    if a.constant_text(2)?.chars().count() > 1 {
        Err(a.wrong_value(2, "one character to escape with"))
    } else {
        to_flag(a)
    }
}

fn fits(inputs: &Inputs, kernel: fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>) -> Result<ArrayRef> {
    let converted = |row: Row| with_backslashes(row.text(0), row.optional(1, Row::text).unwrap_or(""));
    let (texts, patterns) = (&inputs.arrays[0], &inputs.starting_at(1).texts(converted)?);
    let mut result = BooleanBuilder::with_capacity(inputs.rows);
    // Arrow's kernel cannot be cancelled, so it gets a stretch of rows at a time.
    for rows in stretches(inputs.rows, texts.as_string(), patterns.as_string()) {
        inputs.proceed()?;
        let stretch = |array: &ArrayRef| -> Box<dyn Datum> {
            match array.len() {
                1 => Box::new(Scalar::new(array.clone())),
                _ => Box::new(array.slice(rows.start, rows.len())),
            }
        };
        let fitting = kernel(&*stretch(texts), &*stretch(patterns));
        result.append_array(
            &fitting.map_err(|error| Error::invalid(format!("a pattern of LIKE is not valid: {error}")))?,
        );
    }
    Ok(Arc::new(result.finish()))
}

/// Consecutive rows that take about [`LIKE_STEPS`] to match. One text or pattern may stand for all.
fn stretches(rows: usize, texts: &StringArray, patterns: &StringArray) -> impl Iterator<Item = Range<usize>> {
    let steps = move |row: usize| {
        let at = row.min(patterns.len() - 1);
        // Arrow compiles a pattern once for each run of rows that have it.
        let is_new = at > 0 && patterns.value(at) != patterns.value(at - 1);
        let compiling = if is_new { LIKE_COMPILING_BYTES } else { 0 };
        let text = texts.value_length(row.min(texts.len() - 1)) as usize;
        (text + 1 + compiling) * (patterns.value_length(at) as usize + 1)
    };
    let mut start = 0;
    std::iter::from_fn(move || {
        let (mut end, mut spent) = (start, 0);
        while end < rows && spent < LIKE_STEPS {
            (end, spent) = (end + 1, spent + steps(end));
        }
        (start < end).then_some(std::mem::replace(&mut start, end)..end)
    })
}

/// Arrow's patterns always escape with a backslash. There is none for a pattern that ends with nothing to escape.
fn with_backslashes(pattern: &str, escape: &str) -> Option<String> {
    let (mut letters, mut result) = (pattern.chars(), String::new());
    while let Some(letter) = letters.next() {
        let escaped = if escape.contains(letter) { Some(letters.next()?) } else { None };
        if escaped.is_some_and(|it| "%_\\".contains(it)) || escaped.is_none() && letter == '\\' {
            result.push('\\');
        }
        result.push(escaped.unwrap_or(letter));
    }
    Some(result)
}

fn compile(pattern: &str, options: &str, whole: bool) -> Result<Regex, regex::Error> {
    let pattern = if options.contains('l') { regex::escape(pattern) } else { pattern.to_owned() };
    // Alone first, so that it cannot close the group that it is put in.
    let flags: String =
        ["i", "s"].into_iter().filter(|flag| options.contains(flag)).map(|it| format!("(?{it})")).collect();
    let regex = Regex::new(&format!("{flags}{pattern}"))?;
    if whole { Regex::new(&format!(r"\A(?:{regex})\z")) } else { Ok(regex) }
}

/// Checks a text, a pattern, and the options at `index`, which may have `more` letters than the usual ones.
fn expression(a: &mut Arguments, index: usize, more: &str) -> Result<SqlType> {
    a.texts(0..2)?;
    let options = if index < a.len() { a.constant_text(index)? } else { String::new() };
    if !options.chars().all(|letter| "cils".contains(letter) || more.contains(letter)) {
        return Err(a.wrong_value(index, &format!("options among the letters 'cils{more}'")));
    }
    match a.constant_text(1).map(|pattern| compile(&pattern, &options, false)) {
        Ok(Err(error)) => {
            let reason = error.to_string();
            Err(a.wrong_value(1, "a regular expression").with_help(reason.rsplit("error: ").next().unwrap_or_default()))
        }
        _ => Ok(SqlType::Text),
    }
}

/// Compiles a pattern once for each run of rows that have it.
fn with_regex<'a, T>(
    options: usize,
    whole: bool,
    apply: impl Fn(Row<'a>, &Regex) -> T,
) -> impl FnMut(Row<'a>) -> Option<T> {
    let mut last: Option<(&str, Option<Regex>)> = None;
    move |row| {
        last.take_if(|(pattern, _)| *pattern != row.text(1));
        let compiled = || compile(row.text(1), row.optional(options, Row::text).unwrap_or(""), whole).ok();
        last.get_or_insert_with(|| (row.text(1), compiled())).1.as_ref().map(|regex| apply(row, regex))
    }
}

fn matches(inputs: &Inputs, whole: bool) -> Result<ArrayRef> {
    inputs.values::<BooleanArray, _>(with_regex(2, whole, |row, regex| regex.is_match(row.text(0))))
}

fn extraction(a: &mut Arguments) -> Result<SqlType> {
    if let Some(&group) = a.values.get(2) {
        if !a.exprs().whole_number(group).is_some_and(|group| (0..=9).contains(&group)) {
            return Err(a.wrong_value(2, "a constant group from 0 to 9"));
        }
        a.cast(2, &BIGINT)?;
    }
    expression(a, 3, "")
}

fn extract(inputs: &Inputs) -> Result<ArrayRef> {
    inputs.texts(with_regex(3, false, |row, regex| {
        let group = row.optional(2, Row::integer).unwrap_or(0) as usize;
        regex.captures(row.text(0)).and_then(|groups| groups.get(group)).map_or("", |found| found.as_str())
    }))
}

fn replace(inputs: &Inputs) -> Result<ArrayRef> {
    let mut replaced = with_regex(3, false, |row, regex| {
        let is_global = row.optional(3, Row::text).is_some_and(|options| options.contains('g'));
        let new = |groups: &Captures| filled_in(row.text(2), groups);
        is_template(row.text(2), regex).then(|| regex.replacen(row.text(0), usize::from(!is_global), new))
    });
    inputs.texts(|row| replaced(row).flatten())
}

fn is_template(template: &str, regex: &Regex) -> bool {
    let is_group = |digit: char| digit.to_digit(10).is_some_and(|group| (group as usize) < regex.captures_len());
    let mut letters = template.chars();
    while letters.any(|letter| letter == '\\') {
        if !letters.next().is_some_and(|escaped| escaped == '\\' || is_group(escaped)) {
            return false;
        }
    }
    true
}

fn filled_in(template: &str, groups: &Captures) -> String {
    let (mut letters, mut result) = (template.chars(), String::new());
    while let Some(letter) = letters.next() {
        let escaped = if letter == '\\' { letters.next() } else { None };
        match escaped.and_then(|digit| digit.to_digit(10)) {
            Some(group) => result.push_str(groups.get(group as usize).map_or("", |found| found.as_str())),
            None => result.push(escaped.unwrap_or(letter)),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(texts: impl Iterator<Item = String>, patterns: impl Iterator<Item = String>) -> Vec<usize> {
        let (texts, patterns) = (StringArray::from_iter_values(texts), StringArray::from_iter_values(patterns));
        stretches(texts.len().max(patterns.len()), &texts, &patterns).map(|rows| rows.len()).collect()
    }

    #[test]
    fn stretches_are_short_only_where_rows_are_costly() {
        let long = "_".repeat(LIKE_STEPS / LIKE_COMPILING_BYTES);
        let changing_at_first = (0..100).map(|row| format!("{long}{}", row.min(3)));
        assert_eq!(lengths((0..100).map(|_| "x".into()), changing_at_first.clone()), [2, 1, 1, 96]);
        assert_eq!(lengths(["x".into()].into_iter(), changing_at_first), [2, 1, 1, 96]);
        let long_at_first = (0..100).map(|row| "x".repeat(if row < 3 { LIKE_COMPILING_BYTES } else { 1 }));
        assert_eq!(lengths(long_at_first, [long].into_iter()), [1, 1, 1, 97]);
    }
}
