//! The options of the file readers and of COPY, under DuckDB's names.

use std::num::NonZeroUsize;
use std::path::Path;

use arrow::datatypes::DataType;
use segfuse_io::{Compression, DecimalMark, Format, ReadOptions, WriteOptions};
use segfuse_planner::query::FileFormat;
use segfuse_planner::{FileOption, Files, OptionValue};

use crate::{Error, ErrorKind, Result};

/// What a value must be, as in "takes true or false".
type Expected = &'static str;

/// An option's names, the formats that have it, and what it sets.
type Known<T> = (&'static [&'static str], &'static [Format], fn(&mut T, &OptionValue) -> Result<(), Expected>);

const ALL: &[Format] = &[Format::Parquet, Format::Arrow, Format::Csv, Format::Json];
const TEXT: &[Format] = &[Format::Csv, Format::Json];
const CSV: &[Format] = &[Format::Csv];
const JSON: &[Format] = &[Format::Json];

const READING: &[Known<ReadOptions>] = &[
    (&["union_by_name"], ALL, |it, value| boolean(value).map(|value| it.union_by_name = value)),
    (&["hive_partitioning"], ALL, |it, value| boolean(value).map(|value| it.hive_partitioning = Some(value))),
    (&["hive_types"], ALL, |it, value| named_types(value).map(|value| it.hive_types = value)),
    (&["filename"], ALL, |it, value| {
        let name = text(value).map(Some).or_else(|_| boolean(value).map(|adds| adds.then(|| "filename".into())));
        name.map(|name| it.filename = name)
    }),
    (&["compression"], TEXT, |it, value| compression(value).map(|value| it.compression = value)),
    (&["encoding"], TEXT, |it, value| text(value).map(|value| it.encoding = Some(value))),
    (&["columns"], TEXT, |it, value| named_types(value).map(|value| it.columns = value)),
    (&["types", "dtypes", "column_types"], TEXT, |it, value| match value {
        OptionValue::List(types) if it.format == Some(Format::Csv) => {
            types.iter().map(data_type).collect::<Result<_, _>>().map(|types| it.csv.types = types)
        }
        _ => named_types(value).map(|value| it.types = value),
    }),
    // Types come from all the rows, which is the most that either can ask for.
    (&["sample_size"], TEXT, |_, value| matches!(value, OptionValue::Integer(_)).then_some(()).ok_or("a whole number")),
    (&["auto_detect"], TEXT, |it, value| match boolean(value)? {
        true => Ok(()),
        false => {
            it.csv.delimiter.get_or_insert(b',');
            it.csv.header.get_or_insert(false);
            it.csv.skip.get_or_insert(0);
            it.csv.all_text = true;
            Ok(())
        }
    }),
    // The first character tells which it is.
    (&["format"], JSON, |_, value| {
        let layouts = ["auto", "array", "newline_delimited", "nd", "unstructured"].map(|name| (name, ()));
        one_of(value, &layouts, "'auto', 'array', 'newline_delimited' or 'unstructured'")
    }),
    (&["delim", "sep", "delimiter"], CSV, |it, value| delimiter(value).map(|value| it.csv.delimiter = Some(value))),
    (&["quote"], CSV, |it, value| character(value).map(|value| it.csv.quote = Some(value))),
    (&["escape"], CSV, |it, value| character(value).map(|value| it.csv.escape = value)),
    (&["comment"], CSV, |it, value| character(value).map(|value| it.csv.comment = value)),
    (&["header"], CSV, |it, value| boolean(value).map(|value| it.csv.header = Some(value))),
    (&["skip"], CSV, |it, value| count(value).map(|value| it.csv.skip = Some(value))),
    (&["names", "column_names"], CSV, |it, value| texts(value).map(|value| it.csv.names = value)),
    (&["all_varchar"], CSV, |it, value| boolean(value).map(|value| it.csv.all_text = value)),
    (&["nullstr", "null"], CSV, |it, value| texts(value).map(|value| it.csv.nulls = value)),
    (&["allow_quoted_nulls"], CSV, |it, value| boolean(value).map(|value| it.csv.quoted_nulls = Some(value))),
    (&["decimal_separator"], CSV, |it, value| {
        let marks = [(".", DecimalMark::Point), (",", DecimalMark::Comma)];
        set_mark(it, one_of(value, &marks, "'.' or ','")?)
    }),
    (&["thousands"], CSV, |it, value| {
        let marks = [(",", DecimalMark::Point), (".", DecimalMark::Comma)];
        set_mark(it, one_of(value, &marks, "',' or '.'")?)
    }),
    (&["dateformat", "date_format"], CSV, |it, value| text(value).map(|value| it.csv.date_format = Some(value))),
    (&["timestampformat", "timestamp_format"], CSV, |it, value| {
        text(value).map(|value| it.csv.timestamp_format = Some(value))
    }),
    (&["keep_spaces"], CSV, |it, value| boolean(value).map(|value| it.csv.keep_spaces = value)),
    (&["skip_empty_rows"], CSV, |it, value| boolean(value).map(|value| it.csv.skip_empty_rows = Some(value))),
    (&["null_padding"], CSV, |it, value| boolean(value).map(|value| it.csv.pad_short_rows = value)),
    (&["ignore_errors"], CSV, |it, value| boolean(value).map(|value| it.csv.ignore_errors = value)),
];

const WRITING: &[Known<WriteOptions>] = &[
    (&["format"], ALL, |it, value| {
        let formats =
            [("parquet", Format::Parquet), ("arrow", Format::Arrow), ("csv", Format::Csv), ("json", Format::Json)];
        one_of(value, &formats, "parquet, arrow, csv or json").map(|format| it.format = Some(format))
    }),
    (&["compression", "codec"], ALL, |it, value| compression(value).map(|value| it.compression = value)),
    (&["row_group_size"], &[Format::Parquet], |it, value| {
        NonZeroUsize::new(count(value)?).ok_or("a whole number above 0").map(|rows| it.row_group_size = Some(rows))
    }),
    (&["header"], CSV, |it, value| boolean(value).map(|value| it.header = Some(value))),
    (&["delimiter", "delim", "sep"], CSV, |it, value| delimiter(value).map(|value| it.delimiter = Some(value))),
    (&["nullstr", "null"], CSV, |it, value| text(value).map(|value| it.null = value)),
    (&["array"], JSON, |it, value| boolean(value).map(|value| it.as_array = Some(value))),
];

pub(crate) fn reading(files: &Files) -> Result<ReadOptions> {
    let format = files.format.map(|format| match format {
        FileFormat::Parquet => Format::Parquet,
        FileFormat::Arrow => Format::Arrow,
        FileFormat::Csv => Format::Csv,
        FileFormat::Json => Format::Json,
    });
    let mut options = ReadOptions { format, ..ReadOptions::default() };
    apply(READING, &files.options, &mut options, |options| options.format)?;
    Ok(options)
}

pub(super) fn writing(path: &Path, given: &[FileOption]) -> Result<WriteOptions> {
    let mut options = WriteOptions::default();
    apply(WRITING, given, &mut options, |options| options.format_for(path))?;
    Ok(options)
}

fn apply<T>(
    known: &[Known<T>],
    given: &[FileOption],
    options: &mut T,
    format: impl Fn(&T) -> Option<Format>,
) -> Result<()> {
    let mut used = vec![];
    for FileOption { name, value } in given {
        let refusal = |complaint: String| Error::invalid(complaint).at(&name.place);
        let Some(option @ (.., set)) = known.iter().find(|(names, ..)| names.contains(&&*name.text.to_lowercase()))
        else {
            let usable = known.iter().filter(|(_, formats, _)| format(options).is_none_or(|it| formats.contains(&it)));
            let listed: Vec<_> = usable.clone().map(|(names, ..)| names[0]).collect();
            let error = Error::new(ErrorKind::Unsupported, format!("no option `{}`", name.text)).at(&name.place);
            let error = error.with_help(format!("the options are {}", listed.join(", ")));
            return Err(error.suggesting(&name.text, usable.flat_map(|(names, ..)| *names)));
        };
        if used.iter().any(|(_, other): &(_, &Known<T>)| other.0 == option.0) {
            return Err(refusal(format!("the option `{}` is given twice", name.text)));
        }
        set(options, value).map_err(|expected| refusal(format!("the option `{}` takes {expected}", name.text)))?;
        used.push((name, option));
    }
    // COPY may name its format last.
    let Some(format) = format(options) else { return Ok(()) };
    match used.iter().find(|(_, (_, formats, _))| !formats.contains(&format)) {
        Some((name, _)) => Err(Error::invalid(format!("{format} has no option `{}`", name.text)).at(&name.place)),
        None => Ok(()),
    }
}

fn set_mark(options: &mut ReadOptions, mark: DecimalMark) -> Result<(), Expected> {
    let agrees = *options.csv.decimal_mark.get_or_insert(mark) == mark;
    agrees.then_some(()).ok_or("another mark: decimal_separator and thousands must differ")
}

fn boolean(value: &OptionValue) -> Result<bool, Expected> {
    match value {
        OptionValue::Bool(value) => Ok(*value),
        OptionValue::Integer(value @ (0 | 1)) => Ok(*value == 1),
        _ => one_of(value, &[("true", true), ("false", false)], "true or false"),
    }
}

pub(super) fn count(value: &OptionValue) -> Result<usize, Expected> {
    let OptionValue::Integer(number) = value else { return Err("a whole number") };
    usize::try_from(*number).map_err(|_| "a whole number from 0 up")
}

fn text(value: &OptionValue) -> Result<String, Expected> {
    if let OptionValue::Text(text) = value { Ok(text.clone()) } else { Err("text in quotes") }
}

fn texts(value: &OptionValue) -> Result<Vec<String>, Expected> {
    let items = if let OptionValue::List(items) = value { items } else { std::slice::from_ref(value) };
    items.iter().map(text).collect::<Result<_, _>>().map_err(|_| "text in quotes, or a list of such")
}

pub(super) fn one_of<T: Copy>(value: &OptionValue, choices: &[(&str, T)], expected: Expected) -> Result<T, Expected> {
    let given = text(value).map_err(|_| expected)?;
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&given)).map(|(_, choice)| *choice).ok_or(expected)
}

fn character(value: &OptionValue) -> Result<Option<u8>, Expected> {
    match text(value)?.as_bytes() {
        b"" => Ok(None),
        br"\t" => Ok(Some(b'\t')),
        &[byte] if !matches!(byte, b'\n' | b'\r' | 0) => Ok(Some(byte)),
        _ => Err("one ASCII character"),
    }
}

fn delimiter(value: &OptionValue) -> Result<u8, Expected> {
    character(value)?.filter(|byte| *byte != b'"').ok_or("one ASCII character other than a quote")
}

fn compression(value: &OptionValue) -> Result<Option<Compression>, Expected> {
    let (none, others) =
        (Some(Compression::None), [Compression::Gzip, Compression::Zstd, Compression::Snappy].map(Some));
    let kinds = [
        ("auto", None),
        ("none", none),
        ("uncompressed", none),
        ("gzip", others[0]),
        ("zstd", others[1]),
        ("snappy", others[2]),
    ];
    one_of(value, &kinds, "'auto', 'none', 'gzip', 'zstd' or, for Parquet, 'snappy'")
}

fn data_type(value: &OptionValue) -> Result<DataType, Expected> {
    if let OptionValue::Type(data_type) = value { Ok(data_type.clone()) } else { Err(NAMED_TYPES) }
}

const NAMED_TYPES: Expected = "columns with their types, as in {'zip': 'VARCHAR', 'price': 'DOUBLE'}";

fn named_types(value: &OptionValue) -> Result<Vec<(String, DataType)>, Expected> {
    let OptionValue::Struct(fields) = value else { return Err(NAMED_TYPES) };
    fields.iter().map(|(name, value)| Ok((name.clone(), data_type(value)?))).collect()
}
