//! Turns SQL text into the unbound query.
//!
//! Internal to segfuse: any release may change this crate.

mod call;
mod dialect;
mod expr;
mod files;
mod forms;
mod from;
mod grouping;
mod limits;
mod literal;
mod mend;
mod select;
mod sets;
mod statement;
mod tokens;
mod translator;
mod window;

pub use expr::plain_call;
pub use grouping::{check_sets, cube, rollup};
pub use limits::{check_depth, with_stack};
pub use literal::number;
pub use select::everything;
pub use statement::*;
