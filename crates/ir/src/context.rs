//! What a running stage is given: its input in chunks, and its query's limits.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::ArrayRef;
use bytemuck::Zeroable;

use crate::{Error, ErrorKind, Result};

/// Whole segments in host memory. A table is any number of chunks, none included.
///
/// A flat column has its type's [`to_arrow`](crate::Type::to_arrow) form. A list column is a `List`, `LargeList` or
/// `FixedSizeList` of that, and may differ in layout from chunk to chunk. Any array may be a slice. Backends make
/// `LargeList`s.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub rows: usize,
    pub columns: Vec<ArrayRef>,
}

impl Chunk {
    /// Some of the columns, without a copy.
    pub fn project(&self, columns: &[usize]) -> Self {
        Self { rows: self.rows, columns: columns.iter().map(|column| self.columns[*column].clone()).collect() }
    }

    /// Some of the rows, without a copy.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let columns = self.columns.iter().map(|column| column.slice(rows.start, rows.len()));
        Self { rows: rows.len(), columns: columns.collect() }
    }
}

/// Shared by all stages of one query.
#[derive(Debug, Default)]
pub struct Context {
    cancelled: AtomicBool,
    /// Cancels other queries too.
    all_cancelled: Option<Arc<AtomicBool>>,
    strategies: Mutex<BTreeSet<&'static str>>,
    warnings: Mutex<BTreeSet<String>>,
}

impl Context {
    /// The context of a query that stops once `cancelled` is set.
    pub fn cancelled_by(cancelled: Arc<AtomicBool>) -> Self {
        Self { all_cancelled: Some(cancelled), ..Self::default() }
    }

    /// Asks the query to stop at its next chunk.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails if the query was cancelled. Backends call this between chunks.
    pub fn proceed(&self) -> Result<()> {
        match self.all_cancelled.as_deref().into_iter().chain([&self.cancelled]).any(|it| it.load(Ordering::Relaxed)) {
            true => Err(Error::new(ErrorKind::Cancelled, "the query was cancelled")),
            false => Ok(()),
        }
    }

    /// An empty vector with room for `len` values. Every host allocation that grows with the data starts here.
    pub fn allocate<T>(&self, len: usize) -> Result<Vec<T>> {
        let mut vector = Vec::new();
        self.reserve(&mut vector, len)?;
        Ok(vector)
    }

    /// Fails if there is no room for `bytes` that something else is about to allocate, and could not fail to.
    pub fn expect(&self, bytes: usize) -> Result<()> {
        // An allocation that nothing reads may be optimised away.
        self.allocate::<u8>(bytes).map(|room| drop(std::hint::black_box(room)))
    }

    /// Makes room in `vector` for `more` values.
    pub fn reserve<T>(&self, vector: &mut Vec<T>, more: usize) -> Result<()> {
        vector.try_reserve(more).map_err(|_| out_of_memory::<T>(more))
    }

    /// `len` zeros. The pages of a large vector are touched first by whichever threads fill it.
    pub fn zeroed<T: Zeroable>(&self, len: usize) -> Result<Vec<T>> {
        bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory::<T>(len))
    }

    /// Records, for the profile, a size class or a grouping strategy that the running stage chose.
    pub fn note_strategy(&self, name: &'static str) {
        self.strategies.lock().unwrap_or_else(PoisonError::into_inner).insert(name);
    }

    /// Tells the user something, once however often it is said.
    pub fn warn(&self, text: &str) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(text.into());
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut *self.warnings.lock().unwrap_or_else(PoisonError::into_inner)).into_iter().collect()
    }

    /// The strategies noted since the last call.
    pub fn take_strategies(&self) -> Vec<&'static str> {
        std::mem::take(&mut *self.strategies.lock().unwrap_or_else(PoisonError::into_inner)).into_iter().collect()
    }
}

fn out_of_memory<T>(len: usize) -> Error {
    Error::new(ErrorKind::Limit, format!("out of memory: no room for {len} values of {} bytes", size_of::<T>()))
}
