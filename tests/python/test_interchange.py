"""Data goes in and out through Arrow's PyCapsule interface, without copies."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import segfuse

ROWS = 1000


def numbers():
    return pa.table({"x": np.arange(ROWS), "xs": pa.ListArray.from_arrays(np.arange(ROWS + 1), np.ones(ROWS))})


def address(data, column="x"):
    """Of the column's values."""
    return pa.table(data)[column].chunk(0).buffers()[-1].address


def moved(data):
    return segfuse.Session(backend="cpu").from_arrow(data).collect()


class OnlyAnArray:
    def __init__(self, batch):
        self.batch = batch

    def __arrow_c_array__(self, requested_schema=None):
        return self.batch.__arrow_c_array__()


@pytest.mark.parametrize(
    "form", [lambda it: it, lambda it: it.to_batches()[0], pa.Table.to_reader, lambda it: OnlyAnArray(*it.to_batches())]
)
def test_pyarrow_is_not_copied(form):
    table = numbers()
    result = moved(form(table)).to_arrow()
    assert result == table
    assert [address(result, name) for name in ("x", "xs")] == [address(table, name) for name in ("x", "xs")]


def test_polars_is_not_copied():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"x": range(ROWS)})
    assert address(moved(frame).to_polars()) == address(frame)


def test_pandas_is_not_copied():
    frame = pd.DataFrame({"x": np.arange(ROWS)})
    result = moved(frame)
    assert address(result) == frame["x"].to_numpy().ctypes.data
    assert result.to_pandas(split_blocks=True)["x"].to_numpy().ctypes.data == address(result)
    assert address(pa.table(result.to_pandas(types_mapper=pd.ArrowDtype))) == address(result)


def test_duckdb_goes_in_and_out(session):
    duckdb = pytest.importorskip("duckdb")
    relation = duckdb.sql("SELECT i % 2 AS k, i, [i, 1] AS xs, 'a' AS s FROM range(5) AS t(i)")
    frame = session.sql("SELECT k, median(i + list_sum(xs)) AS m, min(s) FROM r GROUP BY k", r=relation)
    for rows in frame, frame.collect():
        assert duckdb.from_arrow(rows).order("k").fetchall() == [(0, 5.0, "a"), (1, 5.0, "a")]
    assert duckdb.sql("SELECT sum(m) FROM frame").fetchall() == [(10.0,)]
    assert duckdb.from_arrow(frame.stream()).sum("m").fetchall() == [(10.0,)]


def test_polars_types_and_lazy_frames(session):
    pl = pytest.importorskip("polars")
    columns = {
        "s": ["a long text that is not inlined", None],
        "c": pl.Series(["b", "b"], dtype=pl.Categorical),
        "xs": [[1.0, 3.0], None],
        "fixed": pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.Int32, 2)),
        "nothing": [None, None],
        "nested": [{"empty": []}, None],
    }
    frame = pl.DataFrame(columns)
    query = "SELECT upper(s[:1]), c, list_median(xs), list_sum(fixed), nothing FROM t"
    for data in frame, frame.lazy():
        assert session.sql(query, t=data).to_polars().rows() == [("A", "b", 2.0, 3, None), (None, "b", None, 7, None)]
    assert session.sql(query, t=frame[1:]).rows() == [(None, "b", None, 7, None)]
    assert pl.DataFrame(session.sql("SELECT count(*) FROM t", t=frame[:0])).item() == 0


def test_a_pandas_index_is_no_column(session):
    frame = pd.DataFrame({"x": [3, 1, 2]})
    for indexed in frame[frame.x != 1].sort_values("x"), frame.rename_axis("row"), frame.set_axis(["a", "b", "c"]):
        assert session.from_arrow(indexed).columns == ["x"]


def test_what_pandas_counts_as_missing_is_null(session):
    frame = pd.DataFrame(
        {"f": [1.0, np.nan], "s": ["a", None], "i": pd.array([1, pd.NA]), "t": [pd.Timestamp("2020-01-01"), pd.NaT]}
    )
    assert session.sql("SELECT count(f), count(s), count(i), count(t) FROM t", t=frame).rows() == [(1, 1, 1, 1)]
    back = session.from_arrow(frame).to_pandas()
    assert back.isna().values.tolist() == [[False] * 4, [True] * 4]


def test_types_survive(session):
    table = pa.table(
        {
            "date": [dt.date(2020, 1, 2), None],
            "time": pa.array([dt.datetime(2020, 1, 2, 3), None], pa.timestamp("ms", "Asia/Tokyo")),
            "decimal": [Decimal("1.25"), None],
            "struct": [{"a": 1, "b": ["x"]}, None],
            "bytes": [b"\0", None],
        }
    )
    assert session.sql("FROM t ORDER BY date", t=table).to_arrow() == table


SPANS = "SELECT INTERVAL '1 month 2 days 3 seconds' AS i, [i, NULL] AS l, {'a': -i} AS s"
SPAN = dt.timedelta(32, 3)


def test_an_interval_is_a_timedelta_outside_arrow(session):
    frame = session.sql(SPANS)
    assert frame.rows() == [(SPAN, [SPAN, None], {"a": -SPAN})]
    assert frame.to_pandas()["i"].dt.total_seconds().tolist() == [SPAN.total_seconds()]
    assert frame.to_arrow()["i"][0].as_py() == (1, 2, 3 * 10**9)
    with pytest.raises(segfuse.ComputeError, match="too long"):
        session.sql("SELECT INTERVAL 1000000 YEAR").item()


def test_an_interval_is_a_duration_in_polars(session):
    pytest.importorskip("polars")
    assert session.sql(SPANS).to_polars().rows() == [(SPAN, [SPAN, None], {"a": -SPAN})]


def test_chunks_slices_and_no_rows(session):
    table = pa.concat_tables([numbers().slice(3, 2), numbers().slice(0, 0), numbers().slice(998)])
    query = "SELECT sum(x), sum(list_sum(xs)) FROM t"
    assert session.sql(query, t=table).rows() == [(3 + 4 + 998 + 999, 4.0)]
    assert session.sql(query, t=pa.RecordBatchReader.from_batches(table.schema, [])).rows() == [(None, None)]
    assert session.sql("FROM t WHERE x < 0", t=table).to_arrow().schema == table.schema


def test_a_dict_of_lists_is_a_table(session):
    assert session.sql("SELECT sum(x), min(s) FROM t", t={"x": [1, 2], "s": ["b", "a"]}).rows() == [(3, "a")]


def test_a_result_outlives_its_session_and_can_be_read_again(backend):
    result = segfuse.Session(backend=backend).sql("SELECT x + 1 AS x FROM t", t=numbers()).collect()
    first, second = pa.table(result), result.to_arrow()
    assert pa.schema(result) == first.schema
    del result
    assert address(first) == address(second)
    assert first["x"].to_pylist() == list(range(1, ROWS + 1))


def test_a_stream_gives_batches_once(backend):
    session = segfuse.Session(backend=backend, memory_limit="1MB", gpu_memory_limit="8MB")
    frame = session.sql("SELECT x * 2 AS x FROM t", t=pa.table({"x": np.arange(400_000)}))
    stream = frame.stream()
    batches = [batch.to_arrow() for batch in stream]
    assert len(batches) > 1
    assert pa.concat_tables(batches) == frame.to_arrow() == pa.RecordBatchReader.from_stream(frame.stream()).read_all()
    assert list(stream) == []
    with pytest.raises(segfuse.InvalidError, match="read already"):
        pa.table(stream)
    with frame.stream() as unfinished:
        assert next(unfinished).columns == ["x"]
    assert list(unfinished) == []


def test_a_stream_may_hold_the_last_reference_to_pythons_memory(session):
    """Freeing it takes the GIL, which whoever drops the stream holds."""
    for _ in range(20):
        stream = session.sql("SELECT x + 1 FROM t", t=pa.table({"x": np.arange(100_000)})).stream()
        assert len(next(stream)) > 0
        del stream


def test_a_streams_error_reaches_its_reader(session):
    frame = session.sql("SELECT 1 // x FROM t", t=numbers())
    with pytest.raises(segfuse.ComputeError, match="by zero"):
        list(frame.stream())
    with pytest.raises(pa.ArrowException, match="by zero"):
        pa.table(frame.stream())


@pytest.mark.parametrize("column", [pa.array([1]), pa.chunked_array([[1]])], ids=type)
def test_a_column_is_no_table(column):
    with pytest.raises(segfuse.InvalidError, match="single column"):
        segfuse.from_arrow(column)


def test_malformed_data_is_refused():
    offsets = np.array([0, 2, 3], np.int32)
    lists = pa.Array.from_buffers(
        pa.list_(pa.int64()), 2, [None, pa.py_buffer(offsets)], children=[pa.array([1, 2, 3])]
    )
    table = pa.table({"xs": lists})
    offsets[1] = 1000
    with pytest.raises(segfuse.InvalidError, match="`xs`.*malformed"):
        segfuse.from_arrow(table)


def test_a_reader_that_fails_says_why():
    def batches():
        yield from numbers().to_batches()
        raise RuntimeError("the tape broke")

    with pytest.raises(segfuse.IoError, match="the tape broke"):
        segfuse.from_arrow(pa.RecordBatchReader.from_batches(numbers().schema, batches()))


def test_a_name_that_arrow_cannot_export_is_refused():
    frame = segfuse.sql("SELECT 1 AS x").select(segfuse.col("x").alias("a\0b"))
    for rows in frame, frame.stream():
        with pytest.raises(segfuse.InvalidError, match="cannot hand over"):
            pa.table(rows)


@pytest.mark.parametrize("items", [[[1, 2], [3]], ["ab", "c"]])
def test_an_empty_array_may_have_a_stale_offset(items):
    whole = pa.array(items)
    _, offsets, values, *_ = whole.buffers()
    if whole.type == pa.string():
        empty = pa.Array.from_buffers(whole.type, 0, [None, offsets[4:], values])
    else:
        empty = pa.Array.from_buffers(whole.type, 0, [None, offsets[4:]], children=[whole.values])
    batch = pa.record_batch({"x": pa.ListArray.from_arrays([0, 0], empty)})
    sent = pa.ipc.read_record_batch(batch.serialize(), batch.schema)
    assert pa.table(segfuse.sql("FROM t", t=sent).collect()).to_pylist() == [{"x": []}]


def test_a_type_of_polars_own_is_named_with_its_column():
    pl = pytest.importorskip("polars")
    table = pl.DataFrame({"k": [1], "wide": pl.Series([[1]], dtype=pl.List(pl.Int128))})
    with pytest.raises(segfuse.InvalidError, match="column `wide` has a type that is not one of Arrow's own"):
        segfuse.sql("FROM t", t=table)
