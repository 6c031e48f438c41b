//! Moves tables between the host and the GPU.

use segfuse_cuda::{DeviceTable, Gpu, Run};
use segfuse_ir::{Chunk, Result};

use super::table::Storage;
use super::{Encoded, Execution};
use crate::tuning::FEW_BYTES;

impl<'a> Execution<'a> {
    /// Moves `parts` to the device, where they become one.
    pub(super) fn upload(&mut self, parts: &mut Vec<Encoded>) -> Result<DeviceTable> {
        if parts.len() > 1 && !parts.iter().any(Encoded::is_on_device) {
            *parts =
                vec![Encoded::host(&parts[0].types, parts.iter().flat_map(Encoded::host_chunks).cloned().collect())];
        }
        let uploaded = parts.iter_mut().map(|part| self.upload_part(part)).collect::<Result<Vec<_>>>()?;
        let table = self.device()?.concat(&uploaded)?;
        parts.truncate(1);
        parts[0].storage = Storage::Device(table.clone());
        Ok(table)
    }

    /// Moves `part` to the device before a stage asks for it, if the query runs there and it fits.
    pub(super) fn upload_ahead(&mut self, part: &mut Encoded) -> Result<()> {
        if self.on_gpu && !part.is_on_device() && self.budget.for_stage(part.bytes(), true) == part.bytes() {
            let uploaded = self.upload_part(part);
            self.unless_exhausted(uploaded)?;
        }
        Ok(())
    }

    pub(super) fn upload_part(&mut self, part: &mut Encoded) -> Result<DeviceTable> {
        let (settings, gpu) = (self.query.settings, self.device()?);
        let uploaded = match &part.storage {
            Storage::Device(resident) => return Ok(resident.clone()),
            Storage::Host(chunks) if part.bytes() <= FEW_BYTES => gpu.upload(&part.types, chunks)?,
            Storage::Host(chunks) => settings.parallel(|| gpu.upload(&part.types, chunks))?,
        };
        part.storage = Storage::Device(uploaded.clone());
        Ok(uploaded)
    }

    pub(super) fn download(&mut self, part: Encoded) -> Result<Vec<Chunk>> {
        match part.storage {
            Storage::Host(chunks) => Ok(chunks),
            Storage::Device(resident) => Ok(vec![self.device()?.download(&resident)?]),
        }
    }

    /// Moves `parts`, of which there is at least one, to the host, where they become one.
    pub(super) fn download_all<'p>(&mut self, parts: &'p mut Vec<Encoded>) -> Result<&'p [Chunk]> {
        let types = parts[0].types.clone();
        let chunks = parts.drain(..).map(|part| self.download(part)).collect::<Result<Vec<_>>>()?;
        parts.push(Encoded::host(&types, chunks.into_iter().flatten().collect()));
        Ok(parts[0].host_chunks())
    }

    /// Nothing in place of an error that only says that the GPU has no room.
    pub(super) fn unless_exhausted<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(_) if self.gpu.as_mut().is_some_and(Run::take_exhaustion) => {
                self.recorder.note_exhaustion();
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// A query on the CPU needs it too, to read a table that is resident.
    pub(super) fn device(&mut self) -> Result<&mut Run<'a>> {
        let context = self.context;
        super::task::get_or_try_insert(&mut self.gpu, || Gpu::get().map(|gpu| gpu.start(context)))
    }
}
