//! Joins a table's chunks into one table on the device, converting as it fills the pinned buffers.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{self, BooleanBuffer, ScalarBuffer};
use arrow::datatypes::DataType;
use rayon::prelude::*;
use segfuse_ir::{Chunk, ColumnType, Error, Result, Type};
use segfuse_kernels::tuning::{OVERLAPPED_UPLOAD_BYTES, TALLY_ROWS};

use crate::driver::{Buffer, Stream};
use crate::table::{Column, LengthStatistics, Offsets, Values};
use crate::{DeviceTable, Run};

impl Run<'_> {
    /// Copies on the current rayon pool, beside the kernels in flight.
    pub fn upload(&mut self, types: &[ColumnType], chunks: &[Chunk]) -> Result<DeviceTable> {
        let mut known_offsets = Vec::new();
        let columns = types.iter().enumerate().map(|(index, ty)| {
            self.context.proceed()?;
            let arrays: Vec<_> = chunks.iter().map(|chunk| chunk.columns[index].clone()).collect();
            match *ty {
                ColumnType::Flat(ty) => self.upload_values(ty, &arrays).map(Column::flat),
                ColumnType::List(ty) => self.upload_lists(ty, &arrays, &mut known_offsets),
            }
        });
        Ok(DeviceTable { columns: columns.collect::<Result<_>>()?, rows: chunks.iter().map(|chunk| chunk.rows).sum() })
    }

    pub(crate) fn upload_words(&mut self, words: &[u64]) -> Result<Buffer> {
        self.send(8, &[(words.len(), Source::Bytes(buffer::Buffer::from_slice_ref(words)))])
    }

    fn upload_values(&mut self, ty: Type, arrays: &[ArrayRef]) -> Result<Values> {
        let source = |array: &ArrayRef| match ty {
            Type::Bool => Source::Bits(array.as_boolean().values().clone()),
            _ => {
                let data = array.to_data();
                Source::Bytes(data.buffers()[0].slice(data.offset() * ty.bytes()))
            }
        };
        if let Some(array) = arrays.iter().find(|array| *array.data_type() != ty.to_arrow()) {
            return Err(Error::internal(format!("a column of {ty} is stored as {}", array.data_type())));
        }
        let parts: Vec<_> = arrays.iter().map(|array| (array.len(), source(array))).collect();
        Ok(Values { ty, data: self.send(ty.bytes(), &parts)?, valid: self.upload_validity(arrays)? })
    }

    fn upload_validity(&mut self, arrays: &[ArrayRef]) -> Result<Option<Buffer>> {
        let source = |array: &ArrayRef| array.nulls().map_or(Source::Ones, |nulls| Source::Bits(nulls.inner().clone()));
        let parts: Vec<_> = arrays.iter().map(|array| (array.len(), source(array))).collect();
        arrays.iter().any(|array| array.null_count() > 0).then(|| self.send(1, &parts)).transpose()
    }

    /// Parallel lists share their offsets, which saves the transfer and tells later stages that they are parallel.
    fn upload_lists(
        &mut self,
        ty: Type,
        arrays: &[ArrayRef],
        known: &mut Vec<(Vec<Spans>, Arc<Offsets>)>,
    ) -> Result<Column> {
        let (spans, items): (Vec<_>, Vec<_>) = arrays.iter().map(Spans::of).collect::<Result<_>>()?;
        let offsets = match known.iter().find(|(other, _)| *other == spans) {
            Some((_, offsets)) => offsets.clone(),
            None => {
                let offsets = self.upload_offsets(&spans)?;
                known.push((spans, offsets.clone()));
                offsets
            }
        };
        Ok(Column::list(offsets, self.upload_validity(arrays)?, self.upload_values(ty, &items)?))
    }

    fn upload_offsets(&mut self, spans: &[Spans]) -> Result<Arc<Offsets>> {
        let (mut parts, mut elements) = (vec![(1, Source::Bytes(buffer::Buffer::from_slice_ref([0_i64])))], 0);
        for spans in spans {
            parts.push((spans.rows(), Source::Ends { spans: spans.clone(), shift: elements - spans.start(0) }));
            elements += spans.start(spans.rows()) - spans.start(0);
        }
        let statistics = spans
            .par_iter()
            .flat_map(|spans| (0..spans.rows()).into_par_iter().step_by(TALLY_ROWS).map(move |first| (spans, first)))
            .map(|(spans, first)| {
                let rows = first..spans.rows().min(first + TALLY_ROWS);
                LengthStatistics::of(rows.map(|row| (spans.start(row + 1) - spans.start(row)) as u64))
            })
            .reduce(LengthStatistics::default, LengthStatistics::merge);
        Ok(Arc::new(Offsets { buffer: self.send(8, &parts)?, statistics }))
    }

    /// Lays `parts`, each a count of values of `width` bytes, end to end in a new buffer.
    fn send(&mut self, width: usize, parts: &[(usize, Source)]) -> Result<Buffer> {
        let ends: Vec<usize> =
            parts.iter().scan(0, |end, (len, _)| Some(*end + len).inspect(|next| *end = *next)).collect();
        let bytes = ends.last().copied().unwrap_or(0) * width;
        let stream = if bytes < OVERLAPPED_UPLOAD_BYTES { Stream::Kernels } else { Stream::Uploads };
        let target = self.allocate_for(stream, bytes)?;
        self.counters.bytes_to_device += target.bytes() as u64;
        self.gpu.ring().send(&target, stream, |first_byte, window| {
            let wanted = first_byte / width..(first_byte + window.len()) / width;
            let overlapping = parts.iter().zip(&ends).skip(ends.partition_point(|end| *end <= wanted.start));
            for ((len, source), end) in overlapping.take_while(|((len, _), end)| *end - len < wanted.end) {
                let (start, from, to) = (end - len, wanted.start.max(end - len), wanted.end.min(*end));
                let room = &mut window[(from - wanted.start) * width..(to - wanted.start) * width];
                source.write(from - start..to - start, width, room);
            }
        })?;
        Ok(target)
    }
}

/// Host data, and how it becomes device values.
enum Source {
    Bytes(buffer::Buffer),
    Bits(BooleanBuffer),
    Ones,
    /// Where each list ends, plus `shift`.
    Ends {
        spans: Spans,
        shift: i64,
    },
}

impl Source {
    fn write(&self, values: Range<usize>, width: usize, room: &mut [u8]) {
        match self {
            Self::Bytes(bytes) => room.copy_from_slice(&bytes[values.start * width..values.end * width]),
            Self::Bits(bits) => {
                let words = bits.slice(values.start, values.len());
                for (bytes, word) in room.chunks_mut(64).zip(words.bit_chunks().iter_padded()) {
                    bytes.iter_mut().enumerate().for_each(|(bit, byte)| *byte = (word >> bit & 1) as u8);
                }
            }
            Self::Ones => room.fill(1),
            Self::Ends { spans, shift } => {
                for (bytes, row) in room.as_chunks_mut().0.iter_mut().zip(values) {
                    *bytes = (spans.start(row + 1) + shift).to_ne_bytes();
                }
            }
        }
    }
}

/// Where the lists of one array start in its child.
#[derive(Clone, PartialEq)]
enum Spans {
    Narrow(ScalarBuffer<i32>),
    Wide(ScalarBuffer<i64>),
    Fixed { rows: usize, len: i64 },
}

impl Spans {
    /// With the part of the child that the lists span.
    fn of(array: &ArrayRef) -> Result<(Self, ArrayRef)> {
        let (spans, child) = match array.data_type() {
            DataType::List(_) => {
                (Self::Narrow(array.as_list::<i32>().offsets().inner().clone()), array.as_list::<i32>().values())
            }
            DataType::LargeList(_) => {
                (Self::Wide(array.as_list::<i64>().offsets().inner().clone()), array.as_list::<i64>().values())
            }
            DataType::FixedSizeList(_, len) => {
                (Self::Fixed { rows: array.len(), len: (*len).into() }, array.as_fixed_size_list().values())
            }
            other => return Err(Error::internal(format!("a list column is stored as {other}"))),
        };
        let (first, end) = (spans.start(0) as usize, spans.start(spans.rows()) as usize);
        Ok((spans, child.slice(first, end - first)))
    }

    fn rows(&self) -> usize {
        match self {
            Self::Narrow(offsets) => offsets.len() - 1,
            Self::Wide(offsets) => offsets.len() - 1,
            Self::Fixed { rows, .. } => *rows,
        }
    }

    fn start(&self, row: usize) -> i64 {
        match self {
            Self::Narrow(offsets) => offsets[row].into(),
            Self::Wide(offsets) => offsets[row],
            Self::Fixed { len, .. } => row as i64 * len,
        }
    }
}
