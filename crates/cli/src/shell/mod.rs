//! The interactive shell.

mod complete;
mod scan;

use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::ValueEnum;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use self::complete::Helper;
use crate::arguments::FormatName;
use crate::runner::Runner;
use crate::{Result, print, watch, without_panic};

const HISTORY_LINES: usize = 2000;
const COMMANDS: [&str; 7] = [".help", ".tables", ".mode", ".maxrows", ".timer", ".quit", ".exit"];

const HELP: &str = "\
A statement ends with a semicolon. Tab completes names and paths; Up and Ctrl-R bring back earlier statements.
Ctrl-C cancels a query or clears the line, and Ctrl-D leaves.

  FROM 'flights.csv' LIMIT 5;            look at a file, a folder or a pattern
  DESCRIBE 'flights.csv';                its columns and their types
  SUMMARIZE 'flights.csv';               statistics of each column
  CREATE TABLE t AS FROM 'flights.csv';  load it once; CREATE VIEW reads it anew each time
  EXPLAIN ANALYZE SELECT ...;            how a query runs, and what each stage costs
  COPY (SELECT ...) TO 'out.parquet';    write a result
  SET backend = 'gpu';                   also threads, memory_limit and gpu_memory_limit
  SHOW TABLES;  DROP TABLE t;

  .mode table|csv|json|ndjson            how results are printed
  .maxrows N                             how many rows a table shows
  .timer on|off                          whether each statement's time is shown
  .tables  .help  .quit
";

pub fn run(runner: &mut Runner) -> Result<()> {
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_LINES)?;
    let mut editor = Editor::<_, FileHistory>::with_config(config.history_ignore_space(true).build())?;
    let mut history = history_file();
    // There is none before the first session.
    let _ = history.as_ref().map(|path| editor.load_history(path));
    watch::catch_interrupts(|| {});
    runner.is_timed = true;
    print::text(&format!("segfuse {}. End a statement with ; and type .help for help.\n", env!("CARGO_PKG_VERSION")))?;
    loop {
        editor.set_helper(Some(Helper::new(runner.session.clone())));
        let entry = match editor.readline("segfuse> ") {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(format!("cannot read from the terminal: {error}").into()),
        };
        editor.add_history_entry(entry.trim_end())?;
        if let Some(Err(error)) = history.as_ref().map(|path| editor.append_history(path)) {
            print::warning(&format!(
                "the history cannot be kept in `{}`: {error}",
                history.take().unwrap_or_default().display()
            ));
        }
        let mut flow = ControlFlow::Continue(());
        if let Err(failure) = without_panic(|| obey(runner, entry).map(|next| flow = next)) {
            print::error(&failure);
        }
        if flow.is_break() {
            return Ok(());
        }
    }
}

fn history_file() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("SEGFUSE_HISTORY") {
        return (!path.is_empty()).then(|| path.into());
    }
    let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("segfuse");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

/// The words of an entry that is meant for the shell itself, and is not SQL.
fn command(entry: &str) -> Option<Vec<&str>> {
    let words: Vec<_> = entry.trim_end().trim_end_matches(';').split_whitespace().collect();
    (matches!(words[..], ["help" | "quit" | "exit"]) || words.first()?.starts_with(['.', '\\'])).then_some(words)
}

fn obey(runner: &mut Runner, entry: String) -> Result<ControlFlow<()>> {
    let Some(words) = command(&entry) else { return runner.run(&[entry], None).map(ControlFlow::Continue) };
    match (words[0].trim_start_matches(['.', '\\']), &words[1..]) {
        ("quit" | "exit" | "q", []) => return Ok(ControlFlow::Break(())),
        ("help" | "?", []) => print::text(HELP)?,
        ("tables", []) => runner.run(&["SHOW TABLES".into()], None)?,
        ("mode", [name]) if let Ok(format) = FormatName::from_str(name, true) => runner.printer.format = format.into(),
        ("maxrows", [rows]) if let Ok(rows) = rows.parse() => runner.printer.max_rows = rows,
        ("timer", [state @ ("on" | "off")]) => runner.is_timed = *state == "on",
        (name, _) => {
            let usage = HELP
                .lines()
                .find_map(|line| line.trim().split("  ").find(|usage| usage.starts_with(&format!(".{name} "))));
            let help = usage.map_or_else(|| ".help lists the commands".into(), |usage| format!("write {usage}"));
            return Err(format!("the shell has no command `{}`\nhelp: {help}", words.join(" ")).into());
        }
    }
    Ok(ControlFlow::Continue(()))
}
