//! Values written as text: which type a column of them has, and how they are read as it.

mod build;
mod evidence;
mod list;
mod moment;
mod number;
mod settle;

use arrow::datatypes::DataType;

pub(crate) use self::build::{Builder, builder};
pub(crate) use self::evidence::{Evidence, Example};
pub(crate) use self::moment::{DateFormats, DateOrder};
pub(crate) use self::settle::{Customs, Doubt};
use crate::DecimalMark;

/// The zone of timestamps that were written with an offset.
pub(crate) const UTC: &str = "+00:00";

/// One value as it is written, without its quotes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell<'a> {
    pub bytes: &'a [u8],
    pub quoted: bool,
}

impl<'a> Cell<'a> {
    pub fn bare(bytes: &'a [u8]) -> Self {
        Self { bytes, quoted: false }
    }

    /// Whether it is NULL whatever its column's type.
    pub fn is_blank(self) -> bool {
        !self.quoted && self.bytes.trim_ascii().is_empty()
    }
}

/// How a column's values are read.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    /// A list's items are marked nullable only if one is NULL.
    pub data_type: DataType,
    pub nullable: bool,
    pub mark: DecimalMark,
    pub order: DateOrder,
}

/// The usual spellings of a missing number or date. In a text column they stay text: NA is also Namibia.
fn is_missing(text: &[u8]) -> bool {
    const SPELLINGS: [&[u8]; 9] = [b"", b"NA", b"N/A", b"#N/A", b"<NA>", b"NULL", b"None", b"NaT", b"\\N"];
    text.len() <= 4 && SPELLINGS.iter().any(|spelling| spelling.eq_ignore_ascii_case(text))
}

fn boolean(text: &[u8]) -> Option<bool> {
    [(&b"true"[..], true), (b"false", false)].iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|it| it.1)
}

/// Takes the digits at the start of `text`.
#[inline]
fn digits<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    taken
}

/// Takes `prefix`, if `text` starts with it.
#[inline]
fn skip(text: &mut &[u8], prefix: &[u8]) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}
