//! Size classes: which team of threads runs a segment of a given length.

use crate::tuning::{SIZE_CLASSES, TILES, TileShape, Wanted};

/// Ordered by the lengths that they take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SizeClass(usize);

impl SizeClass {
    pub const SMALLEST: Self = Self(0);
    /// One or more blocks for each segment, of any length.
    pub const GRID: Self = Self(TILES.len());

    pub fn all() -> impl Iterator<Item = Self> {
        (0..SIZE_CLASSES).map(Self)
    }

    pub fn of(len: u64) -> Self {
        Self(TILES.iter().filter(|tile| len > (tile.threads * tile.items) as u64).count())
    }

    /// The class that runs the `rows` lists of this one, in a column of `elements` whose longest list is `longest`.
    /// A class that would not pay for itself joins the next.
    pub fn joined(self, rows: u64, elements: u64, longest: u64) -> Self {
        let pays = self.tile().is_none_or(|tile| match tile.wanted {
            Wanted::Always => true,
            Wanted::Alone => Self::of(longest) <= self,
            Wanted::ForShare(divisor) => rows * (tile.threads * tile.items) as u64 >= elements / divisor,
        });
        if pays { self } else { Self(self.0 + 1) }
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
