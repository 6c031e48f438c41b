//! Lays tables end to end.

use std::sync::Arc;

use segfuse_ir::{Error, Result};
use segfuse_kernels::Utility;

use crate::driver::Buffer;
use crate::table::{Column, LengthStatistics, Offsets, Values};
use crate::{DeviceTable, Run};

impl Run<'_> {
    /// The rows of one or more tables with the same column types. No wait is needed.
    pub fn concat(&mut self, tables: &[DeviceTable]) -> Result<DeviceTable> {
        let first = match tables {
            [] => return Err(Error::internal("there are no tables to lay end to end")),
            [only] => return Ok(only.clone()),
            [first, ..] => first,
        };
        let rows: Vec<_> = tables.iter().map(DeviceTable::rows).collect();
        let parts = |column: usize| tables.iter().map(move |table| &table.columns[column]);
        let mut columns: Vec<Column> = Vec::new();
        for column in 0..first.columns.len() {
            let counts: Vec<_> = parts(column).zip(&rows).map(|(part, rows)| part.value_count(*rows)).collect();
            let values = self.concat_values(parts(column).map(|part| &part.values).collect(), &counts)?;
            let Some(offsets) = parts(column).map(Column::offsets).collect::<Option<Vec<_>>>() else {
                let bounds = parts(column).map(|part| part.bounds).reduce(|a, b| {
                    a.zip(b).map(|((least, greatest), other)| (least.min(other.0), greatest.max(other.1)))
                });
                columns.push(Column { bounds: bounds.flatten(), ..Column::flat(values) });
                continue;
            };
            // Columns that shared their offsets in every table still do.
            let shares = |earlier: &usize| {
                parts(*earlier).zip(&offsets).all(|(part, own)| part.offsets().is_some_and(|it| Arc::ptr_eq(it, own)))
            };
            let offsets = match (0..column).find(shares).and_then(|earlier| columns[earlier].offsets()) {
                Some(offsets) => offsets.clone(),
                None => self.concat_offsets(&offsets)?,
            };
            let valid = self.concat_validity(parts(column).map(Column::valid).collect(), &rows)?;
            columns.push(Column::list(offsets, valid, values));
        }
        Ok(DeviceTable { rows: rows.iter().sum(), columns })
    }

    fn concat_values(&mut self, parts: Vec<&Values>, counts: &[usize]) -> Result<Values> {
        let ty = parts[0].ty;
        let data = self.concat_buffers(parts.iter().map(|part| Some(&part.data)).collect(), counts, ty.bytes())?;
        let valid = self.concat_validity(parts.iter().map(|part| part.valid.as_ref()).collect(), counts)?;
        Ok(Values { ty, data, valid })
    }

    fn concat_validity(&mut self, parts: Vec<Option<&Buffer>>, counts: &[usize]) -> Result<Option<Buffer>> {
        parts.iter().any(Option::is_some).then(|| self.concat_buffers(parts, counts, 1)).transpose()
    }

    /// A part that is absent stands for bytes of one.
    fn concat_buffers(&mut self, parts: Vec<Option<&Buffer>>, counts: &[usize], width: usize) -> Result<Buffer> {
        let (target, device, mut start) = (self.allocate(counts.iter().sum(), width)?, self.gpu.device(), 0);
        for (part, count) in parts.into_iter().zip(counts) {
            let room = target.slice(start, count * width);
            part.map_or_else(|| device.fill(&room, 1), |part| device.copy(part, &room))?;
            start += room.bytes();
        }
        Ok(target)
    }

    fn concat_offsets(&mut self, parts: &[&Arc<Offsets>]) -> Result<Arc<Offsets>> {
        let buffer = self.allocate(parts.iter().map(|part| part.statistics.rows()).sum::<usize>() + 1, 8)?;
        let mut before = LengthStatistics::default();
        for part in parts {
            let count = part.statistics.rows() + 1;
            let target = buffer.slice(8 * before.rows(), 8 * count);
            let words = [part.buffer.address(), 0, count as u64, before.elements, target.address()];
            self.launch_for_each(Utility::ShiftOffsets, count, &words)?;
            before = before.merge(part.statistics);
        }
        Ok(Arc::new(Offsets { buffer, statistics: before }))
    }
}
