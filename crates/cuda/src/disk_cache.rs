//! Cubins on disk, so that a new process compiles no kernel that an earlier one has.
//!
//! A file is named by the digest of everything that went into the cubin, and holds the cubin's own digest and then
//! the cubin. The folder is disposable: whatever cannot be read or written is compiled again.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use segfuse_ir::Result;
use segfuse_kernels::tuning::DISK_CACHE_BYTES;
use sha2::{Digest, Sha256};

use crate::Compiler;

/// Where compiled kernels are kept, if the user has a cache folder or names one.
pub fn cache_folder() -> Option<PathBuf> {
    env::var_os("SEGFUSE_CACHE_DIR").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("segfuse")))
}

pub(crate) struct DiskCache {
    folder: Option<PathBuf>,
    limit: u64,
}

impl DiskCache {
    pub fn new() -> Self {
        Self { folder: cache_folder(), limit: DISK_CACHE_BYTES }
    }

    /// The cubin of `source`, and whether it had to be compiled.
    pub fn compile(&self, compiler: &Compiler, source: &str, capability: u32) -> Result<(Vec<u8>, bool)> {
        let inputs = format!("{:?}", (compiler.version, compiler.options(capability), source));
        let digest = segfuse_kernels::headers()
            .iter()
            .fold(Sha256::new_with_prefix(inputs), |digest, (_, text)| digest.chain_update(text));
        let name = format!("{:x}.cubin", digest.finalize());
        if let Some(cubin) = self.read(&name) {
            return Ok((cubin, false));
        }
        let cubin = compiler.compile(source, capability)?;
        _ = self.write(&name, &cubin);
        Ok((cubin, true))
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        let file = fs::read(self.folder.as_ref()?.join(name)).ok()?;
        let (digest, cubin) = file.split_at_checked(Sha256::output_size())?;
        (Sha256::digest(cubin)[..] == *digest).then(|| cubin.to_vec())
    }

    /// Renames a complete file into place, so that other processes never see part of one.
    fn write(&self, name: &str, cubin: &[u8]) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&Sha256::digest(cubin))?;
        file.write_all(cubin)?;
        file.persist(folder.join(name))?;
        self.trim(folder)
    }

    /// Removes the oldest entries past the limit. The folder may be any that the user named, so other files stay.
    fn trim(&self, folder: &Path) -> io::Result<()> {
        let files = folder.read_dir()?.flatten().filter(|file| file.file_name().to_str().is_some_and(is_entry_name));
        let described = |file: fs::DirEntry| {
            let metadata = file.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), file.path()))
        };
        let mut entries: Vec<_> = files.filter_map(described).collect();
        entries.sort();
        let mut kept = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            kept += bytes;
            if kept > self.limit {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

fn is_entry_name(name: &str) -> bool {
    let is_digest =
        |stem: &str| stem.len() == 2 * Sha256::output_size() && stem.bytes().all(|it| it.is_ascii_hexdigit());
    name.strip_suffix(".cubin").is_some_and(is_digest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_entry_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache { folder: Some(folder.path().join("kernels")), limit: DISK_CACHE_BYTES };
        cache.write("entry", b"machine code").unwrap();
        assert_eq!(cache.read("entry").as_deref(), Some(&b"machine code"[..]));

        let path = folder.path().join("kernels/entry");
        let whole = fs::read(&path).unwrap();
        for damaged in [&whole[..whole.len() - 1], &whole[..5], &[]] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.read("entry"), None);
        }
    }

    #[test]
    fn old_entries_make_room_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache { folder: Some(folder.path().into()), limit: 300 };
        fs::write(folder.path().join("mine.cubin"), [0; 1000]).unwrap();
        let names = [1, 2, 3].map(|number| format!("{number:064x}.cubin"));
        names.iter().for_each(|name| cache.write(name, &[0; 100]).unwrap());
        assert_eq!(names.map(|name| cache.read(&name).is_some()), [false, true, true]);
        assert!(folder.path().join("mine.cubin").exists());
    }
}
