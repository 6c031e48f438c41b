//! A lazy query engine for statistics per group and per list, on CUDA GPUs and on CPUs.
//!
//! A [`Session`] holds tables. A query on them is a [`Frame`], written in SQL or built step by step from [`Expr`]s.
//! Nothing runs until the frame is collected.
//!
//! ```
//! use segfuse::{Session, col};
//!
//! let session = Session::new();
//! session.execute("CREATE TABLE events AS FROM (VALUES (1, 0.5), (1, 0.1), (2, 0.75)) AS t(k, v)")?;
//!
//! let sql = session.sql("SELECT sum(m) AS total FROM (SELECT median(v) AS m FROM events WHERE v > 0.25 GROUP BY k)")?;
//! let built = session
//!     .table("events")
//!     .filter(col("v").gt(0.25))
//!     .group_by(["k"])
//!     .agg([col("v").median().alias("m")])
//!     .select([col("m").sum().alias("total")]);
//! assert_eq!(built.collect()?, sql.collect()?);
//! # Ok::<(), segfuse::Error>(())
//! ```
#![warn(missing_docs)]

mod batches;
mod catalog;
mod codec;
pub mod device;
mod execute;
mod explain;
mod expr;
mod frame;
mod outcome;
mod placement;
mod planned;
mod prepared;
mod profile;
mod session;
mod settings;
mod split;
mod statements;
mod substitute;
mod tuning;

pub use arrow;
pub use batches::IntoBatches;
pub use execute::ResultReader;
pub use expr::{
    Case, Expr, IntoColumn, ListExpr, SortKey, When, Window, WindowBound, call, col, count_rows, dense_rank, list, lit,
    null, param, rank, row_number, when,
};
pub use frame::{Frame, GroupBy, JoinKind};
pub use outcome::Outcome;
pub use placement::{Backend, gpu_name};
pub use profile::{Profile, StageProfile};
pub use segfuse_ir::{Error, ErrorKind, Result};
pub use segfuse_sql::ExplainFormat;
pub use session::Session;
pub use settings::{Control, SessionBuilder};

/// Runs the README's code as a test.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

/// Writes results to files, or as text.
pub mod output {
    pub use segfuse_io::{OutputFile, TextFormat};
}

/// What the `segfuse` command and the Python module need besides. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use segfuse_cuda::{Layout, Owner, await_compilations, cache_folder, findings, search_packages};
    pub use segfuse_io::{Destination, Format, Printable, Screen, WriteOptions, count};
    pub use segfuse_ir::printable;
    pub use segfuse_planner::split::{Input, Route};
    pub use segfuse_planner::{function_names, type_name};
    pub use segfuse_sql::parse_type;

    pub use crate::device::gpu_stream;
    pub use crate::device::host::{import_batch, import_schema};
    pub use crate::expr::called_from;
    pub use crate::split::{Split, stand_in};
    pub use crate::statements::parse_size;
}
