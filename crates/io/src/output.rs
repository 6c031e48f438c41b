//! Writes a result to a file, all of it or nothing.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::{FileWriter, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use segfuse_ir::{Error, ErrorKind, Result};

use crate::{Fallible, InputFormat, TextFormat, extension, file_error};

/// A file to be written in the format of its extension.
///
/// `.parquet` is Snappy-compressed Parquet; `.arrow`, `.feather` and `.ipc` are Arrow IPC files and `.arrows` a stream;
/// `.csv`, `.json` and `.ndjson` (or `.jsonl`) are the [`TextFormat`]s of those names.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    format: Format,
}

#[derive(Clone, Copy, Debug)]
enum Format {
    Parquet,
    ArrowFile,
    ArrowStream,
    Text(TextFormat),
}

impl OutputFile {
    /// Checks the extension and that the folder can be written to, so that no long query is run in vain.
    /// Nothing appears at `path` yet.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let format = match (InputFormat::of(path), extension(path).as_str()) {
            (_, "arrows") => Format::ArrowStream,
            (_, "json") => Format::Text(TextFormat::Json),
            (_, "ndjson" | "jsonl") => Format::Text(TextFormat::Ndjson),
            (Some(InputFormat::Parquet), _) => Format::Parquet,
            (Some(InputFormat::Arrow), _) => Format::ArrowFile,
            (Some(InputFormat::Csv), _) => Format::Text(TextFormat::Csv),
            (None, _) => {
                let message = format!("cannot write `{}`: its extension names no known format", path.display());
                let help = "segfuse writes .parquet, .arrow, .csv, .json and .ndjson";
                return Err(Error::new(ErrorKind::Invalid, message).with_help(help));
            }
        };
        let file = Self { path: path.to_owned(), format };
        // The cause's own message would name the temporary file.
        tempfile::tempfile_in(file.folder()).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => file_error("write", path, "its folder does not exist".into()),
            kind => file_error("write", path, kind.to_string().into()),
        })?;
        Ok(file)
    }

    /// Writes `batches`. The file appears, or replaces an older one, only once it is complete.
    pub fn write(self, schema: &SchemaRef, batches: &[RecordBatch]) -> Result<()> {
        self.write_then_rename(schema, batches).map_err(|cause| file_error("write", &self.path, cause))
    }

    fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    fn write_then_rename(&self, schema: &SchemaRef, batches: &[RecordBatch]) -> Fallible<()> {
        // A temporary file of the default kind could be read by its owner only.
        let draft = tempfile::Builder::new().make_in(self.folder(), |path| std::fs::File::create_new(path))?;
        let mut out = BufWriter::new(draft);
        match self.format {
            Format::Parquet => {
                let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
                let mut writer = ArrowWriter::try_new(&mut out, schema.clone(), Some(properties))?;
                batches.iter().try_for_each(|batch| writer.write(batch))?;
                writer.close()?;
            }
            Format::ArrowFile => write_all(FileWriter::try_new(&mut out, schema)?, batches)?,
            Format::ArrowStream => write_all(StreamWriter::try_new(&mut out, schema)?, batches)?,
            Format::Text(format) => format.write(&mut out, schema, batches)?,
        }
        out.flush()?;
        out.into_parts().0.persist(&self.path).map_err(|failure| failure.error)?;
        Ok(())
    }
}

fn write_all(mut writer: impl arrow::array::RecordBatchWriter, batches: &[RecordBatch]) -> Fallible<()> {
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.close()?)
}
