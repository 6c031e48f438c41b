//! What a running stage is given: its input in chunks, and its query's limits.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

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

/// A probe for less than this would succeed, or the process is lost anyway.
const LEAST_PROBED_BYTES: usize = 64 << 20;

/// What some work of a query may allocate, and what it has in common with the rest of the query.
#[derive(Debug, Default)]
pub struct Context {
    query: Arc<Query>,
    allowance: Option<Allowance>,
    allocated: AtomicUsize,
    is_exhausted: AtomicBool,
}

#[derive(Debug)]
struct Allowance {
    total: usize,
    largest: usize,
}

#[derive(Debug, Default)]
struct Query {
    cancelled: AtomicBool,
    /// Cancels other queries too.
    all_cancelled: Option<Arc<AtomicBool>>,
    strategies: Mutex<BTreeSet<&'static str>>,
    warnings: Mutex<BTreeSet<String>>,
    /// Which allocation from now, counting from one, a test wants to fail.
    failing: AtomicU64,
}

impl Context {
    /// The context of a query that stops once `cancelled` is set.
    pub fn cancelled_by(cancelled: Arc<AtomicBool>) -> Self {
        Self { query: Arc::new(Query { all_cancelled: Some(cancelled), ..Query::default() }), ..Self::default() }
    }

    /// For work of the same query that must fail rather than allocate more than `total` bytes in all, whether it frees
    /// them or not, or more than `largest` at once.
    pub fn within(&self, total: usize, largest: usize) -> Self {
        Self { query: self.query.clone(), allowance: Some(Allowance { total, largest }), ..Self::default() }
    }

    /// Whether this context has refused an allocation.
    pub fn is_exhausted(&self) -> bool {
        self.is_exhausted.load(Relaxed)
    }

    /// For tests: refuses the allocation that comes after `successes` more.
    pub fn fail_allocation(&self, successes: u64) {
        self.query.failing.store(successes + 1, Relaxed);
    }

    /// Asks the query to stop at its next chunk.
    pub fn cancel(&self) {
        self.query.cancelled.store(true, Relaxed);
    }

    /// Fails if the query was cancelled. Backends call this between chunks.
    pub fn proceed(&self) -> Result<()> {
        let Query { cancelled, all_cancelled, .. } = &*self.query;
        match cancelled.load(Relaxed) || all_cancelled.as_ref().is_some_and(|all| all.load(Relaxed)) {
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
        let probe = || std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(bytes).ok();
        self.charge(bytes, || if bytes < LEAST_PROBED_BYTES { Some(()) } else { probe() })
    }

    /// Makes room in `vector` for `more` values.
    pub fn reserve<T>(&self, vector: &mut Vec<T>, more: usize) -> Result<()> {
        if more <= vector.capacity() - vector.len() {
            return Ok(());
        }
        // A vector that grows doubles.
        self.charge(more.max(vector.capacity()).saturating_mul(size_of::<T>()), || vector.try_reserve(more).ok())
    }

    /// `len` zeros. The pages of a large vector are touched first by whichever threads fill it.
    pub fn zeroed<T: Zeroable>(&self, len: usize) -> Result<Vec<T>> {
        self.charge(len.saturating_mul(size_of::<T>()), || bytemuck::try_zeroed_vec(len).ok())
    }

    fn charge<T>(&self, bytes: usize, allocate: impl FnOnce() -> Option<T>) -> Result<T> {
        let is_allowed = self.allowance.as_ref().is_none_or(|Allowance { total, largest }| {
            bytes <= *largest && self.allocated.fetch_add(bytes, Relaxed).saturating_add(bytes) <= *total
        });
        let is_failing = self.query.failing.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1);
        (is_allowed && !is_failing).then(allocate).flatten().ok_or_else(|| {
            self.is_exhausted.store(true, Relaxed);
            Error::new(ErrorKind::Limit, format!("out of memory: no room for {bytes} more bytes"))
        })
    }

    /// Records, for the profile, a size class or a grouping strategy that the running stage chose.
    pub fn note_strategy(&self, name: &'static str) {
        locked(&self.query.strategies).insert(name);
    }

    /// The strategies noted since the last call.
    pub fn take_strategies(&self) -> Vec<&'static str> {
        std::mem::take(&mut *locked(&self.query.strategies)).into_iter().collect()
    }

    /// Tells the user something, once however often it is said.
    pub fn warn(&self, text: &str) {
        locked(&self.query.warnings).insert(text.into());
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut *locked(&self.query.warnings)).into_iter().collect()
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
