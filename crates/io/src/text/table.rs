//! Aligned columns, for a terminal.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use unicode_width::UnicodeWidthStr;

use super::for_each_row;

pub(super) fn write(out: &mut dyn Write, schema: &SchemaRef, batches: &[RecordBatch]) -> io::Result<()> {
    let mut rows: Vec<Vec<String>> = vec![schema.fields().iter().map(|field| printable(field.name())).collect()];
    for_each_row(batches, |row| {
        rows.push(row.iter().map(|cell| printable(cell.as_deref().unwrap_or("NULL"))).collect());
        Ok(())
    })?;
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..schema.fields().len()).map(width).collect();

    let rule = |left, middle, right| {
        let dashes: Vec<_> = widths.iter().map(|width| "─".repeat(width + 2)).collect();
        format!("{left}{}{right}", dashes.join(middle))
    };
    writeln!(out, "{}", rule('┌', "┬", '┐'))?;
    for (index, row) in rows.iter().enumerate() {
        if index == 1 {
            writeln!(out, "{}", rule('├', "┼", '┤'))?;
        }
        for ((cell, width), field) in row.iter().zip(&widths).zip(schema.fields()) {
            let padding = " ".repeat(width - cell.width());
            match field.data_type().is_numeric() {
                true => write!(out, "│ {padding}{cell} ")?,
                false => write!(out, "│ {cell}{padding} ")?,
            }
        }
        writeln!(out, "│")?;
    }
    writeln!(out, "{}", rule('└', "┴", '┘'))
}

/// Escapes what would move the cursor, command the terminal, or reverse the rest of the line.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}
