//! A value for each key, and the merge of them all. Nothing is ever taken back out of a merge.

use segfuse_ir::Result;

use super::Slider;

/// A complete binary tree: node `n` merges nodes `2n` and `2n + 1`, and the second half of them are the keys' own.
pub struct Tournament<T, Merge> {
    nodes: Vec<T>,
    merge: Merge,
}

impl<T: Copy, Merge: Fn(T, T) -> T> Tournament<T, Merge> {
    pub fn new(slider: &Slider, empty: T, merge: Merge) -> Result<Self> {
        let len = 2 * slider.examples().len().next_power_of_two();
        let mut nodes = slider.context.allocate(len)?;
        nodes.resize(len, empty);
        Ok(Self { nodes, merge })
    }

    #[inline]
    pub fn set(&mut self, key: usize, mut value: T) {
        let mut node = self.nodes.len() / 2 + key;
        while node > 1 {
            self.nodes[node] = value;
            (value, node) = ((self.merge)(value, self.nodes[node ^ 1]), node / 2);
        }
        self.nodes[1] = value;
    }

    pub fn all(&self) -> T {
        self.nodes[1]
    }
}

/// Of counts that are added up.
impl<Merge> Tournament<u32, Merge> {
    /// The sum for the keys before this one, which may be past the last.
    pub fn before(&self, key: usize) -> usize {
        let (mut node, mut sum) = (self.nodes.len() / 2 + key, 0);
        if node == self.nodes.len() {
            return self.nodes[1] as usize;
        }
        while node > 1 {
            (sum, node) = (sum + (node % 2) * self.nodes[node - 1] as usize, node / 2);
        }
        sum
    }

    /// The key of `rank` among all that are counted.
    #[inline]
    pub fn select(&self, mut rank: usize) -> usize {
        let (mut node, leaves) = (1, self.nodes.len() / 2);
        while node < leaves {
            let left = self.nodes[2 * node] as usize;
            (node, rank) =
                std::hint::select_unpredictable(rank < left, (2 * node, rank), (2 * node + 1, rank.wrapping_sub(left)));
        }
        node - leaves
    }
}
