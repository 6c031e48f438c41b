//! A few numbers that stand for a result, so that engines in other processes can be checked against each other.

use rayon::prelude::*;
use segfuse::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use segfuse::arrow::compute::cast;
use segfuse::arrow::datatypes::{DataType, Float64Type, UInt64Type};

use crate::Result;

/// Some peers round each mean or interpolation to f32.
const TOLERANCE: f64 = 2e-7;
const PART: usize = 1 << 18;

/// How a result's rows are laid out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    InOrder,
    /// In order, and the values of each list, or else of the column, ascend. Sums alone would miss small disorder.
    Ascending,
    /// In any order, so that only their keys tell them apart.
    Keyed,
}

/// For each numeric column, with lists flattened and NULL and NaN as zero: how many values it has, their sum, and the
/// sum of each times its weight modulo 13. That is its position; or if keyed, the sum of its row's integers and bytes.
#[derive(Clone, Debug)]
pub struct Digest(pub Vec<[f64; 3]>);

impl Digest {
    pub fn of(batches: &[RecordBatch], layout: Layout) -> Result<Self> {
        if layout == Layout::Ascending && !ascends(batches)? {
            return Err("the result is not sorted".into());
        }
        let weights = (layout == Layout::Keyed).then(|| key_weights(batches)).transpose()?;
        let weight = |position: usize| weights.as_ref().map_or(position, |weights| weights[position]) % 13;
        let columns = (0..batches[0].num_columns())
            .map(|column| batches.iter().map(|batch| flatten(batch.column(column))).collect::<Vec<_>>());
        let numeric = columns.filter(|arrays| arrays[0].data_type().is_numeric());
        Ok(Self(numeric.map(|arrays| column_digest(&arrays, weight)).collect::<Result<_>>()?))
    }

    pub fn agrees(&self, other: &Self) -> bool {
        let near = |a: f64, b: f64| (a - b).abs() <= TOLERANCE * a.abs();
        let same = |(a, b): (&[f64; 3], &[f64; 3])| a[0] == b[0] && near(a[1], b[1]) && near(a[2], b[2]);
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(same)
    }
}

fn ascends(batches: &[RecordBatch]) -> Result<bool> {
    let mut last = f64::NEG_INFINITY;
    for column in batches.iter().map(|batch| batch.column(0)) {
        let values = cast(&flatten(column), &DataType::Float64)?;
        let values = &values.as_primitive::<Float64Type>().values()[..];
        let is_sorted = match column.as_list_opt::<i32>().map(|lists| lists.offsets()) {
            Some(offsets) => offsets
                .par_windows(2)
                .all(|list| values[(list[0] - offsets[0]) as usize..(list[1] - offsets[0]) as usize].is_sorted()),
            None => values.iter().all(|value| std::mem::replace(&mut last, *value) <= *value),
        };
        if !is_sorted {
            return Ok(false);
        }
    }
    Ok(true)
}

fn key_weights(batches: &[RecordBatch]) -> Result<Vec<usize>> {
    let mut weights = vec![];
    for batch in batches {
        let mut own = vec![0; batch.num_rows()];
        for column in batch.columns() {
            if let Some(texts) = column.as_string_opt::<i32>() {
                let bytes = texts.iter().map(|text| text.unwrap_or("").bytes().map(usize::from).sum::<usize>());
                own.iter_mut().zip(bytes).for_each(|(weight, bytes)| *weight += bytes);
            } else if column.data_type().is_integer() {
                let integers = cast(column, &DataType::UInt64)?;
                let integers = integers.as_primitive::<UInt64Type>().iter();
                own.iter_mut().zip(integers).for_each(|(weight, integer)| *weight += integer.unwrap_or(0) as usize);
            }
        }
        weights.extend(own);
    }
    Ok(weights)
}

fn flatten(column: &ArrayRef) -> ArrayRef {
    let Some(lists) = column.as_list_opt::<i32>() else { return column.clone() };
    let (start, end) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
    lists.values().slice(start, end - start)
}

fn column_digest(arrays: &[ArrayRef], weight: impl Fn(usize) -> usize + Sync) -> Result<[f64; 3]> {
    let (mut parts, mut count) = (vec![], 0);
    for array in arrays {
        let part = |start: usize| (count + start, array.slice(start, PART.min(array.len() - start)));
        parts.extend((0..array.len()).step_by(PART).map(part));
        count += array.len();
    }
    let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
    let sums = parts.par_iter().map(|(first, part)| -> Result<_> {
        let part = cast(part, &DataType::Float64)?;
        let values =
            part.as_primitive::<Float64Type>().iter().map(|value| value.filter(|v| !v.is_nan()).unwrap_or(0.0));
        Ok(values.zip(*first..).map(|(value, position)| [value, value * weight(position) as f64]).fold([0.0; 2], add))
    });
    let [sum, weighted] = sums.try_reduce(|| [0.0; 2], |a, b| Ok(add(a, b)))?;
    Ok([count as f64, sum, weighted])
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use segfuse::arrow::array::{Float64Array, Int32Array};

    use super::*;

    fn digest(batches: &[&[f64]], layout: Layout) -> Result<Digest> {
        let batch =
            |values: &&[f64]| RecordBatch::try_from_iter([("x", Arc::new(Float64Array::from(values.to_vec())) as _)]);
        Digest::of(&batches.iter().map(|values| batch(values).unwrap()).collect::<Vec<_>>(), layout)
    }

    #[test]
    fn tells_values_order_and_length_apart_but_not_batches() {
        let agrees = |other| {
            digest(&[&[1.0, 2.0, 3.0]], Layout::InOrder).unwrap().agrees(&digest(other, Layout::InOrder).unwrap())
        };
        assert!(agrees(&[&[1.0], &[], &[2.0, 3.0]]));
        assert!(!agrees(&[&[2.0, 1.0, 3.0]]));
        assert!(!agrees(&[&[1.0, 2.0, 3.0001]]));
        assert!(!agrees(&[&[1.0, 2.0, 3.0, 0.0]]));
    }

    #[test]
    fn refuses_the_least_disorder_in_a_sort() {
        assert!(digest(&[&[1.0, 2.0], &[2.0]], Layout::Ascending).is_ok());
        assert!(digest(&[&[1.0, 2.0], &[2.0_f64.next_down()]], Layout::Ascending).is_err());
    }

    #[test]
    fn ties_values_to_their_keys_in_any_order() {
        let digest = |keys: [i32; 2], values: [f64; 2]| {
            let (keys, values) = (Int32Array::from(keys.to_vec()), Float64Array::from(values.to_vec()));
            let batch = RecordBatch::try_from_iter([("k", Arc::new(keys) as _), ("v", Arc::new(values) as _)]);
            Digest::of(&[batch.unwrap()], Layout::Keyed).unwrap()
        };
        assert!(digest([1, 2], [0.5, 0.25]).agrees(&digest([2, 1], [0.25, 0.5])));
        assert!(!digest([1, 2], [0.5, 0.25]).agrees(&digest([1, 2], [0.25, 0.5])));
    }
}
