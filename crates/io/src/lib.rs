//! Reads and writes Parquet, Arrow IPC, CSV and JSON.
//!
//! Internal to segfuse: any release may change this crate.

mod csv;
mod destination;
mod format;
mod ipc;
mod json;
mod lines;
mod nullability;
mod options;
mod output;
mod parquet;
mod source;
mod stored;
mod text;
mod tuning;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

pub use destination::Destination;
pub use format::{Compression, Format};
pub use nullability::exact_nullability;
pub use options::{CsvOptions, DecimalMark, ReadOptions, WriteOptions};
pub use output::OutputFile;
use segfuse_ir::{Error, ErrorKind, Result};
pub use source::{Bounds, Part, Source};
pub use text::{Printable, Screen, TextFormat, count, spelt};

/// Why a file could not be read or written, before it is known which file.
type Cause = Box<dyn std::error::Error + Send + Sync>;
type Fallible<T> = Result<T, Cause>;

/// A cause that can carry a hint.
fn complaint(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Io, message)
}

/// Names the file in `cause`, unless the query itself stopped the work.
fn file_error(verb: &str, path: &Path, cause: Cause) -> Error {
    match error_of(cause) {
        error if error.kind() != ErrorKind::Io => error,
        error => error.prefixed(format_args!("cannot {verb} `{}`: ", path.display())),
    }
}

fn error_of(cause: Cause) -> Error {
    match cause.downcast::<Error>() {
        Ok(error) => *error,
        // Decoders quote the file's own bytes, over several lines.
        Err(cause) => complaint(cause.to_string().trim_end().replace(char::is_control, " ")),
    }
}

/// Runs a decoder, and names the file in its failure. Arrow's and Parquet's decoders panic on some damaged files.
fn decode<T>(path: &Path, decoder: impl FnOnce() -> Fallible<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(decoder)).unwrap_or_else(|_| Err("the file is damaged".into()));
    outcome.map_err(|cause| file_error("read", path, cause))
}

/// Runs `work` on every item in parallel. Of several failures the first counts, so that errors never vary.
fn each<T: Send, U: Send, E: Send>(
    items: impl rayon::iter::IntoParallelIterator<Item = T>,
    work: impl Fn(T) -> Result<U, E> + Send + Sync,
) -> Result<Vec<U>, E> {
    use rayon::prelude::*;
    items.into_par_iter().map(work).collect::<Vec<_>>().into_iter().collect()
}
