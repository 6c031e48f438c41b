//! Narrows a schema to the NULLs that the data may really hold, so that other columns cost no validity.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

/// Where a column may hold a NULL.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Nulls {
    pub rows: bool,
    /// Among the items of its lists.
    pub items: bool,
}

impl Nulls {
    pub fn of(array: &dyn Array) -> Self {
        let items = match array.data_type() {
            DataType::List(_) => Some(array.as_list::<i32>().values()),
            DataType::LargeList(_) => Some(array.as_list::<i64>().values()),
            DataType::FixedSizeList(..) => Some(array.as_fixed_size_list().values()),
            _ => None,
        };
        Self { rows: array.logical_null_count() > 0, items: items.is_some_and(|items| items.logical_null_count() > 0) }
    }

    /// What a field that [`Self::mark`] made allows.
    pub fn promised(field: &Field) -> Self {
        let items = match field.data_type() {
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => item.is_nullable(),
            other => other.is_null(),
        };
        Self { rows: field.is_nullable(), items }
    }

    pub fn union(self, other: Self) -> Self {
        Self { rows: self.rows || other.rows, items: self.items || other.items }
    }

    pub fn mark(self, field: &Field) -> Field {
        map_item(field, |item| item.with_nullable(self.items)).with_nullable(self.rows)
    }
}

/// `field`, with its item changed if it is a list.
pub(crate) fn map_item(field: &Field, change: impl FnOnce(Field) -> Field) -> Field {
    let mut data_type = field.data_type().clone();
    if let DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) = &mut data_type {
        *item = Arc::new(change(Field::clone(item)));
    }
    field.clone().with_data_type(data_type)
}

/// `schema`, with fields and list items marked nullable only where `batches` hold a NULL.
pub fn exact_nullability(schema: &Schema, batches: &[RecordBatch]) -> SchemaRef {
    let fields = schema.fields().iter().enumerate().map(|(column, field)| {
        batches.iter().map(|batch| Nulls::of(batch.column(column))).fold(Nulls::default(), Nulls::union).mark(field)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
