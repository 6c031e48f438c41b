"""The builder, against SQL and against Python's own operators and lists."""

import datetime as dt
import itertools
import operator

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import segfuse
from segfuse import call, col, count_rows, dense_rank, lit, param, rank, row_number, when

TABLE = pa.table(
    {
        "id": [1, 2, 3, 4, 5, 6],
        "k": ["a", "b", "a", "b", "a", None],
        "v": [0.5, 4.0, None, -1.0, 0.5, 2.5],
        "xs": [[3, 1, 2, 2], [], None, [5, None, -4], [7], [2, 2]],
    }
)
id_, k, v, xs = map(col, TABLE.column_names)


@pytest.fixture
def t(session):
    session.register("t", TABLE)
    return session.table("t")


def cases(*pairs):
    return pytest.mark.parametrize(("expr", "sql"), pairs, ids=[sql for _, sql in pairs])


@cases(
    (2 ** (1 - id_) / 3 + 1 / -v * id_**2, "2 ^ (1 - id) / 3 + 1 / -v * id ^ 2"),
    ((v > 0) & ~(id_ == 2) | (k != "a"), "v > 0 AND NOT id = 2 OR k <> 'a'"),
    (True & (np.float64(1) >= v) | (False | (id_ >= 6)), "v <= 1 OR id >= 6"),
    (abs(v).sqrt().round(1).fill_null(9), "coalesce(round(sqrt(abs(v)), 1), 9)"),
    (lit([v.is_null(), k.is_not_null(), v.is_nan()]), "[v IS NULL, k IS NOT NULL, isnan(v)]"),
    (id_.is_between(2, 4) & id_.is_in({1, 2, 4}), "id IN (2, 4)"),
    (lit([v.is_in([]), id_.is_in(xs)]), "[false, id IN xs]"),
    (when(v > 1).then("big").when(v > 0).then(k).otherwise("no"), "if(v > 1, 'big', if(v > 0, k, 'no'))"),
    (when(v > 1).then(id_) + 1, "CASE WHEN v > 1 THEN id END + 1"),
    (v.cast(int).cast(pa.int8()).cast("varchar"), "v::BIGINT::VARCHAR"),
    (k.cast(dt.date, strict=False), "TRY_CAST(k AS DATE)"),
    (xs.cast("DOUBLE[]"), "xs::DOUBLE[]"),
    (call("concat", k, "-", id_).call("upper"), "upper(concat(k, '-', id))"),
    (call("struct_pack", "a", id_).field("a"), "id"),
    (xs.list.filter(lambda x: x > id_).list.median(), "list_median([x FOR x IN xs IF x > id])"),
    (xs.list.filter(lambda _, i: i != 1), "[x FOR x, i IN xs IF i <> 2]"),
    (xs.list.transform(lambda x, i: x * i), "[x * (i - 1) FOR x, i IN xs]"),
    (xs.list.transform(lambda x, by=2: x * by).list.transform(abs), "[abs(x * 2) FOR x IN xs]"),
    (xs.list.reduce(lambda a, x: a * 2 + x, 1), "list_reduce(xs, lambda a, x: a * 2 + x, 1)"),
    (xs.list.concat([1]).list.reduce(operator.sub), "list_reduce(list_concat(xs, [1]), lambda a, x: a - x)"),
    (xs.list.sort(descending=True, nulls_last=False), "list_reverse(list_sort(xs))"),
    (xs.list.unique().list.sort().list.reverse().list.cum_sum(), "list_cumsum(list_reverse_sort(list_distinct(xs)))"),
    (
        lit([xs.list.len(), xs.list.count(), xs.list.get(id_ - 2)]),
        "[len(xs), list_count(xs), xs[if(id = 1, -1, id - 1)]]",
    ),
    (lit([id_, 1]).list.dot([2, 3]), "(id * 2 + 3)::DOUBLE"),
    (xs.list.quantile([0.25, 0.5]), "list_quantile_cont(xs, [0.25, 0.5])"),
    (v.median().over("k"), "median(v) OVER (PARTITION BY k)"),
    (id_.sum().over(order_by="id", rows=(-2, 0)), "sum(id) OVER (ORDER BY id ROWS 2 PRECEDING)"),
    (
        id_.sum().over(order_by="id", rows=(1, None)),
        "sum(id) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 9 FOLLOWING)",
    ),
    (count_rows().over(order_by=v, range=(-1.5, 0)), "count(*) OVER (ORDER BY v RANGE 1.5 PRECEDING)"),
    (
        count_rows().over(order_by=dt.date(2020, 1, 1) + id_.cast("INT"), range=(-dt.timedelta(2), 0)),
        "least(id, 3)",
    ),
    (v.shift().over(order_by="id", ignore_nulls=True), "lag(v IGNORE NULLS) OVER (ORDER BY id)"),
    (v.shift(-2).over(order_by="id"), "lead(v, 2) OVER (ORDER BY id)"),
    (rank().over(order_by="v", descending=True), "rank() OVER (ORDER BY v DESC)"),
    (dense_rank().over(order_by="v", nulls_last=False), "dense_rank() OVER (ORDER BY v NULLS FIRST)"),
    (row_number().over([k], order_by=["v", -id_]), "row_number() OVER (PARTITION BY k ORDER BY v, -id)"),
)
def test_an_expression_is_its_sql(session, t, expr, sql):
    assert (
        t.select("id", y=expr).sort("id").to_arrow()
        == session.sql(f"SELECT id, {sql} AS y FROM t ORDER BY id").to_arrow()
    )


@cases(
    (lit([v.count(), count_rows(), v.unique().count()]), "[count(v), count(*), count(DISTINCT v)]"),
    (lit([v.sum(), v.product(), v.mean(), v.min(), v.max()]), "[sum(v), product(v), avg(v), min(v), max(v)]"),
    (lit([v.median(), v.mad(), v.quantile(0.3)]), "[median(v), mad(v), quantile_cont(v, 0.3)]"),
    (lit([v.quantile(0.3, "equiprobable"), v.sort().mode()]), "[quantile_disc(v, 0.3), mode(v ORDER BY v)]"),
    (lit([v.std(), v.std(0), v.var(), v.var(ddof=0)]), "[stddev_samp(v), stddev_pop(v), var_samp(v), var_pop(v)]"),
    (lit([(v > 0).all(), (v > 3).any()]), "[bool_and(v > 0), bool_or(v > 3)]"),
    (
        lit([id_.first(), id_.sort_by("v", "id", descending=[False, True]).last()]),
        "[min(id), last(id ORDER BY v, -id)]",
    ),
    (v.filter(v > 0).sort().implode(), "list(v ORDER BY v) FILTER (WHERE v > 0)"),
)
def test_an_aggregate_is_its_sql(session, t, expr, sql):
    expected = session.sql(f"SELECT k, {sql} AS y FROM t GROUP BY k ORDER BY k")
    assert t.group_by("k").agg(y=expr).sort("k").to_arrow() == expected.to_arrow()


@pytest.mark.parametrize("values", [(-7, -6, -1, 2, 3, 7), (-7.5, -1.0, 0.1, 0.3, 2.0, 7.5)], ids=["int", "float"])
def test_division_and_remainders_are_pythons(session, values):
    pairs = list(itertools.product(values, repeat=2))
    table = session.from_arrow(pa.table(list(zip(*pairs)), names=["a", "b"]))
    found = table.select(col("a") // col("b"), col("a") % col("b"), -7 // col("b"), -7 % col("b")).rows()
    assert found == [(a // b, a % b, -7 // b, -7 % b) for a, b in pairs]
    assert {type(value) for row in found for value in row} == {type(values[0])}


@pytest.mark.parametrize(
    ("dtype", "dividends", "divisors"),
    [
        ("int8", (-128, 127), (-128, -3, 3, 127)),
        ("int64", (-(2**63), 2**63 - 1), (-3, 3)),
        ("uint8", (0, 255), (2, 255)),
        ("float64", (-1.0, 1.0), (-np.inf, np.inf)),
    ],
)
def test_division_holds_at_the_ends_of_a_type(session, dtype, dividends, divisors):
    pairs = list(itertools.product(dividends, divisors))
    table = session.from_arrow(dict(zip("ab", np.array(pairs, dtype).T)))
    assert table.select(col("a") // col("b"), col("a") % col("b")).rows() == [divmod(a, b) for a, b in pairs]


def test_any_collection_gives_names_or_candidates(t):
    for names in [pd.Index(["id", "k"]), np.array(["id", "k"]), {"id": 1, "k": 2}.keys()]:
        assert t.select(names).columns == ["id", "k"] and t.drop(names).columns == ["v", "xs"]
    for candidates in [pa.chunked_array([[2], [None]]), pd.array([2, None]), np.array([2])]:
        assert t.filter(id_.is_in(candidates)).select("id").item() == 2


def test_lists_are_indexed_as_pythons_are(session):
    items = [10, 20, 30]
    frame = session.from_arrow({"xs": [items]})
    indices, lengths = range(-3, 5), (None, 0, 1, 2, 5)
    assert frame.select(xs.list.get(i) for i in range(-4, 4)).rows() == [(None, *items, *items, None)]
    for length in lengths:
        assert frame.select(xs.list.slice(i, length) for i in indices).rows() == [
            tuple(items[i:][:length] for i in indices)
        ]
    assert frame.select(xs.list.head(n) for n in (0, 2, 5)).rows() == [([], [10, 20], items)]
    assert frame.select(xs.list.tail(n) for n in (0, 2, 5)).rows() == [([], [20, 30], items)]


def test_steps(t):
    assert t.with_columns(id_.alias("copy"), v=id_ * 2, key="k").drop("xs", ["k"]).head(1).to_arrow().to_pylist() == [
        {"id": 1, "v": 2, "copy": 1, "key": "a"}
    ]
    assert t.filter(v > 0, k == "a").select(["id"]).rows() == [(1,), (5,)]
    assert t.sort("k", "id", descending=[False, True], nulls_last=False).slice(0, 3).select("id").rows() == [
        (6,),
        (5,),
        (3,),
    ]
    assert t.slice(4).select("id").rows() == [(5,), (6,)]
    assert t.select("k").unique().sort("k").rows() == [("a",), ("b",), (None,)]
    assert t.slice(1, 3).explode("xs").select("id", "xs").rows() == [(4, 5), (4, None), (4, -4)]
    assert t.group_by(odd=id_ % 2).agg(id_.sum()).sort("odd").to_arrow().to_pydict() == {
        "odd": [0, 1],
        "sum(id)": [12, 9],
    }
    assert t.filter(v == t.select(v.max()).scalar()).select("id").item() == 2
    assert t.filter(id_.is_in(t.explode("xs").select("xs"))).select(id_.sum()).item() == 1 + 2 + 3 + 5
    assert t.filter(id_ > param(1)).select(count_rows()).bind(4).item() == 2
    assert t.select((id_ + 1) % 2, id_ // 2).columns == ["(id + 1) % 2", "id // 2"]
    assert t.schema == {"id": "BIGINT", "k": "VARCHAR", "v": "DOUBLE", "xs": "BIGINT[]"}


@pytest.mark.parametrize(
    ("how", "rows"), {"inner": 3, "left": 6, "right": 4, "full": 7, "semi": 3, "anti": 3}.items(), ids=str
)
def test_joins(t, how, rows):
    names = segfuse.from_arrow({"k": ["a", "c"], "v": [1, 2]})
    assert len(t.join(names, "k", how).collect()) == rows
    assert len(t.join(names, k == col("k_right"), how).collect()) == rows


def test_a_bare_column_is_a_key_and_a_number_is_no_condition(t):
    names = segfuse.from_arrow({"id": [1, 2], "k": ["a", "c"]})
    assert len(t.join(names, id_).collect()) == 2
    assert len(t.join(names, [id_, "k"]).collect()) == 1
    with pytest.raises(segfuse.InvalidError, match="must be BOOLEAN, not BIGINT"):
        t.join(names, id_ + 1).collect()
    for on in ([], [id_ + 1]):
        with pytest.raises(TypeError, match="names of columns"):
            t.join(names, on)


def test_namesakes_are_numbered():
    frame = segfuse.from_arrow(pa.table([[1], [2]], names=["a", "a"]))
    assert frame.collect().columns == ["a", "a_1"]
    assert frame.select("a_1").item() == 2


def test_types_that_only_pass_through_have_sqls_names():
    types = {
        "BLOB": pa.binary_view(),
        "DECIMAL(50,2)": pa.decimal256(50, 2),
        "MAP(VARCHAR, INTEGER)": pa.map_(pa.string(), pa.int32()),
    }
    frame = segfuse.from_arrow({name: pa.array([None], ty) for name, ty in types.items()})
    assert frame.schema == {name: name for name in types}


@pytest.mark.parametrize("made", [segfuse.Frame, segfuse.Expr, segfuse.Result])
def test_a_class_that_is_not_made_directly_says_how_it_is(made):
    with pytest.raises(TypeError, match="is made by"):
        made(TABLE)


@pytest.mark.parametrize("data", [{"a": [1], "b": [1, 2]}, pd.DataFrame({"a": [1, "x"]})])
def test_data_that_pyarrow_refuses_is_invalid(data):
    with pytest.raises(segfuse.InvalidError, match="cannot read"):
        segfuse.from_arrow(data)


def test_frames_of_data_and_of_files_join(root):
    names = segfuse.from_arrow({"origin": ["JFK"], "name": ["Kennedy"]})
    flights = segfuse.read_parquet(root / "data/flights.parquet")
    assert flights.join(names, on=["origin"]).group_by("name").agg(count_rows()).rows() == [("Kennedy", 111_279)]


def test_a_shared_expression_is_planned_once(t):
    doubled = id_
    for _ in range(50):
        doubled = doubled + doubled
    assert len(repr(doubled)) < 300
    assert t.select(doubled).head(1).item() == 2**50


def test_a_lambda_that_raises_leaves_the_builder_usable(t):
    with pytest.raises(ZeroDivisionError):
        xs.list.filter(lambda x: x > 1 / 0)
    assert t.select(xs.list.filter(lambda x: x > 2)).head(1).item() == [3]
