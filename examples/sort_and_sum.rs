//! A plain big sort, and a plain big sum, of 50 million floats.

mod common;

use std::sync::Arc;

use rand::prelude::*;
use segfuse::arrow::array::{ArrayRef, Float32Array, RecordBatch};

const ROWS: usize = 50_000_000;

fn main() -> common::Result {
    let session = common::session()?;
    let values = Float32Array::from_iter_values(SmallRng::seed_from_u64(1).random_iter().take(ROWS));
    session.register("numbers", RecordBatch::try_from_iter([("v", Arc::new(values) as ArrayRef)])?)?;

    let sort = session.sql("SELECT v FROM numbers ORDER BY v")?;
    print!("\nSorting all of them\n{}", sort.explain()?);
    let sorted = sort.cache()?;
    common::show("The middle of the sorted column", &sorted.offset(ROWS as u64 / 2).limit(3))?;
    common::show("The sum", &session.sql("SELECT sum(v) AS total FROM numbers")?)
}
