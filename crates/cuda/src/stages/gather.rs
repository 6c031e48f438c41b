//! Moves whole rows by their numbers.

use std::sync::Arc;

use segfuse_ir::Result;
use segfuse_kernels::Utility;
use segfuse_kernels::tuning::GATHER_ITEMS;

use crate::driver::Buffer;
use crate::run::address;
use crate::table::{Column, LengthStatistics, Offsets, Values};
use crate::{DeviceTable, Run};

/// Some rows of a table, as `I64` numbers. Row -1 has zeros and empty lists.
pub(super) struct Positions {
    pub buffer: Buffer,
    pub count: usize,
}

/// Where each row's list starts: at its offset, if there are offsets, plus `stride` for each row before it.
pub(super) struct ListPlaces {
    pub offsets: Option<Arc<Offsets>>,
    pub stride: u64,
}

impl ListPlaces {
    pub fn words(&self) -> [u64; 2] {
        [address(self.offsets.as_ref().map(|offsets| &offsets.buffer)), self.stride]
    }
}

impl Run<'_> {
    /// The rows whose flag is set, of which there are at most `most`. Waits for their count.
    pub(super) fn kept_positions(&mut self, flags: &Buffer, rows: usize, most: usize) -> Result<Positions> {
        let (buffer, count) = (self.allocate(most, 8)?, self.zeroed(1, 8)?);
        self.launch_scan(
            Utility::KeptPositions,
            rows,
            &[flags.address(), rows as u64, buffer.address(), count.address()],
        )?;
        Ok(Positions { buffer, count: self.read_words(&count)?[0] as usize })
    }

    /// Waits for the lengths' statistics.
    pub(crate) fn offsets_of_lengths(&mut self, lengths: &Buffer, rows: usize) -> Result<Arc<Offsets>> {
        let (buffer, statistics) = (self.allocate(rows + 1, 8)?, self.zeroed(LengthStatistics::WORDS, 8)?);
        self.launch_scan(
            Utility::OffsetsOfLengths,
            rows,
            &[lengths.address(), rows as u64, buffer.address(), statistics.address()],
        )?;
        Ok(Arc::new(Offsets { buffer, statistics: self.read_lengths(&statistics)? }))
    }

    /// Waits for what a kernel has tallied.
    pub(super) fn read_lengths(&mut self, statistics: &Buffer) -> Result<LengthStatistics> {
        Ok(LengthStatistics::from_words(&self.read_words(statistics)?))
    }

    pub(super) fn gather(&mut self, table: &DeviceTable, rows: &Positions) -> Result<DeviceTable> {
        // Columns that shared their offsets still do.
        let mut gathered_offsets: Vec<(&Arc<Offsets>, Arc<Offsets>)> = Vec::new();
        let mut columns = Vec::new();
        for column in &table.columns {
            let Some(lists) = &column.lists else {
                columns
                    .push(Column { bounds: column.bounds, ..Column::flat(self.gather_values(&column.values, rows)?) });
                continue;
            };
            let offsets = match gathered_offsets.iter().find(|(source, _)| Arc::ptr_eq(source, &lists.offsets)) {
                Some((_, offsets)) => offsets.clone(),
                None => self.gather_offsets(&lists.offsets, rows)?,
            };
            gathered_offsets.push((&lists.offsets, offsets.clone()));
            let places = ListPlaces { offsets: Some(lists.offsets.clone()), stride: 0 };
            let items = self.gather_items(&column.values, &places, Some(&rows.buffer), &offsets)?;
            let valid = lists.valid.as_ref().map(|valid| self.gather_buffer(valid, 1, rows)).transpose()?;
            columns.push(Column::list(offsets, valid, items));
        }
        Ok(DeviceTable { rows: rows.count, columns })
    }

    pub(super) fn gather_values(&mut self, values: &Values, rows: &Positions) -> Result<Values> {
        values.map(|buffer, bytes| self.gather_buffer(buffer, bytes, rows))
    }

    fn gather_buffer(&mut self, source: &Buffer, bytes: usize, rows: &Positions) -> Result<Buffer> {
        let target = self.allocate(rows.count, bytes)?;
        let words = [rows.buffer.address(), rows.count as u64, source.address(), target.address(), bytes as u64];
        self.launch_for_each(Utility::Gather, rows.count, &words)?;
        Ok(target)
    }

    fn gather_offsets(&mut self, offsets: &Offsets, rows: &Positions) -> Result<Arc<Offsets>> {
        let lengths = self.allocate(rows.count, 8)?;
        let words = [rows.buffer.address(), rows.count as u64, offsets.buffer.address(), lengths.address()];
        self.launch_for_each(Utility::GatherLengths, rows.count, &words)?;
        self.offsets_of_lengths(&lengths, rows.count)
    }

    /// Lays the lists of some `rows`, or of all, end to end at `offsets`.
    pub(super) fn gather_items(
        &mut self,
        items: &Values,
        places: &ListPlaces,
        rows: Option<&Buffer>,
        offsets: &Offsets,
    ) -> Result<Values> {
        let elements = offsets.statistics.elements as usize;
        items.map(|source, bytes| {
            let target = self.allocate(elements, bytes)?;
            let words = [
                &[address(rows), offsets.statistics.rows() as u64][..],
                &places.words(),
                &[offsets.buffer.address(), source.address(), target.address(), bytes as u64],
            ];
            self.launch_for_each(Utility::GatherLists, elements.div_ceil(32 * GATHER_ITEMS) * 32, &words.concat())?;
            Ok(target)
        })
    }
}

impl Values {
    /// Replaces the data and the validity, each given with the width of its values.
    fn map(&self, mut replace: impl FnMut(&Buffer, usize) -> Result<Buffer>) -> Result<Self> {
        let data = replace(&self.data, self.ty.bytes())?;
        Ok(Self { ty: self.ty, data, valid: self.valid.as_ref().map(|valid| replace(valid, 1)).transpose()? })
    }
}
