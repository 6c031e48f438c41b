//! Numbers, with either decimal mark and perhaps with their thousands set apart.

use super::{digits, skip};
use crate::DecimalMark;

const MINUS_SIGN: &[u8] = "\u{2212}".as_bytes();
/// What sets thousands apart beside either mark.
const GAPS: [&str; 3] = ["\u{a0}", "\u{202f}", "'"];

/// A well-formed number.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Number {
    pub negative: bool,
    pub is_whole: bool,
    /// A leading zero marks a postcode or the like, and a plus sign before many digits a telephone number.
    pub is_code: bool,
}

impl DecimalMark {
    /// The mark itself, and the one between thousands.
    fn bytes(self) -> (u8, u8) {
        match self {
            Self::Point => (b'.', b','),
            Self::Comma => (b',', b'.'),
        }
    }
}

#[inline]
pub(super) fn scan(mut text: &[u8], mark: DecimalMark) -> Option<Number> {
    let (mark, between) = mark.bytes();
    let negative = skip(&mut text, b"-") || skip(&mut text, MINUS_SIGN);
    let plus = !negative && skip(&mut text, b"+");
    let lead = digits(&mut text);
    let is_code = matches!(lead, [b'0', _, ..]) || (plus && lead.len() >= 10 && text.is_empty());
    if matches!(lead, [b'1'..=b'9', ..]) && lead.len() <= 3 && text.first() != Some(&mark) {
        while text.len() > 3 && (skip(&mut text, &[between]) || GAPS.iter().any(|gap| skip(&mut text, gap.as_bytes())))
        {
            (digits(&mut text).len() == 3).then_some(())?;
        }
    }
    let is_whole = text.is_empty();
    let fraction = if skip(&mut text, &[mark]) {
        digits(&mut text).len()
    } else if lead.is_empty() {
        let is_word = [&b"nan"[..], b"inf", b"infinity"].iter().any(|word| word.eq_ignore_ascii_case(text));
        return is_word.then_some(Number { negative, is_whole: false, is_code: false });
    } else {
        0
    };
    if skip(&mut text, b"e") || skip(&mut text, b"E") {
        let _ = skip(&mut text, b"-") || skip(&mut text, b"+");
        digits(&mut text).first()?;
    }
    (text.is_empty() && lead.len() + fraction > 0).then_some(Number { negative, is_whole, is_code })
}

/// The common case: a few digits and nothing else, but for a minus.
#[inline(always)]
fn small_integer(text: &[u8]) -> Option<i64> {
    let (sign, digits) = if let [b'-', digits @ ..] = text { (-1, digits) } else { (1, text) };
    if digits.is_empty() || digits.len() > 18 {
        return None;
    }
    let append = |value: i64, byte: &u8| byte.is_ascii_digit().then(|| value * 10 + i64::from(byte - b'0'));
    digits.iter().try_fold(0, append).map(|value| sign * value)
}

#[inline(always)]
pub(super) fn integer(text: &[u8], mark: DecimalMark) -> Option<i128> {
    small_integer(text).map(i128::from).or_else(|| plain(text, mark)?.parse().ok())
}

#[inline]
pub(super) fn float<F: lexical_core::FromLexical>(text: &[u8], mark: DecimalMark) -> Option<F> {
    let direct = if mark == DecimalMark::Point { lexical_core::parse(text).ok() } else { None };
    direct.or_else(|| lexical_core::parse(plain(text, mark)?.as_bytes()).ok())
}

/// The number as a program writes it.
#[cold]
pub(super) fn plain(text: &[u8], mark: DecimalMark) -> Option<String> {
    let sign = (scan(text, mark)?.negative && text[0] != b'-').then_some('-');
    let rest = text.iter().filter_map(|&byte| match byte {
        _ if byte == mark.bytes().0 => Some('.'),
        _ => (byte.is_ascii_alphanumeric() || byte == b'-').then_some(byte.into()),
    });
    Some(sign.into_iter().chain(rest).collect())
}

/// Whether it is a number but for a currency, a percent sign, or an accountant's way of writing a minus.
pub(super) fn is_adorned(text: &[u8]) -> bool {
    let core = str::from_utf8(text).unwrap_or_default().trim_matches(|c| "$€£¥%()- \u{a0}".contains(c));
    [DecimalMark::Point, DecimalMark::Comma].into_iter().any(|mark| scan(core.as_bytes(), mark).is_some())
}
