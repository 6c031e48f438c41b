//! Columns that come from files' paths, such as `year=2013/part-0.parquet`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::DataType;
use segfuse_ir::Result;

use crate::options::{check_names, type_of};
use crate::values::{Cell, Customs, DateFormats, Evidence, builder};
use crate::{DecimalMark, Fallible, ReadOptions, complaint, decode, file_error};

const NULLS: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// Each column's name, and its value for each file.
pub(super) fn columns(files: &[PathBuf], options: &ReadOptions) -> Result<Vec<(String, ArrayRef)>> {
    let mut columns = vec![];
    if let Some(name) = &options.filename {
        let paths = StringArray::from_iter_values(files.iter().map(|file| file.to_string_lossy()));
        columns.push((name.clone(), Arc::new(paths) as ArrayRef));
    }
    if options.hive_partitioning == Some(false) {
        return Ok(columns);
    }
    let partitions: Vec<_> = files.iter().map(|file| partitions(file)).collect();
    let mut keys: Vec<&String> = vec![];
    for (key, _) in partitions.iter().flatten() {
        keys.extend((!keys.contains(&key)).then_some(key));
    }
    decode(&files[0], || check_names(&options.hive_types, &keys))?;
    for key in keys {
        let values = partitions.iter().zip(files).map(|(partitions, file)| {
            match partitions.iter().rfind(|(other, _)| other == key) {
                Some((_, value)) if !NULLS.contains(&value.as_str()) => {
                    Ok(Cell { bytes: value.as_bytes(), quoted: true })
                }
                None if !options.union_by_name => {
                    let error = complaint(format!("its path has no folder `{key}=...`, as those of other files have"));
                    let help = "hive_partitioning = false ignores such folders, and union_by_name = true gives NULL";
                    Err(file_error("read", file, error.with_help(help).into()))
                }
                _ => Ok(Cell::bare(b"")),
            }
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        columns.push((key.clone(), decode(&files[0], || typed(key, &values, type_of(&options.hive_types, key)))?));
    }
    Ok(columns)
}

fn partitions(file: &Path) -> Vec<(String, String)> {
    let folders = file.parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
    folders.filter(|(key, _)| !key.is_empty()).map(|(key, value)| (unescaped(key), unescaped(value))).collect()
}

/// Writers put `%2F` for a slash, and so on.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let code = piece.split_at_checked(2).and_then(|(code, rest)| Some((u8::from_str_radix(code, 16).ok()?, rest)));
        let (byte, rest) = code.unwrap_or((b'%', piece));
        bytes.push(byte);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.into())
}

fn typed(key: &str, values: &[Cell], declared: Option<&DataType>) -> Fallible<ArrayRef> {
    let formats = DateFormats::default();
    let mut evidence = Evidence::new(Some(DecimalMark::Point), &formats);
    values.iter().for_each(|value| evidence.observe(*value, (0, 0), &formats));
    let (mut reading, doubt) = evidence.settle(declared, Customs::of([], None));
    // A folder's name says what it means: version=1.10 is not 1.1, and region=NA is a region.
    let is_plain = |value: &Cell| !value.quoted || value.bytes.last().is_some_and(u8::is_ascii_digit);
    let is_exact = reading.data_type != DataType::Float64
        && (reading.data_type == DataType::Boolean || values.iter().all(is_plain));
    if doubt.is_some() || !(is_exact || declared.is_some()) {
        reading.data_type = DataType::Utf8;
    }
    let mut column = builder(&reading, &formats, true, values.len())?;
    for value in values {
        let text = String::from_utf8_lossy(value.bytes);
        column
            .push(*value)
            .ok_or_else(|| format!("`{text}` in the folder `{key}={text}` is not {}", column.expected()))?;
    }
    column.finish()
}
