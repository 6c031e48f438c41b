//! The command line.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, ValueHint};
use clap_complete::Shell;
use segfuse::Backend;
use segfuse::internal::parse_size;
use segfuse::output::TextFormat;

const EXAMPLES: &str = r#"Examples:
  segfuse                              # a shell; .help there says more
  segfuse -c "SUMMARIZE 'flights.csv'"
  segfuse -c "SELECT origin, median(arr_delay) FROM 'flights.parquet' GROUP BY origin"
  segfuse -c "FROM 'logs/*.jsonl.gz'" -o logs.parquet
  segfuse --table t=traces.arrow -c "SELECT list_median(xs) FROM t" --format csv
  cat sales.csv | segfuse -c "SELECT quantile_cont(price, 0.9) FROM read_csv('-')"
  segfuse --backend gpu -c "EXPLAIN ANALYZE SELECT sum(list_median(xs)) FROM 'traces.arrow'"
  segfuse -c "EXPLAIN (FORMAT graphviz) SELECT mad(x) FROM 't.csv'" | dot -Tsvg > plan.svg

Exit status: 0 on success, 1 for a failed statement, 2 for wrong usage, 130 after Ctrl-C."#;

/// Runs SQL over Parquet, Arrow, CSV and JSON files, on a CUDA GPU or the CPU.
///
/// Statements run in order, in one session. With neither -c nor -f they come from standard input, which on a terminal
/// is a shell.
#[derive(Parser)]
#[command(name = "segfuse", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub tool: Option<Tool>,
    /// Statements to run; may be repeated
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    command: Vec<String>,
    /// A file of statements to run; may be repeated
    #[arg(short, long)]
    file: Vec<PathBuf>,
    /// Gives a file, a folder or a pattern a table name; may be repeated
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path, value_hint = ValueHint::Other)]
    pub table: Vec<(String, PathBuf)>,
    /// Where stages run
    #[arg(long, default_value = "auto")]
    pub backend: BackendName,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroU16>,
    /// Memory for each query, such as 4GB; the rest goes to temporary files [default: most of what is free]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory_limit: Option<u64>,
    /// The same for the GPU's memory; the rest goes through it in pieces
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub gpu_memory_limit: Option<u64>,
    /// How results are printed
    #[arg(long, default_value = "table")]
    pub format: FormatName,
    /// Writes the last result to a .parquet, .arrow, .csv, .tsv, .json or .ndjson file; .gz or .zst may follow
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Writes a line of JSON for each statement: its times, launches, waits and bytes moved
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Tool {
    /// Reports the driver, GPU, compiler and cache that were found, and how to mend what is missing
    Doctor,
    /// Prints a script that completes this command's arguments: source <(segfuse completions bash)
    Completions { shell: Shell },
}

/// Where some statements come from.
pub enum Script {
    Text(String),
    File(PathBuf),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum BackendName {
    Auto,
    Cpu,
    Gpu,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FormatName {
    Table,
    Csv,
    Json,
    Ndjson,
}

impl Arguments {
    /// This process's arguments, and its scripts in the order they were given. Exits on wrong usage.
    pub fn with_scripts() -> (Self, Vec<Script>) {
        let matches = Self::command().get_matches();
        let arguments = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let positions = |id| matches.indices_of(id).into_iter().flatten();
        let texts = positions("command").zip(arguments.command.iter().cloned().map(Script::Text));
        let files = positions("file").zip(arguments.file.iter().cloned().map(Script::File));
        let mut scripts: Vec<_> = texts.chain(files).collect();
        scripts.sort_by_key(|(position, _)| *position);
        (arguments, scripts.into_iter().map(|(_, script)| script).collect())
    }

    pub fn completions(shell: Shell) -> String {
        let mut script = vec![];
        clap_complete::generate(shell, &mut Self::command(), "segfuse", &mut script);
        String::from_utf8_lossy(&script).into()
    }

    /// Prints `message` with the usage, and exits with 2.
    pub fn reject(message: impl std::fmt::Display) -> ! {
        Self::command().error(clap::error::ErrorKind::InvalidValue, message).exit()
    }
}

fn named_path(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, path)| !name.is_empty() && !path.is_empty());
    parts.map(|(name, path)| (name.into(), path.into())).ok_or("expected NAME=PATH")
}

impl From<BackendName> for Backend {
    fn from(name: BackendName) -> Self {
        match name {
            BackendName::Auto => Self::Auto,
            BackendName::Cpu => Self::Cpu,
            BackendName::Gpu => Self::Gpu,
        }
    }
}

impl From<FormatName> for TextFormat {
    fn from(name: FormatName) -> Self {
        match name {
            FormatName::Table => Self::Table,
            FormatName::Csv => Self::Csv,
            FormatName::Json => Self::Json,
            FormatName::Ndjson => Self::Ndjson,
        }
    }
}
