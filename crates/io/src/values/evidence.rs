//! What all the values of a column have in common. Nothing is decided from a sample.

use super::moment::{self, Moment};
use super::{Cell, DateFormats, DateOrder, boolean, digits, is_missing, list, number, skip};
use crate::DecimalMark;
use crate::lines::excerpt;

/// The ways in which a value can be read. A column has those that all its values have.
pub(super) mod way {
    pub const POINT: u16 = 1;
    pub const COMMA: u16 = 1 << 1;
    pub const MONTH_FIRST: u16 = 1 << 2;
    pub const DAY_FIRST: u16 = 1 << 3;
    pub const YEAR_FIRST: u16 = 1 << 4;
    pub const BOOLEAN: u16 = 1 << 5;
    pub const TIME: u16 = 1 << 6;
    pub const LIST: u16 = 1 << 7;
    /// Text in quotes, within a list.
    pub const QUOTED: u16 = 1 << 8;
    pub const NUMBER: u16 = POINT | COMMA;
    pub const DATE: u16 = MONTH_FIRST | DAY_FIRST | YEAR_FIRST;
}

/// What a value can show. A column shows what any of its values does.
pub(super) mod sign {
    /// NULL in any type.
    pub const BLANK: u16 = 1;
    /// NULL in any type but text.
    pub const MISSING: u16 = 1 << 1;
    pub const FRACTION_AFTER_POINT: u16 = 1 << 2;
    pub const FRACTION_AFTER_COMMA: u16 = 1 << 3;
    pub const BEYOND_SIGNED: u16 = 1 << 4;
    pub const BEYOND_UNSIGNED: u16 = 1 << 5;
    pub const CODE: u16 = 1 << 6;
    pub const CLOCK: u16 = 1 << 7;
    pub const ZONE: u16 = 1 << 8;
    pub const NANOSECONDS: u16 = 1 << 9;
    /// It means something else when read in another way.
    pub const TWO_WAY: u16 = 1 << 10;
}

pub(super) const MARKS: [(u16, DecimalMark, u16); 2] = [
    (way::POINT, DecimalMark::Point, sign::FRACTION_AFTER_POINT),
    (way::COMMA, DecimalMark::Comma, sign::FRACTION_AFTER_COMMA),
];
pub(super) const ORDERS: [(u16, DateOrder); 3] =
    [(way::MONTH_FIRST, DateOrder::Mdy), (way::DAY_FIRST, DateOrder::Dmy), (way::YEAR_FIRST, DateOrder::Ymd)];

/// Once misfits outnumber the other values by this much, a column is plainly text.
const PLAIN_TEXT_LEAD: u64 = 16;

/// A value for a message.
#[derive(Clone, Debug)]
pub(crate) struct Example {
    pub file: usize,
    pub at: u64,
    pub text: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Evidence {
    pub(super) ways: u16,
    pub(super) signs: u16,
    /// How many values have one of those ways, and how many do not.
    pub(super) fits: u64,
    pub(super) misfits: u64,
    pub(super) first_misfit: Option<Example>,
    /// The first value that narrowed the ways, or a later one that can be read in two.
    pub(super) telling: Option<Example>,
    pub(super) items: Option<Box<Evidence>>,
    depth: usize,
}

impl Evidence {
    pub fn new(mark: Option<DecimalMark>, formats: &DateFormats) -> Self {
        let marks = MARKS.iter().filter(|(_, other, _)| mark.is_some_and(|mark| mark != *other)).map(|it| it.0);
        let orders = ORDERS.iter().filter(|(_, other)| formats.order.is_some_and(|it| it != *other)).map(|it| it.0);
        let ways = marks.chain(orders).fold(u16::MAX, |ways, ruled_out| ways & !ruled_out);
        Self { ways, signs: 0, fits: 0, misfits: 0, first_misfit: None, telling: None, items: None, depth: 0 }
    }

    /// What one cell shows.
    pub fn of(cell: Cell) -> Self {
        let formats = DateFormats::default();
        let mut evidence = Self::new(None, &formats);
        evidence.observe(cell, (0, 0), &formats);
        evidence
    }

    /// Takes in a cell that stands `at` some byte of the numbered `file`.
    #[inline(always)]
    pub fn observe(&mut self, cell: Cell, origin: (usize, u64), formats: &DateFormats) {
        if self.is_more_of_the_same(cell.bytes) && formats.is_empty() && (self.depth == 0 || !cell.quoted) {
            self.fits += 1;
        } else if cell.bytes.trim_ascii().is_empty() {
            self.signs |= if cell.quoted { sign::MISSING } else { sign::BLANK };
        } else if self.misfits <= self.fits + PLAIN_TEXT_LEAD {
            self.examine(cell, origin, formats);
        }
    }

    /// Whether `text` is a plain number that would show nothing new, as most values are.
    #[inline(always)]
    fn is_more_of_the_same(&self, mut text: &[u8]) -> bool {
        if self.ways & !way::NUMBER != 0 || (skip(&mut text, b"-") && self.signs & sign::BEYOND_UNSIGNED == 0) {
            return false;
        }
        let whole = digits(&mut text);
        let has_points = self.ways == way::POINT && self.signs & sign::FRACTION_AFTER_POINT != 0;
        if has_points && skip(&mut text, b".") {
            digits(&mut text);
        }
        text.is_empty() && whole.len() <= 18 && matches!(whole, [_] | [b'1'..=b'9', ..])
    }

    fn examine(&mut self, cell: Cell, (file, at): (usize, u64), formats: &DateFormats) {
        let text = cell.bytes.trim_ascii();
        // One placeholder such as `-` counts once, however many values are missing.
        if self.first_misfit.as_ref().is_some_and(|misfit| misfit.text.as_bytes() == text) {
            return;
        }
        let example = || Some(Example { file, at, text: excerpt(text) });
        match self.classify(text, cell.quoted, (file, at), formats) {
            (0, _) if is_missing(text) => self.signs |= sign::MISSING,
            (0, _) => {
                *if number::is_adorned(text) { &mut self.fits } else { &mut self.misfits } += 1;
                self.first_misfit = self.first_misfit.take().or_else(example);
            }
            (ways, signs) => {
                let is_news = ways != self.ways || signs & sign::TWO_WAY != 0;
                if is_news && self.signs & sign::TWO_WAY == 0 {
                    self.telling = example();
                }
                (self.ways, self.signs, self.fits) = (ways, self.signs | signs, self.fits + 1);
            }
        }
    }

    /// Those of the column's ways that `text` has, and its signs.
    #[inline]
    fn classify(&mut self, text: &[u8], quoted: bool, origin: (usize, u64), formats: &DateFormats) -> (u16, u16) {
        let open = self.ways;
        if quoted && self.depth > 0 {
            return (open & way::QUOTED, 0);
        }
        if !formats.is_empty()
            && let Some(moment) = formats.formatted(text)
        {
            return as_moment(moment, open);
        }
        if open & way::NUMBER != 0
            && let found @ (1.., _) = as_number(text, open)
        {
            return found;
        }
        if open & way::DATE != 0
            && let Some(moment) = moment::usual(text)
        {
            return as_moment(moment, open);
        }
        let ways = match text[0] {
            b'[' if open & way::LIST != 0 => self.observe_items(text, origin, formats).map(|()| way::LIST),
            // Without its seconds it is as likely a score, or minutes and seconds.
            b'0'..=b'9' => moment::time(text).filter(|_| text.len() >= 7).map(|_| way::TIME),
            _ => boolean(text).map(|_| way::BOOLEAN),
        };
        (ways.unwrap_or(0) & open, 0)
    }

    fn observe_items(&mut self, text: &[u8], origin: (usize, u64), formats: &DateFormats) -> Option<()> {
        let depth = Some(self.depth + 1).filter(|depth| *depth <= list::MAX_DEPTH)?;
        let items =
            self.items.get_or_insert_with(|| Self { depth, ..Self::new(Some(DecimalMark::Point), formats) }.into());
        let before = (items.misfits, items.first_misfit.is_some());
        list::for_each_item(text, |item| {
            // The empty string is a value here.
            let item = if item.quoted { Cell { bytes: b"text", ..item } } else { item };
            items.observe(item, origin, formats);
            (before == (items.misfits, items.first_misfit.is_some()) && items.misfits <= items.fits).then_some(())
        })
    }

    /// Takes in what later rows show.
    pub fn merge(&mut self, later: &Self) {
        let ways = self.ways & later.ways;
        if ways == 0 {
            self.first_misfit = self.first_misfit.take().or_else(|| later.telling.clone());
            self.misfits += later.fits;
        } else {
            if self.signs & sign::TWO_WAY == 0 && (ways != self.ways || later.signs & sign::TWO_WAY != 0) {
                self.telling = later.telling.clone();
            }
            (self.ways, self.fits) = (ways, self.fits + later.fits);
        }
        self.signs |= later.signs;
        self.misfits += later.misfits;
        self.first_misfit = self.first_misfit.take().or_else(|| later.first_misfit.clone());
        match (&mut self.items, &later.items) {
            (Some(items), Some(later)) => items.merge(later),
            (absent @ None, later) => *absent = later.clone(),
            (Some(_), None) => {}
        }
    }

    /// Whether there are values, and all are numbers, dates or the like.
    pub fn is_typed(&self) -> bool {
        self.fits > 0 && self.misfit().is_none()
    }

    /// Whether every cell is blank or `""`, or spells a missing value.
    pub fn is_empty(&self) -> bool {
        self.fits + self.misfits == 0
    }

    /// The first value that is unlike those before it, or is text.
    pub fn misfit(&self) -> Option<&Example> {
        self.first_misfit.as_ref().or_else(|| self.items.as_ref()?.misfit())
    }

    /// The value for whose sake a column is text, although half its values or more are not.
    pub fn stray(&self) -> Option<&Example> {
        self.first_misfit.as_ref().filter(|_| self.fits >= self.misfits && self.signs & sign::CODE == 0)
    }
}

#[inline]
fn as_number(text: &[u8], open: u16) -> (u16, u16) {
    let (mut ways, mut signs) = (0, 0);
    for (way, mark, fraction) in MARKS {
        let Some(number) = (open & way != 0).then(|| number::scan(text, mark)).flatten() else { continue };
        ways |= way;
        signs |= if number.is_code { sign::CODE } else { 0 } | if number.is_whole { 0 } else { fraction };
        if number.is_whole && text.len() > 18 {
            let value = number::integer(text, mark).unwrap_or(i128::MAX);
            signs |= if i64::try_from(value).is_ok() { 0 } else { sign::BEYOND_SIGNED };
            signs |= if u64::try_from(value).is_ok() { 0 } else { sign::BEYOND_UNSIGNED };
        } else if number.negative {
            signs |= sign::BEYOND_UNSIGNED;
        }
    }
    let is_two_way = ways == way::NUMBER && text.iter().any(|byte| matches!(byte, b'.' | b','));
    (ways, signs | if is_two_way { sign::TWO_WAY } else { 0 })
}

fn as_moment(moment: Moment, open: u16) -> (u16, u16) {
    let ways = ORDERS.iter().filter(|(_, order)| moment.date(*order).is_some()).fold(0, |ways, (way, _)| ways | way);
    let signs = [
        (moment.nanos.is_some(), sign::CLOCK),
        (moment.nanos.is_some_and(|nanos| nanos % 1000 != 0), sign::NANOSECONDS),
        (moment.offset.is_some(), sign::ZONE),
        (moment.is_two_way(), sign::TWO_WAY),
    ];
    (ways & open, signs.iter().filter(|(is_shown, _)| *is_shown).fold(0, |signs, (_, sign)| signs | sign))
}
