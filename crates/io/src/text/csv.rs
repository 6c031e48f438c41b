//! Rows as CSV, quoted so that every value reads back as it was.

use std::io::{self, Write};
use std::sync::OnceLock;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};

use super::in_pieces;
use super::values::Speller;
use crate::WriteOptions;
use crate::output::Batches;
use crate::values::{Cell, Evidence};

/// How much may wait for a column to show a value.
const MAX_HELD_BYTES: usize = 16 << 20;

pub(crate) fn write(
    out: &mut dyn Write,
    schema: &SchemaRef,
    batches: Batches,
    options: &WriteOptions,
) -> io::Result<()> {
    let style = Style { delimiter: options.delimiter.unwrap_or(b','), null: &options.null };
    if options.header != Some(false) {
        let mut header = vec![];
        for field in schema.fields() {
            // Bare, a name such as 2024 would pass for a value.
            match Evidence::of(Cell::bare(field.name().as_bytes())).misfit() {
                Some(_) => style.value(&mut header, field.name()),
                None => quoted(&mut header, field.name()),
            }
            header.push(style.delimiter);
        }
        header.pop();
        out.write_all(&header).and_then(|()| writeln!(out))?;
    }
    // A row of bare delimiters would pass for a spreadsheet's empty row, so one of its cells is `""`. That is NULL only
    // among numbers, dates and the like, so rows wait until such a column has shown a value.
    let width = schema.fields().len();
    let typed: Vec<_> = (0..width).filter(|at| width > 1 && is_typed(schema.field(*at).data_type())).collect();
    let (marked, mut held, mut held_bytes) = (OnceLock::new(), vec![], 0);
    let released: Batches = &mut |sink| {
        batches(&mut |batch| {
            held.push(batch.clone());
            held_bytes += batch.get_array_memory_size();
            let shown = typed.iter().find(|at| batch.column(**at).null_count() < batch.num_rows());
            if shown.is_some() || typed.is_empty() || held_bytes > MAX_HELD_BYTES {
                marked.get_or_init(|| shown.or(typed.first()).copied());
            }
            if marked.get().is_some() { held.drain(..).try_for_each(|batch| sink(&batch)) } else { Ok(()) }
        })?;
        held.iter().try_for_each(sink)
    };
    in_pieces(released, |batch| style.rows(batch, marked.get().copied().flatten()), |text| out.write_all(text))
}

/// Whether its values read back as something other than text.
fn is_typed(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_numeric()
        || data_type.is_list()
        || matches!(data_type, Boolean | Date32 | Time32(_) | Time64(_) | Timestamp(..))
}

struct Style<'a> {
    delimiter: u8,
    null: &'a str,
}

impl Style<'_> {
    /// A row of NULLs has `""` in the `marked` column.
    fn rows(&self, batch: &RecordBatch, marked: Option<usize>) -> io::Result<Vec<u8>> {
        let spellers = batch.columns().iter().map(|column| Speller::new(column)).collect::<io::Result<Vec<_>>>()?;
        let (mut out, mut text) = (vec![], String::new());
        for row in 0..batch.num_rows() {
            let start = out.len();
            for speller in &spellers {
                match speller.spell(row, &mut text)? {
                    Some(value) => self.value(&mut out, value),
                    None => out.extend(self.null.as_bytes()),
                }
                out.push(self.delimiter);
            }
            if let Some(column) = marked.filter(|_| out.len() - start == spellers.len()) {
                out.splice(start + column..start + column, *b"\"\"");
            }
            out.pop();
            out.push(b'\n');
        }
        Ok(out)
    }

    /// Other delimiters are quoted too, lest a reader take them for this file's.
    fn value(&self, out: &mut Vec<u8>, text: &str) {
        let is_special =
            |byte| byte == self.delimiter || matches!(byte, b',' | b';' | b'\t' | b'|' | b'"' | b'\n' | b'\r');
        let is_lost =
            text.is_empty() || text == self.null || text.trim() != text || text.starts_with(['#', '\u{feff}']);
        if is_lost || text.bytes().any(is_special) {
            quoted(out, text);
        } else {
            out.extend(text.as_bytes());
        }
    }
}

fn quoted(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    out.extend(text.replace('"', "\"\"").as_bytes());
    out.push(b'"');
}
