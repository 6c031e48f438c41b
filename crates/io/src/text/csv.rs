//! Rows as CSV, quoted so that every value reads back as it was.

use std::io::{self, Write};

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};

use super::in_pieces;
use super::values::Speller;
use crate::WriteOptions;
use crate::output::Batches;
use crate::values::{Cell, Evidence};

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
    in_pieces(batches, |batch| style.rows(batch), |text| out.write_all(text))
}

struct Style<'a> {
    delimiter: u8,
    null: &'a str,
}

impl Style<'_> {
    fn rows(&self, batch: &RecordBatch) -> io::Result<Vec<u8>> {
        let spellers = batch.columns().iter().map(|column| Speller::new(column)).collect::<io::Result<Vec<_>>>()?;
        let (mut out, mut text) = (vec![], String::new());
        // A row of bare delimiters would pass for a spreadsheet's empty row. Among numbers, `""` is NULL as well.
        let is_typed = |column: &dyn Array| {
            let is_plain = column.data_type().is_numeric()
                || matches!(
                    column.data_type(),
                    DataType::Boolean | DataType::Date32 | DataType::Timestamp(..) | DataType::List(_)
                );
            is_plain && column.null_count() < column.len()
        };
        let typed = batch.columns().iter().position(|column| is_typed(column)).filter(|_| spellers.len() > 1);
        for row in 0..batch.num_rows() {
            let start = out.len();
            for speller in &spellers {
                match speller.spell(row, &mut text)? {
                    Some(value) => self.value(&mut out, value),
                    None => out.extend(self.null.as_bytes()),
                }
                out.push(self.delimiter);
            }
            if let Some(column) = typed.filter(|_| out.len() - start == spellers.len()) {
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
