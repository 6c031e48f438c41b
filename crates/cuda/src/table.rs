//! Tables in device memory. Values lie as in Arrow; booleans and validity take a byte each, so that any thread can
//! write its own; offsets are 64-bit and start at zero.

use std::sync::Arc;

use segfuse_ir::{ColumnType, Type};
use segfuse_kernels::SizeClass;
use segfuse_kernels::tuning::SIZE_CLASSES;

use crate::driver::Buffer;

/// A table in device memory. Cheap to clone; it may outlive the run that made it.
#[derive(Clone)]
pub struct DeviceTable {
    pub(crate) rows: usize,
    pub(crate) columns: Vec<Column>,
}

impl DeviceTable {
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The device memory that the columns span.
    pub fn bytes(&self) -> usize {
        self.columns.iter().flat_map(|column| column.buffers(self.rows)).map(|buffer| buffer.bytes()).sum()
    }

    /// Some of the columns, without a copy.
    pub fn project(&self, columns: &[usize]) -> Self {
        Self { rows: self.rows, columns: columns.iter().map(|column| self.columns[*column].clone()).collect() }
    }

    /// Whether a column, and whether its lists' items, may hold a NULL.
    pub fn nullability(&self, column: usize) -> (bool, bool) {
        let column = &self.columns[column];
        (column.valid().is_some(), column.lists.is_some() && column.values.valid.is_some())
    }

    /// The length of a column's lists, if they all have the same.
    pub fn list_length(&self, column: usize) -> Option<usize> {
        let LengthStatistics { elements, longest, .. } = self.columns[column].offsets()?.statistics;
        (longest.checked_mul(self.rows as u64) == Some(elements)).then_some(longest as usize)
    }

    pub fn types(&self) -> Vec<ColumnType> {
        self.columns.iter().map(Column::ty).collect()
    }
}

/// A flat column's values, or the elements of all of a list column's lists.
#[derive(Clone)]
pub(crate) struct Values {
    pub ty: Type,
    pub data: Buffer,
    pub valid: Option<Buffer>,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub values: Values,
    pub lists: Option<Lists>,
    /// The least and greatest value of a flat integer column, where known.
    pub bounds: Option<(i128, i128)>,
}

impl Column {
    pub fn flat(values: Values) -> Self {
        Self { values, lists: None, bounds: None }
    }

    pub fn list(offsets: Arc<Offsets>, valid: Option<Buffer>, values: Values) -> Self {
        Self { values, lists: Some(Lists { offsets, valid }), bounds: None }
    }

    pub fn ty(&self) -> ColumnType {
        if self.lists.is_some() { ColumnType::List(self.values.ty) } else { ColumnType::Flat(self.values.ty) }
    }

    /// The validity of the rows.
    pub fn valid(&self) -> Option<&Buffer> {
        self.lists.as_ref().map_or(&self.values.valid, |lists| &lists.valid).as_ref()
    }

    /// How many values a column of `rows` has.
    pub fn value_count(&self, rows: usize) -> usize {
        self.offsets().map_or(rows, |offsets| offsets.statistics.elements as usize)
    }

    /// The used parts of the values and their validity, then of the offsets and the lists' validity.
    pub fn buffers(&self, rows: usize) -> impl Iterator<Item = Buffer> {
        let (count, lists) = (self.value_count(rows), self.lists.as_ref());
        let buffers = [
            Some(self.values.data.slice(0, count * self.values.ty.bytes())),
            self.values.valid.as_ref().map(|valid| valid.slice(0, count)),
            lists.map(|lists| lists.offsets.buffer.slice(0, (rows + 1) * 8)),
            lists.and_then(|lists| lists.valid.as_ref()).map(|valid| valid.slice(0, rows)),
        ];
        buffers.into_iter().flatten()
    }

    pub fn offsets(&self) -> Option<&Arc<Offsets>> {
        self.lists.as_ref().map(|lists| &lists.offsets)
    }
}

#[derive(Clone)]
pub(crate) struct Lists {
    /// Columns with lists of the same lengths may share these.
    pub offsets: Arc<Offsets>,
    pub valid: Option<Buffer>,
}

pub(crate) struct Offsets {
    pub buffer: Buffer,
    pub statistics: LengthStatistics,
}

/// What the host knows of some lists' lengths, so that it can choose kernels without asking the device.
/// Laid out as the CUDA struct of this name.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LengthStatistics {
    pub elements: u64,
    pub longest: u64,
    pub elements_in_last_class: u64,
    pub rows_in_class: [u64; SIZE_CLASSES],
}

impl LengthStatistics {
    pub const WORDS: usize = 3 + SIZE_CLASSES;

    pub fn from_words(words: &[u64]) -> Self {
        let rows_in_class = std::array::from_fn(|class| words[3 + class]);
        Self { elements: words[0], longest: words[1], elements_in_last_class: words[2], rows_in_class }
    }

    pub fn of(lengths: impl IntoIterator<Item = u64>) -> Self {
        let mut statistics = Self::default();
        for len in lengths {
            let class = SizeClass::of(len);
            statistics.elements += len;
            statistics.longest = statistics.longest.max(len);
            statistics.elements_in_last_class += if class == SizeClass::GRID { len } else { 0 };
            statistics.rows_in_class[class.index()] += 1;
        }
        statistics
    }

    /// Of `rows` lists of one length.
    pub fn even(rows: u64, len: u64) -> Self {
        let one = Self::of((rows > 0).then_some(len));
        Self {
            elements: one.elements * rows,
            elements_in_last_class: one.elements_in_last_class * rows,
            rows_in_class: one.rows_in_class.map(|count| count * rows),
            ..one
        }
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            elements: self.elements + other.elements,
            longest: self.longest.max(other.longest),
            elements_in_last_class: self.elements_in_last_class + other.elements_in_last_class,
            rows_in_class: std::array::from_fn(|class| self.rows_in_class[class] + other.rows_in_class[class]),
        }
    }

    pub fn rows(&self) -> usize {
        self.rows_in_class.iter().sum::<u64>() as usize
    }
}
