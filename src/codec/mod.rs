//! Turns Arrow's many types into the few that stages compute on, and back. [`segfuse_planner::Encoding`] says how.

mod adopt;
mod decode;
mod dictionary;
mod encode;
mod handles;
mod lists;
mod native;
mod tables;
mod text;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Schema};
use segfuse_ir::{Chunk, Error, Result};
use segfuse_planner::Encoding;

use self::dictionary::Dictionary;
use self::handles::Handles;
pub(crate) use self::lists::{list_items, list_span};
use self::tables::Tables;

/// What one query's codes and handles stand for.
#[derive(Default)]
pub(crate) struct Codec {
    pub dictionary: Dictionary,
    pub handles: Handles,
    pub tables: Tables,
}

impl Codec {
    /// The next value of each type gets handle zero again.
    pub fn forget_handles(&mut self) {
        self.handles = Handles::default();
        self.tables.forget_handles();
    }

    /// As much as a kept table of `schema` needs, ready for later queries to share.
    pub fn freeze(mut self, schema: &Schema) -> Self {
        let types = || schema.fields().iter().map(|field| value_type(field.data_type()));
        self.handles.retain(|data_type| types().any(|used| used == data_type));
        let has_text = types().any(|data_type| Encoding::of(data_type) == Encoding::Text);
        Self {
            dictionary: if has_text { self.dictionary.freeze() } else { Dictionary::default() },
            handles: self.handles,
            tables: Tables::default(),
        }
    }
}

/// The encoding of a column's values, or of its lists' items.
pub(crate) fn encoding(data_type: &DataType) -> Encoding {
    Encoding::of(value_type(data_type))
}

pub(crate) fn value_type(data_type: &DataType) -> &DataType {
    lists::item_type(data_type).unwrap_or(data_type)
}

fn cast(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let strict = arrow::compute::CastOptions { safe: false, ..Default::default() };
    arrow::compute::cast_with_options(array, data_type, &strict).map_err(Error::internal)
}

/// `chunk` in pieces of at most `rows`.
fn pieces(chunk: &Chunk, rows: usize) -> impl Iterator<Item = Chunk> {
    (0..chunk.rows).step_by(rows).map(move |start| {
        let rows = rows.min(chunk.rows - start);
        Chunk { rows, columns: chunk.columns.iter().map(|column| column.slice(start, rows)).collect() }
    })
}
