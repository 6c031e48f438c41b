//! What a file's name says about its contents.

use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Parquet,
    /// An IPC file or stream.
    Arrow,
    Csv,
    /// An object for each row: one after another, or in an array.
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
    /// Only within Parquet.
    Snappy,
}

impl Format {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        match extension(path).as_str() {
            "parquet" | "pq" => Some(Self::Parquet),
            "arrow" | "arrows" | "feather" | "ipc" => Some(Self::Arrow),
            "csv" | "tsv" | "tab" | "txt" => Some(Self::Csv),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            _ => None,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Parquet => "Parquet",
            Self::Arrow => "Arrow",
            Self::Csv => "CSV",
            Self::Json => "JSON",
        })
    }
}

impl Compression {
    /// That of the whole file.
    pub(crate) fn of(path: &Path) -> Self {
        match last_extension(path).as_str() {
            "gz" => Self::Gzip,
            "zst" | "zstd" => Self::Zstd,
            _ => Self::None,
        }
    }
}

/// In lower case, and before that of any compression.
pub(crate) fn extension(path: &Path) -> String {
    match Compression::of(path) {
        Compression::None => last_extension(path),
        _ => last_extension(&path.with_extension("")),
    }
}

pub(crate) fn has_tabs(path: &Path) -> bool {
    matches!(extension(path).as_str(), "tsv" | "tab")
}

/// No shell has seen a path within SQL.
pub(crate) fn expand_home(path: &Path) -> PathBuf {
    path.strip_prefix("~").ok().zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

fn last_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
