//! Finds spikes in sensor traces by their distance from each trace's own median, measured in its own median absolute
//! deviation. Unlike a mean and a standard deviation, those two are not dragged along by the spikes.

mod common;

use std::sync::Arc;

use rand::prelude::*;
use segfuse::arrow::array::{ArrayRef, Int32Array, ListArray, RecordBatch};
use segfuse::arrow::datatypes::Float32Type;

const SENSORS: i32 = 5000;

fn main() -> common::Result {
    let session = common::session()?;
    session.register("sensors", sensors()?)?;

    let outliers = session.sql(
        "SELECT sensor, len(trace) AS readings, round(level, 1) AS level,
                len(spikes) AS spikes, [round(x) FOR x IN list_reverse_sort(spikes)[:3]] AS highest
         FROM (SELECT *, list_median(trace) AS level,
                      [x FOR x IN trace IF abs(x - level) > 6 * list_mad(trace)] AS spikes
               FROM sensors)
         ORDER BY spikes DESC, sensor LIMIT 5",
    )?;
    common::show("The sensors with the most spikes", &outliers)
}

/// Traces of many lengths and levels, with noise and rare spikes.
fn sensors() -> common::Result<RecordBatch> {
    let mut rng = SmallRng::seed_from_u64(1);
    let traces = (0..SENSORS).map(|_| {
        let (length, level) = (rng.random_range(100..4000), rng.random_range(10.0..90.0));
        let readings = (0..length).map(|_| {
            let noise = if rng.random_bool(0.002) { 500.0 } else { 1.0 };
            Some(level + noise * rng.random_range(-1.0..1.0))
        });
        Some(readings.collect::<Vec<_>>())
    });
    let trace = ListArray::from_iter_primitive::<Float32Type, _, _>(traces);
    let sensor = Int32Array::from_iter_values(0..SENSORS);
    let columns: [(_, ArrayRef); _] = [("sensor", Arc::new(sensor)), ("trace", Arc::new(trace))];
    Ok(RecordBatch::try_from_iter(columns)?)
}
