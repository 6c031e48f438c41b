//! A path that gets all of its new contents, or keeps its old ones.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use segfuse_ir::Result;

use crate::format::expand_home;
use crate::text::Printable;
use crate::{Fallible, file_error};

/// Where bytes are to be written: a file, a pipe, a device or standard output.
#[derive(Debug)]
pub struct Destination {
    pub(crate) path: PathBuf,
}

enum Target {
    StandardOutput,
    /// A pipe or a device, which must not be replaced.
    Stream,
    /// With links followed.
    File(PathBuf),
}

impl Destination {
    /// Checks that `path` can be written to, and leaves it as it is.
    pub fn new(path: &Path) -> Result<Self> {
        let destination = Self { path: expand_home(path) };
        destination.check().map_err(|cause| file_error("write", path, cause))?;
        Ok(destination)
    }

    /// A file appears, or replaces an older one, only once it holds all of `bytes`.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.deliver(|out| Ok(out.write_all(bytes)?)).map_err(|cause| file_error("write", &self.path, cause))
    }

    fn target(&self) -> Fallible<Target> {
        match fs::metadata(&self.path) {
            _ if is_standard_output(&self.path) => Ok(Target::StandardOutput),
            Ok(found) if found.is_dir() => Err("it is a folder".into()),
            Ok(found) if !found.is_file() => Ok(Target::Stream),
            Ok(found) if found.permissions().readonly() => Err("it is read-only".into()),
            Ok(_) => Ok(Target::File(self.path.canonicalize()?)),
            Err(_) => Ok(Target::File(std::path::absolute(&self.path)?)),
        }
    }

    fn check(&self) -> Fallible<()> {
        let Target::File(path) = self.target()? else { return Ok(()) };
        // The cause's own message would name the temporary file.
        tempfile::tempfile_in(folder(&path)).map(drop).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => "its folder does not exist".into(),
            kind => kind.to_string().into(),
        })
    }

    pub(crate) fn deliver(&self, write: impl FnOnce(&mut (dyn Write + Send)) -> Fallible<()>) -> Fallible<()> {
        let path = match self.target()? {
            Target::StandardOutput => return until_closed(Printable::standard_output(), write),
            Target::Stream => return until_closed(File::options().write(true).open(&self.path)?, write),
            Target::File(path) => path,
        };
        // A temporary file of the default kind could be read by its owner only.
        let draft = tempfile::Builder::new().make_in(folder(&path), |path| File::create_new(path))?;
        let older = fs::metadata(&path).ok();
        older.iter().try_for_each(|older| draft.as_file().set_permissions(older.permissions()))?;
        write(&mut draft.as_file())?;
        // Some file systems report a full disk only now.
        older.iter().try_for_each(|_| draft.as_file().sync_all())?;
        draft.persist(&path).map_err(|failure| failure.error)?;
        Ok(())
    }
}

pub(crate) fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// A reader such as `head` that has seen enough is no failure. Encoders hide the kind of an error, so it is noted here.
fn until_closed<W: Write + Send>(out: W, write: impl FnOnce(&mut (dyn Write + Send)) -> Fallible<()>) -> Fallible<()> {
    struct Pipe<W> {
        out: W,
        is_closed: bool,
    }
    impl<W: Write> Write for Pipe<W> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let written = self.out.write_all(bytes).and_then(|()| self.out.flush());
            self.is_closed |= written.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe);
            written.map(|()| bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut pipe = Pipe { out, is_closed: false };
    write(&mut pipe).or_else(|cause| if pipe.is_closed { Ok(()) } else { Err(cause) })
}
