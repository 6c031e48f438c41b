//! Lists as programs print them: `[1, 2]`, `['a', NULL]`, `[[1], []]`, and NumPy's `[1. 2.]`.

use super::{Cell, number};
use crate::DecimalMark;

/// Of lists within one another.
pub(super) const MAX_DEPTH: usize = 32;

/// Visits the items of a list. Gives nothing if `text` is no list, or if `visit` gives nothing.
pub(super) fn for_each_item(text: &[u8], mut visit: impl FnMut(Cell) -> Option<()>) -> Option<()> {
    let mut rest = text.strip_prefix(b"[")?.strip_suffix(b"]")?.trim_ascii();
    if !rest.contains(&b',') {
        let mut words = rest.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        if words.clone().all(|word| number::scan(word, DecimalMark::Point).is_some()) {
            return words.try_for_each(|word| visit(Cell::bare(word)));
        }
    }
    loop {
        let length = item_length(rest)?;
        match rest[..length].trim_ascii() {
            [open @ (b'"' | b'\''), inner @ .., close] if open == close => {
                visit(Cell { bytes: unescaped(str::from_utf8(inner).ok()?, *open)?.as_bytes(), quoted: true })?;
            }
            [] => return None,
            item => visit(Cell::bare(item))?,
        }
        match rest.get(length + 1..) {
            Some(more) => rest = more.trim_ascii_start(),
            None => return Some(()),
        }
    }
}

/// Up to the first comma that is not within quotes or brackets.
fn item_length(text: &[u8]) -> Option<usize> {
    if !matches!(text.first(), Some(b'[' | b'"' | b'\'')) {
        return Some(text.iter().position(|byte| *byte == b',').unwrap_or(text.len()));
    }
    let (mut depth, mut quote, mut bytes) = (0_usize, None, text.iter().enumerate());
    while let Some((at, &byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'[') => depth += 1,
            (None, b']') => depth = depth.checked_sub(1)?,
            (None, b',') if depth == 0 => return Some(at),
            _ => {}
        }
    }
    (depth == 0 && quote.is_none()).then_some(text.len())
}

/// Understands the escapes of Rust, Python and JSON.
fn unescaped(mut text: &str, quote: u8) -> Option<String> {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, escape)) = text.split_once(['\\', quote.into()]) {
        (text.as_bytes()[before.len()] != quote).then_some(())?;
        let code = |(digits, rest)| Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest));
        let (letter, rest) = escape.split_at_checked(1)?;
        let (meant, rest) = match letter {
            "n" => ('\n', rest),
            "r" => ('\r', rest),
            "t" => ('\t', rest),
            "0" => ('\0', rest),
            "x" => code(rest.split_at_checked(2)?)?,
            "u" if rest.starts_with('{') => code(rest[1..].split_once('}')?)?,
            "u" => code(rest.split_at_checked(4)?)?,
            "\\" | "'" | "\"" | "/" => (letter.chars().next()?, rest),
            _ => return None,
        };
        plain.push_str(before);
        plain.push(meant);
        text = rest;
    }
    Some(plain + text)
}
