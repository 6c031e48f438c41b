//! The `segfuse` command, as a library so that the test binary can play it.
//!
//! Internal to segfuse: any release may change this crate.

mod arguments;
mod doctor;
mod print;
mod profile;
mod runner;
mod shell;
mod watch;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};
use std::{fs, panic};

use segfuse::ErrorKind;
use segfuse::output::OutputFile;

use crate::arguments::{Arguments, Script, Tool};
pub use crate::profile::profile_json;
use crate::runner::Runner;

type Failure = Box<dyn std::error::Error>;
type Result<T> = std::result::Result<T, Failure>;

/// What a shell reports for a process that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// Runs the command with this process's arguments.
pub fn main() -> ExitCode {
    // A decoder's panic on a damaged file becomes an ordinary error, so a panic is shown only if it gets further.
    panic::set_hook(Box::new(|info| *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = info.to_string()));
    let outcome = without_panic(run).inspect_err(|failure| print::error(failure));
    segfuse::internal::await_compilations();
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    match failure.downcast_ref::<segfuse::Error>().map(segfuse::Error::kind) {
        Some(ErrorKind::Cancelled) => INTERRUPTED.into(),
        _ => ExitCode::FAILURE,
    }
}

fn without_panic(work: impl FnOnce() -> Result<()>) -> Result<()> {
    panic::catch_unwind(panic::AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(format!("internal error: {}", LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner)).into())
    })
}

fn run() -> Result<()> {
    let (arguments, scripts) = Arguments::with_scripts();
    match arguments.tool {
        Some(Tool::Doctor) => return print::text(&doctor::report()),
        Some(Tool::Completions { shell }) => return print::text(&Arguments::completions(shell)),
        None => {}
    }
    if scripts.is_empty() && io::stdin().is_terminal() {
        if arguments.output.is_some() {
            Arguments::reject("-o needs -c SQL or -f FILE; in the shell, COPY (query) TO 'file' writes a file");
        }
        let mut runner = Runner::new(&arguments)?;
        return shell::run(&mut runner).and_then(|()| runner.finish());
    }
    let output = match arguments.output.as_ref().map(OutputFile::create).transpose() {
        Err(error) if error.kind() == ErrorKind::Invalid => Arguments::reject(error),
        output => output?,
    };
    let scripts = read_scripts(scripts)?;
    watch::catch_interrupts(end_at_once);
    let mut runner = Runner::new(&arguments)?;
    runner.run(&scripts, output).and_then(|()| runner.finish())
}

/// With no exit handlers, which would wait for a compilation.
#[allow(unsafe_code)]
fn end_at_once() {
    // SAFETY: nothing runs after it.
    unsafe { libc::_exit(INTERRUPTED.into()) }
}

fn read_scripts(scripts: Vec<Script>) -> Result<Vec<String>> {
    if scripts.is_empty() {
        return match io::read_to_string(io::stdin()).map_err(|cause| format!("cannot read standard input: {cause}"))? {
            text if text.trim().is_empty() => Arguments::reject("no SQL to run: give -c SQL or -f FILE"),
            text => Ok(vec![text]),
        };
    }
    let read = |script| match script {
        Script::Text(text) => Ok(text),
        Script::File(path) => {
            Ok(fs::read_to_string(&path).map_err(|cause| format!("cannot read `{}`: {cause}", path.display()))?)
        }
    };
    scripts.into_iter().map(read).collect()
}
