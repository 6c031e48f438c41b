//! Finds the first right row that has a key. All cores fill one table at once.
//!
//! A slot holds the complement of a row's number. So an empty slot is zero and reads as [`NO_ROW`], and keeping the
//! greater of two keeps the earlier row, whichever core came first.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use rayon::prelude::*;
use segfuse_ir::{Context, Result, Type};

use crate::data::pointwise::map;
use crate::data::{Buffer, Rows, Vector, prefer_huge};
use crate::eval::Job;
use crate::group::{Keys, Packing, hashes};
use crate::parallel;
use crate::tuning::{DENSE_JOIN_SLOTS, DENSE_SLOTS_PER_ROW, PARALLEL_MIN};

pub const NO_ROW: u32 = u32::MAX;

pub enum Table {
    /// A slot for every key in range.
    Direct(Vec<AtomicU32>),
    Hashed(Hashed),
}

/// Linear probing, with at least half of the slots empty.
pub struct Hashed {
    /// A row below a *tag*: its key if that has 32 bits, and else half of the key's hash.
    slots: Vec<AtomicU64>,
    /// The `u64` words of each right row, unless tags tell all keys apart.
    words: Vec<Buffer>,
}

impl Table {
    /// The table of the rows of `job`, and whether any two of them have one key.
    pub fn new(job: &Job, keys: &Keys, packing: &Packing) -> Result<(Self, bool)> {
        let table = match packing.dense_bits(job.rows().max(DENSE_JOIN_SLOTS / DENSE_SLOTS_PER_ROW)) {
            Some(bits) => Self::Direct(empty_slots(1 << bits, job.context)?),
            None => Self::Hashed(Hashed {
                slots: empty_slots((2 * job.rows()).next_power_of_two(), job.context)?,
                words: if packing.word_type() == Type::U32 { Vec::new() } else { all_words(job, keys, packing)? },
            }),
        };
        let has_duplicates = AtomicBool::new(false);
        parallel::map(&job.pieces, |piece| {
            keys.for_each_run(job, piece, packing, |first, words, usable| {
                if table.insert(first, words, usable) {
                    has_duplicates.store(true, Relaxed);
                }
            })
        })?;
        Ok((table, has_duplicates.into_inner()))
    }

    pub fn strategy(&self) -> &'static str {
        match self {
            Self::Direct(_) => "direct join",
            Self::Hashed(_) => "hashed join",
        }
    }

    /// Adds the usable rows from `first` on, and says whether any met its key.
    fn insert(&self, first: usize, words: &[Vector], usable: &[u8]) -> bool {
        let rows = (0..usable.len()).filter(|lane| usable[*lane] != 0).map(|lane| (lane, !((first + lane) as u32)));
        match self {
            Self::Direct(slots) => {
                let keys = words[0].values::<u32>();
                rows.fold(false, |met, (lane, row)| {
                    // Reading first spares a frequent key's slot from being fought over.
                    let slot = &slots[keys[lane] as usize];
                    met | (slot.load(Relaxed) > row || slot.fetch_max(row, Relaxed) != 0)
                })
            }
            Self::Hashed(table) => table.with_probe(words, |probe| {
                rows.fold(false, |met, (lane, row)| {
                    let entry = u64::from(probe.tags[lane]) << 32 | u64::from(row);
                    loop {
                        match probe.seek(lane) {
                            (slot, 0) if slot.compare_exchange(0, entry, Relaxed, Relaxed).is_ok() => return met,
                            (_, 0) => {}
                            (slot, found) => return found > entry || slot.fetch_max(entry, Relaxed) != 0,
                        }
                    }
                })
            }),
        }
    }

    /// Writes the first right row that has each of these keys.
    pub fn find(&self, words: &[Vector], usable: &[u8], rows: &mut [u32]) {
        let unless_unusable = |row: u32, usable: u8| row | u32::from(usable).wrapping_sub(1);
        match self {
            Self::Direct(slots) => {
                for ((row, key), usable) in rows.iter_mut().zip(words[0].values::<u32>()).zip(usable) {
                    *row = unless_unusable(!slots[*key as usize & (slots.len() - 1)].load(Relaxed), *usable);
                }
            }
            Self::Hashed(table) => table.with_probe(words, |probe| {
                // With no branch to wait for, this loop has many cache misses in flight; the next finds the slots near.
                let home = |hash: &u64| table.slots[*hash as usize & (table.slots.len() - 1)].load(Relaxed) as u32;
                rows.iter_mut().zip(probe.hashes).for_each(|(row, hash)| *row = home(hash));
                for (lane, (row, usable)) in rows.iter_mut().zip(usable).enumerate() {
                    *row = if *row == 0 || *usable == 0 { NO_ROW } else { !(probe.seek(lane).1 as u32) };
                }
            }),
        }
    }
}

/// A run's keys, as a hash table wants them.
struct Probe<'a> {
    slots: &'a [AtomicU64],
    hashes: &'a [u64],
    tags: &'a [u32],
    /// Each word of the right rows, and of these.
    words: Vec<(&'a [u64], &'a [u64])>,
}

impl Hashed {
    fn with_probe<R>(&self, words: &[Vector], task: impl FnOnce(&Probe) -> R) -> R {
        let hashes = hashes(words);
        let tags = match self.words.is_empty() {
            true => words[0].clone(),
            false => map(Type::U32, &hashes, |hash: u64| (hash >> 32) as u32),
        };
        let words = self.words.iter().zip(words).map(|(stored, own)| (stored.values(), own.values())).collect();
        task(&Probe { slots: &self.slots, hashes: hashes.values(), tags: tags.values(), words })
    }
}

impl Probe<'_> {
    /// The first slot that is empty or has the key of `lane`, and what it holds.
    #[inline(always)]
    fn seek(&self, lane: usize) -> (&AtomicU64, u64) {
        let mut place = self.hashes[lane] as usize;
        loop {
            let slot = &self.slots[place & (self.slots.len() - 1)];
            let entry = slot.load(Relaxed);
            let is_equal = |(stored, own): &(&[u64], &[u64])| stored[!(entry as u32) as usize] == own[lane];
            if entry == 0 || (entry >> 32) as u32 == self.tags[lane] && self.words.iter().all(is_equal) {
                return (slot, entry);
            }
            place = place.wrapping_add(1);
        }
    }
}

fn empty_slots<T: Default + Send>(len: usize, context: &Context) -> Result<Vec<T>> {
    let mut slots = context.allocate(len)?;
    prefer_huge(&mut slots);
    slots.par_extend((0..len).into_par_iter().with_min_len(PARALLEL_MIN).map(|_| T::default()));
    Ok(slots)
}

fn all_words(job: &Job, keys: &Keys, packing: &Packing) -> Result<Vec<Buffer>> {
    let columns = packing.bits.iter().map(|_| Buffer::new(job.rows() * size_of::<u64>(), job.context));
    let mut columns = columns.collect::<Result<Vec<_>>>()?;
    let mut rest = Rows::of(&mut columns, std::iter::repeat(size_of::<u64>()));
    parallel::map(job.pieces.iter().map(|piece| (piece, rest.take(piece.rows.len()))), |(piece, mut own)| {
        keys.for_each_run(job, piece, packing, |_, words, usable| {
            own.take(usable.len()).columns().zip(words).for_each(|(out, word)| word.write(out));
        })
    })?;
    Ok(columns)
}
