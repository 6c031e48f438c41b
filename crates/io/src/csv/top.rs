//! The top of a CSV file: its delimiter, any title, and the table's first row.

use std::ops::Range;
use std::path::Path;

use csv_nose::{SampleSize, Sniffer};
use segfuse_ir::Context;

use super::records::{Records, Syntax};
use crate::format::has_tabs;
use crate::lines::{Flaw, Text, check_unicode};
use crate::values::{Cell, DateFormats, Evidence};
use crate::{CsvOptions, Fallible};

const SAMPLE_BYTES: u64 = 16 << 10;
const SAMPLE_RECORDS: usize = 200;
/// The sniffer has no setting for its candidates, and would split a lone column of names at their spaces.
const NEVER_DELIMITERS: &[u8] = b" ^~#&/'";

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

    fn is_comment(&self) -> bool {
        self.cells[0].0.starts_with(b"#")
    }

    /// Whether none of its cells is a number, a date or the like.
    fn is_words(&self) -> bool {
        let formats = DateFormats::default();
        self.cells().all(|cell| {
            let mut evidence = Evidence::new(None, &formats);
            evidence.observe(cell, (0, 0), &formats);
            !evidence.is_typed()
        })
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
        let mut length = SAMPLE_BYTES;
        loop {
            let window = text.window(start..text.next_line(start + length)?, context)?;
            check_text(&window.bytes).map_err(|flaw| text.locate(start, flaw))?;
            let (is_last, sampled) = (window.is_last, window.bytes.len() as u64);
            let delimiter = known.unwrap_or_else(|| sniff(&window.bytes));
            let CsvOptions { quote, escape, comment, .. } = *options;
            let syntax = Syntax { delimiter, quote: quote.unwrap_or(Some(b'"')), escape, comment };
            let records = sample(Records::new(window, syntax), start).map_err(|flaw| text.locate(start, flaw))?;
            if is_last || records.iter().filter(|record| record.filled() > 0).count() > 2 {
                return Self::among(records, syntax, options);
            }
            length = 2 * sampled;
        }
    }

    fn among(mut records: Vec<Record>, syntax: Syntax, options: &CsvOptions) -> Fallible<Self> {
        let width = usual_width(&records);
        // In a file of one column and no header, a blank line is a value.
        let keeps_blank = width <= 1 && options.header == Some(false);
        let start = records.iter().position(|record| keeps_blank || record.filled() > 0).ok_or("the file is empty")?;
        records.drain(..start);
        let may_skip = options.skip.is_none() && options.header != Some(false) && width > 1;
        let is_wide = |record: &Record| record.cells.len() >= width && record.filled() > 1;
        let wide = records.iter().position(is_wide).filter(|_| may_skip);
        let is_title = |record: &Record, wide: &Record| match record.filled() {
            0 => true,
            // Rows may end in a delimiter that the header lacks.
            filled if record.cells.len() < width => {
                filled == 1 || records.iter().any(|row| row.filled() > record.cells.len())
            }
            // A spreadsheet pads a title to the table's width, and pandas gives its index no name.
            _ => record.is_words() && (width > 2 || (wide.is_words() && !record.cells[0].0.is_empty())),
        };
        let above = wide.map_or(0, |wide| records[..wide].iter().take_while(|it| is_title(it, &records[wide])).count());
        let first = records.remove(above);
        let titles = records.into_iter().take(above).filter(|record| record.filled() > 0 && !record.is_comment());
        Ok(Self { syntax, first, title: titles.max_by_key(Record::filled) })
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

fn sample(mut records: Records, start: u64) -> Result<Vec<Record>, Flaw> {
    let (mut sample, mut filled) = (vec![], 0);
    while filled < SAMPLE_RECORDS && records.read()? {
        let cells = records.cells(0, 1).map(|(cell, _)| (cell.bytes.to_vec(), cell.quoted)).collect();
        let record = Record { bytes: start + records.start as u64..start + records.end as u64, cells };
        filled += usize::from(record.filled() > 0);
        sample.push(record);
        records.spans.clear();
    }
    Ok(sample)
}

/// The number of cells that most records have. Of two that are as common, the later one's.
fn usual_width(records: &[Record]) -> usize {
    let widths: Vec<_> = records.iter().filter(|record| record.filled() > 0).map(|record| record.cells.len()).collect();
    let count = |width: &usize| widths.iter().filter(|other| *other == width).count();
    widths.iter().copied().max_by_key(count).unwrap_or(0)
}
