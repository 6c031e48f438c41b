//! The append-only dictionary that gives each distinct text its code.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, OnceLock};

use arrow::array::UInt32Array;
use hashbrown::{DefaultHashBuilder, HashTable};
use rayon::prelude::*;
use segfuse_ir::{Context, Error, ErrorKind, Result};

use crate::settings::Settings;
use crate::tuning::FEW_WORDS;

static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);

/// Distinct words, numbered in the order in which they came.
#[derive(Clone, Default)]
pub(super) struct Words {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Kept so that a word is hashed once, however many tables it moves through.
    hashes: Vec<u64>,
    codes: HashTable<u32>,
}

impl Words {
    fn len(&self) -> usize {
        self.ends.len()
    }

    fn word(&self, code: usize) -> &[u8] {
        let start = code.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[code]]
    }

    fn hashed(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.hashes.iter().enumerate().map(|(code, hash)| (self.word(code), *hash))
    }

    fn find(&self, word: &[u8], hash: u64) -> Option<u32> {
        self.codes.find(hash, |code| self.word(*code as usize) == word).copied()
    }

    /// Adds a word that is not here yet. The caller has checked that its code fits.
    fn push(&mut self, word: &[u8], hash: u64) {
        self.codes.insert_unique(hash, self.ends.len() as u32, |code| self.hashes[*code as usize]);
        self.bytes.extend_from_slice(word);
        self.ends.push(self.bytes.len());
        self.hashes.push(hash);
    }

    /// The word's code, where the first of these words has code `first`.
    fn find_or_push(&mut self, word: &[u8], hash: u64, first: usize) -> Result<u32> {
        if let Some(code) = self.find(word, hash) {
            return Ok(first as u32 + code);
        }
        let too_many = |_| Error::new(ErrorKind::Limit, "a query holds at most 2^32 distinct strings");
        let code = u32::try_from(first + self.len()).map_err(too_many)?;
        self.push(word, hash);
        Ok(code)
    }

    /// The codes in the byte order of their words.
    fn sorted(&self, settings: &Settings, context: &Context) -> Result<Vec<u32>> {
        if self.len() >= FEW_WORDS {
            return settings.parallel(|| self.sorted_by_ranges(context));
        }
        Ok(self.sort((0..self.len() as u32).collect()))
    }

    /// Deals the words between sampled ones, and sorts each range on its own, so that no step is long.
    fn sorted_by_ranges(&self, context: &Context) -> Result<Vec<u32>> {
        let sample = self.sort((0..self.len()).step_by(FEW_WORDS).map(|code| code as u32).collect());
        let splitters: Vec<_> = sample.iter().map(|code| self.word(*code as usize)).collect();
        let mut places: Vec<u32> = context.zeroed(self.len())?;
        places.par_chunks_mut(FEW_WORDS).enumerate().try_for_each(|(tile, places)| {
            for (place, code) in places.iter_mut().zip(tile * FEW_WORDS..) {
                *place = splitters.partition_point(|splitter| *splitter < self.word(code)) as u32;
            }
            context.proceed()
        })?;
        let mut ranges = vec![vec![]; splitters.len() + 1];
        places.into_iter().enumerate().for_each(|(code, place)| ranges[place as usize].push(code as u32));
        let ranges = ranges.into_par_iter().map(|codes| context.proceed().map(|()| self.sort(codes)));
        Ok(ranges.collect::<Result<Vec<_>>>()?.concat())
    }

    fn sort(&self, mut codes: Vec<u32>) -> Vec<u32> {
        codes.sort_unstable_by_key(|code| self.word(*code as usize));
        codes
    }
}

/// The byte order of a dictionary's words.
#[derive(Clone)]
pub(crate) struct Order {
    /// For each code, its rank.
    pub ranks: UInt32Array,
    /// For each rank, its code.
    pub codes: UInt32Array,
}

impl Order {
    fn new(codes: Vec<u32>) -> Self {
        let mut ranks = vec![0; codes.len()];
        codes.iter().enumerate().for_each(|(rank, code)| ranks[*code as usize] = rank as u32);
        Self { ranks: ranks.into(), codes: codes.into() }
    }
}

/// A kept table's words, which queries share and never change.
#[derive(Default)]
struct Frozen {
    words: Words,
    order: OnceLock<Order>,
}

/// Shared words, and after them those that one query has added.
#[derive(Default)]
pub(crate) struct Dictionary {
    shared: Arc<Frozen>,
    added: Words,
    /// The level of each added word; [`SideTable::Mapped`](segfuse_planner::SideTable::Mapped) says what that is.
    levels: Vec<u32>,
    /// The level of the words that come now. A word that comes again keeps the lower of its levels.
    pub(super) level: u32,
    /// Counts the words that were added or lowered.
    pub(super) changes: usize,
    order: Option<Order>,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.shared.words.len() + self.added.len()
    }

    pub(super) fn word(&self, code: u32) -> Option<&[u8]> {
        match (code as usize).checked_sub(self.shared.words.len()) {
            None => Some(self.shared.words.word(code as usize)),
            Some(added) => (added < self.added.len()).then(|| self.added.word(added)),
        }
    }

    pub(super) fn level_of(&self, code: usize) -> u32 {
        code.checked_sub(self.shared.words.len()).map_or(0, |added| self.levels[added])
    }

    pub fn intern(&mut self, text: &str) -> Result<u32> {
        self.intern_hashed(text.as_bytes(), HASHER.hash_one(text.as_bytes()))
    }

    /// The code of `text`. If it has none at this level, it joins the `missed` words, numbered on from the last code.
    pub(super) fn look_up(&self, text: &str, missed: &mut Words) -> Result<u32> {
        let (word, shared) = (text.as_bytes(), &self.shared.words);
        let hash = HASHER.hash_one(word);
        let added = self.added.find(word, hash).filter(|code| self.levels[*code as usize] <= self.level);
        let known = added.map(|code| shared.len() as u32 + code).or_else(|| shared.find(word, hash));
        known.map_or_else(|| missed.find_or_push(word, hash, self.len()), Ok)
    }

    /// For each of `words`, its code here.
    pub(super) fn intern_all(&mut self, words: &Words, context: &Context) -> Result<Vec<u32>> {
        words.hashed().map(|(word, hash)| context.proceed().and_then(|()| self.intern_hashed(word, hash))).collect()
    }

    fn intern_hashed(&mut self, word: &[u8], hash: u64) -> Result<u32> {
        let shared = &self.shared.words;
        if let Some(code) = shared.find(word, hash) {
            return Ok(code);
        }
        let code = self.added.find_or_push(word, hash, shared.len())?;
        match self.levels.get_mut(code as usize - shared.len()) {
            Some(level) if *level <= self.level => return Ok(code),
            Some(level) => *level = self.level,
            None => {
                self.levels.push(self.level);
                self.order = None;
            }
        }
        self.changes += 1;
        Ok(code)
    }

    /// The same words and codes, all shared.
    pub(super) fn freeze(mut self) -> Self {
        if self.added.len() == 0 {
            return self;
        }
        if self.shared.words.len() > 0 {
            let added = std::mem::replace(&mut self.added, self.shared.words.clone());
            added.hashed().for_each(|(word, hash)| self.added.push(word, hash));
        }
        Self { shared: Arc::new(Frozen { words: self.added, order: OnceLock::new() }), ..Self::default() }
    }

    /// A dictionary that starts with this frozen one's words.
    pub fn share(&self) -> Self {
        Self { shared: self.shared.clone(), ..Self::default() }
    }

    /// Whether the codes of a `frozen` dictionary mean the same here.
    pub fn shares(&self, frozen: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &frozen.shared)
    }

    /// For each code of a `frozen` dictionary, its code here.
    pub fn absorb(&mut self, frozen: &Self, context: &Context) -> Result<UInt32Array> {
        self.intern_all(&frozen.shared.words, context).map(UInt32Array::from)
    }

    pub fn order(&mut self, settings: &Settings, context: &Context) -> Result<&Order> {
        let Self { shared, added, order, .. } = self;
        // Not sorted within `get_or_init`: a rayon thread that waits there may steal a query that asks the same.
        let shared_order = match shared.order.get() {
            Some(known) => known,
            None => {
                let sorted = Order::new(shared.words.sorted(settings, context)?);
                shared.order.get_or_init(|| sorted)
            }
        };
        let slot = match order {
            _ if added.len() == 0 => return Ok(shared_order),
            Some(known) => return Ok(known),
            unknown => unknown,
        };
        let mut rest = &shared_order.codes.values()[..];
        let mut codes = context.allocate(rest.len() + added.len())?;
        for code in added.sorted(settings, context)? {
            context.proceed()?;
            let is_less = |other: &u32| shared.words.word(*other as usize) < added.word(code as usize);
            let lesser;
            (lesser, rest) = rest.split_at(rest.partition_point(is_less));
            codes.extend_from_slice(lesser);
            codes.push(shared.words.len() as u32 + code);
        }
        codes.extend_from_slice(rest);
        Ok(slot.insert(Order::new(codes)))
    }
}
