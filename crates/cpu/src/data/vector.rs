//! A run of values of one type, and the ways to move them that need only their width.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut};
use segfuse_ir::{Context, Result, Scalar, Type};

use super::{Buffer, with_width};
use crate::parallel;
use crate::simd;
use crate::tuning::POOLED_BYTES;

/// An address at which [`Vector::gather`] reads zero.
pub const MISSING: usize = usize::MAX;

/// Immutable values; cheap to clone and to slice.
#[derive(Clone)]
pub struct Vector<'a> {
    pub ty: Type,
    pub len: usize,
    data: Data<'a>,
}

#[derive(Clone)]
enum Data<'a> {
    /// One value, in the first bytes, stands for all.
    Same(u128),
    Borrowed(&'a [u8]),
    Shared {
        buffer: Arc<Buffer>,
        start: usize,
    },
}

impl<'a> Vector<'a> {
    pub fn same(scalar: Scalar, len: usize) -> Self {
        Self { ty: scalar.ty(), len, data: Data::Same(scalar.to_bits().to_le()) }
    }

    pub fn integer(ty: Type, value: i128, len: usize) -> Self {
        Self::same(Scalar::integer(ty, value), len)
    }

    pub fn borrowed(ty: Type, bytes: &'a [u8]) -> Self {
        Self { ty, len: bytes.len() / ty.bytes(), data: Data::Borrowed(bytes) }
    }

    pub fn owned(ty: Type, buffer: Buffer) -> Self {
        Self { ty, len: buffer.len() / ty.bytes(), data: Data::Shared { buffer: Arc::new(buffer), start: 0 } }
    }

    /// `len` values in scratch memory, all of which `fill` must write.
    #[inline(always)]
    pub fn build<T: Pod>(ty: Type, len: usize, fill: impl FnOnce(&mut [T])) -> Self {
        let mut buffer = Buffer::scratch(len * ty.bytes());
        fill(buffer.values_mut());
        Self::owned(ty, buffer)
    }

    pub fn collect<T: Pod>(ty: Type, values: impl ExactSizeIterator<Item = T>) -> Self {
        Self::build(ty, values.len(), |out| out.iter_mut().zip(values).for_each(|(out, value)| *out = value))
    }

    /// The length of each segment.
    pub fn lengths(offsets: &[usize]) -> Self {
        Self::collect(Type::I64, offsets.windows(2).map(|pair| (pair[1] - pair[0]) as i64))
    }

    /// Whether one stored value stands for all.
    pub fn is_same(&self) -> bool {
        matches!(self.data, Data::Same(_))
    }

    /// The value of a boolean vector, if it is known to have only one.
    pub fn truth(&self) -> Option<bool> {
        self.is_same().then(|| self.values::<u8>()[0] != 0)
    }

    /// The stored values: just one if [`Self::is_same`].
    #[inline]
    pub fn values<T: Pod>(&self) -> &[T] {
        cast_slice(self.bytes())
    }

    fn bytes(&self) -> &[u8] {
        match &self.data {
            Data::Same(bits) => &bytes_of(bits)[..self.ty.bytes()],
            Data::Borrowed(bytes) => bytes,
            Data::Shared { buffer, start } => &buffer.values()[*start..][..self.len * self.ty.bytes()],
        }
    }

    /// The same values, all of them stored.
    pub fn dense(&self) -> Self {
        if self.is_same() { Self::build(self.ty, self.len, |out| self.write(out)) } else { self.clone() }
    }

    /// The same bits as another type of the same width.
    pub fn retyped(&self, ty: Type) -> Self {
        Self { ty, ..self.clone() }
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let bytes = range.start * self.ty.bytes()..range.end * self.ty.bytes();
        let data = match &self.data {
            Data::Same(bits) => Data::Same(*bits),
            Data::Borrowed(all) => Data::Borrowed(&all[bytes]),
            Data::Shared { buffer, start } => Data::Shared { buffer: buffer.clone(), start: start + bytes.start },
        };
        Self { ty: self.ty, len: range.len(), data }
    }

    /// The value at `index`, `len` times.
    pub fn repeat(&self, index: usize, len: usize) -> Vector<'static> {
        let width = self.ty.bytes();
        let start = if self.is_same() { 0 } else { index * width };
        let mut bits = [0; 16];
        bits[..width].copy_from_slice(&self.bytes()[start..][..width]);
        Vector { ty: self.ty, len, data: Data::Same(u128::from_ne_bytes(bits)) }
    }

    /// Each value, as often as its segment is long.
    pub fn spread(&self, offsets: &[usize]) -> Vector<'static> {
        let len = offsets[self.len];
        if self.is_same() || self.len == 1 {
            return self.repeat(0, len);
        }
        Vector::build(self.ty, len, |out| self.write_spread(offsets, out))
    }

    /// Writes what [`Self::spread`] gives, from stored values.
    pub fn write_spread(&self, offsets: &[usize], out: &mut [u8]) {
        with_width!(self.ty, T => {
            let out = cast_slice_mut::<u8, T>(out);
            self.values().iter().zip(offsets.windows(2)).for_each(|(value, pair)| out[pair[0]..pair[1]].fill(*value))
        })
    }

    /// The values at `addresses`; zero at any that is out of range.
    pub fn gather(&self, addresses: &[usize]) -> Vector<'static> {
        with_width!(self.ty, T => {
            let values = self.values::<T>();
            match self.is_same() {
                true => Vector::collect(self.ty, addresses.iter().map(|at| if *at < self.len { values[0] } else { 0 })),
                false => Vector::collect(self.ty, addresses.iter().map(|at| values.get(*at).copied().unwrap_or(0))),
            }
        })
    }

    /// How many of these booleans hold.
    pub fn count(&self) -> usize {
        self.truth().map_or_else(|| simd::count(self.values()), |truth| usize::from(truth) * self.len)
    }

    /// The values where `mask` holds, which it does `count` times.
    pub fn filter(&self, mask: &Vector, count: usize) -> Self {
        if self.is_same() || count == 0 || count == self.len {
            return self.slice(0..count);
        }
        Self::build(self.ty, count, |out| self.write_filtered(mask, out))
    }

    /// Writes the values where `mask` holds, which must fill `out` exactly.
    pub fn write_filtered(&self, mask: &Vector, out: &mut [u8]) {
        let count = out.len() / self.ty.bytes();
        if self.is_same() || count == 0 || count == self.len {
            return self.slice(0..count).write(out);
        }
        with_width!(self.ty, T => simd::compress::<T>(self.values(), mask.values(), cast_slice_mut(out)))
    }

    /// Writes all values, which must fill `out` exactly.
    pub fn write(&self, out: &mut [u8]) {
        if self.is_same() {
            with_width!(self.ty, T => cast_slice_mut::<u8, T>(out).fill(self.values()[0]))
        } else if out.len() <= POOLED_BYTES {
            out.copy_from_slice(self.bytes());
        } else {
            let parts = out.chunks_mut(POOLED_BYTES).zip(self.bytes().chunks(POOLED_BYTES));
            parallel::for_each(parts, |(out, bytes)| out.copy_from_slice(bytes));
        }
    }

    /// The values in a buffer of their own; copied only if something else shares them.
    pub fn into_buffer(mut self, context: &Context) -> Result<Buffer> {
        let len = self.len * self.ty.bytes();
        if let Data::Shared { buffer, start: 0 } = &mut self.data
            && let Some(buffer) = Arc::get_mut(buffer)
        {
            buffer.truncate(len);
            return Ok(std::mem::take(buffer));
        }
        let mut buffer = Buffer::new(len, context)?;
        self.write(buffer.values_mut());
        Ok(buffer)
    }
}
