//! The top of a CSV file: its delimiter, any title, and the table's first row.

use std::ops::Range;
use std::path::Path;

use csv_nose::{SampleSize, Sniffer};
use segfuse_ir::Context;

use super::records::{Records, Syntax};
use crate::format::has_tabs;
use crate::lines::{Flaw, Text, check_unicode, excerpt};
use crate::values::{Cell, Evidence};
use crate::{CsvOptions, Fallible};

const SAMPLE_BYTES: u64 = 16 << 10;
const SAMPLE_RECORDS: usize = 200;
/// The sniffer has no setting for its candidates, and would split a lone column of names at their spaces.
const NEVER_DELIMITERS: &[u8] = b"^~#&/'";

/// A record near the top.
#[derive(Debug)]
pub(super) struct Record {
    pub bytes: Range<u64>,
    cells: Vec<(Vec<u8>, bool)>,
}

#[derive(Debug)]
pub(super) struct Top {
    pub syntax: Syntax,
    /// The header, or the first row of values.
    pub first: Record,
    /// The next record that is not blank.
    pub second: Option<Record>,
    /// Of the lines above that, other than comments, the one with the most cells.
    pub title: Option<Record>,
}

impl Record {
    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        self.cells.iter().map(|(bytes, quoted)| Cell { bytes, quoted: *quoted })
    }

    pub fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.bytes.trim_ascii().is_empty()).count()
    }

    pub fn excerpt(&self, delimiter: u8) -> String {
        excerpt(&self.cells().map(|cell| cell.bytes).collect::<Vec<_>>().join(&delimiter))
    }

    /// Whether none of its cells is a number, a date or the like.
    fn is_words(&self) -> bool {
        !self.cells().any(|cell| Evidence::of(cell).is_typed())
    }

    /// Whether all its cells are text.
    fn is_names(&self) -> bool {
        self.cells().all(|cell| Evidence::of(cell).misfit().is_some())
    }

    fn is_comment(&self) -> bool {
        !self.cells[0].1 && self.cells[0].0.starts_with(b"#")
    }

    fn holds_bare(&self, byte: u8) -> bool {
        self.cells().any(|cell| !cell.quoted && cell.bytes.trim_ascii().contains(&byte))
    }
}

impl Top {
    pub fn find(path: &Path, text: &Text, options: &CsvOptions, context: &Context) -> Fallible<Self> {
        let mut start = text.start;
        for _ in (0..options.skip.unwrap_or(0) as u64).take_while(|line| *line < text.stored.len()) {
            start = text.next_line(start)?;
        }
        // Excel's own way of naming the delimiter.
        let hint = match text.stored.read(start..text.stored.len().min(start + 6), context)?[..] {
            [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n'] => Some(delimiter),
            _ => None,
        };
        if hint.is_some() {
            start = text.next_line(start)?;
        }
        let known = options.delimiter.or(hint).or(has_tabs(path).then_some(b'\t'));
        let (syntax, mut records) = sample(text, start, known, options, context)?;
        if options.skip.is_none() && options.header != Some(false) {
            records.drain(..comments_length(&records));
        }
        let width = usual_width(&records);
        // In a file of one column and no header, a blank line is a value.
        let keeps_blank = width <= 1 && options.header == Some(false);
        let blank = records.iter().position(|record| keeps_blank || record.filled() > 0).ok_or("the file is empty")?;
        records.drain(..blank);
        let may_skip = options.skip.is_none() && options.header != Some(false) && width > 1;
        let mut table = records.split_off(if may_skip { title_length(&records, width) } else { 0 });
        if let Some(flaw) = rival_delimiter(&table, syntax.delimiter).filter(|_| options.delimiter.is_none()) {
            return Err(text.locate(table[0].bytes.start, flaw));
        }
        let titles = records.into_iter().filter(|record| record.filled() > 0 && !record.is_comment());
        let (first, second) = (table.remove(0), table.into_iter().find(|record| record.filled() > 0));
        Ok(Self { syntax, first, second, title: titles.max_by_key(Record::filled) })
    }
}

/// The first records from `start`: at least three that are not blank, if there are as many.
fn sample(
    text: &Text,
    start: u64,
    delimiter: Option<u8>,
    options: &CsvOptions,
    context: &Context,
) -> Fallible<(Syntax, Vec<Record>)> {
    let (mut length, CsvOptions { quote, escape, comment, .. }) = (SAMPLE_BYTES, options);
    loop {
        let window = text.window(start..text.next_line(start + length)?, context)?;
        check_text(&window.bytes).map_err(|flaw| text.locate(start, flaw))?;
        let (is_last, delimiter) = (window.is_last, delimiter.unwrap_or_else(|| sniff(&window.bytes)));
        let syntax = Syntax { delimiter, quote: quote.unwrap_or(Some(b'"')), escape: *escape, comment: *comment };
        length = 2 * window.bytes.len() as u64;
        let (mut records, mut sample, mut filled) = (Records::new(window, syntax), vec![], 0);
        while filled < SAMPLE_RECORDS && records.read().map_err(|flaw| text.locate(start, flaw))? {
            let cells = records.cells(0, 1).map(|(cell, _)| (cell.bytes.to_vec(), cell.quoted)).collect();
            let record = Record { bytes: start + records.start as u64..start + records.end as u64, cells };
            filled += usize::from(record.filled() > 0);
            sample.push(record);
            records.spans.clear();
        }
        if is_last || filled > 2 {
            return Ok((syntax, sample));
        }
    }
}

fn check_text(sample: &[u8]) -> Result<(), Flaw> {
    check_unicode(sample)?;
    match sample.iter().take_while(|byte| **byte != b'\n').position(|byte| *byte == 0) {
        Some(at) => {
            let help = "if the file is UTF-16 with no byte-order mark, use read_csv(path, encoding = 'utf-16')";
            Err(Flaw::new(at, " holds a zero byte").with_help(help))
        }
        None => Ok(()),
    }
}

fn sniff(sample: &[u8]) -> u8 {
    let masked = sample.iter().take(4 * SAMPLE_BYTES as usize).filter(|byte| **byte != b' ');
    let masked = masked.map(|&byte| if NEVER_DELIMITERS.contains(&byte) || !byte.is_ascii() { b'_' } else { byte });
    let sniffed =
        Sniffer::new().sample_size(SampleSize::Records(SAMPLE_RECORDS)).sniff_bytes(&masked.collect::<Vec<_>>());
    sniffed.map_or(b',', |found| found.dialect.delimiter)
}

/// Refuses a table in which every row, the first too, could as well be split at something else.
fn rival_delimiter(table: &[Record], delimiter: u8) -> Option<Flaw> {
    // Between other delimiters, commas are common in names and numbers alike.
    let rivals = if table[0].cells.len() == 1 { &b",;\t|"[..] } else { b";\t|" };
    let rows = table.iter().filter(|record| record.filled() > 0);
    let rival =
        rivals.iter().find(|rival| table[0].holds_bare(**rival) && rows.clone().all(|row| row.holds_bare(**rival)))?;
    let (chosen, rival) = (delimiter.escape_ascii(), rival.escape_ascii());
    let flaw = Flaw::new(0, format!(" may be split at '{chosen}' or at '{rival}': `{}`", table[0].excerpt(delimiter)));
    Some(flaw.with_help(format!("say which: read_csv(path, delim = '{rival}') or '{chosen}'")))
}

/// The number of cells that most records have. Of two that are as common, the later one's.
fn usual_width(records: &[Record]) -> usize {
    let widths: Vec<_> = records.iter().filter(|record| record.filled() > 0).map(|record| record.cells.len()).collect();
    let count = |width: &usize| widths.iter().filter(|other| *other == width).count();
    widths.iter().copied().max_by_key(count).unwrap_or(0)
}

/// How many comments stand above a header. A header or a row may itself start with `#`.
fn comments_length(records: &[Record]) -> usize {
    let comments = records.iter().take_while(|record| record.is_comment() || record.filled() == 0).count();
    let [names, rows @ ..] = &records[comments..] else { return 0 };
    let is_header = names.cells.len() > 1 && names.is_names() && rows.first().is_some_and(|row| !row.is_words());
    let is_rival = |it: &Record| it.cells.len() == names.cells.len() && !it.cells[0].0.contains(&b' ');
    if is_header && !records[..comments].last().is_some_and(is_rival) { comments } else { 0 }
}

/// How many records stand above a table of this width.
fn title_length(records: &[Record], width: usize) -> usize {
    // A blank line, names and then values leave no doubt, below words or below lines that do not fill the table.
    let is_start =
        |it: &[Record]| it[0].filled() == 0 && it[1].cells.len() == width && it[1].is_names() && !it[2].is_words();
    if let Some(blank) = records.windows(3).position(is_start)
        && let above = &records[..blank]
        && (above.iter().all(Record::is_words) || above.iter().all(|record| record.filled() < width))
    {
        return blank + 1;
    }
    let Some(wide) = records.iter().position(|it| it.cells.len() >= width && it.filled() > 1) else { return 0 };
    let is_title = |record: &&Record| match record.filled() {
        0 => true,
        // Rows may end in a delimiter that the header lacks.
        filled if record.cells.len() < width => {
            filled == 1 || records.iter().any(|row| row.filled() > record.cells.len())
        }
        // A spreadsheet pads a title to the table's width, and pandas gives its index no name.
        _ if !record.is_words() && !records[wide].is_names() => false,
        _ if record.cells().last().is_some_and(|cell| !cell.bytes.is_empty()) => width > 2 && records[wide].is_words(),
        _ => width > 2 || records[wide].is_words(),
    };
    records[..wide].iter().take_while(is_title).count()
}
