//! Reads Parquet, one task for each column of each row group.

mod leaves;
mod write;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Field, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, Encoding, Type};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::schema::types::SchemaDescriptor;
use rayon::prelude::*;
use segfuse_ir::{Chunk, Context};

pub(crate) use self::write::write;
use crate::nullability::{Nulls, map_item};
use crate::source::{Part, Reader};
use crate::stored::Stored;
use crate::tuning::CHUNK_ROWS;
use crate::{Bounds, Fallible};

#[derive(Debug)]
pub(crate) struct ParquetFile {
    file: Stored,
    metadata: ArrowReaderMetadata,
    /// What the footer promises for each column.
    nulls: Vec<Nulls>,
    /// The columns that hold intervals.
    intervals: Vec<usize>,
    /// By row group and column. To start within a list column means decoding all that comes before.
    paused: Mutex<HashMap<(usize, usize), Cursor>>,
}

/// A reader of one column of one row group.
struct Cursor {
    reader: ParquetRecordBatchReader,
    row: usize,
    batch_rows: usize,
}

impl fmt::Debug for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at row {}", self.row)
    }
}

impl ParquetFile {
    pub fn open(file: Stored) -> Fallible<Self> {
        let stored = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
        let declared = stored.metadata().file_metadata().schema_descr_ptr();
        let is_interval = |leaf: &usize| declared.column(*leaf).converted_type() == ConvertedType::INTERVAL;
        let intervals = (0..declared.num_columns()).filter(is_interval).map(|leaf| declared.get_column_root_idx(leaf));
        let intervals: Vec<_> = intervals.collect();
        let stored = if intervals.is_empty() {
            stored
        } else {
            let plain = SchemaDescriptor::new(leaves::without_intervals(&declared.root_schema_ptr())?);
            ArrowReaderMetadata::load(&file, ArrowReaderOptions::new().with_parquet_schema(plain.into()))?
        };
        let mut rows = stored.metadata().row_groups().iter().map(RowGroupMetaData::num_rows);
        let total = rows.try_fold(0_i64, |total, rows| total.checked_add(rows).filter(|_| rows >= 0));
        if total != Some(stored.metadata().file_metadata().num_rows()) {
            return Err("its row groups do not add up to its number of rows".into());
        }
        let columns = || stored.schema().fields().iter().enumerate();
        let fields: Vec<_> =
            columns().map(|(column, field)| keep_dictionary(field, &chunks(&stored, column))).collect();
        let nulls = columns().map(|(column, field)| promised_nulls(field, &chunks(&stored, column))).collect();
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        Ok(Self {
            file,
            metadata: ArrowReaderMetadata::try_new(stored.metadata().clone(), options)?,
            nulls,
            intervals,
            paused: Mutex::default(),
        })
    }

    /// One column of a part, in arrays of at most [`CHUNK_ROWS`].
    fn read_column(&self, part: &Part, column: usize, context: &Context) -> Fallible<Vec<ArrayRef>> {
        let (name, key) = (self.metadata.schema().field(column).name(), (part.index, column));
        let (total, end) = (self.metadata.metadata().row_group(part.index).num_rows() as usize, part.start + part.rows);
        let paused = || self.paused.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = |it: &Cursor| it.row == part.start && (end == total || it.batch_rows == part.rows.min(CHUNK_ROWS));
        let resumed = paused().remove(&key).filter(fits);
        let mut cursor = resumed.map_or_else(|| self.cursor(part, column), Ok)?;
        let mut arrays = vec![];
        // The last piece reads on, to see any rows too many.
        while (cursor.row < end || end == total)
            && let Some(batch) = cursor.reader.next()
        {
            context.proceed()?;
            let array = batch.map_err(|cause| format!("column `{name}`: {cause}"))?.column(0).clone();
            cursor.row += array.len();
            arrays.push(leaves::convert(&array, &self.type_of(column, array.data_type()))?);
        }
        if cursor.row != end {
            return Err(format!("column `{name}` has {} rows in a row group of {total}", cursor.row).into());
        }
        paused().extend((end < total).then_some((key, cursor)));
        Ok(arrays)
    }

    fn cursor(&self, part: &Part, column: usize) -> Fallible<Cursor> {
        let batch_rows = part.rows.clamp(1, CHUNK_ROWS);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone())
            .with_row_groups(vec![part.index])
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), [column]))
            .with_batch_size(batch_rows);
        let reader = if part.start > 0 { builder.with_offset(part.start) } else { builder }.build()?;
        Ok(Cursor { reader, row: part.start, batch_rows })
    }

    fn type_of(&self, column: usize, stored: &DataType) -> DataType {
        if self.intervals.contains(&column) { leaves::type_as_read(stored) } else { stored.clone() }
    }

    fn lies_outside(&self, group: &RowGroupMetaData, bounds: &Bounds) -> bool {
        self.range(group, bounds.column).is_some_and(|(least, greatest)| greatest < bounds.low || least > bounds.high)
    }

    /// The least and greatest value of a column, if its statistics can be trusted. Those of floats leave out NaN.
    fn range(&self, group: &RowGroupMetaData, column: usize) -> Option<(i128, i128)> {
        let field = self.metadata.schema().field(column);
        let leaf = only_leaf(&self.metadata, column)?;
        // Old writers compared unsigned values as signed.
        if group.column(leaf).statistics()?.is_min_max_deprecated() && field.data_type().is_unsigned_integer() {
            return None;
        }
        let statistics = StatisticsConverter::from_column_index(leaf, field, self.metadata.parquet_schema()).ok()?;
        whole_number(&statistics.row_group_mins([group]).ok()?)
            .zip(whole_number(&statistics.row_group_maxes([group]).ok()?))
    }
}

impl Reader for ParquetFile {
    fn fields(&self) -> Vec<Field> {
        let fields = self.metadata.schema().fields().iter().zip(&self.nulls).enumerate();
        fields
            .map(|(column, (it, nulls))| {
                nulls.mark(&Field::clone(it).with_data_type(self.type_of(column, it.data_type())))
            })
            .collect()
    }

    fn parts(&self, columns: &[usize], bounds: &[Bounds]) -> Vec<Part> {
        let schema = self.metadata.parquet_schema();
        let leaves = (0..schema.num_columns()).filter(|leaf| columns.contains(&schema.get_column_root_idx(*leaf)));
        let leaves: Vec<_> = leaves.collect();
        let groups = self.metadata.metadata().row_groups().iter().enumerate();
        let wanted = groups.filter(|(_, group)| !bounds.iter().any(|bounds| self.lies_outside(group, bounds)));
        let part = |(index, group): (usize, &RowGroupMetaData)| {
            let bytes = leaves.iter().map(|leaf| decoded_bytes(group.column(*leaf))).fold(0, usize::saturating_add);
            Part::new(index, group.num_rows() as usize, bytes)
        };
        wanted.map(part).collect()
    }

    fn piece_rows(&self, rows: usize) -> Option<usize> {
        Some(if rows > CHUNK_ROWS { rows - rows % CHUNK_ROWS } else { rows })
    }

    fn read(&self, part: &Part, columns: &[usize], context: &Context) -> Fallible<Vec<Chunk>> {
        let columns = columns.par_iter().map(|column| self.read_column(part, *column, context));
        let columns = columns.collect::<Fallible<Vec<_>>>()?;
        let chunk = |(piece, first): (usize, &ArrayRef)| Chunk {
            rows: first.len(),
            columns: columns.iter().map(|pieces| pieces[piece].clone()).collect(),
        };
        Ok(columns[0].iter().enumerate().map(chunk).collect())
    }
}

/// The first value of an array of integers, dates or timestamps, as [`Bounds`] count it.
pub(crate) fn whole_number(array: &ArrayRef) -> Option<i128> {
    let integer = match array.data_type() {
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => DataType::Int64,
        integer if integer.is_integer() => integer.clone(),
        _ => return None,
    };
    let wide = cast(&cast(array, &integer).ok()?, &DataType::Decimal128(38, 0)).ok()?;
    wide.as_primitive::<Decimal128Type>().iter().next()?
}

/// Dictionaries and runs make a page smaller than its values.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> usize {
    let width = match chunk.column_type() {
        Type::BOOLEAN => 1,
        Type::INT32 | Type::FLOAT | Type::BYTE_ARRAY => 4,
        Type::INT64 | Type::DOUBLE | Type::INT96 => 8,
        Type::FIXED_LEN_BYTE_ARRAY => 16,
    };
    chunk.num_values().saturating_mul(width).max(chunk.uncompressed_size()).max(0) as usize
}

/// The Parquet column that stores the whole of a table's column; none for a struct of several fields.
fn only_leaf(metadata: &ArrowReaderMetadata, column: usize) -> Option<usize> {
    let schema = metadata.parquet_schema();
    let mut leaves = (0..schema.num_columns()).filter(|leaf| schema.get_column_root_idx(*leaf) == column);
    leaves.next().filter(|_| leaves.next().is_none())
}

/// That Parquet column in every row group.
fn chunks(metadata: &ArrowReaderMetadata, column: usize) -> Option<Vec<&ColumnChunkMetaData>> {
    let leaf = only_leaf(metadata, column)?;
    Some(metadata.metadata().row_groups().iter().map(|group| group.column(leaf)).collect())
}

/// Asks for text as a dictionary where the file has one, which saves hashing every value.
fn keep_dictionary(field: &Field, chunks: &Option<Vec<&ColumnChunkMetaData>>) -> Field {
    let has_dictionary = |chunk: &&ColumnChunkMetaData| {
        chunk.encodings().any(|encoding| matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY))
    };
    let encoded = chunks.as_ref().is_some_and(|chunks| chunks.iter().all(has_dictionary));
    let as_dictionary = |field: Field| match encoded && field.data_type().is_string() {
        true => field.with_data_type(DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())),
        false => field,
    };
    as_dictionary(map_item(field, as_dictionary))
}

fn promised_nulls(field: &Field, chunks: &Option<Vec<&ColumnChunkMetaData>>) -> Nulls {
    let in_every_group = |holds: &dyn Fn(&ColumnChunkMetaData) -> bool| {
        chunks.as_ref().is_some_and(|chunks| chunks.iter().all(|chunk| holds(chunk)))
    };
    let none_counted = in_every_group(&|chunk| chunk.statistics().and_then(|s| s.null_count_opt()) == Some(0));
    let never_at = |level: fn(&ColumnChunkMetaData) -> usize| {
        in_every_group(&|chunk| {
            chunk.definition_level_histogram().and_then(|counts| counts.get(level(chunk))) == Some(0)
        })
    };
    // Writers disagree on whether the count includes NULL and empty lists, so it vouches for innermost values only.
    let innermost_valid =
        none_counted || never_at(|chunk| (chunk.column_descr().max_def_level() as usize).saturating_sub(1));
    let may_be_null = |field: &Field, valid: bool| field.data_type().is_null() || (field.is_nullable() && !valid);
    let rows = may_be_null(field, if field.data_type().is_nested() { never_at(|_| 0) } else { innermost_valid });
    let item_may_be_null = |item: &Field| may_be_null(item, innermost_valid && !item.data_type().is_nested());
    let items = match field.data_type() {
        DataType::List(item) | DataType::LargeList(item) => item_may_be_null(item),
        // The reader fills a NULL list of fixed size with NULL items.
        DataType::FixedSizeList(item, _) => rows || item_may_be_null(item),
        _ => false,
    };
    Nulls { rows, items }
}
