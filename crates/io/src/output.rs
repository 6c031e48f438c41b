//! Writes a result to a file, all of it or nothing.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use arrow::array::{RecordBatch, RecordBatchWriter};
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::{FileWriter, StreamWriter};
use flate2::write::GzEncoder;
use segfuse_ir::{Context, Error, Result};

use crate::format::{extension, has_tabs};
use crate::{Compression, Destination, Fallible, Format, WriteOptions, complaint, file_error, parquet, text};

/// Hands rows to a sink as they are made, and stops if that fails.
pub(crate) type Batches<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&RecordBatch) -> Result<()>) -> Result<()>;

/// Fails with the error of `write` as it was, whatever the maker of the rows does with it.
pub(crate) fn for_each<E>(batches: Batches, mut write: impl FnMut(&RecordBatch) -> Result<(), E>) -> Result<(), E>
where
    E: From<io::Error>,
{
    let mut failure = None;
    let made = batches(&mut |batch| {
        slices(batch).try_for_each(|slice| write(&slice)).map_err(|cause| {
            failure = Some(cause);
            complaint("the rows cannot be written")
        })
    });
    failure.map_or_else(|| Ok(made.map_err(io::Error::other)?), Err)
}

/// A reader needs memory for a whole record batch, or row group.
fn slices(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    const SLICE_BYTES: usize = 16 << 20;
    let bytes = batch.columns().iter().flat_map(|column| column.to_data().get_slice_memory_size()).sum::<usize>();
    let rows = batch.num_rows().div_ceil(bytes.div_ceil(SLICE_BYTES).max(1)).max(1);
    (0..batch.num_rows()).step_by(rows).map(move |start| batch.slice(start, rows.min(batch.num_rows() - start)))
}

/// A file to be written in the format of its extension.
///
/// `.parquet` is Snappy-compressed Parquet; `.arrow`, `.feather` and `.ipc` are Arrow IPC files and `.arrows` a stream;
/// `.csv`, `.json` and `.ndjson` (or `.jsonl`) are the [`TextFormat`](crate::TextFormat)s of those names, and `.tsv` is
/// CSV with tabs. A further `.gz` or `.zst` compresses the file.
#[derive(Debug)]
pub struct OutputFile {
    destination: Destination,
    format: Format,
    options: WriteOptions,
}

impl OutputFile {
    /// Checks the extension and that the folder can be written to, so that no long query is run in vain.
    /// Nothing appears at `path` yet.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::with_options(path.as_ref(), WriteOptions::default())
    }

    #[doc(hidden)]
    pub fn with_options(path: &Path, options: WriteOptions) -> Result<Self> {
        let format = options.format_for(path).ok_or_else(|| {
            let message = format!("cannot write `{}`: its extension names no known format", path.display());
            Error::invalid(message).with_help("segfuse writes .parquet, .arrow, .csv, .tsv, .json and .ndjson")
        })?;
        if options.compression == Some(Compression::Snappy) && format != Format::Parquet {
            return Err(file_error("write", path, "only Parquet is compressed with Snappy".into()));
        }
        Ok(Self { destination: Destination::new(path)?, format, options })
    }

    /// Writes `batches`. The file appears, or replaces an older one, only once it is complete.
    pub fn write(self, schema: &SchemaRef, batches: &[RecordBatch]) -> Result<()> {
        self.write_stream(schema, &Context::default(), &mut |sink| batches.iter().try_for_each(sink))
    }

    #[doc(hidden)]
    pub fn write_stream(self, schema: &SchemaRef, context: &Context, batches: Batches) -> Result<()> {
        let write = |out: &mut (dyn Write + Send)| self.compress(&mut Cancellable { out, context }, schema, batches);
        self.destination.deliver(write).map_err(|cause| {
            // The query's own failure is not this file's.
            let own = cause.downcast_ref::<io::Error>().and_then(|cause| cause.get_ref()?.downcast_ref::<Error>());
            context
                .proceed()
                .err()
                .or(own.cloned())
                .unwrap_or_else(|| file_error("write", &self.destination.path, cause))
        })
    }

    fn compress(&self, out: &mut (dyn Write + Send), schema: &SchemaRef, batches: Batches) -> Fallible<()> {
        // Parquet compresses its own pages.
        let asked = self.options.compression.filter(|_| self.format != Format::Parquet);
        let mut out = BufWriter::new(out);
        match asked.unwrap_or_else(|| Compression::of(&self.destination.path)) {
            Compression::Gzip => {
                let mut packer = GzEncoder::new(&mut out, flate2::Compression::default());
                self.encode(&mut packer, schema, batches)?;
                packer.finish()?;
            }
            Compression::Zstd => {
                let mut packer = zstd::Encoder::new(&mut out, 0)?;
                self.encode(&mut packer, schema, batches)?;
                packer.finish()?;
            }
            Compression::None | Compression::Snappy => self.encode(&mut out, schema, batches)?,
        }
        Ok(out.flush()?)
    }

    fn encode(&self, out: &mut (dyn Write + Send), schema: &SchemaRef, batches: Batches) -> Fallible<()> {
        let (options, extension) = (&self.options, extension(&self.destination.path));
        match self.format {
            Format::Parquet => parquet::write(out, schema, batches, options),
            Format::Arrow if extension == "arrows" => write_all(StreamWriter::try_new(out, schema)?, batches),
            Format::Arrow => write_all(FileWriter::try_new(out, schema)?, batches),
            Format::Csv => {
                let delimiter = options.delimiter.or(has_tabs(&self.destination.path).then_some(b'\t'));
                Ok(text::csv::write(out, schema, batches, &WriteOptions { delimiter, ..options.clone() })?)
            }
            Format::Json => Ok(text::json::write(out, batches, options.as_array.unwrap_or(extension == "json"))?),
        }
    }
}

/// Stops an encoder within a batch, which may take seconds.
struct Cancellable<'a> {
    out: &'a mut (dyn Write + Send),
    context: &'a Context,
}

impl Write for Cancellable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.context.proceed().map_err(io::Error::other)?;
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn write_all(mut writer: impl RecordBatchWriter, batches: Batches) -> Fallible<()> {
    for_each(batches, |batch| Fallible::Ok(writer.write(batch)?))?;
    Ok(writer.close()?)
}
