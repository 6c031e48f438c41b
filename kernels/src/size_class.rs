//! Size classes: which team of threads runs a segment of a given length.

use crate::tuning::{SIZE_CLASSES, TILES, TileShape};

/// Ordered by the lengths that they take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SizeClass(usize);

impl SizeClass {
    pub const SMALLEST: Self = Self(0);
    /// The last class with a thread for each segment.
    pub const LARGEST_THREAD: Self = Self(1);
    /// One or more blocks for each segment, of any length.
    pub const GRID: Self = Self(TILES.len());

    pub fn all() -> impl Iterator<Item = Self> {
        (0..SIZE_CLASSES).map(Self)
    }

    pub fn of(len: u64) -> Self {
        Self(TILES.iter().filter(|tile| len > (tile.threads * tile.items) as u64).count())
    }

    pub fn index(self) -> usize {
        self.0
    }

    /// The name in profiles.
    pub fn name(self) -> &'static str {
        self.tile().map_or("grid", |tile| tile.name)
    }

    pub(crate) fn tile(self) -> Option<&'static TileShape> {
        TILES.get(self.0)
    }
}
