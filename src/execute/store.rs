//! Tables that wait for a reader: where they were made while the budget allows, and else on disk.

use std::sync::Arc;

use rayon::prelude::*;
use segfuse_ir::{Chunk, ColumnType, Result};

use super::budget::{Budget, Reservation};
use super::spill::{SpillFile, Spilled};
use super::table::{Storage, chunk_bytes, groups_within};
use super::{Consumer, Encoded, Execution, Flow};
use crate::tuning::MAX_DEVICE_PARTS;

/// Rows in order. A clone shares them.
#[derive(Clone, Default)]
pub(super) struct Store {
    pub types: Vec<ColumnType>,
    pub rows: usize,
    pub bytes: usize,
    /// Each with its bytes.
    entries: Vec<(Arc<Entry>, usize)>,
    file: SpillFile,
}

enum Entry {
    Held { part: Encoded, _room: Option<Reservation> },
    Spilled(Spilled),
}

impl Store {
    pub fn new(types: &[ColumnType]) -> Self {
        Self { types: types.to_vec(), ..Self::default() }
    }

    /// Parts that are in memory anyway, of which there is at least one.
    pub fn holding(parts: Vec<Encoded>) -> Self {
        let mut store = Self::new(&parts[0].types);
        parts.into_iter().for_each(|part| store.hold(part, None));
        store
    }

    pub fn append(&mut self, other: Self) {
        (self.rows, self.bytes) = (self.rows + other.rows, self.bytes + other.bytes);
        self.entries.extend(other.entries);
    }

    pub fn push(&mut self, chunk: Chunk, budget: &Budget) -> Result<()> {
        let bytes = chunk_bytes(&chunk);
        match budget.reserve(bytes) {
            Some(room) => self.hold(Encoded::host(&self.types, vec![chunk]), Some(room)),
            None => {
                let spilled = budget.disk.write(&mut self.file, &chunk)?;
                self.add(Entry::Spilled(spilled), chunk.rows, bytes);
            }
        }
        Ok(())
    }

    fn hold(&mut self, part: Encoded, room: Option<Reservation>) {
        let (rows, bytes) = (part.rows(), part.bytes());
        self.add(Entry::Held { part, _room: room }, rows, bytes);
    }

    fn add(&mut self, entry: Entry, rows: usize, bytes: usize) {
        (self.rows, self.bytes) = (self.rows + rows, self.bytes + bytes);
        self.entries.push((Arc::new(entry), bytes));
    }
}

impl<'a> Execution<'a> {
    /// Adds `part` to `store`. A first part stays where it is, for it was sized to fit, and most stores get no other.
    pub(super) fn store(&mut self, store: &mut Store, part: Encoded) -> Result<()> {
        let part = part.compacted(self.context)?;
        let bytes = store.bytes + part.bytes();
        let may_stay = part.is_on_device() && store.entries.len() < MAX_DEVICE_PARTS;
        if store.entries.is_empty() || may_stay && self.budget.for_stage(bytes, true) == bytes {
            store.types.clone_from(&part.types);
            let room = self.budget.reserve(if part.is_on_device() { 0 } else { part.bytes() });
            store.hold(part, room);
            return Ok(());
        }
        self.download(part)?.into_iter().filter(|chunk| chunk.rows > 0).try_for_each(|chunk| {
            self.context.proceed()?;
            store.push(chunk, &self.budget)
        })
    }

    /// Hands `out` the rows of `store`, letting go of each part as it is taken.
    pub(super) fn replay(&mut self, store: Store, out: &mut Consumer<'_, 'a>) -> Flow {
        let most = if store.entries.len() > 1 { self.budget.for_reading(store.bytes) } else { usize::MAX };
        for entries in groups_within(store.entries, most, |(_, bytes)| *bytes) {
            for part in self.load(Store { entries, ..Store::new(&store.types) })? {
                out(self, part)?;
            }
        }
        Ok(())
    }

    /// All of `store` in memory, in at least one part and as few as need no copy.
    pub(super) fn load(&self, Store { types, mut entries, file, .. }: Store) -> Result<Vec<Encoded>> {
        let (types, settings, context) = (&types, self.query.settings, self.context);
        let load = |(entry, _): &(Arc<Entry>, usize)| match &**entry {
            Entry::Held { part, .. } => Ok(part.clone()),
            Entry::Spilled(spilled) => {
                context.proceed().and_then(|()| spilled.load()).map(|it| Encoded::host(types, vec![it]))
            }
        };
        let is_spilled = |(entry, _): &(Arc<Entry>, usize)| matches!(**entry, Entry::Spilled(_));
        let loaded: Vec<_> = if entries.iter().any(is_spilled) {
            let loaded = settings.parallel(|| entries.par_iter().map(load).collect::<Result<_>>())?;
            // Closing a file frees its pages, which takes as long as all threads took to read them.
            entries.retain(is_spilled);
            settings.later(move || drop((entries, file)));
            loaded
        } else {
            entries.iter().map(load).collect::<Result<_>>()?
        };
        let mut parts: Vec<Encoded> = vec![];
        for part in loaded {
            match (parts.last_mut().map(|last| &mut last.storage), &part.storage) {
                (Some(Storage::Host(chunks)), Storage::Host(more)) => chunks.extend_from_slice(more),
                _ => parts.push(part),
            }
        }
        Ok(if parts.is_empty() { vec![Encoded::host(types, vec![])] } else { parts })
    }
}
