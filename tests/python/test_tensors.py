"""DLPack in and out: with NumPy, and with PyTorch and CuPy where they are installed."""

import gc
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

import segfuse

MEDIANS = "SELECT list_median(xs) AS m FROM t"
RANDOM = np.random.default_rng(8)


@dataclass
class Library:
    """Makes tensors of NumPy's arrays on one device, and reads results back."""

    module: Any
    make: Any
    to_numpy: Any
    device_type: int

    def read(self, tensor: segfuse.Tensor) -> np.ndarray:
        assert tensor.__dlpack_device__() == (self.device_type, 0)
        return self.to_numpy(self.module.from_dlpack(tensor))


def library_named(request: pytest.FixtureRequest, name: str) -> Library:
    if name == "numpy":
        return Library(np, np.array, np.asarray, 1)
    if name != "torch-cpu":
        request.getfixturevalue("gpu")
    if name == "cupy":
        cupy = pytest.importorskip("cupy")
        return Library(cupy, cupy.array, cupy.asnumpy, 2)
    torch, device = pytest.importorskip("torch"), name.removeprefix("torch-")
    make = lambda array: torch.tensor(array, device=device)
    return Library(torch, make, lambda tensor: tensor.cpu().numpy(), 1 if device == "cpu" else 2)


@pytest.fixture(params=["numpy", "torch-cpu", "torch-cuda", "cupy"])
def library(request: pytest.FixtureRequest) -> Library:
    return library_named(request, request.param)


@pytest.fixture
def torch(gpu):
    return pytest.importorskip("torch")


def rows(frame: segfuse.Frame) -> list[tuple]:
    return [tuple(row.values()) for row in frame.to_arrow().to_pylist()]


@pytest.mark.parametrize("shape", [(7, 1), (300, 33), (5, 5000), (1, 20_001)])
def test_a_matrix_is_a_column_of_lists(library, shape):
    matrix = RANDOM.normal(size=shape)
    result = segfuse.sql("SELECT list_median(value) AS m, list_sort(value) AS s FROM t", t=library.make(matrix))
    columns = result.to_tensors()
    np.testing.assert_allclose(library.read(columns["m"]), np.median(matrix, axis=1), rtol=1e-12)
    np.testing.assert_array_equal(library.read(columns["s"]), np.sort(matrix, axis=1))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "int32", "int64", "float32", "float64"])
def test_each_type_comes_back_as_it_went(library, dtype):
    matrix = RANDOM.integers(0, 3, size=(70, 3)).astype(dtype)
    columns = segfuse.sql("FROM t", t={"x": library.make(matrix[:, 0]), "xs": library.make(matrix)}).to_tensors()
    assert list(columns) == ["x", "xs"]
    np.testing.assert_array_equal(library.read(columns["x"]), matrix[:, 0], strict=True)
    np.testing.assert_array_equal(library.read(columns["xs"]), matrix, strict=True)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_values_with_offsets_are_lists(library, dtype):
    values, offsets = library.make(np.array([9.0, 1, 2, 6, 4, 5, 9])), library.make(np.array([1, 4, 4, 6], dtype))
    query = "SELECT list_median(xs) AS m, list_filter(xs, lambda x: x > 1) AS kept FROM t"
    columns = segfuse.sql(query, t={"xs": (values, offsets)}).to_tensors()
    np.testing.assert_array_equal(library.read(columns["m"]), [2, np.nan, 4.5])
    assert library.read(columns["kept"].values).tolist() == [2, 6, 4, 5]
    assert library.read(columns["kept"].offsets).tolist() == [0, 2, 2, 4]
    with pytest.raises(BufferError, match="different lengths"):
        library.module.from_dlpack(columns["kept"])
    assert rows(segfuse.sql("SELECT list_sum(kept) FROM t", t=columns)) == [(8,), (None,), (9,)]


def test_tensors_are_grouped(library):
    keys, values = RANDOM.integers(0, 5, 1000), RANDOM.random(1000)
    table = {"k": library.make(keys), "v": library.make(values)}
    columns = segfuse.sql("SELECT median(v) AS m FROM t GROUP BY k ORDER BY k", t=table).to_tensors()
    np.testing.assert_allclose(library.read(columns["m"]), [np.median(values[keys == key]) for key in range(5)])


def test_views_are_read_as_they_look(library):
    matrix = np.arange(60, dtype=np.float32).reshape(6, 10) ** 2
    for view in [lambda m: m.T, lambda m: m[1:], lambda m: m[::2, 3:8], lambda m: m[:, 4:5], lambda m: m[:0]]:
        got = segfuse.sql("SELECT list_max(xs) AS m FROM t", t={"xs": view(library.make(matrix))}).to_tensors()
        np.testing.assert_array_equal(library.read(got["m"]), view(matrix).max(axis=1))
    assert rows(segfuse.sql("SELECT len(xs) FROM t", t={"xs": library.make(matrix)[:2, :0]})) == [(0,), (0,)]


def test_a_view_that_pytorch_negates_lazily_is_read_as_it_looks():
    torch = pytest.importorskip("torch")
    assert rows(segfuse.sql("FROM t", t=torch.tensor([1 + 2j]).conj().imag)) == [(-2,)]


def test_an_empty_result_is_where_its_table_is(library):
    for query in ["FROM t WHERE false", "FROM t LIMIT 0", "FROM t WHERE value > 5"]:
        column = segfuse.sql(query, t=library.make(np.arange(3))).to_tensors()["value"]
        assert library.read(column).shape == (0,)


def test_a_result_outlives_everything_else(library):
    columns = segfuse.sql("SELECT x * 2 AS y FROM t", t={"x": library.make(np.arange(1000))}).to_tensors()
    result = library.module.from_dlpack(columns.pop("y"))
    gc.collect()
    segfuse.sql("SELECT x * 3 AS y FROM t", t={"x": library.make(np.arange(1000))}).to_tensors()
    assert library.to_numpy(result).tolist() == list(range(0, 2000, 2))


def test_bad_columns_are_refused_by_name(library):
    of = lambda values, dtype="float32": library.make(np.array(values, dtype))
    for column, cause in [
        (of([1, 2, 3]), "column `bad` has 3 rows, and `x` has 2"),
        (of([[[1]], [[2]]]), "column `bad` has 3 dimensions"),
        (of([1, 2], "complex64"), "column `bad` has a type that SQL lacks"),
        ((of([1, 2]), of([0, 1, 2])), "column `bad` needs offsets of int32 or int64"),
        ((of([1, 2]), of([], "int64")), "column `bad` needs offsets of int32 or int64"),
        ((of([1, 2]), of([0, 2, 1], "int64")), "`bad`.*[Oo]ffset"),
        ((of([1, 2]), of([0, 1, 3], "int64")), "`bad`.*[Oo]ffset"),
    ]:
        with pytest.raises(segfuse.InvalidError, match=cause):
            segfuse.sql("FROM t", t={"x": of([1, 2]), "bad": column})


def test_an_array_is_shared_while_a_frame_needs_it():
    matrix = np.zeros((2, 3))
    frame, alive = segfuse.sql(MEDIANS, t={"xs": matrix}), weakref.ref(matrix)
    matrix += 5
    del matrix
    assert rows(frame) == [(5,), (5,)]
    del frame
    assert alive() is None


def test_a_capsule_that_nobody_takes_lets_go():
    array = np.arange(3)
    alive, column = weakref.ref(array), segfuse.sql("FROM t", t=array).to_tensors()["value"]
    capsules = [column.__dlpack__(), column.__dlpack__(max_version=(1, 0))]
    assert not np.from_dlpack(column).flags.writeable
    del array, column
    assert alive() is not None
    del capsules
    assert alive() is None


def test_a_producer_from_before_versions_is_read():
    class Legacy:
        def __dlpack__(self, stream=None):
            return np.arange(4).__dlpack__()

        def __dlpack_device__(self):
            return 1, 0

    assert rows(segfuse.sql("SELECT sum(value) FROM t", t=Legacy())) == [(6,)]


def test_arrays_mix_with_other_columns(session):
    frozen = np.array([[1, 2], [3, 5]], np.float16)
    frozen.flags.writeable = False
    table = {"name": np.array(["a", "b"]), "xs": frozen, "n": [1, None], "m": np.ma.array([1, 2], mask=[1, 0])}
    frame = session.sql("SELECT name, list_median(xs), n, m FROM t", t=table)
    assert rows(frame) == [("a", 1.5, 1, None), ("b", 4, None, 2)]


def test_any_numpy_array_is_a_table():
    records = np.array([(1, [2.5, 3], "a"), (4, [5, 6], "b")], [("k", ">i4"), ("xs", "f8", 2), ("s", "U1")])
    assert rows(segfuse.sql("SELECT k, xs, s FROM t", t=records)) == [(1, [2.5, 3], "a"), (4, [5, 6], "b")]
    unaligned = np.frombuffer(b"\0" + np.arange(2.0).tobytes(), offset=1)
    for array in [np.arange(2, dtype=">f8"), np.arange(2)[::-1], unaligned, np.array(["a"]), np.ma.array([1], mask=1)]:
        assert rows(segfuse.sql("SELECT value FROM t", t=array)) == [(value,) for value in array.tolist()]


def test_what_is_no_column_is_refused_by_name():
    for table, error, cause in [
        ({"bad": (np.arange(2.0), [0, 2])}, TypeError, "offsets of column `bad` are a list"),
        ({"bad": "oak"}, TypeError, "column `bad` is one str"),
        ({"bad": np.float64(1)}, TypeError, "column `bad` is one float64"),
        ({"bad": [1, "oak"]}, segfuse.InvalidError, "cannot read column `bad`"),
        ({7: np.arange(2)}, TypeError, "name is a string, not 7"),
    ]:
        with pytest.raises(error, match=cause):
            segfuse.from_arrow(table)


def test_numpy_takes_a_tensor_as_an_array():
    source = np.arange(3)
    column = segfuse.sql("FROM t", t=source).to_tensors()["value"]
    assert np.shares_memory(np.asarray(column), source) and np.mean(column) == 1
    assert np.array(column).flags.writeable and np.asarray(column, "f4").tolist() == [0, 1, 2]


def test_only_a_floats_null_fits_a_tensor(session):
    columns = session.sql("SELECT [1.5, NULL]::FLOAT[] AS xs, NULL::DOUBLE AS x, [true] AS b").to_tensors()
    [(xs, x, b)] = rows(session.sql("FROM t", t=columns))
    assert xs[0] == 1.5 and np.isnan([xs[1], x]).all() and b == [True]
    for value, cause in [
        ("NULL::INTEGER", "has NULLs"),
        ("NULL::DOUBLE[]", "has NULLs"),
        ("[1, NULL]", "has NULLs"),
        ("'oak'", "is VARCHAR"),
    ]:
        with pytest.raises(segfuse.InvalidError, match=f"column `c` {cause}"):
            session.sql(f"SELECT {value} AS c").to_tensors()


def test_the_device_interface_goes_both_ways(session, backend):
    class OnDevice:
        def __arrow_c_device_array__(self, requested_schema=None):
            return session.sql("SELECT nullif(i, 1) AS n, range(i) AS xs FROM range(3) t(i)").__arrow_c_device_array__()

    frame = segfuse.sql("FROM t", t=OnDevice())
    assert rows(frame) == [(0, []), (None, [0]), (2, [0, 1])]
    assert frame.select("xs").to_tensors()["xs"].__dlpack_device__() == (2 if backend == "gpu" else 1, 0)


@pytest.mark.parametrize("library", ["torch-cuda", "cupy"], indirect=True)
@pytest.mark.parametrize("order", ["", "ORDER BY x"])
def test_writing_to_a_column_on_the_gpu_changes_no_other(library, order):
    x = library.make(np.arange(3))
    columns = segfuse.sql(f"SELECT x AS a, x AS b FROM t {order}", t={"x": x}).to_tensors()
    library.module.from_dlpack(columns["a"])[:] = 7
    assert library.read(columns["a"]).tolist() == [7, 7, 7]
    assert library.read(columns["b"]).tolist() == library.to_numpy(x).tolist() == [0, 1, 2]


def test_columns_must_share_a_device(gpu):
    on_gpu = segfuse.Session(backend="gpu").sql("FROM range(2) t(i)").to_tensors()["i"]
    with pytest.raises(TypeError, match="on the GPU"):
        np.asarray(on_gpu)
    with pytest.raises(segfuse.InvalidError, match="column `b` is not wholly on the device of `a`"):
        segfuse.sql("FROM t", t={"a": on_gpu, "b": np.arange(2)})
    with pytest.raises(segfuse.InvalidError, match="column `b` is not a tensor"):
        segfuse.sql("FROM t", t={"a": on_gpu, "b": ["x", "y"]})


def test_no_column_is_copied_to_or_from_the_host(torch):
    matrix = torch.rand(5000, 4097, device="cuda")
    segfuse.sql(MEDIANS, t={"xs": matrix}).to_tensors()
    profile = segfuse.sql("SELECT sum(list_median(xs)) FROM t", t={"xs": matrix}).collect().profile
    assert profile.bytes_to_device + profile.bytes_to_host < 1000
    medians = torch.from_dlpack(segfuse.sql(MEDIANS, t={"xs": matrix}).to_tensors()["m"])
    assert medians.is_cuda and torch.equal(medians, matrix.median(dim=1).values)


@pytest.mark.parametrize("on_side_stream", [False, True])
def test_a_query_waits_for_the_producers_stream(torch, on_side_stream):
    total = lambda x: rows(segfuse.sql("SELECT sum(value) FROM t", t=x))
    # The first use of a kernel may wait for the whole GPU, and so hide a missing wait.
    x = torch.empty(1000, device="cuda").fill_(2)
    assert total(x) == [(2000,)]
    with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else None):
        torch.cuda._sleep(300_000_000)
        x.fill_(1)
        assert not torch.cuda.current_stream().query()
        assert total(x) == [(1000,)]


def test_a_dropped_result_stays_good_for_pending_kernels(torch):
    x = torch.ones(1 << 20, device="cuda")
    times = lambda factor: torch.from_dlpack(
        segfuse.sql("SELECT value * ? AS y FROM t", t=x).bind(factor).to_tensors()["y"]
    )
    # Allocating, like the first use of a kernel, may wait for the whole GPU.
    copy = times(3.0).clone()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        doubled = times(2.0)
        torch.cuda._sleep(300_000_000)
        copy.copy_(doubled)
        assert not torch.cuda.current_stream().query()
        del doubled
    times(3.0)
    torch.cuda.synchronize()
    assert bool((copy == 2).all())


def test_gpu_memory_goes_back_to_its_owner(torch):
    gc.collect()
    before = torch.cuda.memory_allocated()
    frame = segfuse.sql(MEDIANS, t={"xs": torch.ones(1000, 256, device="cuda")})
    assert torch.cuda.memory_allocated() > before and rows(frame) == [(1,)] * 1000
    del frame
    assert torch.cuda.memory_allocated() == before
