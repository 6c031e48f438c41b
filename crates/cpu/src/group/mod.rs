//! Finds the rows that have equal keys.

mod buckets;
mod keys;
mod packing;
mod shuffle;
mod sieve;
mod table;

pub use buckets::Buckets;
pub use keys::Keys;
pub use packing::Packing;
pub use shuffle::{Batch, Shuffled};
pub use sieve::Sieve;
pub use table::{Groups, hashes};
