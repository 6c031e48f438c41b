//! Decides the bucket of each key.

use segfuse_ir::Type;

use super::table::hashes;
use super::{Groups, Packing};
use crate::data::Vector;
use crate::data::pointwise::{cast, map};
use crate::tuning::{BUCKET_BITS_MAX, BUCKET_ROWS};

/// A division of all keys into `1 << bits` buckets.
#[derive(Clone, Copy)]
pub enum Buckets {
    /// Each key is a bucket.
    Direct {
        bits: u32,
    },
    /// A key's `high_bits` number its group within the bucket. The bucket is its low bits, mixed with the high ones
    /// so that neither crowded nor evenly spaced keys end up together.
    Dense {
        bits: u32,
        high_bits: u32,
    },
    Hashed {
        bits: u32,
        words: usize,
        ty: Type,
    },
}

impl Buckets {
    pub fn new(packing: &Packing, rows: usize) -> Self {
        let bits = (rows / BUCKET_ROWS).max(1).ilog2().min(BUCKET_BITS_MAX);
        match packing.dense_bits(rows) {
            Some(bits @ ..=BUCKET_BITS_MAX) => Self::Direct { bits },
            Some(all) => Self::Dense { bits, high_bits: all - bits },
            None => Self::Hashed { bits, words: packing.bits.len(), ty: packing.word_type() },
        }
    }

    pub fn len(self) -> usize {
        let (Self::Direct { bits } | Self::Dense { bits, .. } | Self::Hashed { bits, .. }) = self;
        1 << bits
    }

    /// The types of the *remainders*: what must be kept of a key to tell it from the others in its bucket.
    pub fn remainder_types(self) -> Vec<Type> {
        match self {
            Self::Direct { .. } => vec![],
            Self::Dense { high_bits: ..=8, .. } => vec![Type::U8],
            Self::Dense { high_bits: ..=16, .. } => vec![Type::U16],
            Self::Dense { .. } => vec![Type::U32],
            Self::Hashed { words, ty, .. } => vec![ty; words],
        }
    }

    /// The `U32` bucket and the remainders of each row of `words`.
    pub fn split<'a>(self, words: &[Vector<'a>]) -> (Vector<'a>, Vec<Vector<'a>>) {
        let last = self.len() as u32 - 1;
        match self {
            Self::Direct { .. } => (words[0].clone(), vec![]),
            Self::Dense { bits, .. } => {
                let high = cast(self.remainder_types()[0], &map(Type::U32, &words[0], move |key: u32| key >> bits));
                (map(Type::U32, &words[0], move |key: u32| (key ^ key >> bits) & last), vec![high])
            }
            // High bits, since a table of groups goes by the low ones.
            Self::Hashed { .. } => {
                (map(Type::U32, &hashes(words), move |hash: u64| (hash >> 32) as u32 & last), words.to_vec())
            }
        }
    }

    /// An empty table that numbers the remainders in `bucket`.
    pub fn groups(self, bucket: usize) -> Groups {
        match self {
            Self::Direct { bits } => Groups::Dense { bucket: bucket as u32, bucket_bits: bits, bits: 0 },
            Self::Dense { bits, high_bits } => {
                Groups::Dense { bucket: bucket as u32, bucket_bits: bits, bits: high_bits }
            }
            Self::Hashed { words, .. } => Groups::hashed(words),
        }
    }
}
