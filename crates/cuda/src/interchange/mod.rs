//! Device tables from other libraries and for them, in Arrow's layout. Values are not copied on the way in; bits and
//! offsets are converted on the device.

mod export;
mod import;
mod layout;

pub use layout::{Layout, Owner};
