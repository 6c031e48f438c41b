//! Numbers the groups of packed keys.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use segfuse_ir::{Context, Error, ErrorKind, Result, Type};

use crate::data::Vector;
use crate::data::pointwise::{cast, map, zip};

/// Gives each distinct row of words a number below [`Self::len`].
pub enum Groups {
    /// The keys from `first` on, whether they occur or not. They differ only in their low `bits`.
    Dense { first: u32, bits: u32 },
    /// The keys seen so far: `width` words for each.
    Hashed { numbers: HashTable<u32>, words: Vec<u64>, width: usize },
}

impl Groups {
    pub fn hashed(width: usize) -> Self {
        Self::Hashed { numbers: HashTable::new(), words: Vec::new(), width }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Dense { bits, .. } => 1 << bits,
            Self::Hashed { numbers, .. } => numbers.len(),
        }
    }

    /// The `U32` number of each row's group.
    pub fn number<'a>(&mut self, keys: &[Vector<'a>], context: &Context) -> Result<Vector<'a>> {
        let (numbers, words, width) = match self {
            &mut Self::Dense { first: 0, .. } => return Ok(keys[0].clone()),
            &mut Self::Dense { first, .. } => return Ok(map(Type::U32, &keys[0], move |key: u32| key - first)),
            Self::Hashed { numbers, words, width } => (numbers, words, *width),
        };
        let keys: Vec<_> = keys.iter().map(|key| cast(Type::U64, key)).collect();
        let (hashes, len) = (hashes(&keys), keys[0].len);
        let keys: Vec<&[u64]> = keys.iter().map(Vector::values).collect();
        if numbers.len() + len > u32::MAX as usize {
            return Err(Error::new(ErrorKind::Limit, format!("a table of groups is past the limit of {}", u32::MAX)));
        }
        context.reserve(words, len * width)?;
        let number = |(row, hash): (usize, &u64)| {
            let words_of = |number: &u32| &words[*number as usize * width..][..width];
            let is_equal = |number: &u32| words_of(number).iter().zip(&keys).all(|(word, key)| *word == key[row]);
            let next = numbers.len() as u32;
            match numbers.entry(*hash, is_equal, |number| words_of(number).iter().copied().fold(SEED, mix)) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => {
                    words.extend(keys.iter().map(|key| key[row]));
                    *entry.insert(next).get()
                }
            }
        };
        Ok(Vector::collect(Type::U32, hashes.values().iter().enumerate().map(number)))
    }

    /// The words of each group.
    pub fn keys(&self) -> Vec<Vector<'static>> {
        match self {
            Self::Dense { first, .. } => {
                vec![Vector::collect(Type::U32, (0..self.len()).map(|low| first + low as u32))]
            }
            Self::Hashed { words, width, .. } => {
                (0..*width).map(|word| Vector::collect(Type::U64, words.chunks(*width).map(|row| row[word]))).collect()
            }
        }
    }
}

const SEED: u64 = 0x243f_6a88_85a3_08d3;

/// A `U64` hash of each row of words.
pub fn hashes(keys: &[Vector]) -> Vector<'static> {
    let seeds = Vector::integer(Type::U64, SEED.into(), keys[0].len);
    keys.iter().fold(seeds, |hashes, key| zip(Type::U64, &hashes, &cast(Type::U64, key), mix))
}

/// A folded multiplication: every bit of the word reaches both ends of the hash.
fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
