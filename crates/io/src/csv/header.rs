//! Whether a table's first row is its header, and what else stands among its rows.

use segfuse_ir::Context;

use super::top::{Record, Top};
use crate::Fallible;
use crate::lines::{Flaw, Text};
use crate::values::{Cell, Evidence};

/// Holds the last row of any table that is narrow enough to have been summed by hand.
const TAIL_BYTES: u64 = 4 << 10;
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// The first row beside those below it.
pub(super) struct Heading<'a> {
    text: &'a Text,
    top: &'a Top,
    /// A name stands above numbers, dates or the like.
    stands_out: bool,
    /// It holds such values itself, and fits in with every such column.
    is_values: bool,
    /// Above such a column it has a gap, which could be a missing value or a missing name.
    has_gap: bool,
}

impl<'a> Heading<'a> {
    /// `first` and `rest` are what each column shows in the first row, and below it.
    pub fn new(text: &'a Text, top: &'a Top, first: &[Evidence], rest: &[Evidence]) -> Self {
        let (mut stands_out, mut fits_in, mut has_gap) = (top.is_numbered_by_pandas(), false, false);
        // The names that pandas leaves out are those of the first columns.
        let unnamed = top.first.cells().take_while(|cell| cell.bytes.is_empty()).count();
        let mut below = top.second.iter().flat_map(Record::cells);
        for (position, ((first, rest), cell)) in first.iter().zip(rest).zip(top.first.cells()).enumerate() {
            let mut both = first.clone();
            both.merge(rest);
            let is_above_bare = below.next().is_some_and(|below| !below.quoted && !below.is_blank());
            let needs_quotes = cell.bytes.is_empty() || cell.bytes.iter().any(|byte| b", \"\n".contains(byte));
            let is_quoted_name = cell.quoted && !needs_quotes && is_above_bare;
            stands_out |= rest.is_typed() && (is_quoted_name || !both.is_typed());
            fits_in |= first.is_typed() && both.is_typed();
            has_gap |= rest.is_typed() && first.is_empty() && position >= unnamed;
        }
        Self { text, top, stands_out, is_values: fits_in && !stands_out, has_gap: has_gap && !fits_in && !stands_out }
    }

    /// Fails if that is unclear and was not `stated`.
    pub fn is_header(&self, stated: Option<bool>) -> Fallible<bool> {
        let (Top { first, second, syntax, .. }, text) = (self.top, self.text);
        if let Some(title) = self.top.title.as_ref().filter(|title| self.may_be_header(title)) {
            let (above, shown) = (text.line_of(first.bytes.start)? - 1, title.excerpt(syntax.delimiter));
            let message = format!(" may be a title or the header: `{shown}` has fewer values than the rows below");
            let help = format!(
                "read_csv(path, skip = {above}) passes over a title, skip = 0 keeps it, and `delim` names the delimiter"
            );
            return Err(text.locate(title.bytes.start, Flaw::new(0, message).with_help(help)));
        }
        let is_unclear = self.has_gap || (self.is_values && may_be_labels(first, second.as_ref().unwrap_or(first)));
        if stated.is_none() && is_unclear {
            let flaw = Flaw::new(0, format!(" may be the header or a row: `{}`", first.excerpt(syntax.delimiter)));
            let help = "say which: read_csv(path, header = true) or false";
            return Err(text.locate(first.bytes.start, flaw.with_help(help)));
        }
        Ok(stated.unwrap_or(!self.is_values))
    }

    /// What looks like a title may be a header that is too short, or that of one column of `a|b` or `Doe, J`.
    fn may_be_header(&self, title: &Record) -> bool {
        let Top { first, syntax, .. } = self.top;
        let is_prose = first.cells().skip(1).all(|cell| cell.bytes.starts_with(b" "));
        let may_head_one = (is_prose || b";|".contains(&syntax.delimiter)) && title.bytes.end == first.bytes.start;
        self.is_values || (!self.stands_out && (title.filled() > 1 || may_head_one))
    }

    /// Of a line that was taken for a title on its looks alone, and of a closing row of totals. Each continues
    /// "line N of the file".
    pub fn warnings(&self, context: &Context) -> Fallible<Vec<(u64, &'static str)>> {
        let Top { title, first, syntax, .. } = self.top;
        let guessed = title.as_ref().filter(|title| !self.stands_out && title.bytes.end == first.bytes.start);
        let guessed = guessed.map(|title| {
            (title.bytes.start, "is taken for a title; read_csv(path, skip = ...) says how many lines to pass over")
        });
        let totals = row_of_totals(self.text, first.bytes.end, syntax.delimiter, context)?
            .map(|at| (at, "looks like totals, but is read as any other row; a WHERE clause can leave it out"));
        Ok(guessed.into_iter().chain(totals).collect())
    }
}

impl Top {
    /// pandas numbers from 0 the columns and the rows that have no names.
    fn is_numbered_by_pandas(&self) -> bool {
        let is = |cell: Cell, number: usize| cell.bytes == number.to_string().as_bytes();
        let mut names = self.first.cells();
        names.next().is_some_and(|corner| corner.bytes.is_empty())
            && names.enumerate().all(|(number, name)| is(name, number))
            && self.second.iter().flat_map(Record::cells).next().is_some_and(|cell| is(cell, 0))
    }
}

/// Whether `row` ends in years, or counts from 0 or 1, as the header of a pivot table does and the row `below` does not.
fn may_be_labels(row: &Record, below: &Record) -> bool {
    let (labels, values) = (closing_numbers(row), closing_numbers(below));
    let counts = |numbers: &[u32]| numbers.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(1));
    let ends_in_years = |numbers: &[u32]| matches!(numbers, [.., 1800..2200, 1800..2200]);
    let is_all = labels.len() == row.filled();
    match labels[..] {
        [.., year, next] if ends_in_years(&labels) => year + 1 == next || !ends_in_years(&values),
        [0] | [0, 1] if is_all && row.cells().next().is_some_and(Cell::is_blank) => true,
        [0, 1] => is_all && values.len() < 2,
        [0 | 1, _, _, ..] => counts(&labels) && !(values.len() >= 3 && counts(&values)),
        _ => false,
    }
}

/// The whole numbers in which a record ends.
fn closing_numbers(record: &Record) -> Vec<u32> {
    let cells: Vec<_> = record.cells().filter(|cell| !cell.is_blank()).collect();
    let number = |cell: &Cell| str::from_utf8(cell.bytes).ok()?.trim().parse().ok();
    let mut numbers: Vec<_> = cells.iter().rev().map_while(number).collect();
    numbers.reverse();
    numbers
}

/// Where the last line after `start` begins, if its first value is a word such as Total.
fn row_of_totals(text: &Text, start: u64, delimiter: u8, context: &Context) -> Fallible<Option<u64>> {
    let len = text.stored.len();
    let start = start.max(len.saturating_sub(TAIL_BYTES));
    let tail = text.stored.read(start..len, context)?;
    let is_filler = |byte: &u8| byte.is_ascii_whitespace() || *byte == delimiter || b"\":".contains(byte);
    let end = tail.iter().rposition(|byte| !is_filler(byte)).map_or(0, |last| last + 1);
    let Some(before) = memchr::memrchr2(b'\n', b'\r', &tail[..end]) else { return Ok(None) };
    let line = &tail[before + 1..end];
    let line = &line[line.iter().take_while(|byte| is_filler(byte)).count()..];
    let is_totals = line.iter().position(|byte| *byte == delimiter).is_some_and(|length| {
        let label = &line[..length - line[..length].iter().rev().take_while(|byte| is_filler(byte)).count()];
        TOTALS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(label))
    });
    Ok(is_totals.then_some(start + before as u64 + 1))
}
