//! A few numbers that stand for a result, so that engines in other processes can be checked against each other.

use rayon::prelude::*;
use segfuse::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use segfuse::arrow::compute::cast;
use segfuse::arrow::datatypes::{DataType, Float64Type};

use crate::Result;

/// Some peers round each mean or interpolation to f32.
const TOLERANCE: f64 = 2e-7;
const PART: usize = 1 << 18;

/// For each numeric column, with lists flattened and NULL and NaN as zero: how many values it has, their sum, and the
/// sum of each times its position modulo 13.
#[derive(Clone, Debug)]
pub struct Digest(pub Vec<[f64; 3]>);

impl Digest {
    pub fn of(batches: &[RecordBatch]) -> Result<Self> {
        let columns = (0..batches[0].num_columns())
            .map(|column| batches.iter().map(|batch| flatten(batch.column(column))).collect::<Vec<_>>());
        let numeric = columns.filter(|arrays| arrays[0].data_type().is_numeric());
        Ok(Self(numeric.map(|arrays| column_digest(&arrays)).collect::<Result<_>>()?))
    }

    /// Positions count only if `ordered`.
    pub fn agrees(&self, other: &Self, ordered: bool) -> bool {
        let near = |a: f64, b: f64| (a - b).abs() <= TOLERANCE * a.abs();
        let same = |(a, b): (&[f64; 3], &[f64; 3])| a[0] == b[0] && near(a[1], b[1]) && (!ordered || near(a[2], b[2]));
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(same)
    }
}

fn flatten(column: &ArrayRef) -> ArrayRef {
    let Some(lists) = column.as_list_opt::<i32>() else { return column.clone() };
    let (start, end) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
    lists.values().slice(start, end - start)
}

fn column_digest(arrays: &[ArrayRef]) -> Result<[f64; 3]> {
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
        Ok(values.zip(*first..).map(|(value, position)| [value, value * (position % 13) as f64]).fold([0.0; 2], add))
    });
    let [sum, weighted] = sums.try_reduce(|| [0.0; 2], |a, b| Ok(add(a, b)))?;
    Ok([count as f64, sum, weighted])
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use segfuse::arrow::array::Float64Array;

    use super::*;

    fn digest(batches: &[&[f64]]) -> Digest {
        let batch =
            |values: &&[f64]| RecordBatch::try_from_iter([("x", Arc::new(Float64Array::from(values.to_vec())) as _)]);
        Digest::of(&batches.iter().map(|values| batch(values).unwrap()).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn tells_values_order_and_length_apart_but_not_batches() {
        let answer = digest(&[&[1.0, 2.0, 3.0]]);
        assert!(answer.agrees(&digest(&[&[1.0], &[], &[2.0, 3.0]]), true));
        assert!(answer.agrees(&digest(&[&[2.0, 1.0, 3.0]]), false));
        assert!(!answer.agrees(&digest(&[&[2.0, 1.0, 3.0]]), true));
        assert!(!answer.agrees(&digest(&[&[1.0, 2.0, 3.0001]]), false));
        assert!(!answer.agrees(&digest(&[&[1.0, 2.0, 3.0, 0.0]]), false));
    }
}
