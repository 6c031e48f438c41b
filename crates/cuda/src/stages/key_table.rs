//! Keys as the hash table of `key_table.cuh` takes them.

use segfuse_ir::{Builder, Nullable, Result, Unary, Value};

use super::{Bindings, never_null};
use crate::driver::Buffer;
use crate::run::address;
use crate::table::Column;
use crate::{DeviceTable, Run};

/// Rows and ids leave the top bit of a word free for the kernels' own marks.
pub(super) const MAX_HASHED_ROWS: u64 = 1 << 31;

/// A CUDA `Keys`.
pub(super) struct Keys {
    pub words: [u64; 4],
    /// The keys themselves, then what else the words point to.
    pub columns: Vec<Column>,
    _parts: Buffer,
}

/// A CUDA `KeyTable`.
pub(super) struct KeyTable {
    pub keys: Keys,
    slots: Buffer,
}

impl KeyTable {
    /// The arguments of a kernel that takes the table and then `others`.
    pub fn words(&self, others: &[u64]) -> Vec<u64> {
        [&self.keys.words[..], &[self.slots.address(), self.slots.bytes() as u64 / 4 - 1], others].concat()
    }
}

impl Run<'_> {
    /// Computes `keys`, which belong to the program in `builder`. Only the rows that `keep` holds for take part.
    pub(super) fn keys(
        &mut self,
        mut builder: Builder,
        keys: &[Nullable],
        keep: Value,
        bindings: &Bindings,
        input: &DeviceTable,
    ) -> Result<Keys> {
        // The keys, then what stands for each float where bits are compared, then the filter.
        let (mut columns, mut compared) = (keys.to_vec(), Vec::from_iter(0..keys.len()));
        for (key, column) in keys.iter().zip(&mut compared) {
            if builder[key.value].ty.is_float() {
                *column = columns.len();
                columns.push(Nullable { value: builder.unary(Unary::OrderKey, key.value), valid: key.valid });
            }
        }
        let is_filtered = !builder.is_true(keep);
        columns.extend(is_filtered.then(|| never_null(&mut builder, keep)));
        let columns = self.evaluate(builder, &columns, bindings, input)?.columns;

        let buffers = compared.iter().map(|column| &columns[*column].values);
        let parts = buffers.flat_map(|values| {
            [Some((&values.data, values.ty.bytes())), values.valid.as_ref().map(|valid| (valid, 1))]
        });
        let words: Vec<_> = parts.flatten().flat_map(|(buffer, bytes)| [buffer.address(), bytes as u64]).collect();
        let (parts, keep) = (self.upload_words(&words)?, columns.last().filter(|_| is_filtered));
        let words =
            [parts.address(), words.len() as u64 / 2, address(keep.map(|it| &it.values.data)), input.rows as u64];
        Ok(Keys { words, columns, _parts: parts })
    }

    /// An empty table that is at most half full once it has all of the `keys`' rows.
    pub(super) fn key_table(&mut self, keys: Keys) -> Result<KeyTable> {
        let [.., rows] = keys.words;
        if rows >= MAX_HASHED_ROWS {
            return Err(self.too_large(format!("a GPU hash table takes fewer than {MAX_HASHED_ROWS} rows")));
        }
        Ok(KeyTable { slots: self.zeroed((2 * rows as usize).next_power_of_two(), 4)?, keys })
    }
}
