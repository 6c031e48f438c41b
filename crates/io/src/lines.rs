//! Cuts a text file into stretches of whole records, and looks at them on every core.

use std::io::BufRead;
use std::ops::Range;

use memchr::{memchr2, memchr2_iter};
use rayon::prelude::*;
use segfuse_ir::{Context, Error};

use crate::stored::Stored;
use crate::{Cause, Fallible, complaint};

/// Enough rows to pay for a chunk, and few enough to keep every core busy.
const STRETCH_BYTES: Range<u64> = 256 << 10..4 << 20;
/// Positions within a stretch, and Arrow's offsets, have 32 bits.
const MAX_RECORD_BYTES: u64 = 1 << 30;

/// A file's text in UTF-8.
#[derive(Clone, Debug)]
pub(crate) struct Text {
    pub stored: Stored,
    /// After any byte-order mark.
    pub start: u64,
}

/// Whole records, and what was found in them.
#[derive(Debug)]
pub(crate) struct Stretch<T> {
    pub bytes: Range<u64>,
    pub found: T,
}

/// Some of the text, from the start of a line to the end of one.
pub(crate) struct Window {
    pub bytes: Vec<u8>,
    pub start: u64,
    pub is_last: bool,
}

/// Something wrong at a byte of a window. Its message continues "line N".
#[derive(Debug)]
pub(crate) struct Flaw {
    pub at: usize,
    pub error: Error,
}

impl Flaw {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, error: complaint(message) }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { error: self.error.with_help(help), ..self }
    }
}

impl Text {
    /// Passes all the text from `start` through `look`, which gives the length of the whole records that it was shown.
    ///
    /// A line break may lie within a record, which only the text before it can tell. So every stretch is looked at on
    /// the guess that a record starts there, and again if the stretch before it shows the guess to be wrong.
    pub fn survey<T: Send>(
        &self,
        start: u64,
        context: &Context,
        look: impl Fn(Window) -> Result<(usize, T), Flaw> + Sync,
    ) -> Fallible<Vec<Stretch<T>>> {
        let cuts = self.cuts(start)?;
        let look_at = |bytes: Range<u64>| -> Fallible<_> {
            context.proceed()?;
            let window = self.window(bytes, context)?;
            Ok(check_unicode(&window.bytes).and_then(|()| look(window)))
        };
        let guesses: Vec<_> = cuts.par_windows(2).map(|cut| look_at(cut[0]..cut[1])).collect();
        let (mut stretches, mut at, mut least_end) = (vec![], start, start);
        for (guess, cut) in guesses.into_iter().zip(cuts.windows(2)) {
            if cut[1] < least_end {
                continue;
            }
            let seen = if cut[0] == at { guess } else { look_at(at..cut[1]) };
            let (length, found) = seen?.map_err(|flaw| self.locate(at, flaw))?;
            let end = at + length as u64;
            stretches.extend((length > 0).then_some(Stretch { bytes: at..end, found }));
            // Doubling keeps the work linear in the length of a record.
            (at, least_end) = (end, (2 * cut[1] - end).min(self.stored.len()));
        }
        Ok(stretches)
    }

    pub fn window(&self, bytes: Range<u64>, context: &Context) -> Fallible<Window> {
        if bytes.end - bytes.start > MAX_RECORD_BYTES {
            let flaw = Flaw::new(0, " starts a row that is longer than the limit of 1 GiB");
            return Err(self.locate(bytes.start, flaw.with_help("is a quote or a bracket left open there?")));
        }
        let (start, is_last) = (bytes.start, bytes.end == self.stored.len());
        Ok(Window { bytes: self.stored.read(bytes, context)?, start, is_last })
    }

    /// The starts of lines, evenly spread, and then the end of the text.
    fn cuts(&self, start: u64) -> Fallible<Vec<u64>> {
        let len = self.stored.len();
        let step = (len / (4 * rayon::current_num_threads() as u64)).clamp(STRETCH_BYTES.start, STRETCH_BYTES.end);
        let mut cuts = vec![start];
        while let Some(&last) = cuts.last().filter(|last| **last < len) {
            cuts.push(self.next_line(last + step)?);
        }
        Ok(cuts)
    }

    /// The start of the line after the one that holds the byte `at`, or the end of the text.
    pub fn next_line(&self, mut at: u64) -> Fallible<u64> {
        let mut reader = self.stored.reader(at);
        while at < self.stored.len() {
            let bytes = reader.fill_buf()?;
            let found = memchr2(b'\n', b'\r', bytes).map(|index| (index + 1, bytes[index]));
            let passed = found.map_or(bytes.len(), |(passed, _)| passed);
            reader.consume(passed);
            at += passed as u64;
            if let Some((_, ending)) = found {
                return Ok(at + u64::from(ending == b'\r' && reader.fill_buf()?.starts_with(b"\n")));
            }
        }
        Ok(self.stored.len())
    }

    /// The flaw of a window that starts at `start`, with its line.
    pub fn locate(&self, start: u64, flaw: Flaw) -> Cause {
        match self.line_of(start + flaw.at as u64) {
            Ok(line) => flaw.error.prefixed(format_args!("line {line}")).into(),
            Err(cause) => cause,
        }
    }

    pub fn line_of(&self, at: u64) -> Fallible<u64> {
        let mut reader = std::io::Read::take(self.stored.reader(0), at);
        let (mut line, mut previous) = (1, 0);
        while let bytes @ &[.., last] = reader.fill_buf()? {
            let before = |index: usize| index.checked_sub(1).map_or(previous, |index| bytes[index]);
            let breaks = memchr2_iter(b'\n', b'\r', bytes);
            line += breaks.filter(|index| (before(*index), bytes[*index]) != (b'\r', b'\n')).count() as u64;
            let passed = bytes.len();
            reader.consume(passed);
            previous = last;
        }
        Ok(line)
    }
}

pub(crate) fn check_unicode(bytes: &[u8]) -> Result<(), Flaw> {
    let at = match str::from_utf8(bytes) {
        Ok(_) => return Ok(()),
        Err(error) => error.valid_up_to(),
    };
    let help = "name its encoding, as in read_csv(path, encoding = 'windows-1252'), which Excel uses in the West; \
        or its `compression`";
    Err(Flaw::new(at, format!(" is not UTF-8: it holds the byte 0x{:02X}", bytes[at])).with_help(help))
}

/// The start of a value, for a message.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    const SHOWN: usize = 60;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * SHOWN + 4)]);
    text.chars().take(SHOWN).chain(text.chars().nth(SHOWN).map(|_| '…')).collect()
}
