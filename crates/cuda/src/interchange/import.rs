//! Makes a table of another library's arrays.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use arrow::datatypes::{DataType, Fields};
use segfuse_ir::{ColumnType, Error, Result, Type};
use segfuse_kernels::Utility;

use super::{Layout, Owner};
use crate::driver::{Borrowed, Buffer};
use crate::table::{Column, LengthStatistics, Offsets, Values};
use crate::{DeviceTable, Run};

impl Run<'_> {
    /// The columns of a struct array, which have `types` in the layouts of `fields`. Offsets are checked, which takes two
    /// waits for each column that has its own.
    ///
    /// # Safety
    /// The buffers must be memory of this device that `owner` keeps alive, as long as their arrays say. `event` must be
    /// null, or a `CUevent` after which they are ready.
    pub unsafe fn import(
        &mut self,
        table: &Layout,
        fields: &Fields,
        types: &[ColumnType],
        owner: Owner,
        event: *mut c_void,
    ) -> Result<DeviceTable> {
        let device = self.gpu.device();
        let mut importer = Importer { run: self, memory: Borrowed::new(device, owner), known: Vec::new() };
        if !event.is_null() {
            // SAFETY: the caller vouches for the event.
            unsafe { device.follow(event) }?;
        }
        require(table.children.len() == fields.len(), "it has not as many columns as its schema")
            .and(require(table.validity().is_none(), "whole rows are NULL"))
            .map_err(|error| error.prefixed("the array is no table"))?;
        let columns = table.children.iter().zip(fields).zip(types).map(|((array, field), ty)| {
            let column = slice(array, table.offset, table.len).and_then(|array| match *ty {
                ColumnType::Flat(ty) => importer.values(&array, ty).map(Column::flat),
                ColumnType::List(ty) => importer.lists(&array, field.data_type(), ty),
            });
            column.map_err(|error| error.prefixed(format_args!("cannot read column `{}`", field.name())))
        });
        Ok(DeviceTable { rows: table.len, columns: columns.collect::<Result<_>>()? })
    }
}

struct Importer<'r, 'a> {
    run: &'r mut Run<'a>,
    memory: Arc<Borrowed>,
    /// Parallel lists share their offsets, which tells later stages that they are parallel.
    known: Vec<(Spans, Placed)>,
}

/// Where a column's lists lie among its items.
#[derive(Clone, Copy, PartialEq)]
enum Spans {
    Offsets { address: u64, width: usize },
    Even { first: usize, len: usize },
}

/// The first item of the first list, and offsets from there.
type Placed = (usize, Arc<Offsets>);

impl Importer<'_, '_> {
    fn values(&mut self, array: &Layout, ty: Type) -> Result<Values> {
        let data = match ty {
            Type::Bool => self.unpack(data(array)?, array)?,
            _ => self.aligned(data(array)? + (array.offset * ty.bytes()) as u64, array.len, ty.bytes())?,
        };
        Ok(Values { ty, data, valid: self.validity(array)? })
    }

    fn lists(&mut self, array: &Layout, data_type: &DataType, ty: Type) -> Result<Column> {
        let [items] = &array.children[..] else { return Err(Error::invalid("a list array must have one child")) };
        let spans = match *data_type {
            _ if array.len == 0 => Spans::Even { first: 0, len: 0 },
            DataType::FixedSizeList(_, len) => {
                let len = usize::try_from(len).map_err(|_| Error::invalid("its lists' length is negative"))?;
                Spans::Even { first: array.offset * len, len }
            }
            DataType::List(_) => Spans::Offsets { address: data(array)? + 4 * array.offset as u64, width: 4 },
            _ => Spans::Offsets { address: data(array)? + 8 * array.offset as u64, width: 8 },
        };
        let (first, offsets) = match (self.known.iter().find(|(known, _)| *known == spans), spans) {
            (Some((_, placed)), _) => placed.clone(),
            (None, Spans::Even { first, len }) => (first, self.even_offsets(array.len, len as u64)?),
            (None, Spans::Offsets { address, width }) => self.checked_offsets(address, width, array.len, items.len)?,
        };
        self.known.push((spans, (first, offsets.clone())));
        let values = self.values(&slice(items, first, offsets.statistics.elements as usize)?, ty)?;
        Ok(Column::list(offsets, self.validity(array)?, values))
    }

    fn even_offsets(&mut self, rows: usize, len: u64) -> Result<Arc<Offsets>> {
        let buffer = self.run.allocate(rows + 1, 8)?;
        self.run.launch_for_each(Utility::ShiftOffsets, rows + 1, &[0, len, rows as u64 + 1, 0, buffer.address()])?;
        Ok(Arc::new(Offsets { buffer, statistics: LengthStatistics::even(rows as u64, len) }))
    }

    fn checked_offsets(&mut self, address: u64, width: usize, rows: usize, items: usize) -> Result<Placed> {
        let source = self.aligned(address, rows + 1, width)?;
        let (lengths, findings) = (self.run.allocate(rows, 8)?, self.run.zeroed(2, 8)?);
        let words = [source.address(), width as u64, rows as u64, items as u64, lengths.address(), findings.address()];
        self.run.launch_for_each(Utility::CheckedLengths, rows, &words)?;
        let findings = self.run.read_words(&findings)?;
        require(findings[1] == 0, &format!("its offsets must never fall, and lie between 0 and {items}"))?;
        Ok((findings[0] as usize, self.run.offsets_of_lengths(&lengths, rows)?))
    }

    fn validity(&mut self, array: &Layout) -> Result<Option<Buffer>> {
        array.validity().map(|bits| self.unpack(bits, array)).transpose()
    }

    fn unpack(&mut self, bits: u64, array: &Layout) -> Result<Buffer> {
        let bytes = self.run.allocate(array.len, 1)?;
        let words = [bits, array.offset as u64, array.len as u64, bytes.address()];
        self.run.launch_for_each(Utility::UnpackBits, array.len, &words)?;
        Ok(bytes)
    }

    /// Kernels fault on a value that is not aligned, so such a buffer is copied.
    fn aligned(&mut self, address: u64, count: usize, width: usize) -> Result<Buffer> {
        let buffer = self.memory.buffer(address, count * width);
        if address.is_multiple_of(width as u64) && count > 0 { Ok(buffer) } else { self.run.copied(&buffer) }
    }
}

fn slice(array: &Layout, first: usize, len: usize) -> Result<Layout> {
    require(first + len <= array.len, "an array is shorter than its parent needs")?;
    Ok(Layout { offset: array.offset + first, len, ..array.clone() })
}

/// The address of an array's values or offsets.
fn data(array: &Layout) -> Result<u64> {
    let address = array.buffers.get(1).filter(|address| **address != 0 || array.len == 0);
    address.copied().ok_or_else(|| Error::invalid("an array lacks its buffer"))
}

fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(otherwise)) }
}
