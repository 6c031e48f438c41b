//! What the planner takes and gives.
//!
//! Stages see machine types only. The executor encodes what it scans and decodes the result:
//! - a date, time or timestamp is its integer, and an interval the 128 bits of Arrow's month-day-nano form;
//! - a decimal is its digits: an `I64` for up to 18 of them, and else an `I128`;
//! - text, and a dictionary of text, is a `U32` code in the query's one append-only dictionary: equal codes mean equal
//!   text, and order comes from [`SideTable::TextRanks`];
//! - a dictionary of anything else is its values;
//! - any other value (a struct, a list inside a list) is a `U64` handle: its number among the query's values of its type.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use segfuse_ir::{ColumnType, GroupTop, Join, Scalar, Stage, Type};

pub use crate::functions::{Formula, function_names};
pub use crate::types::MAX_NESTING;
use crate::types::{NARROW_DIGITS, SqlType};

/// A table as the planner sees it.
#[derive(Clone, Debug)]
pub struct Table {
    /// The catalog's own number for the table, which comes back in [`Scan`].
    pub id: usize,
    pub name: String,
    /// Fields, list items included, are marked nullable only if they may really hold a NULL: others cost no validity.
    pub schema: SchemaRef,
    /// About how many rows it has, if that is known.
    pub rows: Option<u64>,
}

/// Switches for tests: every setting gives the same answers.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub rewrite: bool,
    pub fuse: bool,
}

/// Steps in an order in which they can run. The last one's columns are the result.
#[derive(Clone, Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Text is `Utf8` here and lists are `List`, whatever their layout in the input.
    pub schema: SchemaRef,
}

#[derive(Clone, Debug)]
pub enum Step {
    Scan(Scan),
    /// Rows that the query itself holds, not yet encoded; perhaps of no columns.
    Constants {
        rows: usize,
        columns: Vec<ArrayRef>,
    },
    Run(Box<Run>),
    /// Joins two earlier steps' results. Backends index the right one, which should be the smaller.
    Join {
        left: usize,
        right: usize,
        join: Join,
        /// What it does, in the user's terms.
        fused: Vec<String>,
    },
    /// The rows of earlier steps' results, end to end. Their columns have the same types.
    Concat {
        inputs: Vec<usize>,
    },
}

/// Reads some columns of a table, perhaps none.
#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Table,
    pub columns: Vec<usize>,
    /// Conditions that a later stage applies in full. The scan may use them to skip row groups.
    pub bounds: Vec<ColumnBounds>,
}

/// Only rows with `low <= column <= high` matter. The column is one of the table's, and an integer, date or timestamp.
#[derive(Clone, Copy, Debug)]
pub struct ColumnBounds {
    pub column: usize,
    pub low: i128,
    pub high: i128,
}

/// Runs a stage on an earlier step's result.
#[derive(Clone, Debug)]
pub struct Run {
    pub input: usize,
    pub stage: Stage,
    pub parameters: Vec<Parameter>,
    pub tables: Vec<SideTable>,
    /// Of a partition, the rows that later steps want. A backend may leave others out.
    pub top: Option<GroupTop>,
    /// The operations that fused into the stage, in the user's terms, one line each.
    pub fused: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    Scalar(Scalar),
    /// Passed as its code.
    Text(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum SideTable {
    /// Flat values that the query itself holds, not yet encoded.
    Constants(ArrayRef),
    /// For each text code, its `U32` rank in byte order.
    TextRanks,
    /// For each rank, its text code.
    TextCodes,
    /// [`Self::TextCodes`] as it was for the stage at `step`.
    EarlierTextCodes {
        step: usize,
    },
    /// For each code or handle of the formula's one input, its result. Of text, it takes only the words of a lower
    /// `level`, and its own words have that level; all others have level 0. So no table feeds on itself or on its peers.
    Mapped {
        formula: Arc<Formula>,
        level: usize,
    },
    /// For each handle of a list of this type, where its items start in [`Self::ListItems`]; then where the last end.
    ListStarts(DataType),
    ListItems(DataType),
    /// For each row of an earlier step's result, the formula of its columns.
    Computed {
        step: usize,
        formula: Arc<Formula>,
    },
    /// A flat column of an earlier step's result.
    Column {
        step: usize,
        column: usize,
    },
}

impl SideTable {
    /// The earlier step whose whole result this is made of.
    pub fn step(&self) -> Option<usize> {
        match self {
            Self::Column { step, .. } | Self::Computed { step, .. } => Some(*step),
            _ => None,
        }
    }

    /// Whether this changes as the dictionary grows.
    pub fn grows(&self) -> bool {
        matches!(self, Self::TextRanks | Self::TextCodes | Self::Mapped { .. })
    }

    /// Whether its entries are handles.
    pub fn holds_handles(&self) -> bool {
        let encoding = match self {
            Self::Constants(values) => Encoding::of(values.data_type()),
            Self::Mapped { formula, .. } | Self::Computed { formula, .. } => Encoding::of(&formula.result()),
            Self::ListItems(DataType::List(item)) => Encoding::of(item.data_type()),
            _ => return false,
        };
        encoding == Encoding::Handle
    }

    /// Whether it has an entry for every handle of some type.
    pub fn is_by_handle(&self) -> bool {
        match self {
            Self::Mapped { formula, .. } => Encoding::of(&formula.inputs()[0]) == Encoding::Handle,
            _ => matches!(self, Self::ListStarts(_) | Self::ListItems(_)),
        }
    }
}

/// How stages see a column of `data_type`.
pub fn column_type(data_type: &DataType) -> ColumnType {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            ColumnType::List(Encoding::of(item.data_type()).machine_type())
        }
        _ => ColumnType::Flat(Encoding::of(data_type).machine_type()),
    }
}

/// The type that values of `data_type` have in a result, and for which their handles are numbered.
pub fn result_type(data_type: &DataType) -> DataType {
    SqlType::of(data_type).to_arrow()
}

/// The name that SQL has for a type.
pub fn type_name(data_type: &DataType) -> String {
    SqlType::of(data_type).to_string()
}

/// How a flat value or a list's item becomes a machine value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Native(Type),
    Text,
    Handle,
}

impl Encoding {
    pub fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match data_type {
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Dictionary(_, values) => Self::of(values),
            Null => Self::Native(Type::I32),
            Float16 => Self::Native(Type::F32),
            Date32 | Time32(TimeUnit::Second | TimeUnit::Millisecond) => Self::Native(Type::I32),
            Date64 | Time64(_) | Timestamp(..) | Duration(_) => Self::Native(Type::I64),
            Interval(_) => Self::Native(Type::I128),
            Decimal32(precision, 0..) | Decimal64(precision, 0..) | Decimal128(precision, 0..) => {
                Self::Native(if *precision <= NARROW_DIGITS { Type::I64 } else { Type::I128 })
            }
            _ => Type::from_arrow(data_type).map_or(Self::Handle, Self::Native),
        }
    }

    pub fn machine_type(self) -> Type {
        match self {
            Self::Native(ty) => ty,
            Self::Text => Type::U32,
            Self::Handle => Type::U64,
        }
    }
}
