//! Brings a device table to the host as Arrow arrays, with one wait.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BooleanArray, LargeListArray, make_array};
use arrow::buffer::{self, BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::Field;
use segfuse_ir::{Chunk, Error, Result, Type};

use crate::driver::Buffer;
use crate::table::Column;
use crate::{DeviceTable, Run};

impl Run<'_> {
    /// Waits, and reports any fault.
    pub fn download(&mut self, table: &DeviceTable) -> Result<Chunk> {
        let sources: Vec<Buffer> = table.columns.iter().flat_map(|column| column.buffers(table.rows)).collect();
        // Words of 16 bytes are aligned for every type.
        let targets = sources.iter().map(|source| self.context.zeroed::<i128>(source.bytes().div_ceil(16)));
        let mut targets = targets.collect::<Result<Vec<_>>>()?;
        let rooms = targets
            .iter_mut()
            .zip(&sources)
            .map(|(words, source)| &mut bytemuck::cast_slice_mut(words)[..source.bytes()]);
        self.wait(sources.iter().cloned().zip(rooms))?;

        let received = targets.into_iter().zip(&sources);
        let mut received =
            received.map(|(words, source)| buffer::Buffer::from_vec(words).slice_with_length(0, source.bytes()));
        let columns = table.columns.iter().map(|column| assemble(column, &mut received));
        Ok(Chunk { rows: table.rows, columns: columns.collect::<Result<_>>()? })
    }
}

/// `received` gives the column's buffers, in the order of [`Column::buffers`].
fn assemble(column: &Column, received: &mut impl Iterator<Item = buffer::Buffer>) -> Result<ArrayRef> {
    let mut next = || received.next().unwrap_or_default();
    let ty = column.values.ty;
    let (data, nulls) = (next(), column.values.valid.as_ref().and_then(|_| nulls(&next())));
    let values = match ty {
        Type::Bool => Arc::new(BooleanArray::new(bits(&data), nulls)),
        _ => {
            let builder = ArrayData::builder(ty.to_arrow()).len(data.len() / ty.bytes()).add_buffer(data).nulls(nulls);
            make_array(builder.build().map_err(Error::internal)?)
        }
    };
    let Some(lists) = &column.lists else { return Ok(values) };
    let offsets = OffsetBuffer::new(ScalarBuffer::from(next()));
    let item = Arc::new(Field::new_list_field(ty.to_arrow(), true));
    let lists = LargeListArray::try_new(item, offsets, values, lists.valid.as_ref().and_then(|_| self::nulls(&next())));
    Ok(Arc::new(lists.map_err(Error::internal)?))
}

fn nulls(valid: &[u8]) -> Option<NullBuffer> {
    valid.contains(&0).then(|| NullBuffer::new(bits(valid)))
}

fn bits(bytes: &[u8]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(bytes.len(), |index| bytes[index] != 0)
}
