"""How frames, results and plans show in a terminal and in a notebook."""

import re
import shutil
from collections.abc import Iterable, Sequence
from html import escape
from typing import TypeVar

from . import _native

_ROWS = 20
_COLUMNS = 40
_CELL_WIDTH = 60
_LAZY = "segfuse.Frame, not run yet: collect() runs it"
_NO_RESULT = "segfuse.Result, with no columns"
_NUMBER = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")
# No colour is named, so that any theme suits.
_FAINT = "opacity:0.6;font-weight:normal"
# A notebook would set text between two dollar signs as a formula.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"

T = TypeVar("T")


def frame_text(columns: Sequence[tuple[str, str]]) -> str:
    shown = [(_printable(it[0]), _printable(it[1])) if it else ("⋮", "") for it in _ends(columns, _COLUMNS)]
    width = max((len(name) for name, _ in shown), default=0)
    return "\n".join([_LAZY, *(f"  {name:{width}}  {type_name}".rstrip() for name, type_name in shown)])


def frame_html(columns: Sequence[tuple[str, str]]) -> str:
    return _table(columns, [], _LAZY)


def result_text(outcome: _native.Outcome) -> str:
    if not outcome.columns():
        return _NO_RESULT
    return (outcome.explanation or outcome.text(shutil.get_terminal_size((100, 0)).columns, _ROWS)).rstrip()


def result_html(outcome: _native.Outcome) -> str:
    if outcome.explanation:
        return plan_html(outcome.explanation)
    columns, total = outcome.columns(), outcome.num_rows()
    rows = [None if row is None else outcome.cells(row, _CELL_WIDTH) for row in _ends(range(total), _ROWS)]
    size = ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in [(total, "row"), (len(columns), "column")])
    return _table(columns, rows, size if columns else _NO_RESULT)


def plan_html(plan: str) -> str:
    """Each step's heading is bold."""
    return _block(re.sub(r"(?m)^\d+\. .*", r"<b>\g<0></b>", escape(plan.rstrip())))


def preformatted(text: str) -> str:
    return _block(escape(text))


def _block(html: str) -> str:
    return f'<pre style="white-space:pre-wrap;line-height:1.4">{html}</pre>'


def _table(columns: Sequence[tuple[str, str]], rows: Iterable[Sequence[str | None] | None], caption: str) -> str:
    """A row that is None stands for those left out."""
    shown = _ends(range(len(columns)), _COLUMNS)

    def line(tag: str, texts: Sequence[str | None], is_faint: bool = False) -> str:
        cells = []
        for column in shown:
            text = "…" if column is None else texts[column]
            side = "right" if column is not None and _NUMBER.fullmatch(columns[column][1]) else "left"
            tone = _FAINT if is_faint or column is None or text is None else ""
            style = f"text-align:{side};white-space:pre;padding:0.2em 0.6em;{tone}"
            cells.append(f'<{tag} style="{style}">{escape("NULL" if text is None else text)}</{tag}>')
        return f"<tr>{''.join(cells)}</tr>"

    names, types = ([_printable(column[part]) for column in columns] for part in (0, 1))
    head = line("th", names) + line("th", types, is_faint=True)
    body = "".join(line("td", row or "⋮" * len(columns), is_faint=row is None) for row in rows)
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div class="{_NO_MATHS}" style="overflow-x:auto">{table}<small style="{_FAINT}">{escape(caption)}</small></div>'


def _ends(items: Sequence[T], most: int) -> list[T | None]:
    """All the items, or else the first and the last with a None between."""
    return [*items] if len(items) <= most else [*items[: most // 2], None, *items[-most // 2 :]]


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]
