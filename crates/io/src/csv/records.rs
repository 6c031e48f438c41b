//! Splits CSV into cells. Arrow's reader would take `""` for NULL, and the rest of a cut file for one quoted value.

use std::iter::StepBy;
use std::slice::Iter;

use memchr::memchr2;

use crate::lines::{Flaw, Window};
use crate::values::Cell;

#[derive(Clone, Copy, Debug)]
pub(super) struct Syntax {
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// Within quotes. A doubled quote is always understood.
    pub escape: Option<u8>,
    /// Starts a line that is no record.
    pub comment: Option<u8>,
}

/// Where a cell stands in its window.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    start: u32,
    end: u32,
    quoted: bool,
}

/// Some cells of a window, each with the byte at which it starts.
pub(crate) struct Cells<'a> {
    text: &'a [u8],
    spans: StepBy<Iter<'a, Span>>,
}

impl<'a> Iterator for Cells<'a> {
    type Item = (Cell<'a>, usize);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.spans.next().map(|span| (span.cell(self.text), span.start as usize))
    }
}

impl Span {
    #[inline]
    pub fn cell(self, text: &[u8]) -> Cell<'_> {
        Cell { bytes: &text[self.start as usize..self.end as usize], quoted: self.quoted }
    }
}

/// Reads a window's records. Escapes are undone in place, so a cell is always a slice of the window.
pub(super) struct Records {
    syntax: Syntax,
    pub text: Vec<u8>,
    is_last: bool,
    /// Of the records that were read and not cleared.
    pub spans: Vec<Span>,
    /// Where the last record that was read starts, and where the next one does.
    pub start: usize,
    pub end: usize,
    /// A bit for each delimiter, quote and line break still to come among the 64 bytes from `block`.
    marks: u64,
    block: usize,
}

impl Records {
    pub fn new(window: Window, syntax: Syntax) -> Self {
        let Window { bytes: text, is_last, .. } = window;
        let mut records = Self { syntax, text, is_last, spans: vec![], start: 0, end: 0, marks: 0, block: 0 };
        records.mark_block(0);
        records
    }

    /// Every `step`th cell from the `first` on.
    pub fn cells(&self, first: usize, step: usize) -> Cells<'_> {
        Cells { text: &self.text, spans: self.spans.get(first..).unwrap_or_default().iter().step_by(step) }
    }

    /// Adds the spans of the next record. False if no whole record is left. A blank line has one blank cell.
    #[inline]
    pub fn read(&mut self) -> Result<bool, Flaw> {
        while self.syntax.comment.is_some() && self.text.get(self.end) == self.syntax.comment.as_ref() {
            let length = memchr2(b'\n', b'\r', &self.text[self.end..]).unwrap_or(self.text.len() - self.end);
            self.end_line(self.end + length);
        }
        if self.end == self.text.len() {
            return Ok(false);
        }
        let (first, mut start) = (self.spans.len(), self.end);
        self.start = start;
        loop {
            let mut end = self.next_mark();
            let mut span = Span { start: start as u32, end: end as u32, quoted: false };
            if self.text.get(end) == Some(&self.syntax.delimiter) {
                self.spans.push(span);
                start = end + 1;
                continue;
            }
            if self.is_quote(end) {
                let Some(cell) = self.cell_with_quote(start, end)? else {
                    self.spans.truncate(first);
                    self.text.truncate(self.start);
                    return Ok(false);
                };
                (span, end) = cell;
            }
            self.spans.push(span);
            if self.text.get(end) != Some(&self.syntax.delimiter) {
                self.end_line(end);
                return Ok(true);
            }
            start = end + 1;
        }
    }

    #[inline]
    fn end_line(&mut self, at: usize) {
        let length = if self.text[at..].starts_with(b"\r\n") { 2 } else { 1 };
        self.end = self.text.len().min(at + length);
        self.skip_to(self.end);
    }

    fn is_quote(&self, at: usize) -> bool {
        self.syntax.quote.is_some() && self.text.get(at) == self.syntax.quote.as_ref()
    }

    /// The cell from `start` that has a quote at `open`, and where it ends; nothing if that is beyond the window.
    fn cell_with_quote(&mut self, start: usize, open: usize) -> Result<Option<(Span, usize)>, Flaw> {
        // In the middle of a value, a quote stands for inches or the like.
        if !self.text[start..open].trim_ascii().is_empty() {
            let mut end = open;
            while self.is_quote(end) {
                end = self.next_mark();
            }
            return Ok(Some((Span { start: start as u32, end: end as u32, quoted: false }, end)));
        }
        let Some((length, after)) = self.unquote(open) else {
            let help = "the file may be cut short; if its quotes are plain text, use read_csv(path, quote = '')";
            let unclosed = Flaw::new(open, " opens a quote that is never closed").with_help(help);
            return if self.is_last { Err(unclosed) } else { Ok(None) };
        };
        self.skip_to(after);
        let end = self.next_mark();
        if self.is_quote(end) || !self.text[after..end].trim_ascii().is_empty() {
            let help =
                r#"read_csv takes the delimiter as `delim`, escape = '\' where \" is a quote, and quote = '' for none"#;
            return Err(Flaw::new(after, " has more text after a closing quote").with_help(help));
        }
        Ok(Some((Span { start: open as u32 + 1, end: (open + 1 + length) as u32, quoted: true }, end)))
    }

    /// Undoes the escapes after the quote at `open`. Gives the value's length, and the byte after its closing quote.
    fn unquote(&mut self, open: usize) -> Option<(usize, usize)> {
        let quote = self.text[open];
        let escape = self.syntax.escape.unwrap_or(quote);
        let (mut from, mut to) = (open + 1, open + 1);
        loop {
            let found = from + memchr2(quote, escape, &self.text[from..])?;
            if to != from {
                self.text.copy_within(from..found, to);
            }
            to += found - from;
            let (mark, next) = (self.text[found], self.text.get(found + 1).copied());
            (self.text[to], from) = match next {
                Some(next) if next == quote || (mark == escape && next == escape) => (next, found + 2),
                _ if mark == quote => return Some((to - open - 1, found + 1)),
                _ => (mark, found + 1),
            };
            to += 1;
        }
    }

    /// The next delimiter, quote or line break, or the end of the window.
    #[inline]
    fn next_mark(&mut self) -> usize {
        while self.marks == 0 {
            if self.block + 64 >= self.text.len() {
                return self.text.len();
            }
            self.mark_block(self.block + 64);
        }
        let at = self.block + self.marks.trailing_zeros() as usize;
        self.marks &= self.marks - 1;
        at
    }

    #[inline]
    fn skip_to(&mut self, at: usize) {
        match at - self.block {
            passed @ ..64 => self.marks &= u64::MAX << passed,
            _ => self.mark_block(at),
        }
    }

    /// Finding marks without a branch for each byte is what makes short cells quick. The compiler vectorises this.
    fn mark_block(&mut self, start: usize) {
        let (rest, mut padded) = (&self.text[start..], [0; 64]);
        let bytes = rest.first_chunk::<64>().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let (delimiter, quote) = (self.syntax.delimiter, self.syntax.quote.unwrap_or(b'\n'));
        let mut flags = [0_u8; 64];
        for (flag, &byte) in flags.iter_mut().zip(bytes) {
            *flag = u8::from((byte == delimiter) | (byte == quote) | (byte == b'\n') | (byte == b'\r'));
        }
        // The product gathers the lowest bits of eight bytes in its highest byte.
        let gather = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        self.marks = flags.as_chunks().0.iter().rev().fold(0, |marks, flags| marks << 8 | gather(flags));
        self.block = start;
    }
}
