//! Arrow data that users register.

use arrow::array::{Array, RecordBatch, RecordBatchReader};
use arrow::datatypes::{Field, Schema, SchemaRef};
use rayon::prelude::*;
use segfuse_ir::Context;

use crate::{Error, ErrorKind, Result};

/// Arrow data for [`Session::register`](crate::Session::register): a `RecordBatch`, a `Vec` of them, or any
/// `RecordBatchReader`. `Kind` is always inferred.
pub trait IntoBatches<Kind>: sealed::Sealed<Kind> {}

impl<Kind, T: sealed::Sealed<Kind>> IntoBatches<Kind> for T {}

mod sealed {
    use super::*;

    pub trait Sealed<Kind> {
        fn read_all(self, context: &Context) -> Result<(SchemaRef, Vec<RecordBatch>)>;
    }

    // Two kinds, since Rust must allow that a batch may one day be a reader too.
    pub enum InMemory {}
    pub enum Reader {}

    impl Sealed<InMemory> for RecordBatch {
        fn read_all(self, _: &Context) -> Result<(SchemaRef, Vec<RecordBatch>)> {
            Ok((self.schema(), vec![self]))
        }
    }

    impl Sealed<InMemory> for Vec<RecordBatch> {
        fn read_all(self, _: &Context) -> Result<(SchemaRef, Vec<RecordBatch>)> {
            let no_schema = || Error::invalid("no batches were given, so the table has no schema");
            Ok((self.first().ok_or_else(no_schema)?.schema(), self))
        }
    }

    impl<R: RecordBatchReader> Sealed<Reader> for R {
        fn read_all(self, context: &Context) -> Result<(SchemaRef, Vec<RecordBatch>)> {
            let failed = |error| Error::new(ErrorKind::Io, format!("cannot read the batches: {error}"));
            Ok((self.schema(), self.map(|batch| context.proceed().and(batch.map_err(failed))).collect::<Result<_>>()?))
        }
    }
}

/// Well-formed batches, and a schema that calls nullable only what holds a NULL.
pub(crate) struct Batches {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

/// Data that came through Arrow's C interface has never been validated, and kernels trust offsets.
pub(crate) fn check(schema: &Schema, batches: Vec<RecordBatch>) -> Result<Batches> {
    batches.par_iter().enumerate().try_for_each(|(index, batch)| {
        if batch.num_columns() != schema.fields().len() {
            let (found, expected) = (batch.num_columns(), schema.fields().len());
            return Err(Error::invalid(format!("batch {index} has {found} columns, where the table has {expected}")));
        }
        (0..batch.num_columns()).into_par_iter().try_for_each(|column| {
            let expected = schema.field(column);
            check_column(expected, batch.schema_ref().field(column), batch.column(column))
                .map_err(|cause| Error::invalid(format!("column `{}` of batch {index} {cause}", expected.name())))
        })
    })?;
    Ok(Batches { schema: segfuse_io::exact_nullability(schema, &batches), batches })
}

fn check_column(expected: &Field, found: &Field, array: &dyn Array) -> Result<(), String> {
    if found.name() != expected.name() {
        return Err(format!("is named `{}`", found.name()));
    }
    if !array.data_type().equals_datatype(expected.data_type()) {
        return Err(format!("has type {}, where the table has {}", array.data_type(), expected.data_type()));
    }
    array.to_data().validate_full().map_err(|error| format!("is malformed: {error}"))
}
