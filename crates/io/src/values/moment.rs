//! Dates, times and timestamps, in their usual spellings or in a format that the user gives.

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{Month, NaiveDate, NaiveTime, Timelike};

use super::{digits, skip};
use crate::{Fallible, complaint};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The order of month, day and year, where the date itself does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateOrder {
    Mdy,
    Dmy,
    Ymd,
}

/// A date, perhaps with a time of day.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    day: Day,
    /// Since midnight.
    pub nanos: Option<i64>,
    /// In seconds ahead of UTC.
    pub offset: Option<i32>,
}

#[derive(Clone, Copy, Debug)]
enum Day {
    Known(NaiveDate),
    /// By [`DateOrder`].
    Either([Option<NaiveDate>; 3]),
}

impl Moment {
    pub fn date(&self, order: DateOrder) -> Option<NaiveDate> {
        match self.day {
            Day::Known(date) => Some(date),
            Day::Either(dates) => dates[order as usize],
        }
    }

    /// Whether it means another day in another order.
    pub fn is_two_way(&self) -> bool {
        let Day::Either(dates) = self.day else { return false };
        dates.iter().flatten().min() != dates.iter().flatten().max()
    }

    /// Since 1970 in UTC.
    pub fn nanoseconds(&self, order: DateOrder) -> Option<i128> {
        let seconds = i64::from(self.date(order)?.to_epoch_days()) * 86_400 - i64::from(self.offset.unwrap_or(0));
        Some(i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(self.nanos.unwrap_or(0)))
    }
}

/// The formats that the user gave, which are tried before the usual spellings.
#[derive(Debug, Default)]
pub(crate) struct DateFormats {
    formats: Vec<Vec<Item<'static>>>,
    /// That of the first format.
    pub order: Option<DateOrder>,
}

impl DateFormats {
    pub fn new<'a>(formats: impl IntoIterator<Item = &'a String>) -> Fallible<Self> {
        let mut all = Self::default();
        for format in formats {
            // To chrono a bare %f counts nanoseconds.
            let spelling = format.replace(".%f", "%.f").replace(".%g", "%.f").replace(".%n", "%.f");
            let items = StrftimeItems::new(&spelling).parse_to_owned().map_err(|_| {
                complaint(format!("`{format}` is not a date format")).with_help("a format looks like '%d/%m/%Y %H:%M'")
            })?;
            all.formats.push(items);
            let first =
                format.split('%').skip(1).find_map(|rest| match rest.trim_start_matches('-').chars().next()? {
                    'm' => Some(DateOrder::Mdy),
                    'd' => Some(DateOrder::Dmy),
                    'y' => Some(DateOrder::Ymd),
                    _ => None,
                });
            all.order = all.order.or(first.filter(|_| !format.starts_with("%Y")));
        }
        Ok(all)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.formats.is_empty()
    }

    /// `text` in one of the user's formats.
    pub(super) fn formatted(&self, text: &[u8]) -> Option<Moment> {
        self.formats.iter().find_map(|items| {
            let mut parsed = Parsed::new();
            chrono::format::parse(&mut parsed, str::from_utf8(text).ok()?, items.iter()).ok()?;
            let since_midnight = |time: NaiveTime| {
                i64::from(time.num_seconds_from_midnight()) * NANOS_PER_SECOND + i64::from(time.nanosecond())
            };
            if parsed.hour_mod_12().is_some() && parsed.minute().is_none() {
                parsed.set_minute(0).ok()?;
            }
            let nanos = parsed.hour_mod_12().map(|_| parsed.to_naive_time().map(since_midnight)).transpose().ok()?;
            Some(Moment { day: Day::Known(parsed.to_naive_date().ok()?), nanos, offset: parsed.offset() })
        })
    }

    pub(super) fn moment(&self, text: &[u8]) -> Option<Moment> {
        self.formatted(text).or_else(|| usual(text))
    }
}

pub(super) fn usual(mut text: &[u8]) -> Option<Moment> {
    let day = day(&mut text)?;
    if text.is_empty() {
        return Some(Moment { day, nanos: None, offset: None });
    }
    (skip(&mut text, b"T") || skip(&mut text, b" ") || skip(&mut text, b", ")).then_some(())?;
    let nanos = Some(clock(&mut text)?);
    let offset = if text.is_empty() { None } else { Some(offset(text.trim_ascii())?) };
    Some(Moment { day, nanos, offset })
}

/// Nanoseconds since midnight.
pub(super) fn time(mut text: &[u8]) -> Option<i64> {
    clock(&mut text).filter(|_| text.is_empty())
}

/// Three numbers, or two and a month's name.
fn day(text: &mut &[u8]) -> Option<Day> {
    let first = digits(text);
    if first.is_empty() {
        let (month, day) = (month_name(text)?, gap(text).map(|()| digits(text))?);
        let year = gap(text).map(|()| digits(text)).filter(|year| year.len() == 4)?;
        return date(year, month, day).map(Day::Known);
    }
    let &[separator @ (b'-' | b'/' | b'.' | b' '), next, ..] = *text else { return None };
    if !next.is_ascii_digit() || separator == b' ' {
        let (month, last) = (gap(text).and_then(|()| month_name(text))?, gap(text).map(|()| digits(text))?);
        return if first.len() == 4 { date(first, month, last) } else { date(last, month, first) }.map(Day::Known);
    }
    let mut number = || skip(text, &[separator]).then(|| digits(text));
    let (second, third) = (number()?, number()?);
    let numeric = |year, month, day| date(year, value(month, 1..=2)?, day);
    match (first.len(), third.len()) {
        (4, _) => numeric(first, second, third).map(Day::Known),
        // Nobody writes the month first between points.
        (_, 4) if separator == b'.' => numeric(third, second, first).map(Day::Known),
        // Such as a version, 1.2.10.
        (_, 2) if separator != b'/' && first.len() + second.len() < 4 => None,
        (_, 2 | 4) => {
            let month_first = numeric(third, first, second).filter(|_| separator != b'.');
            Some(Day::Either([month_first, numeric(third, second, first), numeric(first, second, third)]))
        }
        _ => None,
    }
}

fn date(year: &[u8], month: u32, day: &[u8]) -> Option<NaiveDate> {
    // A year of two digits lies in 1969 to 2068, as in POSIX.
    let year = value(year, 4..=4).or_else(|| value(year, 2..=2).map(|year| 1969 + (year + 31) % 100))?;
    NaiveDate::from_ymd_opt(year as i32, month, value(day, 1..=2)?)
}

fn month_name(text: &mut &[u8]) -> Option<u32> {
    let name;
    (name, *text) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    let name = if name.eq_ignore_ascii_case(b"sept") { &name[..3] } else { name };
    Some(str::from_utf8(name).ok()?.parse::<Month>().ok()?.number_from_month())
}

/// What stands beside a month's name.
fn gap(text: &mut &[u8]) -> Option<()> {
    [&b", "[..], b". ", b" ", b"-", b"/"].iter().any(|gap| skip(text, gap)).then_some(())
}

fn clock(text: &mut &[u8]) -> Option<i64> {
    let mut hour = value(digits(text), 1..=2)?;
    let mut sixtieth = || skip(text, b":").then(|| value(digits(text), 2..=2).filter(|value| *value < 60));
    let (minute, second) = (sixtieth()??, sixtieth());
    let mut nanos = 0;
    if second.is_some() && skip(text, b".") {
        let fraction = digits(text);
        nanos = value(fraction, 1..=9)? * 10_u32.pow(9 - fraction.len() as u32);
    }
    if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', rest @ ..] = text.trim_ascii_start() {
        (1..=12).contains(&hour).then_some(())?;
        (hour, *text) = (hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 }, rest);
    }
    let seconds = (hour * 60 + minute) * 60 + second.unwrap_or(Some(0))?;
    (hour < 24).then_some(i64::from(seconds) * NANOS_PER_SECOND + i64::from(nanos))
}

fn offset(text: &[u8]) -> Option<i32> {
    let (sign, hours, minutes) = match *text {
        [b'Z'] | [b'U', b'T', b'C'] | [b'G', b'M', b'T'] => return Some(0),
        [sign, a, b] => (sign, [a, b], *b"00"),
        [sign, a, b, c, d] | [sign, a, b, b':', c, d] => (sign, [a, b], [c, d]),
        _ => return None,
    };
    let number = |text: [u8; 2], limit| value(digits(&mut &text[..]), 2..=2).filter(|value| *value < limit);
    let seconds = (number(hours, 24)? * 60 + number(minutes, 60)?) as i32 * 60;
    [(b'+', seconds), (b'-', -seconds)].into_iter().find(|(mark, _)| *mark == sign).map(|(_, seconds)| seconds)
}

/// The value of `digits`, if they are as many as they should be.
#[inline]
fn value(digits: &[u8], lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
    lengths.contains(&digits.len()).then(|| digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0')))
}
