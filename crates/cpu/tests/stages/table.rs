//! Tables as rows of scalars: random ones, their Arrow form, and comparing them.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use rand::prelude::*;
use segfuse_ir::{Chunk, ColumnType, Scalar, Type};

use crate::scalar::{holds, rank};

/// A value and its validity. A flat cell has one item, a list any number.
#[derive(Clone, Debug)]
pub struct Cell {
    pub valid: bool,
    pub items: Vec<(Scalar, bool)>,
}

pub type Row = Vec<Cell>;

impl Cell {
    pub fn flat(value: Scalar, valid: bool) -> Self {
        Self { valid, items: vec![(value, valid)] }
    }

    /// What a reader can see.
    fn visible(&self) -> impl Iterator<Item = Option<Scalar>> {
        self.items.iter().filter(|_| self.valid).map(|(value, valid)| valid.then_some(*value))
    }
}

/// A value up to `spread` from zero, or now and then an extreme one.
pub fn random_scalar(rng: &mut StdRng, ty: Type, spread: i128) -> Scalar {
    let special = [f64::NAN, -f64::NAN, f64::INFINITY, -f64::INFINITY, -0.0, 1e30, -1e-30];
    match (ty.range(), rng.random_ratio(1, 16)) {
        _ if ty == Type::Bool => Scalar::bool(rng.random()),
        (Some((least, greatest)), true) => Scalar::integer(ty, if rng.random() { least } else { greatest }),
        (Some((least, _)), false) => Scalar::integer(ty, rng.random_range(least.max(-spread)..=spread)),
        (None, true) => Scalar::float(ty, *special.choose(rng).unwrap()),
        (None, false) => Scalar::float(ty, rng.random_range(-spread..=spread) as f64 / 4.0),
    }
}

/// `rows` cut at random into chunks, each a slice, in every list layout.
pub fn to_chunks(rng: &mut StdRng, types: &[ColumnType], rows: &[Row]) -> Vec<Chunk> {
    let mut cuts: Vec<_> = (0..rng.random_range(0..3)).map(|_| rng.random_range(0..=rows.len())).collect();
    cuts.extend([0, rows.len()]);
    cuts.sort();
    let chunk = |pair: &[usize]| {
        let first = pair[0].saturating_sub(3);
        let columns = types.iter().enumerate().map(|(column, ty)| {
            let cells: Vec<_> = rows[first..pair[1]].iter().map(|row| &row[column]).collect();
            to_array(rng, *ty, &cells).slice(pair[0] - first, pair[1] - pair[0])
        });
        Chunk { rows: pair[1] - pair[0], columns: columns.collect() }
    };
    cuts.windows(2).map(chunk).collect()
}

pub fn to_array(rng: &mut StdRng, ty: ColumnType, cells: &[&Cell]) -> ArrayRef {
    let items = cells.iter().flat_map(|cell| &cell.items);
    let nulls = Some(items.clone().map(|item| item.1).collect::<NullBuffer>());
    let values: ArrayRef = match ty.element() {
        Type::Bool => Arc::new(BooleanArray::new(items.map(|item| holds(item.0)).collect(), nulls)),
        ty => {
            let bytes = items.clone().flat_map(|item| item.0.to_bits().to_le_bytes().into_iter().take(ty.bytes()));
            let data = ArrayData::builder(ty.to_arrow()).len(items.count()).nulls(nulls).align_buffers(true);
            make_array(data.add_buffer(Buffer::from_vec(bytes.collect::<Vec<_>>())).build().unwrap())
        }
    };
    let field = Arc::new(Field::new("element", values.data_type().clone(), true));
    let (lengths, nulls) = (cells.iter().map(|cell| cell.items.len()), Some(cells.iter().map(|c| c.valid).collect()));
    match (ty, lengths.clone().min().filter(|len| *len > 0 && lengths.clone().max() == Some(*len)), rng.random()) {
        (ColumnType::Flat(_), ..) => values,
        (_, Some(len), _) => Arc::new(FixedSizeListArray::new(field, len as i32, values, nulls)),
        (_, None, true) => Arc::new(ListArray::new(field, OffsetBuffer::from_lengths(lengths), values, nulls)),
        (_, None, false) => Arc::new(LargeListArray::new(field, OffsetBuffer::from_lengths(lengths), values, nulls)),
    }
}

pub fn from_chunks(types: &[ColumnType], chunks: &[Chunk]) -> Vec<Row> {
    let mut rows = Vec::new();
    for chunk in chunks {
        assert_eq!(chunk.columns.len(), types.len());
        let first = rows.len();
        rows.resize(first + chunk.rows, Vec::new());
        for (array, ty) in chunk.columns.iter().zip(types) {
            array.to_data().validate_full().unwrap();
            assert_eq!(array.len(), chunk.rows);
            let lists = matches!(ty, ColumnType::List(_)).then(|| array.as_list::<i64>());
            let items = scalars(ty.element(), lists.map_or(array, |lists| lists.values()));
            for (index, row) in rows[first..].iter_mut().enumerate() {
                let offset = |index| lists.map_or(index, |lists| lists.offsets()[index] as usize);
                row.push(Cell {
                    valid: array.is_valid(index),
                    items: items[offset(index)..offset(index + 1)].to_vec(),
                });
            }
        }
    }
    rows
}

fn scalars(ty: Type, array: &ArrayRef) -> Vec<(Scalar, bool)> {
    assert_eq!(*array.data_type(), ty.to_arrow());
    let data = if ty == Type::Bool { cast(array, &DataType::UInt8).unwrap().to_data() } else { array.to_data() };
    let values = data.buffers()[0].chunks(ty.bytes()).map(|bytes| {
        let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u128::from(*byte));
        match ty {
            Type::F32 => Scalar::float(ty, f32::from_bits(bits as u32).into()),
            Type::F64 => Scalar::float(ty, f64::from_bits(bits as u64)),
            _ => Scalar::integer(ty, bits as i128),
        }
    });
    values.zip((0..array.len()).map(|index| array.is_valid(index))).collect()
}

/// Any total order on flat cells in which equal keys are neighbours.
pub fn compare_keys(a: &[Cell], b: &[Cell]) -> Ordering {
    let orders = a.iter().zip(b).map(|(a, b)| match (a.valid, b.valid) {
        (true, true) => crate::scalar::compare(a.items[0].0, b.items[0].0),
        (a, b) => a.cmp(&b),
    });
    orders.fold(Ordering::Equal, Ordering::then)
}

/// Where the tables first differ by more than rounding.
pub fn difference(found: &[Row], expected: &[Row]) -> Option<String> {
    let is_close = |(a, b): &(Option<Scalar>, Option<Scalar>)| match (a, b) {
        (Some(a), Some(b)) if a.ty() == Type::F64 && rank(a, b).is_ne() => {
            let error = (a.to_f64() - b.to_f64()).abs();
            error > 0.0 && error < 1e-7 + 1e-11 * b.to_f64().abs()
        }
        (Some(a), Some(b)) => rank(a, b).is_eq(),
        _ => a == b,
    };
    if found.len() != expected.len() {
        return Some(format!("{} rows, not {}", found.len(), expected.len()));
    }
    let cells = found.iter().zip(expected).enumerate();
    let mut cells = cells.flat_map(|(row, (a, b))| a.iter().zip(b).enumerate().map(move |cell| (row, cell)));
    cells.find_map(|(row, (column, (a, b)))| {
        let shapes = [a, b].map(|cell| (cell.valid, cell.visible().count()));
        let mismatch = a.visible().zip(b.visible()).find(|pair| !is_close(pair));
        (shapes[0] != shapes[1] || mismatch.is_some())
            .then(|| format!("row {row}, column {column}: {shapes:?} {mismatch:?}"))
    })
}
