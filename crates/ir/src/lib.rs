//! What the planner hands to the backends: segment programs and the stages around them.
//!
//! Internal to segfuse: any release may change this crate.

mod builder;
mod context;
mod error;
mod fold;
mod join;
mod op;
mod print;
mod program;
mod stage;
mod types;
mod verify;

pub use builder::{Builder, position_or_push};
pub use context::{Chunk, Context};
pub use error::*;
pub use join::{Join, Matches};
pub use op::{Binary, Elements, FoldState, Op, Part, Reducer, Reduction, Statistic, Unary};
pub use print::snake_case;
pub use program::{Domain, DomainId, Level, Node, Program, Value};
pub use stage::{GroupTop, Nullable, Output, Sink, Split, Stage};
pub use types::{ColumnType, Scalar, Type};
