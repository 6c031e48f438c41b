//! Tables of machine values, as stages read and make them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use segfuse_cuda::DeviceTable;
use segfuse_ir::{Chunk, ColumnType, Error, Result, Type};

use crate::codec::{Codec, list_items};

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
    /// A side table.
    pub(super) fn column(ty: Type, values: ArrayRef) -> Self {
        let chunk = Chunk { rows: values.len(), columns: vec![values] };
        Self { types: vec![ColumnType::Flat(ty)], storage: Storage::Host(vec![chunk]) }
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
            Storage::Host(chunks) => {
                Storage::Host(chunks.iter().map(|chunk| project(chunk.rows, &chunk.columns, columns)).collect())
            }
            Storage::Device(table) => Storage::Device(table.project(columns)),
        };
        Self { types: columns.iter().map(|column| self.types[*column]).collect(), storage }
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

/// A side table as one array.
pub(super) fn only_column(ty: ColumnType, chunks: &[Chunk]) -> Result<ArrayRef> {
    let arrays: Vec<_> = chunks.iter().map(|chunk| chunk.columns[0].as_ref()).collect();
    if arrays.is_empty() {
        return Ok(new_empty_array(&ty.element().to_arrow()));
    }
    arrow::compute::concat(&arrays).map_err(Error::internal)
}

pub(super) fn project(rows: usize, arrays: &[ArrayRef], columns: &[usize]) -> Chunk {
    Chunk { rows, columns: columns.iter().map(|column| arrays[*column].clone()).collect() }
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
