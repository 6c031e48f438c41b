//! Moves tables between Arrow arrays and device memory.

mod download;
mod ring;
mod upload;

pub(crate) use ring::Ring;
