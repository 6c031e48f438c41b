"""The CPU peers. `cpu.py ENGINE TABLE.arrow` loads a table, then answers each line `QUERY REPEATS LAYOUT SQL` with a line
of JSON (see src/peers/mod.rs): the best time of the engine's fastest mode, or null if it has no form of the query.
Given a file of another format, DuckDB reads it in each run."""

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# The ways in which an engine can run a query, by name. Each gives something that `pa.table` accepts.
Modes = dict[str, Callable[[], Any]]
Engine = Callable[[str, str], Modes]

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# A mode that takes longer than this many times the best so far is not repeated.
HOPELESS = 2


def lookup_table(table: pa.Table) -> pa.Table:
    """As in src/data.rs."""
    count = pc.max(table["k"]).as_py() + 1
    keys = (np.arange(count) * 1_000_003 % count).astype(np.int32)
    return pa.table({"k": keys, "region": keys % 1000})


def duckdb_on_file(path: str) -> Engine:
    import duckdb

    def run(sql: str) -> pa.Table:
        db = duckdb.connect()
        db.execute("SET enable_progress_bar = false")
        db.sql(f"FROM '{path}'").create_view("t")
        return db.sql(sql).to_arrow_table()

    return lambda _query, sql: {"in a process that has started": partial(run, sql)}


def duckdb_engine(table: pa.Table) -> Engine:
    import duckdb

    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    db.register("batches", table)
    columns = []
    for field in table.schema:
        if pa.types.is_dictionary(field.type):
            db.execute(f"CREATE TYPE {field.name}_values AS ENUM (SELECT DISTINCT {field.name} FROM batches)")
        columns.append(f"{field.name}::{field.name}_values" if pa.types.is_dictionary(field.type) else field.name)
    db.execute(f"CREATE TABLE native({', '.join(table.column_names)}) AS SELECT {', '.join(columns)} FROM batches")
    other_spellings = {
        "pipeline": "SELECT sum(list_median(list_filter(xs, lambda x: x > 0.25))) FROM t",
        "h2o-8": "SELECT id6, unnest(max(v3, 2)) FROM t GROUP BY id6",
        "top-3": "SELECT k, unnest(max(v, 3)) FROM t GROUP BY k",
        "above-median": "SELECT count(*), sum(v) FROM t JOIN (SELECT k, median(v) m FROM t GROUP BY k) USING (k) "
        "WHERE v > m",
    }

    def run(source: str, sql: str) -> pa.Table:
        return db.sql(f"WITH t AS NOT MATERIALIZED (FROM {source}) {sql}").to_arrow_table()

    def modes(query: str, sql: str) -> Modes:
        if query == "join-median":
            db.from_arrow(lookup_table(table)).create("d")
        spellings = {", respelt": other_spellings[query], "": sql} if query in other_spellings else {"": sql}
        return {
            source + label: partial(run, source, text)
            for label, text in spellings.items()
            for source in ("batches", "native")
        }

    return modes


def polars_engine(table: pa.Table) -> Engine:
    import polars as pl

    layouts = {"one chunk": pl.DataFrame(table), "batches": pl.DataFrame(pl.from_arrow(table, rechunk=False))}
    lookup = cache(lambda: pl.LazyFrame(lookup_table(table)))
    xs, v, v1, v2, v3 = (pl.col(name) for name in ("xs", "v", "v1", "v2", "v3"))
    cut = xs.list.len() // 10
    queries: dict[str, Callable[[pl.LazyFrame], pl.LazyFrame]] = {
        "median": lambda t: t.select(xs.list.median()),
        "pipeline": lambda t: t.select(xs.list.filter(pl.element() > 0.25).list.median().cast(pl.Float64).sum()),
        "group": lambda t: t.filter(v > 0.25).group_by("k").agg(v.median()).select(v.cast(pl.Float64).sum()),
        "list-sort": lambda t: t.select(xs.list.sort()),
        "trimmed-mean": lambda t: t.select(xs.list.sort().list.slice(cut, xs.list.len() - 2 * cut).list.mean()),
        "mad": lambda t: t.select(xs.list.agg((pl.element() - pl.element().median()).abs().median())),
        "top-10": lambda t: t.select(xs.list.eval(pl.element().top_k(10)).list.sort(descending=True)),
        "above-median": lambda t: t.filter(v > v.median().over("k")).select(pl.len(), v.cast(pl.Float64).sum()),
        "top-3": lambda t: t.group_by("k").agg(v.top_k(3)).explode("v"),
        "join-median": lambda t: t.join(lookup(), on="k").group_by("region").agg(v.median()),
        "h2o-1": lambda t: t.group_by("id1").agg(v1.sum()),
        "h2o-2": lambda t: t.group_by("id1", "id2").agg(v1.sum()),
        "h2o-3": lambda t: t.group_by("id3").agg(v1.sum(), v3.mean()),
        "h2o-4": lambda t: t.group_by("id4").agg(v1.mean(), v2.mean(), v3.mean()),
        "h2o-5": lambda t: t.group_by("id6").agg(v1.sum(), v2.sum(), v3.sum()),
        "h2o-6": lambda t: t.group_by("id4", "id5").agg(v3.median(), v3.std().alias("sd")),
        "h2o-7": lambda t: t.group_by("id3").agg(v1.max() - v2.min()),
        "h2o-8": lambda t: t.group_by("id6").agg(v3.top_k(2)).explode("v3"),
        "h2o-9": lambda t: t.group_by("id2", "id4").agg(pl.corr("v1", "v2") ** 2),
        "h2o-10": lambda t: t.group_by("id1", "id2", "id3", "id4", "id5", "id6").agg(v3.sum(), pl.len()),
    }

    def modes(query: str, _sql: str) -> Modes:
        return {
            f"{engine}, {layout}": partial(queries[query](frame.lazy()).collect, engine=engine)
            for layout, frame in layouts.items()
            for engine in ("in-memory", "streaming")
            if query in queries
        }

    return modes


def datafusion_engine(table: pa.Table) -> Engine:
    import datafusion

    context, batches = datafusion.SessionContext(), table.to_batches()
    context.register_record_batches("t", [batches[part::THREADS] for part in range(min(THREADS, len(batches)))])
    return lambda query, sql: {"sql": lambda: context.sql(sql).to_arrow_table()} if query == "group" else {}


def numpy_engine(table: pa.Table) -> Engine:
    """Lists of one even length are the rows of a matrix, which threads take in cache-sized blocks."""
    lengths = pc.unique(pc.list_value_length(table["xs"])).to_pylist() if "xs" in table.column_names else []
    if len(lengths) != 1 or lengths[0] % 2:
        return lambda _query, _sql: {}
    length, cut = lengths[0], lengths[0] // 10
    matrix = pc.list_flatten(table["xs"]).to_numpy().reshape(-1, length)
    blocks, pool = np.array_split(matrix, max(1, len(matrix) // 64)), ThreadPoolExecutor(THREADS)

    def median(block: np.ndarray) -> np.ndarray:
        halves = np.partition(block, length // 2)
        return (halves[:, : length // 2].max(axis=1) + halves[:, length // 2]) / 2

    def trimmed_mean(block: np.ndarray) -> np.ndarray:
        upper = np.partition(block, cut)[:, cut:]
        upper.partition(length - 2 * cut)
        return upper[:, : length - 2 * cut].mean(axis=1, dtype=np.float64)

    queries: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "median": median,
        "list-sort": np.sort,
        "trimmed-mean": trimmed_mean,
        "mad": lambda block: median(np.abs(block - median(block)[:, None])),
        "top-10": lambda block: np.sort(np.partition(block, length - 10)[:, -10:])[:, ::-1],
    }

    def run(query: str) -> dict[str, pa.ChunkedArray]:
        return {"result": pa.chunked_array([part.ravel() for part in pool.map(queries[query], blocks)])}

    return lambda query, _sql: {"threads": partial(run, query)} if query in queries else {}


def key_weights(result: pa.Table) -> np.ndarray:
    weights = np.zeros(len(result), np.int64)
    for column in result.columns:
        if pa.types.is_integer(column.type) or pa.types.is_decimal(column.type):
            weights += column.cast(pa.int64()).fill_null(0).to_numpy()
        elif not pa.types.is_floating(column.type):
            codes = pc.dictionary_encode(column).chunks
            sums = [np.array([sum(text.encode()) for text in it.dictionary.to_pylist()])[it.indices] for it in codes]
            weights += np.concatenate(sums)
    return weights


def digest(result: pa.Table, layout: str) -> list[list[float]]:
    """As in src/digest.rs."""
    digests = []
    weights = key_weights(result) if layout == "Keyed" else None
    for column in result.columns:
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            column = pc.list_flatten(column)
        if not any(is_a(column.type) for is_a in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)):
            continue
        count, total, weighted = 0, 0.0, 0.0
        for chunk in column.chunks:
            values = np.nan_to_num(chunk.cast(pa.float64()).fill_null(0).to_numpy())
            total += float(values.sum())
            end = count + len(values)
            weighted += float(
                (values * ((np.arange(count, end) if weights is None else weights[count:end]) % 13)).sum()
            )
            count += len(values)
        digests.append([count, total, weighted])
    return digests


def fastest(modes: Modes, repeats: int, layout: str) -> dict[str, Any] | None:
    if not modes:
        return None
    times = dict.fromkeys(modes, float("inf"))
    for _ in range(repeats):
        for mode in [mode for mode, ms in times.items() if ms <= HOPELESS * min(times.values())]:
            start = time.perf_counter()
            result = modes[mode]()
            times[mode] = min(times[mode], (time.perf_counter() - start) * 1e3)
            del result
    best_ms, best_mode = min((ms, mode) for mode, ms in times.items())
    return {"mode": best_mode, "ms": best_ms, "digest": digest(pa.table(modes[best_mode]()), layout)}


def main() -> None:
    _, name, path = sys.argv
    engines = {"duckdb": duckdb_engine, "polars": polars_engine, "datafusion": datafusion_engine, "numpy": numpy_engine}
    if path.endswith(".arrow"):
        with pa.OSFile(path) as file:
            engine = engines[name](pa.ipc.open_file(file).read_all())
    else:
        engine = duckdb_on_file(path)
    for request in sys.stdin:
        query, repeats, layout, sql = request.strip().split(" ", 3)
        print(json.dumps(fastest(engine(query, sql), int(repeats), layout)), flush=True)


if __name__ == "__main__":
    main()
