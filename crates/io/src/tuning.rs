//! The tuning values of reading and writing files, each with its reason.

/// Rows that one task turns into text.
pub(crate) const PRINTED_ROWS: usize = 4096;

/// The row group of common writers, so that a chunk seldom has to share its dictionary with another.
pub(crate) const CHUNK_ROWS: usize = 1 << 20;

/// A row group waits in memory until it is complete.
pub(crate) const MAX_ROW_GROUP_BYTES: usize = 32 << 20;

/// Few enough for their spans and their text to stay in cache while each column passes over them.
pub(crate) const CSV_BLOCK_CELLS: usize = 8 << 10;

/// Of a temporary copy, and half of what one task reads: few system calls, yet a cancellation is soon noticed.
pub(crate) const STORED_BLOCK_BYTES: usize = 4 << 20;
