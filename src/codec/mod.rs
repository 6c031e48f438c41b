//! Turns Arrow's many types into the few that stages compute on, and back. [`segfuse_planner::Encoding`] says how.

mod adopt;
mod decode;
mod dictionary;
mod encode;
mod handles;
mod lists;
mod tables;
mod text;

use arrow::array::{ArrayRef, make_array};
use arrow::datatypes::{DataType, Schema};
use segfuse_ir::{Chunk, Error, Result};
use segfuse_planner::Encoding;

use self::dictionary::Dictionary;
use self::handles::Handles;
pub(crate) use self::lists::{list_items, list_span};

/// What one query's codes and handles stand for.
#[derive(Default)]
pub(crate) struct Codec {
    pub dictionary: Dictionary,
    pub handles: Handles,
}

impl Codec {
    /// As much as a kept table of `schema` needs, ready for later queries to share.
    pub fn freeze(self, schema: &Schema) -> Self {
        let uses = |wanted| schema.fields().iter().any(|field| encoding(field.data_type()) == wanted);
        Self {
            dictionary: if uses(Encoding::Text) { self.dictionary.freeze() } else { Dictionary::default() },
            handles: if uses(Encoding::Handle) { self.handles } else { Handles::default() },
        }
    }
}

/// The encoding of a column's values, or of its lists' items.
pub(crate) fn encoding(data_type: &DataType) -> Encoding {
    Encoding::of(lists::item_type(data_type).unwrap_or(data_type))
}

/// The same bytes as another type of the same width.
fn reinterpret(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    array.to_data().into_builder().data_type(data_type.clone()).build().map(make_array).map_err(Error::internal)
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
