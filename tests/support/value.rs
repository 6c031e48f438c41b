//! Arrow results as plain values.

use std::fmt;

use segfuse::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use segfuse::arrow::compute::cast;
use segfuse::arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type};
use segfuse::arrow::util::display::array_value_to_string;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f32),
    Double(f64),
    /// Text, or the printed form of any other type.
    Text(String),
    List(Vec<Value>),
}

pub fn rows_of(batches: &[RecordBatch]) -> Vec<Vec<Value>> {
    let rows = batches.iter().flat_map(|batch| {
        batch.columns().iter().for_each(|column| column.to_data().validate_full().expect("a result is valid Arrow"));
        let mut columns: Vec<_> = batch.columns().iter().map(|column| values_of(column).into_iter()).collect();
        (0..batch.num_rows()).map(move |_| columns.iter_mut().flat_map(Iterator::next).collect())
    });
    rows.collect()
}

/// A result on one line, with spaces between values and semicolons between rows.
pub fn printed(batches: &[RecordBatch]) -> String {
    let line = |row: &Vec<Value>| row.iter().map(Value::to_string).collect::<Vec<_>>().join(" ");
    rows_of(batches).iter().map(line).collect::<Vec<_>>().join("; ")
}

fn values_of(array: &ArrayRef) -> Vec<Value> {
    fn wrap<T>(values: impl IntoIterator<Item = Option<T>>, variant: impl Fn(T) -> Value) -> Vec<Value> {
        values.into_iter().map(|value| value.map_or(Value::Null, &variant)).collect()
    }
    match array.data_type() {
        DataType::Null => vec![Value::Null; array.len()],
        DataType::Boolean => wrap(array.as_boolean(), Value::Bool),
        DataType::Float32 => wrap(array.as_primitive::<Float32Type>(), Value::Float),
        DataType::Float64 => wrap(array.as_primitive::<Float64Type>(), Value::Double),
        DataType::Decimal128(..) => values_of(&cast(array, &DataType::Float64).unwrap()),
        DataType::List(_) => wrap(array.as_list::<i32>().iter(), |items| Value::List(values_of(&items))),
        integer if integer.is_integer() => {
            wrap(cast(array, &DataType::Decimal128(38, 0)).unwrap().as_primitive::<Decimal128Type>(), Value::Integer)
        }
        _ => {
            let printed = |row| array.is_valid(row).then(|| array_value_to_string(array, row).unwrap());
            wrap((0..array.len()).map(printed), Value::Text)
        }
    }
}

/// As in the `.slt` files and `scripts/expect.py`. Floats are rounded, since sums may differ in their last bits.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded = |value: f64, digits: usize| format!("{value:.*e}", digits - 1).parse::<f64>().unwrap() + 0.0;
        match self {
            Self::Null => write!(f, "NULL"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{:?}", rounded((*value).into(), 6)),
            Self::Double(value) => write!(f, "{:?}", rounded(*value, 10)),
            Self::Text(text) => write!(f, "'{text}'"),
            Self::List(items) => write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}
