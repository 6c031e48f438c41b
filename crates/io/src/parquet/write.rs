//! Writes Parquet.

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::Compression as Codec;
use parquet::file::properties::WriterProperties;

use super::leaves::{convert, type_as_declared, type_as_written};
use crate::output::{Batches, for_each};
use crate::tuning::MAX_ROW_GROUP_BYTES;
use crate::{Compression, Fallible, WriteOptions};

pub(crate) fn write(out: impl Write + Send, schema: &Schema, batches: Batches, options: &WriteOptions) -> Fallible<()> {
    let with_types = |change: fn(&DataType) -> DataType| {
        let fields = schema.fields().iter().map(|field| Field::clone(field).with_data_type(change(field.data_type())));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    };
    let (written, declared) = (with_types(type_as_written), with_types(type_as_declared));
    let mut properties = WriterProperties::builder().set_compression(match options.compression {
        Some(Compression::None) => Codec::UNCOMPRESSED,
        Some(Compression::Gzip) => Codec::GZIP(Default::default()),
        Some(Compression::Zstd) => Codec::ZSTD(Default::default()),
        Some(Compression::Snappy) | None => Codec::SNAPPY,
    });
    if let Some(rows) = options.row_group_size {
        properties = properties.set_max_row_group_row_count(Some(rows.get()));
    }
    let options = ArrowWriterOptions::new()
        .with_properties(properties.set_max_row_group_bytes(Some(MAX_ROW_GROUP_BYTES)).build())
        .with_parquet_schema(ArrowSchemaConverter::new().convert(&declared)?)
        .with_skip_arrow_metadata(written != declared);
    let mut writer = ArrowWriter::try_new_with_options(out, written.clone(), options)?;
    for_each(batches, |batch| {
        let columns = batch.columns().iter().zip(written.fields()).map(|(column, it)| convert(column, it.data_type()));
        Fallible::Ok(writer.write(&RecordBatch::try_new(written.clone(), columns.collect::<Fallible<_>>()?)?)?)
    })?;
    writer.close()?;
    Ok(())
}
