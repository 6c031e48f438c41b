//! Runs stages on the CPU.
//!
//! Internal to segfuse: any release may change this crate.

use arrow::array::ArrayRef;
use segfuse_ir::{Chunk, Context, Error, Result, Scalar, Stage};

/// Runs `stage` over `input` on the current rayon pool.
pub fn run(
    _stage: &Stage,
    _parameters: &[Scalar],
    _tables: &[ArrayRef],
    _input: &[Chunk],
    _context: &Context,
) -> Result<Vec<Chunk>> {
    Err(Error::unsupported("the CPU backend"))
}
