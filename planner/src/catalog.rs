//! How the planner finds the tables that a query names.

use std::sync::Arc;

use arrow::datatypes::DataType;
use segfuse_ir::Result;

use crate::Table;
use crate::query::{Cached, FileFormat, Name, Query};

/// Finds tables, views and files.
pub trait Catalog {
    fn named(&mut self, name: &Name) -> Result<Named>;
    fn files(&mut self, files: &Files) -> Result<Table>;
    fn cached(&mut self, rows: &Cached) -> Result<Table>;
}

/// What a name in FROM stands for.
pub enum Named {
    Table(Table),
    /// The catalog keeps the query alive until planning ends.
    View(Arc<Query>),
}

/// Files that are read as one table.
#[derive(Clone, Debug, PartialEq)]
pub struct Files {
    /// Files, folders or patterns; at least one.
    pub paths: Vec<Name>,
    /// That of the files' extension, if absent.
    pub format: Option<FileFormat>,
    pub options: Vec<FileOption>,
}

impl Files {
    /// One path, with no options.
    pub fn new(path: Name, format: Option<FileFormat>) -> Self {
        Self { paths: vec![path], format, options: vec![] }
    }
}

/// An option of a reader or of COPY, which only the catalog understands.
#[derive(Clone, Debug, PartialEq)]
pub struct FileOption {
    pub name: Name,
    pub value: OptionValue,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OptionValue {
    Bool(bool),
    Integer(i128),
    Text(String),
    Type(DataType),
    List(Vec<OptionValue>),
    Struct(Vec<(String, OptionValue)>),
}
