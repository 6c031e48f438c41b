//! A hash join: the right rows are indexed, each left row finds its matches, and the columns are gathered.

use std::sync::Arc;

use segfuse_ir::{Builder, Join, Matches, Op, Part, Result, Type};
use segfuse_kernels::Utility;

use super::gather::Positions;
use super::key_table::{KeyTable, Keys};
use super::{Bindings, never_null};
use crate::driver::Buffer;
use crate::run::address;
use crate::table::{Column, Offsets, Values};
use crate::{DeviceTable, Run};

/// A join's right input, ready for any number of left pieces.
pub struct DeviceIndex {
    table: KeyTable,
    members: Option<Members>,
}

/// The right rows of each key, listed under the row that holds it.
struct Members {
    counts: Buffer,
    offsets: Arc<Offsets>,
    rows: Buffer,
}

impl Run<'_> {
    pub(crate) fn join_tables(
        &mut self,
        join: &Join,
        left: &DeviceTable,
        right: &DeviceTable,
        index: &mut Option<Box<DeviceIndex>>,
    ) -> Result<DeviceTable> {
        let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.keys.iter().copied().unzip();
        let made =
            index.take().map_or_else(|| self.index(&right.project(&right_keys), join.matches).map(Box::new), Ok)?;
        let DeviceIndex { table, members } = &**index.insert(made);

        let (keys, rows) = (self.join_keys(&left.project(&left_keys))?, left.rows);
        let mut right_rows = Positions { buffer: self.allocate(rows, 8)?, count: rows };
        let mut matched = self.allocate(rows, 1)?;
        let lengths = members.as_ref().map(|_| self.allocate(rows, 8)).transpose()?;
        let counts = address(members.as_ref().map(|members| &members.counts));
        let results = [counts, right_rows.buffer.address(), address(lengths.as_ref()), matched.address()];
        self.launch_for_each(Utility::FindKeys, rows, &table.words(&[keys.words, results].concat()))?;

        let mut joined = left.project(&join.left);
        self.context.note_strategy(if members.is_some() { "repeated_keys" } else { "unique_keys" });
        if let Some((members, lengths)) = members.as_ref().zip(lengths) {
            let left_rows;
            (left_rows, right_rows, matched) = self.pair_rows(&right_rows, &lengths, members)?;
            joined = self.gather(&joined, &left_rows)?;
        }
        for column in self.gather(&right.project(&join.right), &right_rows)?.columns {
            // Rows with no match hold zeros. Bounds that were stretched to those would make dense keys look sparse.
            let bounds = column.bounds.filter(|(least, greatest)| (*least..=*greatest).contains(&0));
            joined.columns.push(Column { bounds, ..column });
        }
        joined.columns.push(Column::flat(Values { ty: Type::Bool, data: matched, valid: None }));
        Ok(joined)
    }

    /// The table's columns as keys; a row with a NULL takes no part.
    fn join_keys(&mut self, table: &DeviceTable) -> Result<Keys> {
        let mut builder = Builder::new(table.types());
        let (mut keys, mut keep) = (Vec::new(), builder.bool(true));
        for (column, stored) in table.columns.iter().enumerate() {
            let [value, valid] = [Part::Value, Part::Valid].map(|part| builder.add(Op::Column { column, part }));
            keys.push(never_null(&mut builder, value));
            keep = if stored.valid().is_some() { builder.and(keep, valid) } else { keep };
        }
        self.keys(builder, &keys, keep, &Bindings::default(), table)
    }

    fn index(&mut self, right_keys: &DeviceTable, matches: Matches) -> Result<DeviceIndex> {
        let keys = self.join_keys(right_keys)?;
        let table = self.key_table(keys)?;
        Ok(DeviceIndex { members: self.fill(&table, right_keys.rows, matches)?, table })
    }

    /// Gives the members if a left row may need several, which takes a wait to tell.
    fn fill(&mut self, table: &KeyTable, rows: usize, matches: Matches) -> Result<Option<Members>> {
        if matches == Matches::Any {
            return self.launch_for_each(Utility::IndexKeys, rows, &table.words(&[0, 0])).map(|()| None);
        }
        let (counts, memberships) = (self.zeroed(rows, 8)?, self.allocate(rows, 8)?);
        self.launch_for_each(Utility::IndexKeys, rows, &table.words(&[counts.address(), memberships.address()]))?;
        let offsets = self.offsets_of_lengths(&counts, rows)?;
        if offsets.statistics.longest <= 1 {
            return Ok(None);
        }
        let members = Members { counts, offsets, rows: self.allocate(rows, 4)? };
        let lists = [memberships.address(), members.offsets.buffer.address(), members.rows.address()];
        self.launch_for_each(Utility::ListMembers, rows, &[&table.keys.words[..], &lists].concat())?;
        Ok(Some(members))
    }

    /// The left row, the right row and the match flag of each row of the result. Waits for their count.
    fn pair_rows(
        &mut self,
        holders: &Positions,
        lengths: &Buffer,
        members: &Members,
    ) -> Result<(Positions, Positions, Buffer)> {
        let offsets = self.offsets_of_lengths(lengths, holders.count)?;
        let count = offsets.statistics.elements as usize;
        let (left, right, matched) = (self.allocate(count, 8)?, self.allocate(count, 8)?, self.allocate(count, 1)?);
        let buffers = [&holders.buffer, &members.offsets.buffer, &members.rows, &left, &right, &matched];
        let words = [&[offsets.buffer.address(), holders.count as u64][..], &buffers.map(Buffer::address)];
        self.launch_for_each(Utility::PairRows, count, &words.concat())?;
        Ok((Positions { buffer: left, count }, Positions { buffer: right, count }, matched))
    }
}
