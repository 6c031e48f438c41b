"""How frames, results and plans show."""

import inspect
import xml.etree.ElementTree as xml

import pyarrow as pa

import segfuse
from segfuse import col

HOSTILE = "<script>alert('&')</script>"


def cells(html):
    return [[cell.text for cell in row] for row in xml.fromstring(html).iter("tr")]


def test_a_result_shows_as_a_table():
    result = segfuse.from_arrow({"k": ["a", None], "xs": [[1, 2], []]}).collect()
    assert repr(result) == inspect.cleandoc("""
        ┌─────────┬──────────┐
        │ k       │ xs       │
        │ VARCHAR │ BIGINT[] │
        ├─────────┼──────────┤
        │ a       │ [1, 2]   │
        │ NULL    │ []       │
        └─────────┴──────────┘
        2 rows""")
    assert cells(result._repr_html_()) == [["k", "xs"], ["VARCHAR", "BIGINT[]"], ["a", "[1, 2]"], ["NULL", "[]"]]


def test_a_large_result_shows_its_ends():
    chunk = pa.table({f"c{n}": range(500) for n in range(99)} | {"xs": [[0] * 1000] * 500})
    result = segfuse.from_arrow(pa.concat_tables([chunk, chunk.slice(0, 495), chunk.slice(0, 5)])).collect()
    rows = cells(result._repr_html_())
    assert [row[0] for row in rows[2:]] == [*map(str, range(10)), "⋮", *map(str, [*range(490, 495), *range(5)])]
    assert len(rows[0]) == 41 and rows[2][-1].endswith(" more]")
    assert "1,000 rows, 100 columns" in result._repr_html_()
    assert len(repr(result).splitlines()) < 30


def test_data_is_never_markup():
    frame = segfuse.from_arrow({HOSTILE: [HOSTILE], "s": [{HOSTILE: "\x1b[2J"}]}).filter(col(HOSTILE) != "<b>")
    explained = segfuse.Session().execute("EXPLAIN FROM t", t=frame)
    for shown in frame, frame.collect(), frame.explain(), explained, frame.select(HOSTILE * 2):
        tree = xml.fromstring(shown._repr_html_())
        assert HOSTILE in "".join(tree.itertext())
        assert not list(tree.iter("script"))
        assert "\x1b" not in repr(shown)


def test_a_frame_shows_its_columns_and_does_not_run():
    failing = segfuse.sql("SELECT 1 // x AS quotient, x FROM t", t={"x": [0]})
    assert repr(failing).splitlines()[1:] == ["  quotient  BIGINT", "  x         BIGINT"]
    assert cells(failing._repr_html_()) == [["quotient", "x"], ["BIGINT", "BIGINT"]]
    assert "no column `y`" in repr(failing.select("y"))


def test_a_plan_shows_as_its_text(session, backend):
    frame = session.sql("SELECT median(x) FROM flights", flights={"x": [1, 2]})
    assert repr(frame.explain()).startswith("1. scan flights (x): 2 rows\n")
    assert f" on {backend}" in frame.explain()
    assert "1 row in " in frame.explain_analyze()
    assert "__global__" in frame.explain("cuda")
    assert frame.explain("graphviz").startswith("digraph")


def test_everything_public_has_a_docstring():
    for name in segfuse.__all__:
        item = getattr(segfuse, name)
        assert item.__doc__, name
        for member, value in inspect.getmembers(item) if inspect.isclass(item) else []:
            assert member.startswith("_") or hasattr(OSError, member) or value.__doc__, f"{name}.{member}"
