"""Mistakes get an exception of the right class, which says where they are."""

import functools
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

import segfuse
from segfuse import Session, call, col, lit, sql, when

T = {"x": [1, 0], "xs": [[1], [2]]}
x, xs = col("x"), col("xs")


@pytest.mark.parametrize(
    ("query", "kind", "builtin", "words"),
    [
        ("SELECT FROM WHERE", segfuse.ParseError, ValueError, "\\^"),
        ("SELECT xx FROM flights", segfuse.InvalidError, ValueError, "did you mean `x`"),
        ("FROM flihgts", segfuse.InvalidError, ValueError, "did you mean `flights`"),
        ("DROP TABLE flights", segfuse.InvalidError, ValueError, "takes one query"),
        ("SELECT $1", segfuse.InvalidError, ValueError, "\\$1"),
        ("SELECT DISTINCT ON (x) x FROM flights", segfuse.UnsupportedError, NotImplementedError, "DISTINCT ON"),
        ("SELECT 1 // x FROM flights", segfuse.ComputeError, ArithmeticError, "by zero"),
        ("FROM 'absent.parquet'", segfuse.IoError, OSError, "absent.parquet"),
        ("SELECT " + "1 + " * 2000 + "1", segfuse.LimitError, RuntimeError, "too deeply"),
    ],
    ids=lambda it: str(it)[:30],
)
def test_each_kind_has_its_class(session, query, kind, builtin, words):
    with pytest.raises(kind, match=words) as caught:
        session.sql(query, flights=T).collect()
    assert isinstance(caught.value, segfuse.Error) and isinstance(caught.value, builtin)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (kind, str(caught.value))
    assert session.sql("SELECT 1").item() == 1


def test_a_missing_gpu_is_an_error_only_if_it_was_asked_for(python):
    code = """
        import segfuse
        print(segfuse.Session(backend="auto").execute("SELECT sum(i) FROM range(4) t(i)").item())
        try:
            segfuse.Session(backend="gpu").execute("SELECT sum(i) FROM range(4) t(i)")
        except segfuse.GpuError as error:
            print(error)
    """
    assert python(code, CUDA_VISIBLE_DEVICES="").startswith("6\nno usable GPU")


@pytest.mark.parametrize(
    "build",
    [
        lambda t: t.select(col("y") + 1),
        lambda t: t.select("y"),
        lambda t: t.sort("y"),
        lambda t: t.drop("y"),
        lambda t: t.explode("x"),
        lambda t: t.group_by("y").agg(),
        lambda t: t.join(t, "y"),
        lambda t: t.union_all(t.select("x")),
        lambda t: t.select(call("mediann", x)),
        lambda t: t.select(col("x").list.median()),
        lambda t: t.select(xs.list.filter(lambda it: it > col("y"))),
        lambda t: t.select(x.sum().over("y")),
        lambda t: t.select((x + 1).over("x")),
        lambda t: t.select(lit("é").call("upper") + col("x").abs()),
        lambda t: t.bind(1),
        lambda t: Session().table("y"),
        lambda t: segfuse.read_csv("absent.csv"),
    ],
)
def test_an_error_points_at_the_python_that_made_it(build):
    frame = build(segfuse.from_arrow(T))
    with pytest.raises(segfuse.Error) as caught:
        frame.collect()
    assert f"test_errors.py:{build.__code__.co_firstlineno}: " in str(caught.value)
    assert ".rs" not in str(caught.value)


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda t: x > 0 and x < 2, TypeError, "neither true nor false"),
        (lambda t: 0 < x < 2, TypeError, "is_between"),
        (lambda t: (x & 4) != 0, TypeError, "no operators on bits"),
        (lambda t: x > 0 | x, TypeError, "in parentheses"),
        (lambda t: x in [1], TypeError, "is_in"),
        (lambda t: xs.list.transform(lambda it: 1 if it else 0), TypeError, "`when` for `if`"),
        (lambda t: xs.list.filter(x > 0), TypeError, "expected a function"),
        (lambda t: t.select(when(x > 0)), TypeError, "followed by `then`"),
        (lambda t: t.filter("x > 0"), TypeError, "not a string"),
        (lambda t: x.is_in("ab"), TypeError, "not one string"),
        (lambda t: x + object(), TypeError, "object cannot be a constant"),
        (lambda t: t.bind({"low": 1}), TypeError, "by position"),
        (lambda t: lit(Decimal("1e999999999")), segfuse.LimitError, "limit is 38"),
        (lambda t: x.cast(list), TypeError, "`cast` takes"),
        (lambda t: x.cast("DUBLE"), segfuse.UnsupportedError, "did you mean `DOUBLE`"),
        (lambda t: x.cast("INT FROM t"), segfuse.ParseError, "FROM"),
        (lambda t: x.cast(""), segfuse.ParseError, "one type"),
        (lambda t: x.cast("INT" + "[]" * 100_000), segfuse.LimitError, "too deeply"),
        (lambda t: x.quantile(0.5, "nearest"), ValueError, "'linear' or"),
        (lambda t: x.std(2), ValueError, "0 or 1"),
        (lambda t: x.sum().over(rows=(0, 1), range=(0, 1)), ValueError, "not both"),
        (lambda t: t.head(-1), ValueError, "from 0"),
        (lambda t: t.sort("x", descending=[True, False]), ValueError, "2 values for 1"),
        (lambda t: t.join(t, "x", "outer"), ValueError, "'full'"),
        (lambda t: t.join(T, "x"), TypeError, "from_arrow"),
        (lambda t: t.explain("json"), ValueError, "'cuda'"),
        (lambda t: t.item(), segfuse.InvalidError, "not 2 and 2"),
        (lambda t: t.write_csv("absent/t.csv"), segfuse.IoError, "folder does not exist"),
        (lambda t: sql("SELECT $1", params=[1]), TypeError, "bind"),
        (lambda t: sql("FROM t", t="t.csv"), TypeError, "read_parquet"),
        (lambda t: sql("FROM t", t=t, T=t), segfuse.InvalidError, "given twice"),
        (lambda t: Session(backend="cuda"), segfuse.InvalidError, "'gpu'"),
        (lambda t: Session(memory_limit="much"), segfuse.InvalidError, "`memory_limit` takes a size"),
        (lambda t: Session(threads=0), ValueError, "from 1"),
        (lambda t: Session(threads=10**6), segfuse.LimitError, "limit is 1024"),
    ],
)
def test_a_mistake_is_named(mistake, kind, words):
    with pytest.raises(kind, match=words):
        mistake(segfuse.from_arrow(T))


@pytest.mark.parametrize(
    "deepen",
    [
        lambda t, n: t.select(functools.reduce(lambda total, _: total + x, range(n), x)),
        lambda t, n: functools.reduce(lambda frame, _: frame.select("x"), range(n), t),
        lambda t, n: functools.reduce(lambda frame, _: sql("FROM t", t=frame), range(n // 3), t),
    ],
    ids=["operators", "steps", "sql"],
)
def test_deep_queries_run_or_are_refused(deepen):
    def check():
        assert len(deepen(segfuse.from_arrow(T), 900).collect()) == 2
        with pytest.raises(segfuse.LimitError, match="too deeply"):
            deepen(segfuse.from_arrow(T), 20_000).collect()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(check).result()


def test_the_engines_warnings_are_pythons(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x\n" + "1\n" * 200 + "#DIV/0!\n")
    frame = segfuse.read_csv(path)
    for run in frame.collect, frame.to_arrow, frame.cache, lambda: list(frame.stream()):
        with pytest.warns(segfuse.QueryWarning, match="`x`") as caught:
            run()
        assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(segfuse.QueryWarning):
            frame.collect()
