//! Random tables, both as plain values and as awkward Arrow.

use std::sync::Arc;

use rand::prelude::*;
use segfuse::arrow::array::{Array, ArrayRef, BooleanArray, Decimal128Array, FixedSizeListArray, Float64Array};
use segfuse::arrow::array::{Int32Array, LargeListArray, ListArray, RecordBatch, StringArray};
use segfuse::arrow::buffer::{NullBuffer, OffsetBuffer};
use segfuse::arrow::compute::{cast, nullif};
use segfuse::arrow::datatypes::{DataType, Field};

use super::naive::number;
use crate::support::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Signed(u32),
    Unsigned(u32),
    Float,
    Double,
    Text,
}

impl Type {
    pub const INTEGER: Self = Self::Signed(32);
    pub const BIGINT: Self = Self::Signed(64);

    pub fn random(rng: &mut StdRng) -> Self {
        let bits = 8 << rng.random_range(0..4);
        *[Self::Signed(bits), Self::Signed(bits), Self::Unsigned(bits), Self::Float, Self::Double, Self::Text]
            .choose(rng)
            .unwrap()
    }

    pub fn range(self) -> Option<std::ops::RangeInclusive<i128>> {
        match self {
            Self::Signed(bits) => Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1),
            Self::Unsigned(bits) => Some(0..=(1 << bits) - 1),
            _ => None,
        }
    }

    pub fn of_sum(self) -> Self {
        match self {
            Self::Signed(_) => Self::BIGINT,
            Self::Unsigned(_) => Self::Unsigned(64),
            _ => Self::Double,
        }
    }

    pub fn holds(self, value: &Value) -> bool {
        !matches!((value, self.range()), (Value::Integer(value), Some(range)) if !range.contains(value))
    }

    fn names(self) -> (&'static str, DataType) {
        match self {
            Self::Signed(8) => ("TINYINT", DataType::Int8),
            Self::Signed(16) => ("SMALLINT", DataType::Int16),
            Self::Signed(32) => ("INTEGER", DataType::Int32),
            Self::Signed(_) => ("BIGINT", DataType::Int64),
            Self::Unsigned(8) => ("UTINYINT", DataType::UInt8),
            Self::Unsigned(16) => ("USMALLINT", DataType::UInt16),
            Self::Unsigned(32) => ("UINTEGER", DataType::UInt32),
            Self::Unsigned(_) => ("UBIGINT", DataType::UInt64),
            Self::Float => ("FLOAT", DataType::Float32),
            Self::Double => ("DOUBLE", DataType::Float64),
            Self::Text => ("VARCHAR", DataType::Utf8),
        }
    }

    pub fn literal(self, value: &Value) -> String {
        match value {
            Value::Text(text) => format!("'{text}'"),
            Value::Integer(value) => format!("({value})::{}", self.names().0),
            _ => format!("'{}'::{}", number(value), self.names().0),
        }
    }

    pub fn array(self, values: &[Value]) -> ArrayRef {
        let present = values.iter().map(|value| Some(value).filter(|value| **value != Value::Null));
        let wide: ArrayRef = match self {
            Self::Float | Self::Double => Arc::new(present.map(|value| value.map(number)).collect::<Float64Array>()),
            Self::Text => {
                let text = |value: &Value| if let Value::Text(text) = value { Some(text.clone()) } else { None };
                Arc::new(values.iter().map(text).collect::<StringArray>())
            }
            _ => {
                let integer = |value: &Value| if let Value::Integer(value) = value { Some(*value) } else { None };
                let integers: Decimal128Array = values.iter().map(integer).collect();
                Arc::new(integers.with_precision_and_scale(38, 0).unwrap())
            }
        };
        cast(&wide, &self.names().1).unwrap()
    }
}

/// How values are drawn. Floats are quarters of moderate size, so that their sums are exact in any order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spread {
    /// A few values, with many ties.
    Narrow,
    Wide,
    /// Integers over their whole range, ends included; floats with NaN, infinities and a negative zero.
    Extreme,
}

impl Spread {
    pub fn draw(self, ty: Type, rng: &mut StdRng) -> Value {
        let reach = if self == Self::Narrow { 6 } else { 1 << 20 };
        let special = self == Self::Extreme && rng.random_bool(0.05);
        if let Some(range) = ty.range() {
            let (least, greatest) = (*range.start(), *range.end());
            return Value::Integer(match self {
                _ if special => *[least, greatest].choose(rng).unwrap(),
                Self::Extreme => rng.random_range(range),
                _ => rng.random_range(least.max(-reach)..=greatest.min(reach)),
            });
        }
        let whole = rng.random_range(-reach..=reach);
        let odd = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
        let float = if special { *odd.choose(rng).unwrap() } else { whole as f64 / 4.0 };
        match ty {
            Type::Float => Value::Float(float as f32),
            Type::Double => Value::Double(float),
            _ => Value::Text(
                ["", "a", "Z", "é", "東"][whole.rem_euclid(5) as usize].repeat(whole.unsigned_abs() as usize % 19),
            ),
        }
    }
}

/// Values of which none, some or most are NULL.
pub fn random_column(ty: Type, spread: Spread, len: usize, rng: &mut StdRng) -> Vec<Value> {
    let nulls = *[0.0, 0.15, 0.15, 0.8].choose(rng).unwrap();
    (0..len).map(|_| if rng.random_bool(nulls) { Value::Null } else { spread.draw(ty, rng) }).collect()
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub ty: Type,
    pub spread: Spread,
    pub lengths: Vec<usize>,
    pub null_items: f64,
    pub null_lists: f64,
}

impl Shape {
    pub fn random(rng: &mut StdRng) -> Self {
        let (rows, longest) =
            *[(0, 0), (9, 0), (200, 5), (200, 5), (70, 32), (70, 32), (30, 200), (12, 1500), (4, 6000)]
                .choose(rng)
                .unwrap();
        let fixed = rng.random_bool(0.15);
        let length = |_| if fixed { longest } else { rng.random_range(0..=longest) };
        Self {
            lengths: (0..rows).map(length).collect(),
            ty: Type::random(rng),
            spread: *[Spread::Narrow, Spread::Wide, Spread::Extreme].choose(rng).unwrap(),
            null_items: *[0.0, 0.0, 0.1, 0.9].choose(rng).unwrap(),
            null_lists: *[0.0, 0.2].choose(rng).unwrap(),
        }
    }
}

/// A table of lists `xs`, each with a small integer `k`.
pub struct Table {
    pub shape: Shape,
    pub xs: Vec<Option<Vec<Value>>>,
    pub k: Vec<i128>,
    pub batches: Vec<RecordBatch>,
}

impl Table {
    /// In Arrow, values stay under NULL items and NULL lists, and the batches are slices of a longer one.
    pub fn new(shape: Shape, rng: &mut StdRng) -> Self {
        let unused_row = shape.lengths.first().copied().unwrap_or(3);
        let lengths = [&[unused_row], &shape.lengths[..]].concat();
        let items: Vec<_> = (0..lengths.iter().sum()).map(|_| shape.spread.draw(shape.ty, rng)).collect();
        let hidden: Vec<_> = items.iter().map(|_| rng.random_bool(shape.null_items)).collect();
        let valid: Vec<_> = lengths.iter().map(|_| !rng.random_bool(shape.null_lists)).collect();
        let k: Vec<i32> = lengths.iter().map(|_| rng.random_range(-3..6)).collect();

        let mut visible =
            items.iter().zip(&hidden).map(|(item, hidden)| if *hidden { Value::Null } else { item.clone() });
        let lists =
            lengths.iter().zip(&valid).map(|(length, valid)| valid.then_some(visible.by_ref().take(*length).collect()));
        let xs = lists.collect::<Vec<_>>().split_off(1);

        let items = nullif(&shape.ty.array(&items), &BooleanArray::from(hidden)).unwrap();
        let (field, nulls) =
            (Arc::new(Field::new("element", items.data_type().clone(), true)), Some(NullBuffer::from(valid)));
        let lists: ArrayRef = if unused_row > 0 && lengths.iter().all(|length| *length == unused_row) {
            Arc::new(FixedSizeListArray::new(field, unused_row as i32, items, nulls))
        } else if rng.random() {
            Arc::new(ListArray::new(field, OffsetBuffer::from_lengths(lengths), items, nulls))
        } else {
            Arc::new(LargeListArray::new(field, OffsetBuffer::from_lengths(lengths), items, nulls))
        };
        let batch = batch([("k", Arc::new(Int32Array::from(k.clone()))), ("xs", lists)]);
        let batches = cut(&batch.slice(1, shape.lengths.len()), rng);
        Self { shape, xs, k: k[1..].iter().map(|k| (*k).into()).collect(), batches }
    }
}

pub fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true))).unwrap()
}

/// One to three slices, of which some may be empty.
pub fn cut(batch: &RecordBatch, rng: &mut StdRng) -> Vec<RecordBatch> {
    let mut cuts: Vec<_> = (0..rng.random_range(0..3)).map(|_| rng.random_range(0..=batch.num_rows())).collect();
    cuts.extend([0, batch.num_rows()]);
    cuts.sort();
    cuts.windows(2).map(|cut| batch.slice(cut[0], cut[1] - cut[0])).collect()
}
