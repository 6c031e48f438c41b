//! Hands a table to another library.

use std::sync::Arc;

use segfuse_ir::{Result, Type};
use segfuse_kernels::Utility;

use super::{Layout, Owner};
use crate::driver::{Buffer, Lent};
use crate::table::Column;
use crate::{DeviceTable, Run};

impl Run<'_> {
    /// The table as a struct array whose lists have 64-bit offsets, and what keeps its buffers alive. Waits, and reports
    /// any fault, so the buffers are ready for any stream.
    pub fn export(&mut self, table: &DeviceTable) -> Result<(Layout, Owner)> {
        // Two counts of NULLs for each column, of its rows and of its items, and one that nobody reads.
        let counters = self.zeroed(2 * table.columns.len() + 1, 8)?;
        let lent = Lent { device: self.gpu.device(), buffers: Vec::new() };
        let mut exporter = Exporter { run: self, lent, counters: counters.clone() };
        let columns =
            table.columns.iter().enumerate().map(|(number, column)| exporter.column(column, table.rows, number));
        let (mut columns, lent) = (columns.collect::<Result<Vec<_>>>()?, exporter.lent);

        let counts = self.read_words(&counters)?;
        for (column, counts) in columns.iter_mut().zip(counts.chunks(2)) {
            column.null_count = Some(counts[0] as usize);
            column.children.iter_mut().for_each(|items| items.null_count = Some(counts[1] as usize));
        }
        Ok((Layout::without_nulls(table.rows, None, columns), Arc::new(lent)))
    }
}

struct Exporter<'r, 'a> {
    run: &'r mut Run<'a>,
    lent: Lent,
    counters: Buffer,
}

impl Exporter<'_, '_> {
    fn column(&mut self, column: &Column, rows: usize, number: usize) -> Result<Layout> {
        let (values, len) = (&column.values, column.value_count(rows));
        let data = match values.ty {
            Type::Bool => self.pack(&values.data, len, self.counters.bytes() / 8 - 1)?,
            ty => self.lend(values.data.slice(0, len * ty.bytes()))?,
        };
        let Some(lists) = &column.lists else { return self.array(len, values.valid.as_ref(), data, 2 * number) };
        let items = self.array(len, values.valid.as_ref(), data, 2 * number + 1)?;
        let offsets = self.lend(lists.offsets.buffer.slice(0, 8 * (rows + 1)))?;
        Ok(Layout { children: vec![items], ..self.array(rows, lists.valid.as_ref(), offsets, 2 * number)? })
    }

    fn array(&mut self, len: usize, valid: Option<&Buffer>, data: u64, counter: usize) -> Result<Layout> {
        let validity = valid.map(|valid| self.pack(valid, len, counter)).transpose()?;
        Ok(Layout { len, buffers: vec![validity.unwrap_or(0), data], ..Layout::default() })
    }

    fn pack(&mut self, bytes: &Buffer, len: usize, counter: usize) -> Result<u64> {
        let bits = self.run.allocate(len.div_ceil(32), 4)?;
        let words = [bytes.address(), len as u64, bits.address(), self.counters.slice(8 * counter, 8).address()];
        self.run.launch_for_each(Utility::PackBits, len, &words)?;
        self.lend(bits)
    }

    /// The receiver may write to what it gets, so a buffer that is also a table's, or another column's, is copied.
    fn lend(&mut self, buffer: Buffer) -> Result<u64> {
        let is_lent = self.lent.buffers.iter().any(|lent| lent.address() == buffer.address());
        let buffer = if self.run.has_made(&buffer) && !is_lent { buffer } else { self.run.copied(&buffer)? };
        let address = buffer.address();
        self.lent.buffers.push(buffer);
        Ok(address)
    }
}
