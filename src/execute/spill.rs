//! Rows in temporary files, as Arrow IPC. A file has no name, so it goes with its last handle, however the process ends.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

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
pub(super) struct SpillFile(Option<Arc<Mutex<File>>>);

/// One chunk: a stream of one batch, since chunks may differ in the layout of their lists.
pub(super) struct Spilled {
    file: Arc<Mutex<File>>,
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
            failure("write", error).with_help("free some space, point TMPDIR elsewhere, or raise the memory limit")
        })
    }

    fn append(&self, SpillFile(file): &mut SpillFile, chunk: &Chunk) -> Result<Spilled, ArrowError> {
        if Some(self.writes.fetch_add(1, Ordering::Relaxed)) == self.failing {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        let shared = match file {
            Some(file) => file,
            None => file.insert(Arc::new(Mutex::new(tempfile::tempfile()?))),
        };
        let fields = chunk.columns.iter().map(|column| Field::new("", column.data_type().clone(), true));
        let (schema, rows) = (Schema::new(fields.collect::<Vec<_>>()), RecordBatchOptions::new());
        let batch = RecordBatch::try_new_with_options(
            schema.into(),
            chunk.columns.clone(),
            &rows.with_row_count(Some(chunk.rows)),
        )?;

        let mut file = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        let mut writer = StreamWriter::try_new(BufWriter::new(&mut *file), batch.schema_ref())?;
        writer.write(&batch)?;
        self.written.fetch_add(writer.into_inner()?.stream_position()? - start, Ordering::Relaxed);
        Ok(Spilled { file: shared.clone(), start })
    }
}

impl Spilled {
    pub fn read(&self) -> Result<Chunk> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut read = || {
            file.seek(SeekFrom::Start(self.start))?;
            let cut_short = || Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            StreamReader::try_new(&mut *file, None)?.next().unwrap_or_else(cut_short)
        };
        let (_, columns, rows) = read().map_err(|error| failure("read", error))?.into_parts();
        Ok(Chunk { rows, columns })
    }
}

fn failure(action: &str, error: ArrowError) -> Error {
    let cause = if let ArrowError::IoError(_, cause) = &error { cause.to_string() } else { error.to_string() };
    let folder = std::env::temp_dir();
    Error::new(ErrorKind::Io, format!("cannot {action} a temporary file in `{}`: {cause}", folder.display()))
}
