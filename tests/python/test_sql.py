"""SQL, its tables and parameters, and sessions."""

import datetime as dt
import gc
import math
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import segfuse
from segfuse import col


def table(*values):
    return pa.table({"x": values})


def test_the_main_job(session, root):
    query = """SELECT count(*), sum(m)
               FROM (SELECT median(arr_delay) AS m FROM flights WHERE arr_delay > 0 GROUP BY origin, dest)"""
    assert session.sql(query, flights=pq.read_table(root / "data/flights.parquet")).rows() == [(219, 5195.0)]


def test_stages_run_where_the_session_says(session, backend):
    profile = session.sql("SELECT median(x) FROM t", t=table(1, 2, 4)).collect().profile
    assert {stage.backend for stage in profile.stages} == {backend}
    assert (profile.kernel_launches > 0) == (backend == "gpu")


@pytest.mark.parametrize("name", ["query", "params", "self", "tables", "script", "two words", "Ünï"])
def test_a_table_may_have_any_name(name):
    assert segfuse.sql(f'FROM "{name}"', **{name: table(1)}).rows() == [(1,)]
    assert segfuse.Session().execute(f'FROM "{name}"', **{name: table(1)}).rows() == [(1,)]


def test_tables_stay_within_their_call(session):
    for sql in segfuse.sql, session.sql:
        assert sql("FROM t", t=table(1)).rows() == [(1,)]
        with pytest.raises(segfuse.InvalidError, match="no table `t`"):
            sql("FROM t").collect()
    assert session.execute("SHOW TABLES").rows() == []


def test_threads_see_only_their_own_tables(session):
    def total(n):
        return [session.sql("SELECT sum(x) FROM t", t=table(n, n)).item() for _ in range(20)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(total, range(16))) == [[2 * n] * 20 for n in range(16)]


def test_a_remembered_plan_suits_each_table_that_it_is_used_for(session):
    session.register("t", table(100))
    cases = [(1, 2), (3, 4), (5, None), (0.5, 1.0), (1, 2, 3), (7, 8)]
    for values in cases:
        assert session.sql("SELECT sum(x) FROM t", t=table(*values)).item() == sum(filter(None, values))
        assert session.sql("SELECT sum(x) FROM t").item() == 100
    query = "SELECT a.x - b.x FROM a, b"
    one, two = session.from_arrow(table(1)), session.from_arrow(table(2))
    for tables, difference in [({"a": one, "b": one}, 0), ({"a": one, "b": two}, -1), ({"b": one, "a": two}, 1)]:
        assert session.sql(query, **tables).item() == difference
    for shift in 10, 20:
        session.register("b", table(shift))
        assert session.sql(query, a=one).item() == 1 - shift


def test_a_query_that_is_prepared_anew_is_not_remembered(session):
    for function, expected in ("sum", 3), ("max", 2):
        session.execute(f"PREPARE q AS SELECT {function}(x) FROM t")
        assert session.sql("EXECUTE q", t=table(1, 2)).item() == expected
        assert session.execute("EXECUTE q", t=table(1, 2)).item() == expected


def test_a_frame_keeps_its_tables_and_then_lets_them_go(session):
    values = np.arange(5)
    alive = weakref.ref(values)
    first = session.sql("SELECT sum(x) FROM t", t=pa.table({"x": values}))
    del values
    second = session.sql("SELECT sum(x) FROM t", t=table(7))
    session.register("t", table(8))
    gc.collect()
    assert (second.item(), first.item(), first.union_all(second).rows()) == (7, 10, [(10,), (7,)])
    kept = first.cache()
    assert alive() is not None
    del first
    assert alive() is None
    assert kept.item() == 10


def test_a_query_sees_the_sessions_tables_and_its_own(session):
    session.register("a", table(1, 2))
    session.register("b", table(1))
    session.execute("CREATE VIEW v AS FROM b")
    assert session.sql("SELECT x FROM a JOIN B USING (x)", b=table(2)).rows() == [(2,)]
    assert session.sql("SELECT v.x, b.x FROM v, b", b=table(2)).rows() == [(1, 2)]
    assert session.sql("WITH b AS (SELECT x + 1 AS x FROM b) FROM b", b=table(2)).rows() == [(3,)]


def test_frames_are_tables(session):
    doubled = segfuse.from_arrow(table(1, 2)).select(x=col("x") * 2)
    assert session.sql("SELECT sum(a.x * b.x) FROM t a, t b", t=doubled).item() == 36
    assert session.sql("SELECT sum(a.x * b.x) FROM t a, t b", t=table(1, 2)).item() == 9
    assert session.sql("SELECT max(x) FROM t", t=doubled.collect()).item() == 4
    session.register("lazy", doubled)
    session.register("kept", session.table("lazy").cache())
    assert session.execute("DROP VIEW lazy; FROM kept").rows() == [(2,), (4,)]
    assert sorted(doubled.join(session.table("kept"), "x").rows()) == [(2,), (4,)]
    with pytest.raises(segfuse.InvalidError, match="different session"):
        segfuse.sql("FROM t", t=session.table("kept"))
    with pytest.raises(segfuse.InvalidError, match="would read itself"):
        session.register("kept", session.table("kept").head(1))


def test_statements_take_tables(session, tmp_path):
    created = session.execute("CREATE TABLE kept AS FROM t; CREATE VIEW v AS FROM t", t=table(1, 2))
    assert (len(created), created.columns, created.rows()) == (0, [], [])
    session.execute("PREPARE q AS FROM t WHERE x > ?", t=table(3, 4))
    assert session.execute("EXECUTE q(3)").rows() == [(4,)]
    assert session.sql("FROM kept UNION ALL FROM v").rows() == [(1,), (2,), (1,), (2,)]
    assert session.execute("DESCRIBE t", t=table(0.5)).rows() == [("x", "DOUBLE")]
    assert "scan flights (x)" in repr(session.execute("EXPLAIN FROM flights", flights=table(1)))


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 0, -(2**63), 2**64 - 1, 10**30, 0.1, -1e300, 5e-324, math.inf),
        *("", "it's; DROP TABLE t --\0é", [], [1, None], ["a"], [[1], [2, 3]], [dt.date(2020, 1, 1)]),
        *(dt.date(1, 1, 1), dt.date(9999, 12, 31), dt.time(1, 2, 3, 4), dt.datetime(2020, 2, 29, 1, 2, 3, 4)),
        *(dt.datetime(1, 1, 1), dt.datetime(2020, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=-5)))),
        *(dt.timedelta(0), dt.timedelta(3, 4, 5), dt.timedelta(microseconds=-1), [dt.timedelta(-2)]),
        *(Decimal("-0.010"), Decimal("1E+5"), Decimal(0), Decimal("1234567890123456789012345678.0123456789")),
    ],
    ids=repr,
)
def test_a_parameter_comes_back_as_it_went_in(session, value):
    found = session.sql("SELECT $1").bind(value).item()
    assert found == value
    assert type(found) is (Decimal if value == 10**30 else type(value))


@pytest.mark.parametrize("span", [dt.timedelta(0), dt.timedelta(3, 4, 5), dt.timedelta(microseconds=-1)], ids=str)
def test_a_timedelta_is_an_interval(session, span):
    start = dt.datetime(2020, 3, 1)
    assert session.sql("SELECT ? + ?").bind(start, span).item() == start + span


def test_parameters_take_numpys_values_and_nan(session):
    values = np.int8(1), np.float32(0.5), np.True_, np.arange(2), np.datetime64("2020-01-01T01", "ns")
    assert session.sql("SELECT ?, ?, ?, ?, ?").bind(*values).rows() == [
        (1, 0.5, True, [0, 1], dt.datetime(2020, 1, 1, 1))
    ]
    assert session.sql("SELECT isnan(?), isnan(?)").bind(math.nan, Decimal("NaN")).rows() == [(True, True)]
    assert session.sql("SELECT ?").bind(pd.NaT).item() is None


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_constant_keeps_its_nanoseconds(session, zone):
    times = pd.Series(pd.to_datetime([1, 2, 1000], unit="ns")).dt.tz_localize(zone)
    equal = session.sql("SELECT count(*) FROM df WHERE t = $1", df=pd.DataFrame({"t": times}))
    values = [*times, *([] if zone else times.to_numpy())]
    assert [equal.bind(value).item() for value in values] == [1] * len(values)


def test_numpys_times_are_never_integers(session):
    moved = session.sql("SELECT ? + ?").bind(np.datetime64("2020-01"), np.timedelta64(2, "M"))
    assert moved.item() == dt.datetime(2020, 3, 1)
    assert session.sql("SELECT ?").bind(np.array(["2020-01-02", "NaT"], "M8[D]")).item() == [dt.date(2020, 1, 2), None]
    too_far = np.datetime64("12000-01-01"), np.timedelta64(10**10, "D")
    for value in (*too_far, np.datetime64(1, "ps"), np.timedelta64(1, "ns"), pd.Timedelta(1)):
        with pytest.raises(ValueError, match=r"too fine|out of the range"):
            session.sql("SELECT ?").bind(value)


def test_a_list_of_floats_takes_the_type_of_what_it_meets(session):
    found = session.sql("SELECT count(*) FROM t WHERE x IN $1", t={"x": np.float32([0.1, 0.2, 1])})
    assert found.bind([0.1, 1]).item() == 2


def test_parameters_and_tables_go_together(session):
    above = session.sql("SELECT count(*) FROM t WHERE x > $1 AND x IN $2", t=table(1, 2, 3, 4))
    assert [above.bind(low, [2, 3]).item() for low in (0, 2)] == [2, 1]


@pytest.mark.parametrize("format", ["parquet", "arrow", "csv", "json"])
def test_files_are_written_and_read(session, tmp_path, format):
    rows = session.from_arrow(pa.table({"k": ["a", "b"], "x": [1, None]}))
    for path in tmp_path / f"rows.{format}", str(tmp_path / "no extension"):
        getattr(rows, f"write_{format}")(path)
        assert getattr(segfuse, f"read_{format}")(path).rows() == [("a", 1), ("b", None)]
    session.register("t", tmp_path / f"rows.{format}")
    assert session.table("t").rows() == rows.rows()


def test_a_failed_query_leaves_the_older_file(session, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("older")
    with pytest.raises(segfuse.ComputeError):
        session.sql("SELECT 1 // x FROM t", t=table(0)).write_csv(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["older"]


def test_a_memory_limit_holds():
    numbers = pa.table({"x": np.arange(300_000)})
    session = segfuse.Session(backend="cpu", threads=2, memory_limit="1MB")
    result = session.sql("SELECT sum(m) FROM (SELECT median(x) AS m FROM t GROUP BY x % 1000)", t=numbers).collect()
    assert result.item() == 1000 * (300_000 - 1) / 2
    assert result.profile.spilled_bytes > 0
