//! From machine types to a result's.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, SchemaRef};
use rayon::prelude::*;
use segfuse_ir::{Chunk, Context, Error, ErrorKind, Result};
use segfuse_planner::Encoding;

use super::lists::{item_type, list_items, with_items};
use super::{Codec, cast, encoding, native, pieces, text};
use crate::tuning::TEXT_PIECE_ROWS;

impl Codec {
    /// At least one batch.
    pub fn decode_all(&self, chunks: &[Chunk], schema: &SchemaRef, context: &Context) -> Result<Vec<RecordBatch>> {
        let has_text = schema.fields().iter().any(|field| encoding(field.data_type()) == Encoding::Text);
        let rows = if has_text { TEXT_PIECE_ROWS } else { usize::MAX };
        let chunks: Vec<_> = chunks.iter().flat_map(|chunk| pieces(chunk, rows)).collect();
        if chunks.is_empty() {
            return Ok(vec![RecordBatch::new_empty(schema.clone())]);
        }
        let batches: Vec<_> =
            chunks.par_iter().map(|chunk| self.decode(chunk, schema, context)).collect::<Result<_>>()?;
        Ok(batches.into_iter().flatten().collect())
    }

    /// One batch, or as many as it takes for every offset to fit in 32 bits. Columns that were never encoded may come too.
    pub fn decode(&self, chunk: &Chunk, schema: &SchemaRef, context: &Context) -> Result<Vec<RecordBatch>> {
        context.proceed()?;
        let columns = chunk.columns.iter().zip(schema.fields());
        let columns = columns.map(|(array, field)| self.decode_column(array, field.data_type(), context));
        if let Some(columns) = columns.collect::<Result<Option<_>>>()? {
            let options = RecordBatchOptions::new().with_row_count(Some(chunk.rows));
            let batch = RecordBatch::try_new_with_options(schema.clone(), columns, &options);
            return Ok(vec![batch.map_err(Error::internal)?]);
        }
        if chunk.rows == 1 {
            return Err(Error::new(ErrorKind::Limit, "one value of the result has more than 2^31 elements or bytes"));
        }
        let halves = pieces(chunk, chunk.rows.div_ceil(2)).map(|half| self.decode(&half, schema, context));
        Ok(halves.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Nothing if the column is too large for its type's offsets.
    pub(super) fn decode_column(
        &self,
        array: &ArrayRef,
        data_type: &DataType,
        context: &Context,
    ) -> Result<Option<ArrayRef>> {
        let Some((items, item_type)) = list_items(array).zip(item_type(data_type)) else {
            return self.decode_values(array, data_type, context);
        };
        if items.len() > i32::MAX as usize {
            return Ok(None);
        }
        let items = self.decode_values(&items, item_type, context)?;
        items.map(|items| with_items::<i32>(array, items, context)).transpose()
    }

    fn decode_values(&self, array: &ArrayRef, data_type: &DataType, context: &Context) -> Result<Option<ArrayRef>> {
        let encoding = Encoding::of(data_type);
        let is_encoded = *array.data_type() == encoding.machine_type().to_arrow();
        Ok(Some(match encoding {
            _ if array.data_type() == data_type => array.clone(),
            Encoding::Native(_) if is_encoded => native::decode(array, data_type)?,
            Encoding::Handle if is_encoded => self.handles.values(array.as_primitive(), data_type, context)?,
            Encoding::Text if is_encoded => return text::decode(array.as_primitive(), &self.dictionary, context),
            // Narrowing the offsets is the only step that can fail.
            Encoding::Text => return Ok(cast(&cast(array, &DataType::LargeUtf8)?, data_type).ok()),
            _ => cast(array, data_type)?,
        }))
    }
}
