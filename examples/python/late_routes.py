"""Which routes run latest? Takes a pandas frame through SQL, and a Polars frame of lists through the builder."""

from pathlib import Path

import pandas as pd
import polars as pl

import segfuse
from segfuse import col

DATA = Path(__file__).parents[2] / "data"

flights = pd.read_parquet(DATA / "flights.parquet")
routes = segfuse.sql(
    """
    SELECT origin, dest, count(*) AS flights, median(arr_delay) AS typical, quantile_cont(arr_delay, $1) AS bad_day
    FROM flights
    WHERE arr_delay > 0
    GROUP BY origin, dest
    HAVING count(*) >= 1000
    ORDER BY bad_day DESC, origin, dest
    LIMIT 5
    """,
    flights=flights,
).bind(0.95)
print("The busy routes whose late arrivals are latest, in minutes")
print(routes.to_pandas().round(1).to_string(index=False))

aircraft = pl.read_parquet(DATA / "aircraft.parquet")
late = col("dep_delays").list.filter(lambda delay: delay > 0)
carriers = (
    segfuse.from_arrow(aircraft)
    .with_columns(typical=late.list.median(), spread=late.list.mad())
    .group_by("carrier")
    .agg(aircraft=segfuse.count_rows(), typical=col("typical").median(), spread=col("spread").median())
    .sort("typical", "carrier", descending=[True, False])
    .head(5)
)
print("\nThe carriers whose typical aircraft leaves latest, when it leaves late")
print(carriers.to_polars())
print(carriers.explain())
