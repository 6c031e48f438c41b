//! The limits that keep any query from exhausting memory or the stack.

use segfuse_ir::{Error, ErrorKind, Result};

const MAX_SCRIPT_BYTES: usize = 2 << 20;
const MAX_STATEMENT_TOKENS: usize = 200_000;
/// Of expressions and queries within one another. Each operator of `a + b + c` is one level.
pub(crate) const MAX_DEPTH: usize = 1000;

pub(crate) fn check_script(sql: &str) -> Result<()> {
    check(sql.len(), MAX_SCRIPT_BYTES, "the SQL is too long", "bytes")
}

pub(crate) fn check_statement(tokens: usize) -> Result<()> {
    check(tokens, MAX_STATEMENT_TOKENS, "the statement is too long", "tokens")
}

/// Refuses a query that is nested `depth` levels deep, if that is too many.
pub fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
}

pub(crate) fn too_deep() -> Error {
    past_limit(MAX_DEPTH, "the query is nested too deeply", "levels")
}

fn check(count: usize, limit: usize, complaint: &str, unit: &str) -> Result<()> {
    if count > limit { Err(past_limit(limit, complaint, unit)) } else { Ok(()) }
}

fn past_limit(limit: usize, complaint: &str, unit: &str) -> Error {
    Error::new(ErrorKind::Limit, format!("{complaint}: the limit is {limit} {unit}"))
}

/// Runs `work` with enough stack to recurse through a query of `size` tokens. Small queries stay on the caller's.
pub fn with_stack<T>(size: usize, work: impl FnOnce() -> T) -> T {
    // Unoptimised frames are several times larger.
    const PER_TOKEN: usize = if cfg!(debug_assertions) { 32 << 10 } else { 8 << 10 };
    let bytes = (256 << 10) + size.min(4 * MAX_DEPTH) * PER_TOKEN;
    stacker::maybe_grow(bytes, bytes, work)
}
