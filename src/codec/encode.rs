//! From Arrow's types to machine types.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use rayon::prelude::*;
use segfuse_ir::{Chunk, Context, Result};
use segfuse_planner::Encoding;

use super::lists::{list_items, with_items};
use super::{Codec, encoding, native, pieces, text, value_type};
use crate::tuning::ENCODED_ROWS;

impl Codec {
    /// Columns that hold machine values already are left as they are.
    pub fn encode(&mut self, chunks: Vec<Chunk>, context: &Context) -> Result<Vec<Chunk>> {
        let types = chunks.first().into_iter().flat_map(|chunk| &chunk.columns).map(|array| array.data_type());
        let foreign = types.enumerate().filter(|(_, data_type)| !is_machine(data_type));
        let foreign: Vec<_> = foreign.map(|(column, data_type)| (column, encoding(data_type))).collect();
        if foreign.is_empty() {
            return Ok(chunks);
        }
        let mut chunks: Vec<_> = chunks.iter().flat_map(|chunk| pieces(chunk, ENCODED_ROWS)).collect();
        for (column, encoding) in foreign {
            context.proceed()?;
            let arrays = chunks.iter().map(|chunk| &chunk.columns[column]);
            let values: Vec<_> = arrays.map(|array| list_items(array).unwrap_or_else(|| array.clone())).collect();
            let encoded = self.encode_flat(&values, encoding, context)?;
            chunks.par_iter_mut().zip::<Vec<_>>(encoded).try_for_each(|(chunk, values)| {
                with_items::<i64>(&chunk.columns[column], values, context).map(|array| chunk.columns[column] = array)
            })?;
        }
        Ok(chunks)
    }

    /// One machine value for each of `values`.
    pub(super) fn encode_values(&mut self, values: &ArrayRef, context: &Context) -> Result<ArrayRef> {
        Ok(self.encode_flat(std::slice::from_ref(values), Encoding::of(values.data_type()), context)?.remove(0))
    }

    pub(super) fn encode_flat(
        &mut self,
        arrays: &[ArrayRef],
        encoding: Encoding,
        context: &Context,
    ) -> Result<Vec<ArrayRef>> {
        match encoding {
            Encoding::Native(ty) => arrays.par_iter().map(|array| native::encode(array, ty)).collect(),
            Encoding::Text => text::encode(arrays, &mut self.dictionary, context),
            Encoding::Handle => arrays.iter().map(|array| self.handles.add(array, context)).collect(),
        }
    }
}

fn is_machine(data_type: &DataType) -> bool {
    matches!(encoding(data_type), Encoding::Native(ty) if ty.to_arrow() == *value_type(data_type))
}
