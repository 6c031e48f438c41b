//! Runs every file of `tests/sql` on each backend, under each planner setting, and with next to no memory.

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use segfuse::arrow::datatypes::DataType;
use segfuse::{Backend, Session};
use sqllogictest::{ColumnType, DB, DBOutput, Runner, strict_column_validator};

use crate::support::{BACKENDS, Setting, Value, on_backend, rows_of};

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![];
    for path in files() {
        let name = name_of(&path);
        for backend in BACKENDS {
            for setting in Setting::all(backend) {
                let path = path.clone();
                let name = format!("{name}::{}", setting.name());
                trials.push(on_backend(backend, &name, move || run(&path, setting.session(backend))));
            }
            let path = path.clone();
            trials.push(on_backend(backend, &format!("{name}::cramped"), move || run(&path, cramped(&path, backend))));
        }
    }
    trials
}

pub fn name_of(path: &Path) -> String {
    path.strip_prefix("tests").unwrap().with_extension("").to_string_lossy().replace(['/', '\\'], "::")
}

/// A session whose limits make it cut, deal and spill the file's tables, of a handful of rows or else of real data.
fn cramped(path: &Path, backend: Backend) -> Session {
    let limit = if std::fs::read_to_string(path).unwrap().contains("data/") { 4 << 20 } else { 256 };
    Session::builder().backend(backend).memory_limit(limit).gpu_memory_limit(limit).build().unwrap()
}

/// `tests/sql/*/*.slt`. The files beside those folders hold the tables that they include.
pub fn files() -> Vec<PathBuf> {
    let entries = |folder: PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries("tests/sql".into()).filter(|path| path.is_dir()).flat_map(entries).collect();
    files.sort();
    files
}

fn run(path: &Path, session: Session) {
    let mut runner = Runner::new(|| async { Ok(Database(session.clone())) });
    runner.with_column_validator(strict_column_validator);
    let records = sqllogictest::parse_file(path).unwrap();
    let failures = records.into_iter().filter_map(|record| runner.run(record).err());
    let failures: Vec<_> = failures.map(|failure| failure.display(false).to_string()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

struct Database(Session);

impl DB for Database {
    type Error = std::io::Error;
    type ColumnType = Letter;

    fn run(&mut self, sql: &str) -> std::io::Result<DBOutput<Letter>> {
        let outcome = self.0.execute(sql).map_err(|error| {
            // An expected message must not match merely because the error quotes the SQL.
            let text = error.to_string();
            std::io::Error::other(text.lines().filter(|line| !line.starts_with("  ")).collect::<Vec<_>>().join(" "))
        })?;
        let Some(first) = outcome.batches().first() else { return Ok(DBOutput::StatementComplete(0)) };
        let types = first.schema().fields().iter().map(|field| Letter::of(field.data_type())).collect();
        let line = |row: &Vec<Value>| vec![row.iter().map(Value::to_string).collect::<Vec<_>>().join(" | ")];
        Ok(DBOutput::Rows { types, rows: rows_of(outcome.batches()).iter().map(line).collect() })
    }

    fn engine_name(&self) -> &str {
        "segfuse"
    }
}

/// The type of a column or of its lists' items: Boolean, Integer, Float, Double, or Text and anything else.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Letter(char);

impl Letter {
    fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::List(item) => Self::of(item.data_type()),
            DataType::Boolean => Self('B'),
            DataType::Float32 => Self('F'),
            DataType::Float64 => Self('D'),
            other if other.is_decimal() => Self('D'),
            other if other.is_integer() || other.is_null() => Self('I'),
            _ => Self('T'),
        }
    }
}

impl ColumnType for Letter {
    fn from_char(letter: char) -> Option<Self> {
        "BIFDT".contains(letter).then_some(Self(letter))
    }

    fn to_char(&self) -> char {
        self.0
    }
}
