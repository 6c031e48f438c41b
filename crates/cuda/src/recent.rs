//! A map of bounded size, which forgets what was used least recently.

use std::collections::HashMap;

pub(crate) struct Recent<T> {
    /// Each value, with when it was last used.
    entries: HashMap<Vec<u8>, (T, u64)>,
    capacity: usize,
    now: u64,
}

impl<T: Default> Recent<T> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: HashMap::new(), capacity, now: 0 }
    }

    /// The value of `key`, which starts as the default.
    pub fn entry(&mut self, key: Vec<u8>) -> &mut T {
        if self.entries.len() >= self.capacity && !self.entries.contains_key(&key) {
            let oldest = self.entries.values().map(|(_, used)| *used).min();
            self.entries.retain(|_, (_, used)| Some(*used) != oldest);
        }
        self.now += 1;
        let (value, used) = self.entries.entry(key).or_default();
        *used = self.now;
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forgets_the_least_recently_used() {
        let mut recent = Recent::<u32>::new(2);
        for key in [1, 2, 1, 3] {
            *recent.entry(vec![key]) += 1;
        }
        assert_eq!([1, 3, 2].map(|key| *recent.entry(vec![key])), [2, 1, 0]);
    }
}
