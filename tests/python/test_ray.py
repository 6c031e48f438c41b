"""Queries on a local Ray with two workers, against the answers of one process.

tests/split.rs tries the split itself on many more queries, without Ray.
"""

import importlib
import ipaddress
import itertools
import os
import re
import runpy
import signal
import tempfile
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

pytest.importorskip("ray")

import ray
from ray.data import Dataset

import segfuse
import segfuse.ray
from segfuse import Frame, col

# Ray brings its own, which can be imported once Ray is.
psutil = importlib.import_module("psutil")

ROOT = Path(__file__).parents[2]
MEDIANS = "SELECT k, median(v) AS m, count(*) AS n FROM t GROUP BY k"


@pytest.fixture(scope="module", autouse=True)
def cluster() -> Iterator[None]:
    """A Ray that reaches nothing but loopback. Every test that can start Ray belongs in this file, to get it.

    Its one GPU is only a number to Ray, so that workers which get it fall back to the CPU where there is none.
    """
    # The paths of Ray's sockets must be short, and TMPDIR may not be.
    with tempfile.TemporaryDirectory(dir="/tmp") as home, pytest.MonkeyPatch.context() as patch:
        # Without this file Ray asks the clouds' metadata services where it runs, even with usage reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Otherwise Ray swaps the loopback address for the machine's own. This process has read the variable already.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        ray.init(
            address="local",
            num_cpus=2,
            num_gpus=1,
            # A TPU that Ray found would have it ask a metadata service too.
            resources={"TPU": 0},
            object_store_memory=300 << 20,
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
            _temp_dir=home,
            # A worker takes seconds to start, so idle ones are kept.
            _system_config={"enable_metrics_collection": False, "kill_idle_workers_interval_ms": 0},
        )
        patch.setattr(ray.data.DataContext.get_current(), "enable_progress_bars", False)
        yield
        ray.shutdown()


@pytest.fixture(scope="module")
def events() -> pa.Table:
    """Half of the rows have one key, and a tenth have none."""
    rng, rows = np.random.default_rng(1), 3000
    names = pa.array(rng.choice(["oak", "elm", "", "東京"], rows), mask=rng.random(rows) < 0.1)
    return pa.table(
        {
            "id": np.arange(rows),
            "k": pa.array(np.minimum(rng.zipf(1.7, rows), 40), mask=rng.random(rows) < 0.1),
            "name": names,
            "zero": pa.array(rng.choice([0.0, -0.0, np.nan, -np.nan, 1.5], rows), mask=rng.random(rows) < 0.1),
            "v": pa.array(rng.integers(-400, 400, rows) / 4, mask=rng.random(rows) < 0.1),
            "xs": pa.array([list(range(length)) for length in rng.integers(0, 6, rows)]),
        }
    )


@pytest.fixture(scope="module")
def blocks(events: pa.Table) -> Dataset:
    """Of uneven sizes, and two of them empty."""
    ends = [0, 0, 1, 1700, 1700, len(events)]
    return ray.data.from_arrow([events[start:end] for start, end in itertools.pairwise(ends)])


def run(query: segfuse.ray.Query) -> Dataset:
    return query.run(buckets=3, num_gpus=0)


def rows_of(table: pa.Table | Dataset) -> list[str]:
    """Equal numbers print alike."""

    def printed(value: object) -> str:
        return f"{value + 0.0:.9g}" if isinstance(value, float) else repr(value)

    tables = table.iter_batches(batch_size=None, batch_format="pyarrow") if isinstance(table, Dataset) else [table]
    return [" ".join(map(printed, row.values())) for part in tables for row in part.to_pylist()]


def assert_same(found: Dataset, expected: Frame) -> None:
    table, found = pa.table(expected.collect()), found.materialize()
    assert found.schema().base_schema == table.schema
    assert sorted(rows_of(found)) == sorted(rows_of(table))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, list_median(xs), upper(name) FROM t WHERE v > 0",
        "SELECT count(*) FROM t",
        "SELECT sum(list_sum(xs)), avg(v), stddev(v), min(name), max(name) FROM t",
        MEDIANS,
        "SELECT zero, name, sum(v), var_pop(v) FROM t GROUP BY ALL",
        "SELECT {k: k, name: name} AS pair, xs, mad(v) FROM t GROUP BY ALL",
        "SELECT id, lag(v) OVER (PARTITION BY k ORDER BY id), median(v) OVER (PARTITION BY name) FROM t",
        f"SELECT sum(m) FROM ({MEDIANS})",
        "SELECT name, quantile_disc(v, 0.9) FROM t WHERE v > (SELECT avg(v) FROM t) GROUP BY name",
        "SELECT name, max(v) FROM t GROUP BY ROLLUP (name)",
        "SELECT label, median(v) FROM t LEFT JOIN labels USING (k) GROUP BY label",
        "SELECT k, median(v) FROM t WHERE v > 1000 GROUP BY k",
    ],
)
def test_the_answer_is_that_of_one_process(query: str, events: pa.Table, blocks: Dataset) -> None:
    labels = pd.DataFrame({"k": [1, 2, 2], "label": ["one", "two", "deux"]})
    assert_same(run(segfuse.ray.sql(query, t=blocks, labels=labels)), segfuse.sql(query, t=events, labels=labels))


def test_a_group_is_not_cut_where_it_outgrows_rays_blocks(events: pa.Table, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(ray.data.DataContext.get_current(), "target_max_block_size", 1000)
    small_blocks = ray.data.from_arrow([events[start : start + 500] for start in range(0, len(events), 500)])
    assert_same(run(segfuse.ray.sql(MEDIANS, t=small_blocks)), segfuse.sql(MEDIANS, t=events))


@pytest.mark.parametrize("limit", ["", "LIMIT 7 OFFSET 2"])
def test_an_ordered_result_keeps_its_order(limit: str, events: pa.Table, blocks: Dataset) -> None:
    query = f"SELECT id, name FROM t WHERE name <> $1 ORDER BY name DESC, v, id {limit}"
    found = run(segfuse.ray.sql(query, t=blocks).bind("it's oak"))
    assert rows_of(found) == rows_of(pa.table(segfuse.sql(query, t=events).bind("it's oak").collect()))


@pytest.mark.parametrize("query", ["SELECT count(*), sum(v), min(name) FROM t", MEDIANS, "SELECT v + 1 AS w FROM t"])
def test_a_dataset_of_no_rows(query: str, events: pa.Table) -> None:
    empty = events[:0]
    assert_same(run(segfuse.ray.sql(query, t=ray.data.from_arrow(empty))), segfuse.sql(query, t=empty))


def made_one_by_one(parts: list[pa.Table]) -> Dataset:
    """Ray sees the types of the first block only."""
    numbers = ray.data.from_arrow([pa.table({"part": [number]}) for number in range(len(parts))])
    numbers.context.execution_options.preserve_order = True
    return numbers.map_batches(lambda batch: parts[batch["part"][0]])


def test_blocks_may_differ_in_layout_and_in_inferred_types() -> None:
    names = pa.array(["oak", "elm", None])
    layouts = [names, names.dictionary_encode(), names[::-1].dictionary_encode(), names.cast(pa.large_string())]
    layouts.append(pa.nulls(3))
    parts = [pa.table({"k": keys, "v": [1, 2, 4] if keys is names else [1.0, None, 8.0]}) for keys in layouts]
    whole = pa.concat_tables(part.cast(parts[0].schema) for part in parts)
    assert_same(run(segfuse.ray.sql(MEDIANS, t=made_one_by_one(parts))), segfuse.sql(MEDIANS, t=whole))


@pytest.mark.parametrize(
    ("first", "fits", "misfit"),
    [
        (pa.array([1.5], pa.float32()), [np.nan, 0.25], [0.1]),
        ([True], [0, 1], [2]),
        ([date(2020, 1, 1)], [datetime(2020, 1, 2)], [datetime(2020, 1, 2, 5)]),
        ([{"a": 1}], [{"a": 2.0}], [{"a": 1, "b": 2}]),
        ([[1]], [[None], []], [[0.5]]),
    ],
)
def test_a_cast_of_a_block_changes_no_value(first: Any, fits: list[object], misfit: list[object]) -> None:
    query, parts = "SELECT k, count(*) FROM t GROUP BY k", [pa.table({"k": keys}) for keys in [first, fits, misfit]]
    whole = pa.concat_tables(part.cast(parts[0].schema) for part in parts[:2])
    assert_same(run(segfuse.ray.sql(query, t=made_one_by_one(parts[:2]))), segfuse.sql(query, t=whole))
    with pytest.raises(segfuse.InvalidError, match="column `k` of `t` has type"):
        run(segfuse.ray.sql(query, t=made_one_by_one(parts[::2])))


def test_blocks_of_pandas_and_of_tensors() -> None:
    frame = pd.DataFrame({"k": ["a", None, "a"], "v": [1.0, 2.0, 4.0]})
    assert_same(
        run(segfuse.ray.sql(MEDIANS, t=ray.data.from_pandas([frame[:1], frame[1:]]))), segfuse.sql(MEDIANS, t=frame)
    )
    matrix = np.arange(12.0).reshape(3, 4)
    medians = run(segfuse.ray.sql("SELECT list_median(data) FROM t", t=ray.data.from_numpy(matrix)))
    assert sorted(rows_of(medians)) == ["1.5", "5.5", "9.5"]


def medians(t: Frame) -> Frame:
    return t.group_by("k").agg(col("v").median())


def test_the_answer_survives_killed_workers(events: pa.Table, blocks: Dataset, tmp_path: Path) -> None:
    driver = os.getpid()

    def dying_once(t: Frame) -> Frame:
        """Each worker calls this in its first step of the query."""
        if os.getpid() != driver:
            (tmp_path / f"{os.getpid()}.pid").touch()
            try:
                (tmp_path / "died").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return t.group_by("k").agg(col("v").median())

    result = run(segfuse.ray.build(dying_once, t=blocks))
    assert (tmp_path / "died").exists()
    # And between the steps: the one on each bucket has yet to run.
    workers = {int(path.stem) for path in tmp_path.glob("*.pid")}
    survivors = [child for child in psutil.Process().children(recursive=True) if child.pid in workers]
    assert 0 < len(survivors) < len(workers)
    for survivor in survivors:
        survivor.kill()
    # That step gets new workers, and so loses one as well.
    (tmp_path / "died").unlink()
    assert_same(result, medians(segfuse.from_arrow(events)))
    assert (tmp_path / "died").exists()


def test_a_function_sees_its_tables_columns_but_no_rows(events: pa.Table, blocks: Dataset) -> None:
    counts = run(segfuse.ray.build(lambda t: t.select(*(col(name).count() for name in t.columns)), t=blocks))
    assert rows_of(counts) == [" ".join(str(len(column) - column.null_count) for column in events.columns)]
    for function in [
        lambda t, small: t.cache(),
        lambda t, small: t.filter(col("id") < t.select(col("id").count()).item()),
        lambda t, small: t.join(small.cache(), "k"),
    ]:
        with pytest.raises(segfuse.InvalidError, match="cannot be read while a query for a cluster is being built"):
            segfuse.ray.build(function, t=blocks, small={"k": [1]}).explain()


def test_a_worker_keeps_one_session(blocks: Dataset) -> None:
    def sessions(_: object) -> dict[str, list[int]]:
        return {"made": [segfuse.ray._worker._session.cache_info().misses]}

    for column in ["id", "k", "v"]:
        counts = run(segfuse.ray.sql(f"SELECT {column} FROM t", t=blocks)).map_batches(sessions, num_cpus=1)
        assert {row["made"] for row in counts.take_all()} == {1}


def test_a_workers_error_keeps_its_class(blocks: Dataset) -> None:
    with pytest.raises(segfuse.ComputeError, match="division by zero"):
        run(segfuse.ray.sql("SELECT sum(1 // id) FROM t", t=blocks))
    lazy = run(segfuse.ray.sql("SELECT 1 // id FROM t", t=blocks))
    with pytest.raises(segfuse.ComputeError, match="division by zero"):
        lazy.take_all()
    misfits = made_one_by_one([pa.table({"v": [1]}), pa.table({"v": ["one"]})])
    with pytest.raises(segfuse.InvalidError, match="column `v` of `t` has type"):
        run(segfuse.ray.sql("SELECT sum(v) FROM t", t=misfits))
    with pytest.raises(segfuse.InvalidError, match="the same query each time"):
        run(segfuse.ray.build(lambda t: t.select((col("id") + os.getpid()).sum()), t=blocks))


def test_a_query_is_refused_before_any_work(blocks: Dataset, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delattr(Dataset, "map_batches")
    for query, reason in [
        ("SELECT median(v) FROM t", "has no GROUP BY"),
        ("SELECT rank() OVER (ORDER BY v) FROM t", "has no PARTITION BY"),
        ("SELECT first(v) FROM t GROUP BY k", "depends on the order of the rows"),
        ("SELECT t.v FROM t JOIN u USING (id)", "both sides of a join"),
    ]:
        with pytest.raises(segfuse.UnsupportedError, match=f"cannot be split: .*{reason}"):
            run(segfuse.ray.sql(query, t=blocks, u=blocks))
    with pytest.raises(segfuse.InvalidError, match="no column `w`"):
        run(segfuse.ray.sql("SELECT w FROM t", t=blocks))


@pytest.mark.parametrize("option", [{"buckets": 0}, {"buckets": 2**20}, {"num_cpus": 0}, {"num_gpus": 2}])
def test_a_wrong_option_is_named(option: dict[str, Any], blocks: Dataset) -> None:
    with pytest.raises(ValueError, match=f"`{next(iter(option))}` takes"):
        segfuse.ray.sql(MEDIANS, t=blocks).run(**option)


def test_workers_get_the_clusters_gpu(events: pa.Table, blocks: Dataset, tmp_path: Path) -> None:
    driver = os.getpid()

    def noting_gpus(t: Frame) -> Frame:
        if os.getpid() != driver:
            (tmp_path / str(os.getpid())).write_text(str(len(ray.get_gpu_ids())))
        return t.group_by("k").agg(col("v").median())

    assert_same(segfuse.ray.build(noting_gpus, t=blocks).run(), medians(segfuse.from_arrow(events)))
    # One process for each of the two steps.
    assert [path.read_text() for path in tmp_path.iterdir()] == ["1", "1"]


@pytest.fixture
def without_gpu(monkeypatch: pytest.MonkeyPatch) -> None:
    """Spares code that takes the defaults the start of an actor for each step."""
    resources = ray.cluster_resources() | {"GPU": 0}
    monkeypatch.setattr(ray, "cluster_resources", resources.copy)


@pytest.mark.usefixtures("without_gpu")
def test_the_example(capsys: pytest.CaptureFixture[str]) -> None:
    example = runpy.run_path(str(ROOT / "examples/python/ray_route_delays.py"))
    flights = segfuse.read_parquet(ROOT / "data/flights.parquet")
    expected = segfuse.sql(example["QUERY"], flights=flights).bind(100)
    assert rows_of(example["result"]) == rows_of(pa.table(expected.collect()))
    assert "shuffle by origin, dest" in capsys.readouterr().out


@pytest.mark.usefixtures("without_gpu")
def test_the_manual(monkeypatch: pytest.MonkeyPatch) -> None:
    manual, names = (ROOT / "docs/ray.md").read_text(), dict[str, Any]()
    monkeypatch.chdir(ROOT)
    for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(code, names)  # noqa: S102
    assert f"```text\n{names['query'].explain()}```" in manual


def test_every_process_listens_on_loopback_only() -> None:
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    owners = {process.pid for process in processes}
    sockets = [it for it in psutil.net_connections("tcp") if it.pid in owners and it.status == psutil.CONN_LISTEN]
    assert sockets
    assert all(ipaddress.ip_address(it.laddr.ip.removeprefix("::ffff:")).is_loopback for it in sockets)
