"""Which routes are latest when they are late? Exact medians of a Ray Dataset, by a shuffle and a small closing step.

It runs on the Ray cluster that RAY_ADDRESS names, or else starts one on this machine.
"""

from pathlib import Path

import ray

import segfuse.ray

QUERY = """
    SELECT origin, dest, count(*) AS flights, median(arr_delay) AS minutes
    FROM flights WHERE arr_delay > 0
    GROUP BY origin, dest HAVING count(*) >= $1
    ORDER BY minutes DESC, origin, dest LIMIT 5
"""

flights = ray.data.read_parquet(str(Path(__file__).parents[2] / "data" / "flights.parquet"))
latest = segfuse.ray.sql(QUERY, flights=flights).bind(100)
print(latest.explain())

result = latest.run()
print(result.to_pandas())
