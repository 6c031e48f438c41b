//! Tables of machine values, as stages read and make them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use segfuse_cuda::DeviceTable;
use segfuse_ir::{Chunk, ColumnType, Context, Result};

use crate::codec::{Codec, list_items};
use crate::tuning::SMALL_CHUNK_BYTES;

#[derive(Clone)]
pub(crate) struct Encoded {
    pub types: Vec<ColumnType>,
    pub(super) storage: Storage,
}

#[derive(Clone)]
pub(super) enum Storage {
    Host(Vec<Chunk>),
    Device(DeviceTable),
}

impl Encoded {
    pub(super) fn host(types: &[ColumnType], chunks: Vec<Chunk>) -> Self {
        Self { types: types.to_vec(), storage: Storage::Host(chunks) }
    }

    pub(super) fn bytes(&self) -> usize {
        match &self.storage {
            Storage::Host(chunks) => chunks.iter().map(chunk_bytes).sum(),
            Storage::Device(table) => table.bytes(),
        }
    }

    pub fn rows(&self) -> usize {
        match &self.storage {
            Storage::Host(chunks) => chunks.iter().map(|chunk| chunk.rows).sum(),
            Storage::Device(table) => table.rows(),
        }
    }

    pub fn is_on_device(&self) -> bool {
        matches!(self.storage, Storage::Device(_))
    }

    /// None if the table is on the device.
    pub fn host_chunks(&self) -> &[Chunk] {
        match &self.storage {
            Storage::Host(chunks) => chunks,
            Storage::Device(_) => &[],
        }
    }

    pub(super) fn project(&self, columns: &[usize]) -> Self {
        let storage = match &self.storage {
            Storage::Host(chunks) => Storage::Host(chunks.iter().map(|chunk| chunk.project(columns)).collect()),
            Storage::Device(table) => Storage::Device(table.project(columns)),
        };
        Self { types: columns.iter().map(|column| self.types[*column]).collect(), storage }
    }

    /// With small neighbouring chunks joined, so that [`Self::bytes`] is about what the table takes.
    pub(super) fn compacted(self, context: &Context) -> Result<Self> {
        let Storage::Host(chunks) = self.storage else { return Ok(self) };
        let joined = |mut chunks: Vec<Chunk>| {
            if chunks.len() == 1 {
                return Ok(chunks.remove(0));
            }
            let column = |index| segfuse_cpu::concatenate(chunks.iter().map(|it| &it.columns[index]), context);
            let columns = (0..self.types.len()).map(column).collect::<Result<_>>()?;
            Ok(Chunk { rows: chunks.iter().map(|chunk| chunk.rows).sum(), columns })
        };
        let groups = groups_within(chunks.into_iter().filter(|it| it.rows > 0), SMALL_CHUNK_BYTES, chunk_bytes);
        let chunks = groups.into_iter().filter(|group| !group.is_empty()).map(joined).collect::<Result<_>>()?;
        Ok(Self::host(&self.types, chunks))
    }

    /// Whether a column, and whether its lists' items, may hold a NULL.
    fn nullability(&self, column: usize) -> (bool, bool) {
        match &self.storage {
            Storage::Device(table) => table.nullability(column),
            Storage::Host(chunks) => {
                let arrays = || chunks.iter().map(|chunk| &chunk.columns[column]);
                let has_nulls = |array: &ArrayRef| array.null_count() > 0;
                (arrays().any(has_nulls), arrays().filter_map(list_items).any(|items| has_nulls(&items)))
            }
        }
    }
}

/// About what the rows of `chunk` take, and at least a byte each. A slice does not count the rest of its buffers.
pub(super) fn chunk_bytes(chunk: &Chunk) -> usize {
    /// What a value is taken to have whose type has no width, such as text before it is encoded.
    const UNKNOWN_WIDTH: usize = 16;
    let width =
        |ty: &DataType| if *ty == DataType::Boolean { 1 } else { ty.primitive_width().unwrap_or(UNKNOWN_WIDTH) };
    let bytes = chunk.columns.iter().map(|array| match list_items(array) {
        Some(items) => array.len() * size_of::<u64>() + items.len() * width(items.data_type()),
        None => array.len() * width(array.data_type()),
    });
    bytes.sum::<usize>().max(chunk.rows)
}

/// The rows of `chunks` in pieces of at most `most` bytes, or of one row. There is at least one piece.
pub(super) fn cut(chunks: Vec<Chunk>, most: usize) -> Vec<Vec<Chunk>> {
    let (mut pending, mut fitting) = (Vec::from_iter(chunks.into_iter().rev()), vec![]);
    while let Some(chunk) = pending.pop() {
        match chunk_bytes(&chunk).div_ceil(most.max(1)).min(chunk.rows) {
            0 => {}
            1 => fitting.push(chunk),
            ways => {
                let start = |way: usize| (chunk.rows as u128 * way as u128 / ways as u128) as usize;
                pending.extend((0..ways).rev().map(|way| chunk.slice(start(way)..start(way + 1))));
            }
        }
    }
    groups_within(fitting, most, chunk_bytes)
}

/// Neighbours whose sizes add up to at most `most`, or to the size of one of them. There is at least one group.
pub(super) fn groups_within<T>(
    items: impl IntoIterator<Item = T>,
    most: usize,
    size: impl Fn(&T) -> usize,
) -> Vec<Vec<T>> {
    let (mut groups, mut group, mut total) = (vec![], vec![], 0);
    for item in items {
        let size = size(&item);
        if total > 0 && size > 0 && total + size > most {
            groups.push(std::mem::take(&mut group));
            total = 0;
        }
        group.push(item);
        total += size;
    }
    groups.push(group);
    groups
}

/// A result that stays in the session, ready for stages to read.
pub(crate) struct Kept {
    /// Nullable only where there are NULLs.
    pub schema: SchemaRef,
    pub table: Encoded,
    /// What the table's codes and handles mean.
    pub(super) codec: Codec,
}

impl Kept {
    /// A table that has no codes or handles.
    pub fn on_device(schema: &Schema, table: DeviceTable) -> Self {
        Self::new(schema, Encoded { types: table.types(), storage: Storage::Device(table) }, Codec::default())
    }

    pub(super) fn new(schema: &Schema, table: Encoded, codec: Codec) -> Self {
        let fields = schema.fields().iter().enumerate().map(|(column, field)| {
            let (has_nulls, has_null_items) = table.nullability(column);
            let data_type = match field.data_type() {
                DataType::List(item) => DataType::new_list(item.data_type().clone(), has_null_items),
                flat => flat.clone(),
            };
            Field::new(field.name(), data_type, has_nulls)
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        Self { codec: codec.freeze(&schema), schema, table }
    }
}
