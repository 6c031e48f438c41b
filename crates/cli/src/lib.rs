//! The `segfuse` command, as a library so that the test binary can play it.
//!
//! Internal to segfuse: any release may change this crate.

mod arguments;
mod profile;

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::panic;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use segfuse::output::{OutputFile, TextFormat};
use segfuse::{ErrorKind, Outcome, Session};

use crate::arguments::{Arguments, Script};
pub use crate::profile::profile_json;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs the command with this process's arguments.
pub fn main() -> ExitCode {
    // A decoder's panic on a damaged file becomes an ordinary error, so a panic is shown only if it gets this far.
    static LAST_PANIC: Mutex<String> = Mutex::new(String::new());
    let last_panic = || LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner);
    panic::set_hook(Box::new(move |info| *last_panic() = info.to_string()));
    match panic::catch_unwind(run).unwrap_or_else(|_| Err(format!("internal error: {}", last_panic()).into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let (arguments, scripts) = Arguments::with_scripts();
    let output = match arguments.output.as_ref().map(OutputFile::create).transpose() {
        Err(error) if error.kind() == ErrorKind::Invalid => Arguments::reject(error),
        output => output?,
    };
    let scripts = read_scripts(scripts)?;
    let session = open_session(&arguments)?;
    let mut profile = arguments.profile.as_deref().map(ProfileFile::create).transpose()?;

    // With an output file, a result waits here until it is known whether it is the last.
    let mut held = None;
    for outcome in scripts.iter().flat_map(|script| session.run(script)) {
        let outcome = outcome?;
        profile.iter_mut().try_for_each(|profile| profile.append(&outcome))?;
        if !outcome.batches().is_empty() {
            let ready = if output.is_some() { held.replace(outcome) } else { Some(outcome) };
            ready.iter().try_for_each(|outcome| print(outcome, arguments.format.into()))?;
        }
    }
    if let Some(output) = output {
        let last = held.ok_or("no statement gave a result for the output file")?;
        output.write(&last.batches()[0].schema(), last.batches())?;
    }
    Ok(())
}

fn read_scripts(scripts: Vec<Script>) -> Result<Vec<String>> {
    let without_mark = |text: String| text.trim_start_matches('\u{feff}').to_owned();
    if scripts.is_empty() {
        let piped = (!io::stdin().is_terminal()).then(|| io::read_to_string(io::stdin())).transpose();
        return match piped.map_err(|cause| format!("cannot read standard input: {cause}"))? {
            Some(text) if !text.trim().is_empty() => Ok(vec![without_mark(text)]),
            _ => Arguments::reject("no SQL to run: give -c SQL or -f FILE"),
        };
    }
    let read = |script| match script {
        Script::Text(text) => Ok(text),
        Script::File(path) => fs::read_to_string(&path).map(without_mark).map_err(cannot("read", &path)),
    };
    scripts.into_iter().map(read).collect()
}

fn open_session(arguments: &Arguments) -> Result<Session> {
    let mut builder = Session::builder().backend(arguments.backend.into());
    if let Some(threads) = arguments.threads {
        builder = builder.threads(threads.get().into());
    }
    if arguments.profile.is_some() {
        builder = builder.time_stages();
    }
    let session = builder.build()?;
    arguments.table.iter().try_for_each(|(name, path)| session.register_file(name, path))?;
    Ok(session)
}

fn print(outcome: &Outcome, format: TextFormat) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = match outcome.explanation() {
        Some(text) if format == TextFormat::Table => writeln!(out, "{}", text.trim_end()),
        _ => format.write(&mut out, &outcome.batches()[0].schema(), outcome.batches()),
    };
    match written.and_then(|()| out.flush()) {
        // A reader such as `head` that has seen enough is no failure.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot print the result: {cause}").into())
        }
        _ => Ok(()),
    }
}

struct ProfileFile<'a> {
    path: &'a Path,
    file: File,
}

impl<'a> ProfileFile<'a> {
    fn create(path: &'a Path) -> Result<Self> {
        Ok(Self { path, file: File::create(path).map_err(cannot("write", path))? })
    }

    fn append(&mut self, outcome: &Outcome) -> Result<()> {
        let line = format!("{}\n", profile_json(outcome.profile()));
        self.file.write_all(line.as_bytes()).map_err(cannot("write", self.path))
    }
}

fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Box<dyn std::error::Error> {
    move |cause| format!("cannot {verb} `{}`: {cause}", path.display()).into()
}
