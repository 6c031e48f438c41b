//! Numbers the groups of packed keys.

use segfuse_ir::{Context, Error, ErrorKind, Result, Type};

use crate::data::Vector;
use crate::data::pointwise::{cast, zip};

/// Gives each distinct row of words a number below [`Self::len`].
pub enum Groups {
    /// All keys of one of the [dense buckets](super::Buckets::Dense), whether they occur or not. Their `bits` above
    /// the bucket's are their numbers.
    Dense { bucket: u32, bucket_bits: u32, bits: u32 },
    /// The keys seen so far.
    Hashed(HashTable),
}

impl Groups {
    /// All keys of `bits` bits.
    pub fn dense(bits: u32) -> Self {
        Self::Dense { bucket: 0, bucket_bits: 0, bits }
    }

    /// No groups yet, of keys of `width` words.
    pub fn hashed(width: usize) -> Self {
        Self::Hashed(HashTable { slots: Vec::new(), words: Vec::new(), width })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Dense { bits, .. } => 1 << bits,
            Self::Hashed(table) => table.len(),
        }
    }

    /// The `U32` number of each row's group, from its key's words or, within a bucket, their remainders.
    pub fn number<'a>(&mut self, keys: &[Vector<'a>], context: &Context) -> Result<Vector<'a>> {
        match self {
            Self::Dense { .. } => Ok(cast(Type::U32, &keys[0])),
            Self::Hashed(table) => table.number(keys, context),
        }
    }

    /// The words of each group.
    pub fn keys(&self) -> Vec<Vector<'static>> {
        match self {
            &Self::Dense { bucket, bucket_bits, .. } => {
                let key = |high: u32| high << bucket_bits | (bucket ^ high) & !(u32::MAX << bucket_bits);
                vec![Vector::collect(Type::U32, (0..self.len()).map(|number| key(number as u32)))]
            }
            Self::Hashed(HashTable { words, width, .. }) => {
                (0..*width).map(|word| Vector::collect(Type::U64, words.chunks(*width).map(|row| row[word]))).collect()
            }
        }
    }
}

/// Linear probing. Room is made for a whole vector of rows at once, which leaves the inner loop no growing to do
/// and few collisions.
pub struct HashTable {
    /// A group's number plus one, or zero.
    slots: Vec<u32>,
    /// The key of each group.
    words: Vec<u64>,
    width: usize,
}

impl HashTable {
    fn len(&self) -> usize {
        self.words.len() / self.width
    }

    fn number(&mut self, keys: &[Vector], context: &Context) -> Result<Vector<'static>> {
        let keys: Vec<_> = keys.iter().map(|key| cast(Type::U64, key)).collect();
        let hashes = hashes(&keys);
        self.reserve(hashes.len, context)?;
        let keys: Vec<&[u64]> = keys.iter().map(Vector::values).collect();
        Ok(Vector::build(Type::U32, hashes.len, |numbers| match keys[..] {
            // Compiled on its own, the usual key loses its loops over words.
            [only] => self.probe(&[only], hashes.values(), numbers),
            _ => self.probe(&keys, hashes.values(), numbers),
        }))
    }

    #[inline(always)]
    fn probe(&mut self, keys: &[&[u64]], hashes: &[u64], numbers: &mut [u32]) {
        let (slots, words, width) = (self.slots.as_mut_slice(), &mut self.words, keys.len());
        for (row, (hash, number)) in hashes.iter().zip(numbers).enumerate() {
            let is_equal = |number: usize| words[number * width..][..width].iter().zip(keys).all(|(a, b)| *a == b[row]);
            let slot = find(slots, *hash, is_equal);
            if *slot == 0 {
                keys.iter().for_each(|key| words.push(key[row]));
                *slot = (words.len() / width) as u32;
            }
            *number = *slot - 1;
        }
    }

    /// Makes room for `more` groups, with half of the slots still empty.
    fn reserve(&mut self, more: usize, context: &Context) -> Result<()> {
        let groups = self.len() + more;
        if groups >= u32::MAX as usize {
            return Err(Error::new(ErrorKind::Limit, format!("a table of groups is past the limit of {}", u32::MAX)));
        }
        if 2 * groups > self.slots.len() {
            self.slots = context.zeroed((2 * groups).next_power_of_two())?;
            for (key, number) in self.words.chunks(self.width).zip(1..) {
                *find(&mut self.slots, key.iter().copied().fold(SEED, mix), |_| false) = number;
            }
        }
        context.reserve(&mut self.words, more * self.width)
    }
}

/// The first slot from `hash` on that is empty, or holds a number that `is_equal` accepts.
#[inline(always)]
fn find(slots: &mut [u32], hash: u64, is_equal: impl Fn(usize) -> bool) -> &mut u32 {
    let mask = slots.len() - 1;
    let mut slot = hash as usize & mask;
    while slots[slot] != 0 && !is_equal(slots[slot] as usize - 1) {
        slot = (slot + 1) & mask;
    }
    &mut slots[slot]
}

const SEED: u64 = 0x243f_6a88_85a3_08d3;

/// A `U64` hash of each row of words.
pub fn hashes(keys: &[Vector]) -> Vector<'static> {
    let seeds = Vector::integer(Type::U64, SEED.into(), keys[0].len);
    keys.iter().fold(seeds, |hashes, key| zip(Type::U64, &hashes, &cast(Type::U64, key), mix))
}

/// Two rounds of multiplying and folding, which vectorise. After one, evenly spaced keys can still crowd together.
#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    let round = |bits: u64| (bits ^ bits >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let mixed = round(round(hash ^ word));
    mixed ^ mixed >> 32
}
