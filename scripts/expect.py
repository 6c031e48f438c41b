#!/usr/bin/env python3
"""Writes DuckDB's answers into sqllogictest files: `scripts/expect.py tests/sql/lists/list_sort.slt`.

A new record needs only a line `query` (or `query ? rowsort`) and its SQL. A `statement error` must fail in DuckDB too.
Records under `skipif duckdb`, where segfuse differs on purpose, stay as they are. Needs `pip install duckdb pyarrow`.
"""

import datetime
import re
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa


def letter(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return letter(kind.value_type)
    # DuckDB's sums of integers are decimals in Arrow, and its literals such as 0.25 are decimals too.
    if pa.types.is_integer(kind) or pa.types.is_null(kind) or kind == pa.decimal128(38, 0):
        return "I"
    if pa.types.is_decimal(kind):
        return "D"
    return {pa.bool_(): "B", pa.float32(): "F", pa.float64(): "D"}.get(kind, "T")


def show(value: object, kind: str) -> str:
    """As `Value` prints itself in tests/support/value.rs."""
    if value is None:
        return "NULL"
    if isinstance(value, list):
        return f"[{', '.join(show(item, kind) for item in value)}]"
    if isinstance(value, float | Decimal) and kind != "I":
        rounded = float(f"{float(value):.{6 if kind == 'F' else 10}g}") + 0.0
        return re.sub(r"e\+?(-?)0*", r"e\1", repr(rounded)).replace("nan", "NaN")
    if isinstance(value, datetime.date):
        return f"'{value.isoformat()}'"
    return f"'{value}'" if kind == "T" else str(value).lower()


def answer(record: str, folder: Path, db: duckdb.DuckDBPyConnection) -> str:
    lines = record.split("\n----")[0].split("\n")
    comments = [line for line in lines if line.startswith("#")]
    if len(comments) == len(lines) or "skipif duckdb" in lines:
        return record
    header, *sql = lines[len(comments) :]
    if header.startswith("include "):
        answer_all(folder / header.removeprefix("include "), db)
        return record
    try:
        relation = db.sql("\n".join(sql))
        result = pa.table({}) if relation is None else relation.to_arrow_table()
    except duckdb.Error as error:
        if header.startswith("statement error"):
            return record
        raise SystemExit(f"{error}\n{record}") from error
    if header.startswith("statement error"):
        raise SystemExit(f"DuckDB accepts this:\n{record}")
    if not header.startswith("query"):
        return record
    kinds = [letter(field.type) for field in result.schema]
    columns = ([show(value, kind) for value in column.to_pylist()] for column, kind in zip(result.columns, kinds))
    rows = [" | ".join(row) for row in zip(*columns)]
    order = " rowsort" if header.endswith("rowsort") else ""
    return "\n".join([*comments, f"query {''.join(kinds)}{order}", *sql, "----", *(sorted(rows) if order else rows)])


def answer_all(path: Path, db: duckdb.DuckDBPyConnection) -> str:
    records = path.read_text(encoding="utf-8").strip().split("\n\n")
    return "\n\n".join(answer(record, path.parent, db) for record in records) + "\n"


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        file.write_text(answer_all(file, duckdb.connect(config={"threads": 1})), encoding="utf-8")
