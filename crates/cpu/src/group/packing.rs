//! Packs a row's keys into as few words as their ranges allow.

use std::slice;

use segfuse_ir::{Binary, Nullable, Result, Type, Value};

use crate::data::Vector;
use crate::data::pointwise::{binary, cast, equality_keys, from_keys, key_type, map};
use crate::eval::{Job, Run};
use crate::parallel;
use crate::simd::extremes;
use crate::tuning::DENSE_SLOTS_PER_ROW;

/// Where each key lies in a row's words. Rows compare by their words exactly as by their keys, first key first.
pub struct Packing {
    fields: Vec<Field>,
    /// How many low bits each word uses. There is at least one word.
    pub bits: Vec<u32>,
}

/// One key, stored as its distance from the least.
struct Field {
    value: Value,
    ty: Type,
    least: u64,
    word: usize,
    shift: u32,
    bits: u32,
}

impl Packing {
    /// Reads the input once, for the range of each key.
    pub fn new(job: &Job, keys: &[Value]) -> Result<Self> {
        let schedule = job.schedule(keys.iter().copied());
        let nothing = vec![(u64::MAX, 0); keys.len()];
        let of_piece = |piece| {
            job.runs(slice::from_ref(piece), &schedule).try_fold(nothing.clone(), |ranges, run| {
                let run = run?;
                Ok(widest(ranges, keys.iter().map(|key| range(&equality_keys(run.get(*key))))))
            })
        };
        let ranges = parallel::map(&job.pieces, of_piece)?;
        let ranges = ranges.into_iter().fold(nothing, widest);

        let (mut fields, mut words) = (Vec::<Field>::new(), vec![0]);
        for (&value, (least, greatest)) in keys.iter().zip(ranges) {
            let bits = u64::BITS - greatest.saturating_sub(least).leading_zeros();
            if words[words.len() - 1] + bits > u64::BITS {
                words.push(0);
            }
            let word = words.len() - 1;
            words[word] += bits;
            fields.iter_mut().filter(|field| field.word == word).for_each(|field| field.shift += bits);
            fields.push(Field { value, ty: job.program[value].ty, least, word, shift: 0, bits });
        }
        Ok(Self { fields, bits: words })
    }

    /// A packing of each key's value, then its validity, which takes no bits if it never varies.
    pub fn of_nullables(job: &Job, keys: &[Nullable]) -> Result<Self> {
        Self::new(job, &keys.iter().flat_map(|key| [key.value, key.valid]).collect::<Vec<_>>())
    }

    pub fn keys(&self) -> impl Iterator<Item = Value> {
        self.fields.iter().map(|field| field.value)
    }

    /// The type of every word.
    pub fn word_type(&self) -> Type {
        if self.bits.iter().sum::<u32>() <= u32::BITS { Type::U32 } else { Type::U64 }
    }

    /// The bits of the only word, if they are few enough for it to index a table, given the number of rows.
    pub fn dense_bits(&self, rows: usize) -> Option<u32> {
        let bits = self.bits[0];
        (self.word_type() == Type::U32 && 1_u64 << bits <= (rows * DENSE_SLOTS_PER_ROW) as u64).then_some(bits)
    }

    /// Whether each row of `run`, which may be of other input, has words of its own.
    pub fn covers<'a>(&self, run: &Run<'a>) -> Vector<'a> {
        let covered = self.fields.iter().map(|&Field { value, least, bits, .. }| {
            let (keys, widest) = (equality_keys(run.get(value)), u64::MAX.checked_shr(64 - bits).unwrap_or(0));
            match keys.ty {
                Type::U32 => {
                    map(Type::Bool, &keys, move |key: u32| u8::from(key.wrapping_sub(least as u32) <= widest as u32))
                }
                _ => map(Type::Bool, &keys, move |key: u64| u8::from(key.wrapping_sub(least) <= widest)),
            }
        });
        covered.fold(Vector::integer(Type::Bool, 1, run.len()), |all, one| binary(Binary::And, &all, &one))
    }

    /// The words of each row of `run`, all of them stored.
    pub fn pack<'a>(&self, run: &Run<'a>) -> Vec<Vector<'a>> {
        let ty = self.word_type();
        let place = |&Field { value, least, shift, .. }: &Field| {
            let keys = equality_keys(run.get(value));
            match (keys.ty, ty) {
                (Type::U32, Type::U32) => map(ty, &keys, move |key: u32| key.wrapping_sub(least as u32) << shift),
                (Type::U32, _) => map(ty, &keys, move |key: u32| u64::from(key.wrapping_sub(least as u32)) << shift),
                (_, Type::U32) => map(ty, &keys, move |key: u64| (key.wrapping_sub(least) as u32) << shift),
                _ => map(ty, &keys, move |key: u64| key.wrapping_sub(least) << shift),
            }
        };
        let word = |word| {
            let fields = self.fields.iter().filter(|field| field.word == word && field.bits > 0);
            let packed = fields.map(place).reduce(|a, b| binary(Binary::Or, &a, &b));
            packed.unwrap_or_else(|| Vector::integer(ty, 0, run.len())).dense()
        };
        (0..self.bits.len()).map(word).collect()
    }

    /// The keys that `words` hold.
    pub fn unpack<'a>(&self, words: &[Vector<'a>]) -> Vec<Vector<'a>> {
        let words: Vec<_> = words.iter().map(|word| cast(Type::U64, word)).collect();
        let field = |&Field { ty, least, word, shift, bits, .. }: &Field| {
            let keys = match bits {
                0 => Vector::integer(Type::U64, least.into(), words[word].len),
                _ => map(Type::U64, &words[word], move |word: u64| least + (word >> shift & u64::MAX >> (64 - bits))),
            };
            from_keys(ty, &cast(key_type(ty), &keys))
        };
        self.fields.iter().map(field).collect()
    }
}

fn widest(a: Vec<(u64, u64)>, b: impl IntoIterator<Item = (u64, u64)>) -> Vec<(u64, u64)> {
    a.into_iter().zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))).collect()
}

/// The least and the greatest of at least one key.
fn range(keys: &Vector) -> (u64, u64) {
    if keys.ty == Type::U64 {
        return extremes(keys.values());
    }
    let (least, greatest) = extremes::<u32>(keys.values());
    (least.into(), greatest.into())
}
