//! Rows in temporary files, as Arrow IPC. A file has no name, so it goes with its last handle, however the process ends.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use segfuse_ir::{Chunk, Error, ErrorKind, Result};

use crate::settings::Failure;

/// What one query has spilled.
pub(super) struct Disk {
    written: AtomicU64,
    writes: AtomicU64,
    /// The write that a test wants to fail.
    failing: Option<u64>,
}

/// Made by its first write.
#[derive(Clone, Default)]
pub(super) struct SpillFile(Option<Arc<File>>);

/// One chunk: a stream of one batch, since chunks may differ in the layout of their lists.
#[derive(Clone)]
pub(super) struct Spilled {
    file: Arc<File>,
    start: u64,
}

impl Disk {
    pub fn new(failure: Option<(Failure, u64)>) -> Self {
        let failing = failure.and_then(|(failure, successes)| (failure == Failure::Spill).then_some(successes));
        Self { written: 0.into(), writes: 0.into(), failing }
    }

    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    pub fn write(&self, file: &mut SpillFile, chunk: &Chunk) -> Result<Spilled> {
        self.append(file, chunk).map_err(|error| {
            let help = "free some space, point TMPDIR elsewhere, or raise the limit on memory or on open files";
            failure("write", error).with_help(help)
        })
    }

    fn append(&self, SpillFile(file): &mut SpillFile, chunk: &Chunk) -> Result<Spilled, ArrowError> {
        if Some(self.writes.fetch_add(1, Ordering::Relaxed)) == self.failing {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        let shared = match file {
            Some(file) => file,
            None => file.insert(Arc::new(tempfile::tempfile()?)),
        };
        let fields = chunk.columns.iter().map(|column| Field::new("", column.data_type().clone(), true));
        let (schema, rows) = (Schema::new(fields.collect::<Vec<_>>()), RecordBatchOptions::new());
        let batch = RecordBatch::try_new_with_options(
            schema.into(),
            chunk.columns.clone(),
            &rows.with_row_count(Some(chunk.rows)),
        )?;

        let mut file = &**shared;
        let start = file.seek(SeekFrom::End(0))?;
        let mut writer = StreamWriter::try_new(BufWriter::new(file), batch.schema_ref())?;
        writer.write(&batch)?;
        self.written.fetch_add(writer.into_inner()?.stream_position()? - start, Ordering::Relaxed);
        Ok(Spilled { file: shared.clone(), start })
    }
}

impl Spilled {
    pub fn load(&self) -> Result<Chunk> {
        let read = || {
            let cut_short = || Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            StreamReader::try_new(self.clone(), None)?.next().unwrap_or_else(cut_short)
        };
        let (_, columns, rows) = read().map_err(|error| failure("read", error))?.into_parts();
        Ok(Chunk { rows, columns })
    }
}

/// By position, so that threads can read the chunks of one file side by side.
impl Read for Spilled {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file, bytes, self.start)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(&*self.file, bytes, self.start)?;
        self.start += count as u64;
        Ok(count)
    }
}

fn failure(action: &str, error: ArrowError) -> Error {
    let cause = if let ArrowError::IoError(_, cause) = &error { cause.to_string() } else { error.to_string() };
    let folder = std::env::temp_dir();
    Error::new(ErrorKind::Io, format!("cannot {action} a temporary file in `{}`: {cause}", folder.display()))
}
