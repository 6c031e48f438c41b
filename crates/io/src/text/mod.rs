//! Results as text.

pub(crate) mod csv;
mod fit;
pub(crate) mod json;
mod printable;
mod table;
mod values;

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use rayon::prelude::*;

pub use self::fit::Screen;
pub use self::printable::Printable;
pub use self::values::spelt;
use crate::WriteOptions;
use crate::output::{Batches, for_each};
use crate::tuning::PRINTED_ROWS;

/// A way to print a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TextFormat {
    /// Aligned columns, for people. Control characters are escaped.
    Table,
    /// A header, then a line for each row. NULL is an empty field, the empty string is `""`, and a list is `[1, 2]`.
    Csv,
    /// An array with an object for each row. Floats that JSON lacks are `"NaN"`, `"Infinity"` and `"-Infinity"`.
    Json,
    /// The same objects, one a line.
    Ndjson,
}

impl TextFormat {
    /// Prints `batches` to `out`, which should be buffered.
    pub fn write(self, out: &mut dyn Write, schema: &SchemaRef, batches: &[RecordBatch]) -> io::Result<()> {
        let stream: Batches = &mut |sink| batches.iter().try_for_each(sink);
        match self {
            Self::Table => table::write(out, schema, batches),
            Self::Csv => csv::write(out, schema, stream, &WriteOptions::default()),
            Self::Json | Self::Ndjson => json::write(out, stream, self == Self::Json),
        }
    }
}

/// Turns pieces of the batches into text on every core, and emits the texts in order.
fn in_pieces(
    batches: Batches,
    spell: impl Fn(&RecordBatch) -> io::Result<Vec<u8>> + Sync,
    mut emit: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    for_each(batches, |batch| {
        let starts = (0..batch.num_rows()).step_by(PRINTED_ROWS);
        let pieces: Vec<_> =
            starts.map(|start| batch.slice(start, PRINTED_ROWS.min(batch.num_rows() - start))).collect();
        for round in pieces.chunks(2 * rayon::current_num_threads()) {
            round.par_iter().map(&spell).collect::<io::Result<Vec<_>>>()?.iter().try_for_each(|text| emit(text))?;
        }
        Ok(())
    })
}

/// Such as `1 row` or `12,000 rows`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

fn grouped(number: usize) -> String {
    let digits = number.to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}
