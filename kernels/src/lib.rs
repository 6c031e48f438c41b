//! The CUDA library in `cuda/`, its tuning values, and the emitter that writes a stage's glue around it.
//!
//! The skeletons own every loop, barrier, shuffle and atomic. Generated code is one statement for each value of the
//! program, and holds no user's text or literal.
//!
//! Internal to segfuse: any release may change this crate.

mod expression;
mod grouping;
mod library;
mod phases;
mod segments;
mod size_class;
mod source;
pub mod tuning;

pub use grouping::{MAX_PAYLOAD_BYTES, aggregate_module, partition_module, small_buckets_module, state_bytes};
pub use library::{Utility, headers};
pub use segments::{ListGroup, list_groups, segment_module};
pub use size_class::SizeClass;
pub use source::{Argument, Field, Module, Target};
