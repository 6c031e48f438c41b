"""The Python of the README, the manual and the examples runs. Ray's has its own tests, which set up its cluster."""

import contextlib
import os
import re
import runpy
from pathlib import Path

import pytest

import segfuse

ROOT = Path(__file__).parents[2]
OPTIONAL = {"cupy", "duckdb", "polars", "torch"}
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def is_of_ray(code):
    return re.search(r"\bray\b", code) is not None


class Page:
    """A page's blocks run once each, in order, and may use the names of those before."""

    def __init__(self, path):
        text = path.read_text()
        lines = {text.count("\n", 0, match.start(1)): match[1] for match in BLOCK.finditer(text)}
        self.path, self.names, self.outcomes = path, {}, {}
        self.blocks = {line: code for line, code in lines.items() if not is_of_ray(code)}

    def outcome(self, wanted):
        """What the block at that line raised, if anything."""
        for line, code in self.blocks.items():
            if line <= wanted and line not in self.outcomes:
                self.outcomes[line] = self.run(compile("\n" * line + code, self.path, "exec"))
        return self.outcomes[wanted]

    def run(self, code):
        try:
            with skipping_what_is_missing():
                exec(code, self.names)  # noqa: S102
        except NameError as error:
            return next((it for it in self.outcomes.values() if isinstance(it, pytest.skip.Exception)), error)
        except (Exception, pytest.skip.Exception) as error:  # noqa: BLE001
            return error


PAGES = [Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if path.name != "ray.md"]


@contextlib.contextmanager
def skipping_what_is_missing():
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL:
            raise
        pytest.skip(f"{error.name} is not installed")
    except segfuse.GpuError as error:
        if os.environ.get("SEGFUSE_REQUIRE_GPU") or not str(error).startswith("no usable GPU"):
            raise
        pytest.skip(str(error).splitlines()[0])


@pytest.fixture(autouse=True)
def beside_the_data(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("page", "line"),
    [pytest.param(page, line, id=f"{page.path.name}:{line}") for page in PAGES for line in page.blocks],
)
def test_a_block_runs(page, line):
    if failure := page.outcome(line):
        raise failure


@pytest.mark.parametrize(
    "example",
    [path for path in sorted(ROOT.glob("examples/python/*.py")) if not is_of_ray(path.read_text())],
    ids=lambda path: path.name,
)
def test_an_example_runs(example, capsys):
    with skipping_what_is_missing():
        runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
