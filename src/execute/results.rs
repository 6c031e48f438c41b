//! What becomes of the last step's result: batches or a device array for the caller, or a table that the session keeps.

use arrow::array::RecordBatch;
use arrow::ffi::FFI_ArrowArray;
use segfuse_ir::{Chunk, Result};
use segfuse_planner::Step;

use super::table::{Storage, chunk_bytes};
use super::{Encoded, Execution, Flow, Kept, finished};
use crate::catalog::Contents;
use crate::placement::stays_resident;
use crate::tuning::FEW_BYTES;

/// A struct array on the GPU, and for each column, the length of its lists if they all have the same.
pub(crate) type Exported = (FFI_ArrowArray, Vec<Option<usize>>);

impl Execution<'_> {
    /// Hands `take` the result: at least one batch.
    pub fn for_each_batch(&mut self, take: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let (query, mut has_rows) = (self.query, false);
        let mut deliver = |this: &mut Self, mut chunks: Vec<Chunk>| -> Flow {
            chunks.retain(|chunk| chunk.rows > 0);
            has_rows |= !chunks.is_empty();
            let (codec, schema, context) = (&this.codec, &query.plan.schema, this.context);
            let batches = match &chunks[..] {
                [] => vec![],
                [chunk] if chunk_bytes(chunk) <= FEW_BYTES => codec.decode(chunk, schema, context)?,
                _ => query.settings.parallel(|| codec.decode_all(&chunks, schema, context))?,
            };
            drop(chunks);
            Ok(batches.into_iter().try_for_each(&mut *take)?)
        };
        finished(match &query.plan.steps[..] {
            // Arrow data that no stage reads needs no encoding.
            [Step::Scan(scan)] if !matches!(*query.tables[scan.table.id], Contents::Kept(_)) => {
                self.read_table(0, scan, &mut deliver)
            }
            _ => self.run(true, &mut |this, part| {
                let chunks = this.download(part)?;
                deliver(this, chunks)
            }),
        })?;
        if has_rows { Ok(()) } else { take(RecordBatch::new_empty(query.plan.schema.clone())) }
    }

    pub fn export(&mut self) -> Result<Exported> {
        let mut parts = vec![];
        finished(self.run(false, &mut |_, part| {
            parts.push(part);
            Ok(())
        }))?;
        let table = self.upload(&mut parts)?;
        let (layout, owner) = self.device()?.export(&table)?;
        Ok((layout.to_ffi(&owner), (0..layout.children.len()).map(|column| table.list_length(column)).collect()))
    }

    /// The result stays on the GPU if that is worth it, and there is room.
    pub fn keep(&mut self) -> Result<Kept> {
        let (mut parts, mut bytes) = (Vec::<Encoded>::new(), 0);
        finished(self.run(false, &mut |this, part| {
            bytes += part.bytes();
            parts.push(part);
            match &mut parts[..] {
                [_] => {}
                // The parts must fit beside their concatenation.
                [.., last] if this.on_gpu && this.budget.has_room_to_keep(2 * bytes) => this.upload_ahead(last)?,
                _ => drop(this.download_all(&mut parts)?),
            }
            Ok(())
        }))?;
        let (rows, types) = (parts.iter().map(Encoded::rows).sum(), parts[0].types.clone());
        let mut resident = None;
        let fits = || matches!(&parts[..], [only] if only.is_on_device()) || self.budget.has_room_to_keep(bytes);
        if self.on_gpu && stays_resident(self.query.settings.backend.get(), &types, rows) && fits() {
            let kept = self.upload(&mut parts).and_then(|table| self.device()?.keep(table));
            resident = self.unless_exhausted(kept)?;
        }
        let storage = match resident {
            Some(resident) => Storage::Device(resident),
            None => Storage::Host(self.download_all(&mut parts)?.to_vec()),
        };
        Ok(Kept::new(&self.query.plan.schema, Encoded { types, storage }, std::mem::take(&mut self.codec)))
    }
}
