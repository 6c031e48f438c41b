//! Where the builder was called, for errors to point at.

use std::cell::RefCell;
use std::ops::Range;

use segfuse_ir::Place;

thread_local!(static FOREIGN: RefCell<Option<Place>> = const { RefCell::new(None) });

#[track_caller]
pub(crate) fn caller() -> Place {
    FOREIGN.with_borrow(Clone::clone).unwrap_or(Place::caller())
}

/// Errors in what `build` builds point at these `bytes` of `source`, in another language, and not at the Rust call.
pub fn called_from<T>(source: &str, bytes: Range<usize>, build: impl FnOnce() -> T) -> T {
    let outer = FOREIGN.replace(Some(Place::new(source.into(), bytes)));
    let built = build();
    FOREIGN.set(outer);
    built
}
