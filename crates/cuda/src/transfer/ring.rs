//! The pinned buffers through which all transfers pass. Several threads fill or empty them while the bus moves others,
//! which is many times faster than a copy from ordinary memory and needs no large pinned allocation.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use segfuse_ir::Result;
use segfuse_kernels::tuning::{TRANSFER_SLOT_BYTES, TRANSFER_SLOTS};

use crate::driver::{Buffer, Device, Pinned, Stream};

pub(crate) struct Ring {
    device: &'static Device,
    /// The slots that no thread holds, oldest first. Their last copy may be unfinished.
    slots: Mutex<VecDeque<Pinned>>,
}

impl Ring {
    pub fn new(device: &'static Device) -> Self {
        Self { device, slots: Mutex::default() }
    }

    /// Slots are made as they are needed, since pinning is slow.
    fn with_slot(&self, transfer: impl FnOnce(&mut Pinned) -> Result<()>) -> Result<()> {
        let lock = || self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let oldest = {
            let mut slots = lock();
            let is_full = slots.len() >= TRANSFER_SLOTS;
            slots.pop_front_if(|slot| is_full || slot.is_idle())
        };
        let mut slot = oldest.map_or_else(|| self.device.pinned(TRANSFER_SLOT_BYTES), Ok)?;
        let outcome = transfer(&mut slot);
        lock().push_back(slot);
        outcome
    }

    /// Starts to fill `target` with what `fill` writes, given the first byte's position and room for the bytes.
    pub fn send(&self, target: &Buffer, stream: Stream, fill: impl Fn(usize, &mut [u8]) + Sync) -> Result<()> {
        let starts = (0..target.bytes()).step_by(TRANSFER_SLOT_BYTES).collect();
        let sent = for_each(starts, |start| {
            self.with_slot(|slot| {
                let window = target.slice(start, TRANSFER_SLOT_BYTES.min(target.bytes() - start));
                fill(start, &mut slot.contents()?[..window.bytes()]);
                slot.send(&window, stream)
            })
        });
        match stream {
            Stream::Kernels => sent,
            Stream::Uploads => sent.and(self.device.follow_uploads()),
        }
    }

    /// Waits for all earlier work, and fills each target from the front of its buffer.
    pub fn receive(&self, copies: Vec<(Buffer, &mut [u8])>) -> Result<()> {
        let (mut loads, mut room) = (vec![Vec::new()], TRANSFER_SLOT_BYTES);
        for (source, target) in copies {
            for (index, piece) in target.chunks_mut(TRANSFER_SLOT_BYTES).enumerate() {
                if piece.len() > room {
                    loads.push(Vec::new());
                    room = TRANSFER_SLOT_BYTES;
                }
                room -= piece.len();
                let last = loads.len() - 1;
                loads[last].push((source.slice(index * TRANSFER_SLOT_BYTES, piece.len()), piece));
            }
        }
        for_each(loads, |load| {
            self.with_slot(|slot| {
                slot.receive(load.iter().map(|(source, _)| source))?;
                let mut received = &*slot.contents()?;
                for (_, target) in load {
                    let (piece, rest) = received.split_at(target.len());
                    target.copy_from_slice(piece);
                    received = rest;
                }
                Ok(())
            })
        })
    }
}

/// In parallel; but one job stays on this thread, since waking the pool takes longer than a small transfer.
fn for_each<T: Send>(jobs: Vec<T>, run: impl Fn(T) -> Result<()> + Send + Sync) -> Result<()> {
    if jobs.len() <= 1 { jobs.into_iter().try_for_each(run) } else { jobs.into_par_iter().try_for_each(run) }
}
