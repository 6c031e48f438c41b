//! What the command prints: results on standard output, and all else on standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use console::{Term, style};
use segfuse::internal::{Printable, Screen, printable, type_name};
use segfuse::output::TextFormat;
use segfuse::{Backend, ErrorKind, Outcome, Profile};

use crate::Result;
use crate::watch::Watch;

const DEFAULT_MAX_ROWS: usize = 40;

pub struct Printer {
    pub format: TextFormat,
    /// Of a table on a terminal.
    pub max_rows: usize,
}

impl Printer {
    pub fn new(format: TextFormat) -> Self {
        Self { format, max_rows: DEFAULT_MAX_ROWS }
    }

    pub fn print(&self, outcome: &Outcome, watch: &Watch) -> Result<()> {
        let (schema, batches, terminal) = (outcome.batches()[0].schema(), outcome.batches(), Term::stdout());
        let mut out = BufWriter::new(Interruptible { out: Printable::standard_output(), watch });
        let written = match (self.format, outcome.explanation()) {
            (TextFormat::Table, Some(plan)) => writeln!(out, "{}", plan.trim_end()),
            // Colours pass by the filter, and the table escapes its own cells.
            (TextFormat::Table, None) if terminal.is_term() => {
                let (width, in_colour) = (terminal.size().1.into(), console::colors_enabled());
                let mut out = BufWriter::new(Interruptible { out: io::stdout(), watch });
                let screen = Screen { width, rows: self.max_rows, in_colour };
                screen.write(&mut out, &schema, batches, type_name).and_then(|()| out.flush())
            }
            (format, _) => format.write(&mut out, &schema, batches),
        };
        match written.and_then(|()| out.flush()) {
            Err(_) if watch.is_interrupted() => {
                Err(segfuse::Error::new(ErrorKind::Cancelled, "printing was cancelled").into())
            }
            written => printed(written),
        }
    }
}

struct Interruptible<'a, W> {
    out: W,
    watch: &'a Watch,
}

impl<W: Write> Write for Interruptible<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.watch.is_interrupted() { Err(io::Error::other("interrupted")) } else { self.out.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

pub fn text(text: &str) -> Result<()> {
    printed(io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()))
}

fn printed(written: io::Result<()>) -> Result<()> {
    match written {
        // A reader such as `head` that has seen enough is no failure.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot print the result: {cause}").into())
        }
        _ => Ok(()),
    }
}

pub fn error(error: &dyn Display) {
    let help = format!("\n{}", style("help:").for_stderr().cyan().bold());
    let lines: Vec<_> = error.to_string().split('\n').map(printable).collect();
    remark(format_args!(
        "{} {}",
        style("error:").for_stderr().red().bold(),
        lines.join("\n").replace("\nhelp:", &help)
    ));
}

pub fn warning(warning: &str) {
    remark(format_args!("{} {}", style("warning:").for_stderr().yellow().bold(), printable(warning)));
}

pub fn timing(profile: &Profile) {
    let time = match profile.total_time().as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds => format!("{:.1} ms", seconds * 1e3),
    };
    let place = if profile.stages().iter().any(|stage| stage.backend() == Backend::Gpu) { " on the gpu" } else { "" };
    remark(style(format_args!("{time}{place}")).for_stderr().dim());
}

/// If standard error is closed, there is nobody left to tell.
fn remark(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}
