//! The tuning values of the planner, each with its reason.

/// A top of up to this many rows gets a constant bound, so that nothing after its sort is sized by the partition.
pub(crate) const SHORT_TOP: i64 = 32;

/// Reading a frame of up to this many rows anew costs about as much as sliding it.
pub(crate) const NARROW_FRAME: i64 = 32;

/// At how many positions a computed list's elements are worked out anew.
pub(crate) const MAX_RECOMPUTED: usize = 6;

/// A longer list of constants is read from a table.
pub(crate) const MAX_CHOSEN_IN_TURN: usize = 16;

/// More constants than this are searched in a table.
pub(crate) const MAX_COMPARED_IN_TURN: usize = 32;

/// A list whose length is a constant up to this is searched without a loop.
pub(crate) const MAX_UNROLLED: i128 = 256;

/// Bytes of text times bytes of pattern that LIKE matches between two checks for a cancel: under a second's work.
pub(crate) const LIKE_STEPS: usize = 1 << 22;

/// Compiling a pattern of LIKE takes about as long as matching so many bytes at worst.
pub(crate) const LIKE_COMPILING_BYTES: usize = 1024;
