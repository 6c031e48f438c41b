//! Reads comma-separated UTF-8 with a header line. Any other dialect is refused rather than misread.

mod infer;
mod records;

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray, StringBuilder};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use rayon::prelude::*;

use self::infer::{parse, typed};
use self::records::Records;
use crate::Fallible;

/// Text per batch: enough to make batches few, and far below the reach of 32-bit offsets.
const BATCH_BYTES: usize = 16 << 20;

pub(crate) fn read(bytes: &[u8]) -> Fallible<(SchemaRef, Vec<RecordBatch>)> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        format!("line {line} is not UTF-8, and other encodings are not supported yet")
    })?;
    let mut records = Records::new(text.strip_prefix('\u{feff}').unwrap_or(text));
    let names = read_header(&mut records)?;
    let columns = read_columns(&mut records, names.len())?;
    let columns: Vec<_> = columns.into_par_iter().map(typed).collect();

    let mut typed_names = names.iter().zip(&columns).filter(|(_, (ty, _))| *ty != DataType::Utf8).peekable();
    let is_value = |name: &str, ty| parse(&StringArray::from(vec![name]), ty).is_some();
    if typed_names.peek().is_some() && typed_names.all(|(name, (ty, _))| is_value(name, ty)) {
        return Err("its first line looks like values, and CSV with no header line is not supported yet".into());
    }

    let fields = names.iter().zip(&columns).map(|(name, (ty, _))| Field::new(name, ty.clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let batch =
        |i: usize| RecordBatch::try_new(schema.clone(), columns.iter().map(|(_, parts)| parts[i].clone()).collect());
    let batches = (0..columns[0].1.len()).map(batch).collect::<Result<_, _>>()?;
    Ok((schema, batches))
}

fn read_header(records: &mut Records) -> Fallible<Vec<String>> {
    let mut fields = vec![];
    if !records.read(&mut fields)? {
        return Err("the file is empty".into());
    }
    if let [Some(only)] = &fields[..]
        && let Some(separator) = only.chars().find(|c| matches!(c, ';' | '\t' | '|' | '\0'))
    {
        return Err(format!("its values seem to be separated by {separator:?}, which is not supported yet").into());
    }
    // A spreadsheet pads a title with commas to the table's width.
    if fields.len() > 2 && fields[1..].iter().all(Option::is_none) {
        return Err("its first line looks like a title, and lines above the header are not supported yet".into());
    }
    let names = fields.iter().enumerate().map(|(column, name)| match name.as_deref().map(str::trim) {
        None | Some("") => format!("column{column}"),
        Some(name) => name.to_owned(),
    });
    Ok(names.collect())
}

/// Each column's text, in batches.
fn read_columns(records: &mut Records, width: usize) -> Fallible<Vec<Vec<StringArray>>> {
    let (mut columns, mut fields) = (vec![vec![]; width], vec![]);
    while records.remaining() > 0 {
        let mut builders: Vec<_> = (0..width).map(|_| StringBuilder::new()).collect();
        let batch_end = records.remaining().saturating_sub(BATCH_BYTES);
        while records.remaining() > batch_end && records.read(&mut fields)? {
            if fields.len() == width {
                builders.iter_mut().zip(&fields).for_each(|(builder, field)| builder.append_option(field.as_ref()));
            } else if fields != [None] {
                let (line, found) = (records.line(), fields.len());
                return Err(format!("line {line} has {found} values, but the header has {width}").into());
            }
        }
        columns.iter_mut().zip(&mut builders).for_each(|(parts, builder)| parts.push(builder.finish()));
    }
    Ok(columns)
}
