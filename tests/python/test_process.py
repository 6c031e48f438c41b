"""Imports, the GIL, Ctrl-C, forks, and finding NVRTC. Most tests start a process of their own."""

import importlib.util
import os
import threading

import pytest

import segfuse

# Hours of work in little memory.
ENDLESS = "SELECT sum(sqrt(a.i * b.i + c.i)) FROM range(20000) a(i), range(20000) b(i), range(20000) c(i)"


def test_no_other_library_is_needed(python):
    code = """
        import sys
        sys.modules.update(dict.fromkeys(["pyarrow", "pandas", "polars", "numpy", "torch", "ray"]))
        import segfuse
        result = segfuse.sql("SELECT i * ? AS x FROM range(3) t(i)").bind(7).filter(segfuse.col("x") > 0).collect()
        print(segfuse.sql("SELECT sum(x) FROM t", t=result).collect())
        try:
            result.to_arrow()
        except ImportError as error:
            print(error)
    """
    printed = python(code)
    assert " 21 " in printed
    assert printed.endswith("`to_arrow` needs pyarrow, which is not installed")


def test_importing_imports_only_the_standard_library(python):
    code = """
        import sys
        before = set(sys.modules)
        import segfuse
        segfuse.col("xs").list
        print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    assert python(code) == "{'segfuse'}"


@pytest.mark.parametrize(
    "run",
    ["frame.collect()", "frame.write_csv('out.csv')", "list(frame.stream())", "session.from_arrow(frame.stream())"],
)
def test_ctrl_c_stops_a_query_while_other_threads_run(python, backend, run):
    """The timer could not fire if the query held the GIL."""
    code = f"""
        import os, signal, threading, segfuse
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session = segfuse.Session(backend={backend!r}, memory_limit="64MB", gpu_memory_limit="256MB")
        session.execute("SELECT max(i * i) FROM range(4) t(i)")
        frame = session.sql({ENDLESS!r})
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {run}
        except KeyboardInterrupt:
            print("stopped", os.listdir(), session.execute("SELECT sum(i) FROM range(4) t(i)").item())
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            print("as before")
    """
    # NVRTC 13.0 takes SIGINT for itself during its first compilation. With no cache, that is the first query's.
    assert python(code, SEGFUSE_CACHE_DIR=os.devnull) == "stopped ['script.py'] 6\nas before"


def test_ctrl_c_stops_the_reading_of_an_endless_stream(python):
    code = """
        import itertools, os, signal, threading, time, pyarrow as pa, segfuse
        signal.signal(signal.SIGINT, signal.default_int_handler)
        batch = pa.record_batch({"x": [1]})
        def batches():
            while True:
                time.sleep(0.01)
                yield from segfuse.sql("FROM t", t=batch).to_arrow().to_batches()
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            segfuse.from_arrow(pa.RecordBatchReader.from_batches(batch.schema, batches()))
        except KeyboardInterrupt:
            print("stopped")
    """
    assert python(code) == "stopped"


def test_a_handler_of_the_programs_own_decides(python):
    code = """
        import signal, pyarrow as pa, segfuse
        signal.signal(signal.SIGINT, lambda *_: print("noted"))
        batch = pa.record_batch({"x": [1]})
        def batches():
            signal.raise_signal(signal.SIGINT)
            yield from [batch, batch]
        print(segfuse.sql("SELECT sum(x) FROM t", t=pa.RecordBatchReader.from_batches(batch.schema, batches())).item())
    """
    assert python(code) == "noted\n2"


def test_closing_a_stream_stops_the_thread_that_waits_for_it(python):
    code = f"""
        import threading, segfuse
        stream = segfuse.Session(backend="cpu", memory_limit="64MB").sql({ENDLESS!r}).stream()
        threading.Timer(0.3, stream.close).start()
        try:
            next(stream)
        except (segfuse.CancelledError, StopIteration):  # The latter if it was closed before the wait began.
            print("stopped")
    """
    assert python(code) == "stopped"


def test_a_stream_may_be_read_by_another_thread(session):
    stream, rows = session.sql("FROM range(5)").stream(), []
    thread = threading.Thread(target=lambda: rows.extend(map(len, stream)))
    thread.start()
    thread.join()
    assert sum(rows) == 5


def test_a_fork_works_or_is_refused_and_never_hangs(python):
    code = """
        import multiprocessing, segfuse
        session = segfuse.Session(backend="cpu")
        def total():
            return session.execute("SELECT median(i) FROM range(100001) t(i)").item()
        def elsewhere(method):
            with multiprocessing.get_context(method).Pool(1) as pool:
                try:
                    return pool.apply(total)
                except segfuse.UnsupportedError as error:
                    return "spawn" in str(error)
        if __name__ == "__main__":
            print(elsewhere("fork"), total(), elsewhere("fork"), elsewhere("spawn"))
    """
    assert python(code) == "50000.0 50000.0 True 50000.0"


def test_a_forked_process_can_drop_a_running_stream(python):
    code = f"""
        import os, segfuse
        stream = segfuse.Session(backend="cpu", memory_limit="64MB").sql({ENDLESS!r}).stream()
        if os.fork() == 0:
            del stream
        else:
            print(os.wait()[1])
    """
    assert python(code) == "0"


def test_nvrtc_is_found_with_no_environment_active_and_compiles(python):
    """The report calls NVRTC ok only once it has compiled a kernel."""
    nvidia = importlib.util.find_spec("nvidia")
    folders = nvidia.submodule_search_locations if nvidia else []
    wheels = [os.path.join(folder, wheel, "lib") for folder in folders for wheel in ("cu13", "cuda_nvrtc")]
    wheels = [it for it in wheels if os.path.isdir(it) and any("libnvrtc" in file for file in os.listdir(it))]
    if not wheels and not os.environ.get("SEGFUSE_REQUIRE_NVRTC"):
        pytest.skip("NVRTC's wheel is not installed")
    unset = dict.fromkeys(["VIRTUAL_ENV", "CONDA_PREFIX", "SEGFUSE_NVRTC", "LD_LIBRARY_PATH"])
    report = python("import runpy; runpy.run_module('segfuse', run_name='__main__')", **unset)
    [line] = [line for line in report.splitlines() if line.startswith("ok      NVRTC")]
    assert any(wheel in line for wheel in wheels)


def test_the_version_is_the_crates(root):
    assert f'\nversion = "{segfuse.__version__}"\n' in (root / "Cargo.toml").read_text()
