//! Values in memory: how they are stored, moved, computed on, and read from and written to Arrow.

mod buffer;
mod input;
mod native;
mod output;
mod pages;
pub mod pointwise;
mod rows;
mod scatter;
mod vector;

pub use buffer::{Buffer, Rows, split_by_lengths};
pub use input::{Column, Source, to_large_list};
pub use native::Native;
pub(crate) use native::{with_type, with_width};
pub use output::{FlatBuilder, append_validity, flat_array, list_array, null_buffer};
pub use pages::prefer_huge;
pub use rows::{concatenate, placeholder, take_rows};
pub use scatter::{count_into, for_each_numbered, scatter, starts};
pub use vector::{MISSING, Vector};
