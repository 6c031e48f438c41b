//! A file's bytes, readable at any position and from any thread.
//!
//! What can only be read from its start (a pipe, a compressed file, another encoding) is first copied to a temporary
//! file, so that no reader needs to keep it in memory.

use std::fs::{self, File};
use std::io::{self, BufReader, IsTerminal, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;
use segfuse_ir::{Context, Result};

use crate::tuning::STORED_BLOCK_BYTES;
use crate::{Compression, Fallible, complaint, error_of};

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    home: Arc<Home>,
    len: u64,
}

#[derive(Debug)]
enum Home {
    /// Opened for each read: handles are few, and clones of one would share its cursor.
    File { path: PathBuf, modified: Option<SystemTime> },
    /// Where each block starts in the spool.
    Spooled { spool: Spool, blocks: Vec<u64> },
}

/// A temporary file with no name, which any number of copies share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spool(Arc<Mutex<Option<File>>>);

pub(crate) fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdin")
}

impl Stored {
    pub fn open(path: &Path, spool: &Spool, context: &Context) -> Fallible<Self> {
        if is_standard_input(path) {
            return Self::standard_input(context);
        }
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return spool.copy(File::open(path)?, context);
        }
        let home = Home::File { path: path.into(), modified: metadata.modified().ok() };
        Ok(Self { home: home.into(), len: metadata.len() })
    }

    /// It can be read only once, and later statements may name it again.
    fn standard_input(context: &Context) -> Fallible<Self> {
        // Nothing but Ctrl-D would end the wait, not even Ctrl-C.
        if io::stdin().is_terminal() {
            return Err(complaint("standard input is the terminal").with_help("pipe a file in, or name it").into());
        }
        static COPY: Mutex<Option<Result<Stored>>> = Mutex::new(None);
        let mut copy = lock(&COPY);
        let copy = copy.get_or_insert_with(|| Spool::default().copy(io::stdin(), context).map_err(error_of));
        Ok(copy.clone()?)
    }

    pub fn decompressed(self, compression: Compression, spool: &Spool, context: &Context) -> Fallible<Self> {
        match compression {
            Compression::Gzip => spool.copy(MultiGzDecoder::new(self.reader(0)), context),
            Compression::Zstd => spool.copy(zstd::Decoder::new(self.reader(0))?, context),
            Compression::None => Ok(self),
            Compression::Snappy => Err("only Parquet is compressed with Snappy".into()),
        }
    }

    /// The text in UTF-8, and where it starts after any byte-order mark.
    pub fn decoded(self, label: Option<&str>, spool: &Spool, context: &Context) -> Fallible<(Self, u64)> {
        let named = label.map_or(Ok(UTF_8), encoding)?;
        let (encoding, mark) = Encoding::for_bom(&self.read(0..self.len.min(3), context)?).unwrap_or((named, 0));
        if encoding == UTF_8 {
            return Ok((self, mark as u64));
        }
        let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(self.reader(mark as u64));
        Ok((spool.copy(text, context)?, 0))
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn read(&self, range: Range<u64>, context: &Context) -> Fallible<Vec<u8>> {
        if range.start > range.end || range.end > self.len {
            return Err("the file is cut short".into());
        }
        let mut bytes = context.zeroed((range.end - range.start) as usize)?;
        let blocks = bytes.par_chunks_mut(2 * STORED_BLOCK_BYTES).enumerate();
        blocks
            .try_for_each(|(index, block)| self.fill(range.start + (index * 2 * STORED_BLOCK_BYTES) as u64, block))?;
        Ok(bytes)
    }

    fn fill(&self, mut start: u64, mut bytes: &mut [u8]) -> io::Result<()> {
        match &*self.home {
            Home::File { path, modified } => {
                let mut file = File::open(path)?;
                if file.metadata()?.modified().ok() != *modified {
                    return Err(io::Error::other("the file changed while it was being read"));
                }
                file.seek(SeekFrom::Start(start))?;
                file.read_exact(bytes)
            }
            Home::Spooled { spool, blocks } => {
                while !bytes.is_empty() {
                    let (block, within) = (start as usize / STORED_BLOCK_BYTES, start as usize % STORED_BLOCK_BYTES);
                    let (piece, rest) = bytes.split_at_mut(bytes.len().min(STORED_BLOCK_BYTES - within));
                    spool.with_file(|file| {
                        file.seek(SeekFrom::Start(blocks[block] + within as u64))?;
                        file.read_exact(piece)
                    })?;
                    (start, bytes) = (start + piece.len() as u64, rest);
                }
                Ok(())
            }
        }
    }

    pub fn reader(&self, start: u64) -> BufReader<Cursor> {
        BufReader::with_capacity(64 << 10, Cursor { stored: self.clone(), at: start })
    }
}

fn encoding(label: &str) -> Fallible<&'static Encoding> {
    // DuckDB spells `latin1` with a hyphen.
    let found = Encoding::for_label_no_replacement(label.to_lowercase().replace("latin-", "latin").as_bytes());
    let help = "encodings have names such as 'utf-16', 'latin-1', 'windows-1252' and 'shift_jis'";
    Ok(found.ok_or_else(|| complaint(format!("`{label}` is no encoding")).with_help(help))?)
}

impl Spool {
    fn copy(&self, mut input: impl Read, context: &Context) -> Fallible<Stored> {
        let (mut blocks, mut len, mut block) = (vec![], 0, vec![]);
        while input.by_ref().take(STORED_BLOCK_BYTES as u64).read_to_end(&mut block)? > 0 {
            context.proceed()?;
            let start = self.with_file(|file| {
                let start = file.seek(SeekFrom::End(0))?;
                file.write_all(&block).map(|()| start)
            });
            blocks.push(start.map_err(|cause| {
                let help = "TMPDIR names the folder for temporary files";
                complaint(format!("cannot make a temporary copy: {cause}")).with_help(help)
            })?);
            len += block.len() as u64;
            if block.len() < STORED_BLOCK_BYTES {
                break;
            }
            block.clear();
        }
        Ok(Stored { home: Home::Spooled { spool: self.clone(), blocks }.into(), len })
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        match &mut *lock(&self.0) {
            Some(file) => work(file),
            absent => work(absent.insert(tempfile::tempfile()?)),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Cursor {
    stored: Stored,
    at: u64,
}

impl Read for Cursor {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.stored.len.saturating_sub(self.at).min(bytes.len() as u64);
        self.stored.fill(self.at, &mut bytes[..count as usize])?;
        self.at += count;
        Ok(count as usize)
    }
}

impl Length for Stored {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Stored {
    type T = BufReader<Cursor>;

    /// Only page headers are read this way.
    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(1 << 10, Cursor { stored: self.clone(), at: start }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        let bytes = self.read(start..start.saturating_add(length as u64), &Context::default());
        bytes.map(Into::into).map_err(parquet::errors::ParquetError::External)
    }
}
