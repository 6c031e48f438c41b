//! The medians of 50,000 arrays of 4,096 floats, with the builder. Each is selected; none is sorted.

mod common;

use std::sync::Arc;

use rand::prelude::*;
use segfuse::arrow::array::{ArrayRef, FixedSizeListArray, Float32Array, RecordBatch};
use segfuse::arrow::datatypes::{DataType, Field};
use segfuse::col;

const ARRAYS: usize = 50_000;
const LENGTH: usize = 4096;

fn main() -> common::Result {
    let session = common::session()?;
    let values = Float32Array::from_iter_values(SmallRng::seed_from_u64(1).random_iter().take(ARRAYS * LENGTH));
    let item = Arc::new(Field::new_list_field(DataType::Float32, false));
    let arrays: ArrayRef = Arc::new(FixedSizeListArray::try_new(item, LENGTH as i32, Arc::new(values), None)?);
    session.register("arrays", RecordBatch::try_from_iter([("xs", arrays)])?)?;

    // On a GPU, this copies the arrays there once, for all the queries that follow.
    let arrays = session.table("arrays").cache()?;
    let medians = arrays.select([col("xs").list().median().alias("median")]);
    let spread = medians.select([col("median").min(), col("median").avg(), col("median").max()]);
    common::show("How the medians spread", &spread)?;

    println!("\nAll {ARRAYS} medians took {:.2?}", medians.run()?.profile().total_time());
    Ok(())
}
