//! Turns an unbound query into stages: bind, rewrite, fuse.
//!
//! Internal to segfuse: any release may change this crate.

mod plan;
pub mod query;

pub use plan::*;
