//! Turns records into rows of the table's width, a block at a time.

use super::records::{Cells, Records, Span};
use crate::CsvOptions;
use crate::lines::Flaw;
use crate::tuning::CSV_BLOCK_CELLS;
use crate::values::Builder;

pub(super) struct Rows<'a> {
    pub records: Records,
    pub width: usize,
    pub options: &'a CsvOptions,
    /// Whether a row of nothing but delimiters is a row of NULLs.
    pub keeps_empty: bool,
    /// How many such rows were passed over.
    pub empty: usize,
    /// A row is dropped unless each of these takes its column's cell.
    pub checks: Vec<(usize, Box<dyn Builder + 'a>)>,
}

impl Rows<'_> {
    /// Moves on to the next block, and gives its number of rows.
    pub fn next_block(&mut self) -> Result<usize, Flaw> {
        self.records.spans.clear();
        let mut first = 0;
        while first < CSV_BLOCK_CELLS && self.records.read()? {
            if self.admit(first)? {
                first += self.width;
            }
            self.records.spans.resize(first, Span::default());
        }
        Ok(first / self.width)
    }

    /// A column's cells in the block.
    pub fn column(&self, column: usize) -> Cells<'_> {
        self.records.cells(column, self.width)
    }

    /// Whether the record whose spans start at `first` is a row.
    #[inline]
    fn admit(&mut self, first: usize) -> Result<bool, Flaw> {
        let (text, spans) = (&self.records.text, &mut self.records.spans[first..]);
        let are_blank = |spans: &[Span]| spans.iter().all(|span| span.cell(text).is_blank());
        if are_blank(spans) {
            let is_row = spans.len() == self.width;
            self.empty += usize::from(is_row);
            return Ok(is_row && self.keeps_empty);
        }
        if !spans.get(self.width..).map_or(self.options.pad_short_rows, are_blank) {
            let found = spans.len();
            return if self.options.ignore_errors { Ok(false) } else { Err(self.wrong_length(found)) };
        }
        if !self.options.nulls.is_empty() || self.options.quoted_nulls.is_some() {
            for span in spans.iter_mut() {
                let cell = span.cell(text);
                let is_named = self.options.nulls.iter().any(|null| null.as_bytes() == cell.bytes.trim_ascii());
                let is_null = match self.options.quoted_nulls {
                    Some(true) => is_named || cell.bytes.is_empty(),
                    Some(false) => is_named && !cell.quoted,
                    None => is_named,
                };
                *span = if is_null { Span::default() } else { *span };
            }
        }
        let mut checks = self.checks.iter_mut();
        Ok(checks.all(|(column, check)| spans.get(*column).is_none_or(|span| check.push(span.cell(text)).is_some())))
    }

    fn wrong_length(&self, found: usize) -> Flaw {
        let values = if found == 1 { "value" } else { "values" };
        let flaw =
            Flaw::new(self.records.start, format!(" has {found} {values}, but the table has {} columns", self.width));
        flaw.with_help(match found < self.width {
            true => {
                "read_csv(path, null_padding = true) fills short rows with NULL, and ignore_errors = true drops them"
            }
            false => {
                "a value that holds the delimiter needs quotes; read_csv(path, ignore_errors = true) drops such rows"
            }
        })
    }
}
