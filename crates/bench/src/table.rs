//! A dataset in each form that a row or a peer asks for.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use segfuse::arrow::array::RecordBatch;

use crate::Result;
use crate::data::Dataset;
use crate::files::TableFile;

pub struct Table {
    pub batches: Vec<RecordBatch>,
    pub lookup: Option<RecordBatch>,
    files: RefCell<HashMap<&'static str, Rc<TableFile>>>,
}

impl Table {
    pub fn new(data: Dataset) -> Self {
        Self { batches: data.batches(), lookup: data.lookup(), files: RefCell::default() }
    }

    /// Written when it is first asked for.
    pub fn file(&self, extension: &'static str) -> Result<Rc<TableFile>> {
        let mut files = self.files.borrow_mut();
        if !files.contains_key(extension) {
            files.insert(extension, Rc::new(TableFile::write(&self.batches, extension)?));
        }
        Ok(files[extension].clone())
    }
}
