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

    /// The likeliest class for lists of varied lengths.
    pub fn of_mean(len: u64) -> Self {
        let takes_some = |class: &Self| class.tile().is_none_or(|tile| !matches!(tile.wanted, Wanted::ForAllRows));
        Self::all().skip(Self::of(len).0).find(takes_some).unwrap_or(Self::GRID)
    }

    /// The class that runs this one's lists, in a column of `elements`.
    /// A class that would not pay for itself joins the next.
    pub fn joined(self, rows_in_class: &[u64; SIZE_CLASSES], elements: u64) -> Self {
        let (mut rows, all_rows) = (0, rows_in_class.iter().sum::<u64>());
        for (class, tile) in Self::all().zip(&TILES) {
            rows += rows_in_class[class.0];
            let pays = match tile.wanted {
                Wanted::Always => true,
                Wanted::ForAllRows => rows == all_rows && class >= self,
                Wanted::ForRowsBut(divisor) => all_rows - rows <= all_rows / divisor,
                Wanted::ForShare(divisor) => rows * (tile.threads * tile.items) as u64 >= elements / divisor,
            };
            match pays {
                true if class >= self => return class,
                true => rows = 0,
                false => {}
            }
        }
        Self::GRID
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
