//! Cubins on disk, so that a new process compiles no kernel that an earlier one has.
//!
//! A file is named by the digest of everything that went into the cubin, and holds the cubin's own digest and then
//! the cubin. The folder is disposable: whatever cannot be read or written is compiled again.

use std::io::Write;
use std::path::PathBuf;
use std::{env, fs, io};

use segfuse_ir::Result;
use sha2::{Digest, Sha256};

use crate::Compiler;

pub(crate) struct DiskCache {
    folder: Option<PathBuf>,
}

impl DiskCache {
    pub fn new() -> Self {
        let chosen = env::var_os("SEGFUSE_CACHE_DIR").map(PathBuf::from);
        Self { folder: chosen.or_else(|| Some(dirs::cache_dir()?.join("segfuse"))) }
    }

    /// The cubin of `source`, and whether it had to be compiled.
    pub fn compile(&self, compiler: &Compiler, source: &str, capability: u32) -> Result<(Vec<u8>, bool)> {
        let inputs = format!("{:?}", (compiler.version, Compiler::options(capability), source));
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
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_entry_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache { folder: Some(folder.path().join("kernels")) };
        cache.write("entry", b"machine code").unwrap();
        assert_eq!(cache.read("entry").as_deref(), Some(&b"machine code"[..]));

        let path = folder.path().join("kernels/entry");
        let whole = fs::read(&path).unwrap();
        for damaged in [&whole[..whole.len() - 1], &whole[..5], &[]] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.read("entry"), None);
        }
    }
}
