//! Aligned columns, for people.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use segfuse_ir::printable;
use unicode_width::UnicodeWidthStr;

use super::values::Speller;

/// What a cell is, which decides its colour.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tone {
    Name,
    Value,
    /// A type, a NULL, or a mark for what is left out.
    Faint,
}

/// A column as it is shown. Its text is printable.
pub(super) struct Column {
    pub head: Vec<(String, Tone)>,
    pub cells: Vec<(String, Tone)>,
    pub is_numeric: bool,
}

pub(super) fn cell(value: Option<&str>) -> (String, Tone) {
    value.map_or(("NULL".into(), Tone::Faint), |text| (printable(text), Tone::Value))
}

/// Every row and column, in full.
pub(super) fn write(out: &mut dyn Write, schema: &SchemaRef, batches: &[RecordBatch]) -> io::Result<()> {
    let columns = schema.fields().iter().enumerate().map(|(column, field)| {
        let mut cells = vec![];
        for batch in batches {
            let speller = Speller::new(batch.column(column))?;
            for row in 0..batch.num_rows() {
                cells.push(cell(speller.text(row)?.as_deref()));
            }
        }
        let head = vec![(printable(field.name()), Tone::Name)];
        Ok(Column { head, cells, is_numeric: field.data_type().is_numeric() })
    });
    draw(out, &columns.collect::<io::Result<Vec<_>>>()?, false)
}

pub(super) fn draw(out: &mut dyn Write, columns: &[Column], in_colour: bool) -> io::Result<()> {
    let width = |column: &Column| column.head.iter().chain(&column.cells).map(|(text, _)| text.width()).max();
    let widths: Vec<_> = columns.iter().map(|column| width(column).unwrap_or(0)).collect();
    let rule = |left, middle, right| {
        let dashes: Vec<_> = widths.iter().map(|width| "─".repeat(width + 2)).collect();
        format!("{left}{}{right}", dashes.join(middle))
    };
    let (head, body) = columns.first().map_or((0, 0), |first| (first.head.len(), first.cells.len()));
    writeln!(out, "{}", rule('┌', "┬", '┐'))?;
    for line in 0..head + body {
        if line == head {
            writeln!(out, "{}", rule('├', "┼", '┤'))?;
        }
        for (column, width) in columns.iter().zip(&widths) {
            let (text, tone) = column.head.get(line).unwrap_or_else(|| &column.cells[line - head]);
            let padding = " ".repeat(width - text.width());
            let (on, off) = match tone {
                Tone::Name if in_colour => ("\x1b[1m", "\x1b[0m"),
                Tone::Faint if in_colour => ("\x1b[2m", "\x1b[0m"),
                _ => ("", ""),
            };
            match column.is_numeric {
                true => write!(out, "│ {padding}{on}{text}{off} ")?,
                false => write!(out, "│ {on}{text}{off}{padding} ")?,
            }
        }
        writeln!(out, "│")?;
    }
    writeln!(out, "{}", rule('└', "┴", '┘'))
}
