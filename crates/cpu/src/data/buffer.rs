//! Bytes that are aligned for any type, and the pool through which each thread reuses them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::take;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::prelude::*;
use segfuse_ir::{Context, Result};

use super::pages;
use crate::parallel;
use crate::tuning::{POOLED_BUFFERS, POOLED_BYTES, RECYCLED_BYTES, SPLAT_BYTES};

type Word = i128;
const WORD: usize = size_of::<Word>();

thread_local! {
    static POOL: RefCell<VecDeque<Vec<Word>>> = const { RefCell::new(VecDeque::new()) };
}

/// Owned bytes. New ones have arbitrary contents.
#[derive(Default)]
pub struct Buffer {
    /// May be longer than `len` needs: a pooled buffer is initialised only once.
    words: Vec<Word>,
    len: usize,
}

impl Buffer {
    /// `len` bytes, where `len` does not grow with the data.
    pub fn scratch(len: usize) -> Self {
        // Sizes are kept apart: if short vectors took long buffers, every buffer would end up long.
        let wanted = len.max(SPLAT_BYTES).next_power_of_two() / WORD;
        let pooled = POOL.with_borrow_mut(|pool| pool.remove(pool.iter().rposition(|words| words.len() == wanted)?));
        let words = pooled.unwrap_or_else(|| vec![0; wanted]);
        Self { words, len }
    }

    /// `len` bytes, however many.
    pub fn new(len: usize, context: &Context) -> Result<Self> {
        if len <= POOLED_BYTES { Ok(Self::scratch(len)) } else { Self::exact(len, context) }
    }

    /// As [`Self::new`], for a stage whose threads all wait for it: they share the work of clearing it.
    pub fn for_all_threads(len: usize, context: &Context) -> Result<Self> {
        if len <= POOLED_BYTES || len > RECYCLED_BYTES {
            return Self::new(len, context);
        }
        let mut buffer = Self::default();
        buffer.grow(len, context)?;
        Ok(buffer)
    }

    /// `len` bytes that will be kept. Trimming many buffers of the pool to size would leave the heap full of holes.
    pub fn exact(len: usize, context: &Context) -> Result<Self> {
        let mut words = context.zeroed(len.div_ceil(WORD))?;
        pages::prefer_huge(&mut words);
        Ok(Self { words, len })
    }

    /// No bytes yet. Room that is never used costs no memory.
    pub fn with_capacity(capacity: usize, context: &Context) -> Result<Self> {
        let mut buffer = Self::default();
        buffer.reserve(capacity, context).map(|()| buffer)
    }

    pub fn concatenate(parts: &[&[u8]], context: &Context) -> Result<Self> {
        let lengths = || parts.iter().map(|part| part.len());
        let mut all = Self::new(lengths().sum(), context)?;
        let targets = split_by_lengths(all.values_mut(), lengths());
        parallel::for_each(targets.into_iter().zip(parts), |(target, part)| target.copy_from_slice(part));
        Ok(all)
    }

    fn reserve(&mut self, more: usize, context: &Context) -> Result<()> {
        let words = (self.len + more).div_ceil(WORD);
        if words > self.words.capacity() {
            let missing = words - self.words.len();
            context.reserve(&mut self.words, missing)?;
            pages::prefer_huge(&mut self.words);
        }
        Ok(())
    }

    /// Adds `more` bytes, and returns them.
    pub fn grow(&mut self, more: usize, context: &Context) -> Result<&mut [u8]> {
        self.reserve(more, context)?;
        self.len += more;
        let missing = self.len.div_ceil(WORD).saturating_sub(self.words.len());
        if more <= POOLED_BYTES {
            self.words.resize(self.words.len() + missing, 0);
        } else {
            self.words.par_extend(rayon::iter::repeat_n(0, missing).with_min_len(POOLED_BYTES / WORD));
        }
        let start = self.len - more;
        Ok(&mut self.values_mut()[start..])
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn values<T: Pod>(&self) -> &[T] {
        cast_slice(&cast_slice::<Word, u8>(&self.words)[..self.len])
    }

    #[inline]
    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        cast_slice_mut(&mut cast_slice_mut::<Word, u8>(&mut self.words)[..self.len])
    }

    pub fn into_arrow(mut self) -> arrow::buffer::Buffer {
        let mut words = take(&mut self.words);
        words.truncate(self.len.div_ceil(WORD));
        words.shrink_to_fit();
        arrow::buffer::Buffer::from_vec(words).slice_with_length(0, self.len)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let is_pool_size = self.words.len().is_power_of_two() && self.words.len() * WORD >= SPLAT_BYTES;
        if is_pool_size && self.words.capacity() * WORD <= POOLED_BYTES {
            POOL.with_borrow_mut(|pool| {
                pool.push_back(take(&mut self.words));
                pool.drain(..pool.len().saturating_sub(POOLED_BUFFERS));
            });
        }
    }
}

/// Cuts `values` into consecutive parts, which threads can then fill side by side.
pub fn split_by_lengths<T>(mut values: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map(|len| values.split_off_mut(..len).expect("the parts fit")).collect()
}

/// Columns of equal length, each with the bytes of one value, that are handed out from the front.
///
/// Tasks that each fill some rows of one large buffer meet far fewer page faults than with a buffer each, since all of
/// it can lie in huge pages.
pub struct Rows<'a>(Vec<(usize, &'a mut [u8])>);

impl<'a> Rows<'a> {
    pub fn of(columns: &'a mut [Buffer], widths: impl IntoIterator<Item = usize>) -> Self {
        Self(widths.into_iter().zip(columns.iter_mut().map(Buffer::values_mut)).collect())
    }

    /// The first `rows`, which these lose.
    pub fn take(&mut self, rows: usize) -> Self {
        let front = |(width, bytes): &mut (usize, &'a mut [u8])| {
            (*width, bytes.split_off_mut(..rows * *width).expect("the rows fit"))
        };
        Self(self.0.iter_mut().map(front).collect())
    }

    pub fn columns(self) -> impl Iterator<Item = &'a mut [u8]> {
        self.0.into_iter().map(|(_, bytes)| bytes)
    }
}
