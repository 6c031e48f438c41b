"""Tests that take `backend` or `session` run on the CPU, and on the GPU where there is one."""

import os
import subprocess
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

import pytest

import segfuse

ROOT = Path(__file__).parents[2]


@pytest.fixture
def gpu() -> str:
    """The GPU's name. Without one, the test is skipped; or fails, if SEGFUSE_REQUIRE_GPU is set."""
    try:
        return segfuse.gpu_name()
    except segfuse.GpuError as error:
        if os.environ.get("SEGFUSE_REQUIRE_GPU"):
            raise
        pytest.skip(str(error).splitlines()[0])


@pytest.fixture(params=["cpu", "gpu"])
def backend(request: pytest.FixtureRequest) -> str:
    if request.param == "gpu":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def session(backend) -> segfuse.Session:
    return segfuse.Session(backend=backend)


@pytest.fixture
def root() -> Path:
    """The folder that has `data`, `docs` and `examples`."""
    return ROOT


@pytest.fixture
def python(tmp_path: Path) -> Callable[..., str]:
    """Runs code in a new process, and gives what it printed. Keywords set variables, or with None, unset them."""

    def run(code: str, **variables: str | None) -> str:
        path = os.pathsep.join([str(Path(segfuse.__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
        given = {**os.environ, "PYTHONPATH": path.strip(os.pathsep), **variables}
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(code))
        environment = {name: value for name, value in given.items() if value is not None}
        command = [sys.executable, script]
        done = subprocess.run(
            command, check=False, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
