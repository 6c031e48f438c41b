//! A file opened as a table.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use rayon::prelude::*;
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

/// Rows that can be read on their own: a row group, a record batch, or a stretch of text.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub rows: usize,
    /// About what the columns asked for take in memory.
    pub bytes: usize,
    pub(crate) index: usize,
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

    /// The size on disk.
    pub fn stored_bytes(&self) -> u64 {
        std::fs::metadata(&self.path).map_or(0, |file| file.len())
    }

    /// The pieces to read for `columns`, in the order of their rows. Rows outside `bounds` may or may not be left out.
    pub fn parts(&self, columns: &[usize], bounds: &[Bounds]) -> Vec<Part> {
        match &self.contents {
            Contents::Parquet(file) => file.parts(columns, bounds),
            Contents::Loaded(batches) => {
                let part = |(index, batch): (usize, &RecordBatch)| {
                    let bytes = columns.iter().map(|column| batch.column(*column).get_buffer_memory_size()).sum();
                    Part { rows: batch.num_rows(), bytes, index }
                };
                batches.iter().enumerate().map(part).collect()
            }
        }
    }

    /// Reads `columns` of one part, from any thread. A large part also uses the current rayon pool.
    pub fn read_part(&self, part: &Part, columns: &[usize], context: &Context) -> Result<Vec<Chunk>> {
        match &self.contents {
            Contents::Parquet(file) => decode(&self.path, || file.read(&self.path, part.index, columns, context)),
            Contents::Loaded(batches) => {
                let columns = columns.iter().map(|column| batches[part.index].column(*column).clone());
                Ok(vec![Chunk { rows: part.rows, columns: columns.collect() }])
            }
        }
    }

    /// Reads all parts on the current rayon pool.
    pub fn read(&self, columns: &[usize], bounds: &[Bounds], context: &Context) -> Result<Vec<Chunk>> {
        let parts = self.parts(columns, bounds).into_par_iter().map(|part| self.read_part(&part, columns, context));
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Runs a decoder, and names the file in its failure. Arrow's and Parquet's decoders panic on some damaged files.
fn decode<T>(path: &Path, decoder: impl FnOnce() -> Fallible<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(decoder)).unwrap_or_else(|_| Err("the file is damaged".into()));
    outcome.map_err(|cause| file_error("read", path, cause))
}
