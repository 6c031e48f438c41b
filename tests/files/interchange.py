"""Files that pyarrow, pandas, Polars and DuckDB write read correctly in segfuse, and segfuse's in those.

Usage: interchange.py PATH_OF_SEGFUSE
"""

import datetime as dt
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd  # type: ignore[import-untyped]
import polars as pl
import pyarrow as pa
import pyarrow.csv as pa_csv
import pyarrow.dataset as pa_dataset
import pyarrow.feather as pa_feather
import pyarrow.json as pa_json
import pyarrow.parquet as pa_parquet

FLAT = pa.table(
    {
        "k": [1, 2, 2, 3],
        "n": [-8, None, 2**53, 0],
        "x": [0.1, 1e-300, None, -2.5],
        "word": ['a,"b"\nc', "São 東京", None, "plain"],
        "flag": [True, None, False, True],
        "day": [dt.date(2024, 2, 29), None, dt.date(1969, 12, 31), dt.date(2000, 1, 2)],
        "at": pa.array([1_706_695_200_123_456, -1_000_000, None, 0], pa.timestamp("us")),
    }
)
LISTS = FLAT.append_column("xs", pa.array([[1.5, None], [], None, [-3.0]]))
RICH = (
    LISTS.append_column("price", pa.array([Decimal("12.50"), None, Decimal("-0.01"), Decimal("0.00")]))
    .append_column("pair", pa.array([{"a": 1, "b": "x"}, None, {"a": None, "b": ""}, {"a": 4, "b": None}]))
    .append_column("grid", pa.array([[[1], []], None, [None], [[2, 3]]]))
    .append_column("words", pa.array([["a", ""], [None], [], None]))
    .append_column("zoned", FLAT["at"].cast(pa.timestamp("us", "UTC")))
)

Writer = Callable[[pa.Table, str], object]
Reader = Callable[[str], pa.Table]


def copy(options: str = "") -> Writer:
    return lambda table, path: duckdb.from_arrow(table).query("t", f"COPY t TO '{path}' {options}")


def write_stream(table: pa.Table, path: str) -> None:
    """Each batch brings a new dictionary."""
    batches = [batch.set_column(3, "word", batch["word"].dictionary_encode()) for batch in table.to_batches(1)]
    with pa.ipc.new_stream(path, batches[0].schema) as stream:
        for batch in batches:
            stream.write(batch)


def write_pandas_json(table: pa.Table, path: str) -> None:
    table.to_pandas().to_json(path, orient="records", lines=True, date_format="iso", date_unit="us")


def write_dataset(table: pa.Table, path: str) -> None:
    pa_dataset.write_dataset(table, path, format="parquet", partitioning=["k"], partitioning_flavor="hive")


THEIRS: list[tuple[str, pa.Table, Writer]] = [
    ("pyarrow.parquet", RICH, pa_parquet.write_table),
    ("pyarrow_v2.parquet", RICH, lambda t, p: pa_parquet.write_table(t, p, 1, compression="zstd")),
    ("pyarrow.feather", RICH, pa_feather.write_feather),
    ("pyarrow.arrows", RICH, write_stream),
    ("pyarrow.csv", FLAT, pa_csv.write_csv),
    ("pyarrow_hive", RICH, write_dataset),
    ("pandas.parquet", LISTS, lambda t, p: t.to_pandas().astype({"word": "category"}).to_parquet(p)),
    ("pandas.feather", LISTS, lambda t, p: t.to_pandas().astype({"word": "category"}).to_feather(p)),
    ("pandas.csv.gz", LISTS, lambda t, p: pd.DataFrame(t.to_pylist()).to_csv(p, index=False)),
    ("pandas_de.csv", FLAT, lambda t, p: t.to_pandas().to_csv(p, index=False, sep=";", decimal=",", encoding="utf-16")),
    ("pandas.jsonl", LISTS.drop(["day", "x"]), write_pandas_json),
    ("polars.parquet", RICH, lambda t, p: pl.DataFrame(t).write_parquet(p)),
    ("polars.arrow", RICH, lambda t, p: pl.DataFrame(t).cast({"word": pl.Categorical}).write_ipc(p, compression="lz4")),
    ("polars.arrows", RICH, lambda t, p: pl.DataFrame(t).write_ipc_stream(p)),
    ("polars.csv", FLAT, lambda t, p: pl.DataFrame(t).write_csv(p)),
    ("polars.ndjson", RICH.drop(["price"]), lambda t, p: pl.DataFrame(t).write_ndjson(p)),
    ("polars.json", LISTS, lambda t, p: pl.DataFrame(t).write_json(p)),
    ("duckdb.parquet", RICH, copy()),
    ("duckdb.csv.zst", RICH.drop(["price", "pair", "words"]), copy()),
    ("duckdb.tsv", LISTS, copy("(FORMAT csv, DELIMITER '\t')")),
    ("duckdb.json", RICH.drop(["price"]), copy()),
    ("duckdb_hive", RICH, copy("(FORMAT parquet, PARTITION_BY k)")),
]


def from_duckdb(path: str) -> pa.Table:
    return duckdb.execute(f"FROM '{path}'").to_arrow_table()


def from_pyarrow_csv(path: str) -> pa.Table:
    return pa_csv.read_csv(path, convert_options=pa_csv.ConvertOptions(strings_can_be_null=True))


def from_pandas_csv(path: str) -> pa.Table:
    frame = pd.read_csv(path, parse_dates=["day", "at"], date_format="ISO8601")
    return pa.Table.from_pandas(frame)


def through_pandas(read: Callable[..., Any]) -> Reader:
    return lambda path: pa.Table.from_pandas(read(path))


OURS: list[tuple[str, pa.Table, list[Reader]]] = [
    (
        "parquet",
        RICH,
        [pa_parquet.read_table, through_pandas(pd.read_parquet), lambda p: pl.read_parquet(p).to_arrow(), from_duckdb],
    ),
    ("arrow", RICH, [pa_feather.read_table, through_pandas(pd.read_feather), lambda p: pl.read_ipc(p).to_arrow()]),
    ("arrows", RICH, [lambda p: pa.ipc.open_stream(p).read_all(), lambda p: pl.read_ipc_stream(p).to_arrow()]),
    (
        "csv.gz",
        FLAT,
        [from_pyarrow_csv, from_pandas_csv, lambda p: pl.read_csv(p, try_parse_dates=True).to_arrow(), from_duckdb],
    ),
    (
        "ndjson",
        LISTS,
        [
            pa_json.read_json,
            through_pandas(lambda p: pd.read_json(p, lines=True, precise_float=True, dtype=False)),
            lambda p: pl.read_ndjson(p).to_arrow(),
            from_duckdb,
        ],
    ),
    ("json", LISTS, [lambda p: pl.read_json(p).to_arrow(), from_duckdb]),
]


def segfuse(*arguments: str) -> str:
    return subprocess.run([sys.argv[1], *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def values(table: pa.Table, like: pa.Table) -> list[str]:
    """The rows in the types of `like`, in any order."""
    assert sorted(table.column_names) == sorted(like.column_names), table.column_names
    return sorted(map(repr, table.select(like.column_names).cast(like.schema).to_pylist()))


def check_theirs(folder: Path) -> None:
    for name, table, write in THEIRS:
        path, read = str(folder / name), str(folder / "read.arrow")
        write(table, path)
        segfuse("-c", f"FROM '{path}'", "-o", read)
        found = pa_feather.read_table(read)
        texts = {field.name for field in found.schema if pa.types.is_string(field.type)}
        assert texts == {"word"}, (name, found.schema)
        assert values(found, table) == values(table, table), (name, found)
        print(f"read {name}")


def check_ours(folder: Path) -> None:
    for extension, table, readers in OURS:
        source, path = str(folder / "source.arrow"), str(folder / f"ours.{extension}")
        pa_feather.write_feather(table, source)
        segfuse("-c", f"FROM '{source}' WHERE k > 0", "-o", path)
        for read in readers:
            assert values(read(path), table) == values(table, table), (extension, read(path))
        print(f"wrote {extension} for {len(readers)} readers")


def check_intervals(folder: Path) -> None:
    """Only DuckDB has Parquet's INTERVAL."""
    theirs, ours = folder / "intervals.parquet", folder / "ours_intervals.parquet"
    interval = "1 year 2 months 3 days 04:05:06.5"
    duckdb.sql(f"COPY (SELECT INTERVAL '{interval}' AS i, [i, NULL] AS l) TO '{theirs}'")
    printed = segfuse("--format", "json", "-c", f"COPY '{theirs}' TO '{ours}'; FROM '{theirs}'")
    assert json.loads(printed) == [{"i": interval, "l": [interval, None]}], printed
    assert duckdb.execute(f"SELECT i::TEXT, l[1]::TEXT, l[2] FROM '{ours}'").fetchall() == [(interval, interval, None)]
    print("read and wrote intervals")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for check in (check_theirs, check_ours, check_intervals):
            check(Path(scratch))
