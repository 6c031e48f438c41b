//! What a user can say about files. Whatever is left unsaid is worked out from the files themselves.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use arrow::datatypes::DataType;
use segfuse_ir::Error;

use crate::destination::is_standard_output;
use crate::{Compression, Fallible, Format, complaint};

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Where relative paths start, if not in the working folder.
    pub folder: PathBuf,
    pub format: Option<Format>,
    pub compression: Option<Compression>,
    /// The name of a text file's encoding. A byte-order mark overrules it.
    pub encoding: Option<String>,
    /// Whether files may lack one another's columns.
    pub union_by_name: bool,
    pub hive_partitioning: Option<bool>,
    pub hive_types: Vec<(String, DataType)>,
    /// The name of a column to add, which holds each row's file.
    pub filename: Option<String>,
    /// All the columns of a text file.
    pub columns: Vec<(String, DataType)>,
    /// The types of some.
    pub types: Vec<(String, DataType)>,
    pub csv: CsvOptions,
}

#[derive(Clone, Debug, Default)]
pub struct CsvOptions {
    pub delimiter: Option<u8>,
    /// `Some(None)` where nothing quotes.
    pub quote: Option<Option<u8>>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    pub header: Option<bool>,
    /// Lines above the table.
    pub skip: Option<usize>,
    /// For the first columns, in order.
    pub names: Vec<String>,
    /// For the first columns, in order.
    pub types: Vec<DataType>,
    pub all_text: bool,
    pub nulls: Vec<String>,
    pub quoted_nulls: Option<bool>,
    pub decimal_mark: Option<DecimalMark>,
    pub date_format: Option<String>,
    pub timestamp_format: Option<String>,
    pub keep_spaces: bool,
    pub skip_empty_rows: Option<bool>,
    pub pad_short_rows: bool,
    pub ignore_errors: bool,
}

/// What stands before a number's fraction. The other mark may stand between its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    pub format: Option<Format>,
    pub compression: Option<Compression>,
    pub row_group_size: Option<NonZeroUsize>,
    pub header: Option<bool>,
    pub delimiter: Option<u8>,
    /// What CSV has for a NULL.
    pub null: String,
    /// Whether JSON's objects are in an array, or one a line.
    pub as_array: Option<bool>,
}

impl WriteOptions {
    pub fn format_for(&self, path: &Path) -> Option<Format> {
        self.format.or(Format::of(path)).or(is_standard_output(path).then_some(Format::Csv))
    }
}

impl ReadOptions {
    /// The type that was given for a column of a text file.
    pub(crate) fn declared_type(&self, name: &str) -> Option<&DataType> {
        type_of(&self.types, name).or(type_of(&self.columns, name))
    }
}

pub(crate) fn type_of<'a>(types: &'a [(String, DataType)], name: &str) -> Option<&'a DataType> {
    types.iter().find(|(column, _)| column.eq_ignore_ascii_case(name)).map(|(_, data_type)| data_type)
}

/// A type for a column that does not exist is a slip of the pen, and would leave the real one misread.
pub(crate) fn check_names<S: AsRef<str>>(types: &[(String, DataType)], columns: &[S]) -> Fallible<()> {
    let is_known = |name: &str| columns.iter().any(|column| column.as_ref().eq_ignore_ascii_case(name));
    let unknown = |name: &str| -> Error {
        complaint(format!("a type is given for `{name}`, but there is no such column")).suggesting(name, columns)
    };
    types.iter().find(|(name, _)| !is_known(name)).map_or(Ok(()), |(name, _)| Err(unknown(name).into()))
}
