//! A file opened as a table.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use segfuse_ir::{Chunk, Context, Error, ErrorKind, Result};

use crate::parquet::ParquetFile;
use crate::{Fallible, csv, exact_nullability, extension, file_error, ipc};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFormat {
    Parquet,
    /// An IPC file or stream.
    Arrow,
    Csv,
}

impl InputFormat {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        match extension(path).as_str() {
            "parquet" => Some(Self::Parquet),
            "arrow" | "arrows" | "feather" | "ipc" => Some(Self::Arrow),
            "csv" => Some(Self::Csv),
            _ => None,
        }
    }
}

/// Only rows with `low <= column <= high` matter. Dates and timestamps count in their column's own unit.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub column: usize,
    pub low: i128,
    pub high: i128,
}

/// A file whose schema and length are known.
#[derive(Debug)]
pub struct Source {
    path: PathBuf,
    schema: SchemaRef,
    contents: Contents,
}

#[derive(Debug)]
enum Contents {
    Parquet(ParquetFile),
    /// Formats with no statistics: only their values tell which columns hold a NULL.
    Loaded(Vec<RecordBatch>),
}

impl Source {
    /// Opens `path`, in the format of its extension unless one is given.
    pub fn open(path: &Path, format: Option<InputFormat>) -> Result<Self> {
        let Some(format) = format.or_else(|| InputFormat::of(path)) else {
            let message = format!("cannot read `{}`: files of this extension are not supported yet", path.display());
            return Err(
                Error::new(ErrorKind::Unsupported, message).with_help("segfuse reads .parquet, .arrow and .csv")
            );
        };
        let loaded = |(schema, batches): (SchemaRef, Vec<RecordBatch>)| {
            (exact_nullability(&schema, &batches), Contents::Loaded(batches))
        };
        let (schema, contents) = decode(path, || match format {
            InputFormat::Parquet => ParquetFile::open(path).map(|file| (file.schema(), Contents::Parquet(file))),
            InputFormat::Arrow => ipc::read(std::fs::read(path)?.into()).map(loaded),
            InputFormat::Csv => csv::read(&std::fs::read(path)?).map(loaded),
        })?;
        Ok(Self { path: path.to_owned(), schema, contents })
    }

    /// A field or list item that is not marked nullable holds no NULL, whatever the arrays' own types say.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn rows(&self) -> usize {
        match &self.contents {
            Contents::Parquet(file) => file.rows(),
            Contents::Loaded(batches) => batches.iter().map(RecordBatch::num_rows).sum(),
        }
    }

    /// Reads `columns` on the current rayon pool. Rows outside `bounds` may or may not be left out.
    pub fn read(&self, columns: &[usize], bounds: &[Bounds], context: &Context) -> Result<Vec<Chunk>> {
        match &self.contents {
            Contents::Parquet(file) => decode(&self.path, || file.read(&self.path, columns, bounds, context)),
            Contents::Loaded(batches) => {
                let project = |batch: &RecordBatch| Chunk {
                    rows: batch.num_rows(),
                    columns: columns.iter().map(|column| batch.column(*column).clone()).collect(),
                };
                Ok(batches.iter().map(project).collect())
            }
        }
    }
}

/// Runs a decoder, and names the file in its failure. Arrow's and Parquet's decoders panic on some damaged files.
fn decode<T>(path: &Path, decoder: impl FnOnce() -> Fallible<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(decoder)).unwrap_or_else(|_| Err("the file is damaged".into()));
    outcome.map_err(|cause| file_error("read", path, cause))
}
