//! How late is a late flight? Sums the median delay of every route, in SQL, and of every aircraft, with the builder.

mod common;

use segfuse::col;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data");

fn main() -> common::Result {
    let session = common::session()?;
    session.register_file("flights", format!("{DATA}/flights.parquet"))?;

    let routes = session.sql(
        "SELECT count(*) AS routes, sum(m) AS minutes
         FROM (SELECT median(arr_delay) AS m FROM flights WHERE arr_delay > 0 GROUP BY origin, dest)",
    )?;
    common::show("The median delay of late arrivals, summed over routes", &routes)?;

    let typical_delay = col("dep_delays").list().filter(|delay| delay.gt(0)).list().sort().list().median();
    let aircraft = session
        .read_parquet(format!("{DATA}/aircraft.parquet"))
        .select([typical_delay.clone().count().alias("aircraft"), typical_delay.sum().alias("minutes")]);
    common::show("The median delay of late departures, summed over aircraft", &aircraft)
}
