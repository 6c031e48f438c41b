//! Results as text.

mod json;
mod table;

use std::io::{self, Write};

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::json::writer::{JsonArray, LineDelimited};
use arrow::util::display::{ArrayFormatter, FormatOptions};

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
        match self {
            Self::Table => table::write(out, schema, batches),
            Self::Csv => write_csv(out, schema, batches),
            Self::Json => json::write::<JsonArray>(out, batches).and_then(|()| writeln!(out)),
            Self::Ndjson => json::write::<LineDelimited>(out, batches),
        }
    }
}

fn write_csv(out: &mut dyn Write, schema: &SchemaRef, batches: &[RecordBatch]) -> io::Result<()> {
    let mut write_row = |row: &[Option<String>]| {
        for (column, cell) in row.iter().enumerate() {
            out.write_all(if column == 0 { b"" } else { b"," })?;
            match cell {
                Some(text) if text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
                    write!(out, "\"{}\"", text.replace('"', "\"\""))?;
                }
                Some(text) => out.write_all(text.as_bytes())?,
                None => {}
            }
        }
        writeln!(out)
    };
    write_row(&schema.fields().iter().map(|field| Some(field.name().clone())).collect::<Vec<_>>())?;
    for_each_row(batches, write_row)
}

/// Visits each row as the text of its values, with `None` for NULL.
fn for_each_row(batches: &[RecordBatch], mut visit: impl FnMut(&[Option<String>]) -> io::Result<()>) -> io::Result<()> {
    let options = FormatOptions::new()
        .with_null("NULL")
        .with_display_error(false)
        .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
        .with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f%:z"));
    for batch in batches {
        let columns = batch.columns().iter().map(|column| {
            let options = options.clone().with_quoted_strings(column.data_type().is_nested());
            Ok((ArrayFormatter::try_new(column, &options).map_err(io::Error::other)?, column.logical_nulls()))
        });
        let columns = columns.collect::<io::Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            let cells = columns.iter().map(|(formatter, nulls)| {
                let valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                valid.then(|| formatter.value(row).try_to_string()).transpose()
            });
            visit(&cells.collect::<Result<Vec<_>, _>>().map_err(io::Error::other)?)?;
        }
    }
    Ok(())
}
