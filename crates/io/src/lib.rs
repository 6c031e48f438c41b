//! Reads Parquet, Arrow IPC and CSV, and writes those and JSON.
//!
//! Internal to segfuse: any release may change this crate.

mod csv;
mod ipc;
mod nullability;
mod output;
mod parquet;
mod source;
mod text;

use std::path::Path;

pub use nullability::exact_nullability;
pub use output::OutputFile;
use segfuse_ir::{Error, ErrorKind};
pub use source::{Bounds, InputFormat, Part, Source};
pub use text::TextFormat;

/// Why a file could not be read or written, before it is known which file.
type Cause = Box<dyn std::error::Error + Send + Sync>;
type Fallible<T> = Result<T, Cause>;

/// Names the file in `cause`, unless the query itself stopped the work.
fn file_error(verb: &str, path: &Path, cause: Cause) -> Error {
    match cause.downcast::<Error>() {
        Ok(error) => *error,
        Err(cause) => {
            // Decoders quote the file's own bytes, over several lines.
            let cause = cause.to_string().trim_end().replace(char::is_control, " ");
            Error::new(ErrorKind::Io, format!("cannot {verb} `{}`: {cause}", path.display()))
        }
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
