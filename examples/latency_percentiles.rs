//! Exact latency percentiles for each endpoint of a service, from five million requests, with the builder.

mod common;

use std::sync::Arc;

use rand::prelude::*;
use segfuse::arrow::array::{ArrayRef, BooleanArray, Float32Array, RecordBatch, StringArray};
use segfuse::{col, count_rows};

const REQUESTS: usize = 5_000_000;
/// Each with its usual latency in milliseconds.
const ENDPOINTS: [(&str, f32); 5] =
    [("/health", 1.0), ("/items", 12.0), ("/login", 40.0), ("/search", 85.0), ("/pay", 230.0)];

fn main() -> common::Result {
    let session = common::session()?;
    session.register("requests", requests()?)?;

    let served = || col("ms").filter(col("ok"));
    let report = session
        .table("requests")
        .group_by(["endpoint"])
        .agg([
            count_rows().alias("requests"),
            served().median().round(1).alias("p50"),
            served().quantile_cont(0.99).round(1).alias("p99"),
            served().quantile_cont(0.999).round(1).alias("p999"),
        ])
        .order_by([col("p99").desc()]);
    common::show("Latency of successful requests, in milliseconds", &report)
}

/// Latencies with a long tail, and one failure in a hundred.
fn requests() -> common::Result<RecordBatch> {
    let mut rng = SmallRng::seed_from_u64(1);
    let calls: Vec<_> = (0..REQUESTS).map(|_| ENDPOINTS[rng.random_range(0..ENDPOINTS.len())]).collect();
    let endpoint = StringArray::from_iter_values(calls.iter().map(|(path, _)| path));
    let ms: Float32Array = calls.iter().map(|(_, usual)| usual / (1.0 - rng.random::<f32>()).cbrt()).collect();
    let ok: BooleanArray = calls.iter().map(|_| rng.random_bool(0.99)).collect();
    let columns: [(_, ArrayRef); _] = [("endpoint", Arc::new(endpoint)), ("ms", Arc::new(ms)), ("ok", Arc::new(ok))];
    Ok(RecordBatch::try_from_iter(columns)?)
}
