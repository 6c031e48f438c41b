//! Filters 100 arrays of 100,000 values, each by its own range, in one pass however many arrays there are.

mod common;

use std::sync::Arc;

use rand::prelude::*;
use segfuse::arrow::array::{ArrayRef, Float64Array, ListArray, RecordBatch};
use segfuse::arrow::datatypes::Float64Type;

const ARRAYS: usize = 100;
const LENGTH: usize = 100_000;

fn main() -> common::Result {
    let session = common::session()?;
    let mut rng = SmallRng::seed_from_u64(1);
    let arrays = (0..ARRAYS).map(|_| Some((0..LENGTH).map(|_| Some(rng.random())).collect::<Vec<_>>()));
    let xs = ListArray::from_iter_primitive::<Float64Type, _, _>(arrays);
    let lo: Float64Array = (0..ARRAYS).map(|array| array as f64 / 200.0).collect();
    let columns: [(_, ArrayRef); _] = [("xs", Arc::new(xs)), ("lo", Arc::new(lo))];
    session.register("arrays", RecordBatch::try_from_iter(columns)?)?;

    let filtered = session.sql(
        "SELECT lo, len(kept) AS n, [round(x, 3) FOR x IN kept[:3]] AS first_three
         FROM (SELECT lo, list_filter(xs, lambda x: x BETWEEN lo AND lo + 0.25) AS kept FROM arrays)
         ORDER BY n DESC, lo LIMIT 5",
    )?;
    common::show("The five arrays that keep the most", &filtered)
}
