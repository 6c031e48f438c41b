//! Keeps data from commanding the terminal.

use std::io::{self, IsTerminal, Stdout, Write};

use segfuse_ir::{is_unprintable, printable};

/// Standard output. If that is a terminal, control characters other than tabs and line feeds are escaped.
#[derive(Debug)]
pub struct Printable {
    out: Stdout,
    is_terminal: bool,
    /// The start of a character whose end is still to be written.
    partial: Vec<u8>,
}

impl Printable {
    pub fn standard_output() -> Self {
        Self { out: io::stdout(), is_terminal: io::stdout().is_terminal(), partial: vec![] }
    }
}

impl Write for Printable {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.is_terminal {
            return self.out.write(bytes);
        }
        let all = [&std::mem::take(&mut self.partial), bytes].concat();
        let mut shown = String::with_capacity(all.len());
        for chunk in all.utf8_chunks() {
            shown.extend(self.partial.drain(..).map(|_| char::REPLACEMENT_CHARACTER));
            for c in chunk.valid().chars() {
                match is_unprintable(c) && !matches!(c, '\n' | '\t') {
                    true => shown += &printable(c.encode_utf8(&mut [0; 4])),
                    false => shown.push(c),
                }
            }
            self.partial.extend(chunk.invalid());
        }
        self.out.write_all(shown.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
