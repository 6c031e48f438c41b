"""Queries over Datasets, as users see them."""

from __future__ import annotations

import copy
import dataclasses
import uuid
from collections.abc import Callable

import pyarrow as pa
import ray
from ray.data import Dataset

from .._arguments import count
from .._errors import InvalidError
from .._frame import Frame
from .._result import Plan
from .._session import Session, from_arrow
from ._driver import Driver
from ._worker import Job, Recipe

# Ray hashes buckets to tasks, so it takes several for each CPU to keep all busy.
_BUCKETS_PER_CPU = 4
_MAX_BUCKETS = 2**16
_SAMPLED_ROWS = 1024


def sql(query: str, /, **tables: object) -> Query:
    """One SQL query over `tables`: Ray Datasets, and beside them any small tables that `segfuse.sql` takes."""
    if not isinstance(query, str):
        raise TypeError("`sql` takes the text of a query; `build` takes a function")
    return Query(query, tables)


def build(function: Callable[..., Frame], /, **tables: object) -> Query:
    """The query that `function` builds, which gets a `Frame` for each of `tables` under the same keyword.

    Each worker calls it too, so Ray must be able to pickle it, and it must build the same query each time. It may ask
    for the frames' schemas, but not for their rows.
    """
    if not callable(function):
        raise TypeError("`build` takes a function from frames to a frame; `sql` takes text")
    return Query(function, tables)


class Query:
    """A query over Ray Datasets that has not run yet. `sql` and `build` make one."""

    __slots__ = ("_datasets", "_recipe", "_tables")

    def __init__(self, query: str | Callable[..., Frame], tables: dict[str, object]) -> None:
        if len({name.lower() for name in tables}) < len(tables):
            raise InvalidError("two tables have one name\nhelp: names match in any case")
        self._datasets = {name: data for name, data in tables.items() if isinstance(data, Dataset)}
        small = {name: data for name, data in tables.items() if name not in self._datasets}
        self._tables = {name: pa.table(from_arrow(data).collect()) for name, data in small.items()}
        schemas = {name: table.schema for name, table in self._tables.items()}
        schemas |= {name: _schema(name, dataset) for name, dataset in self._datasets.items()}
        self._recipe = Recipe(query, None, schemas, list(self._datasets))

    def bind(self, *values: object) -> Query:
        """The query with these constants for its parameters, as `Frame.bind` takes them."""
        bound = copy.copy(self)
        bound._recipe = dataclasses.replace(self._recipe, parameters=values)
        return bound

    def explain(self) -> Plan:
        """The steps into which the query splits, or `UnsupportedError` with the reason why it cannot be split."""
        return Plan(self._recipe.split(Session(), self._tables).explain())

    def run(self, *, buckets: int | None = None, num_cpus: int = 1, num_gpus: float | None = None) -> Dataset:
        """Runs the query. If its last step is on each block or bucket, that one waits until the result is consumed.

        Args:
            buckets: The parts into which a shuffle deals the rows; each must fit in a worker's memory. By default there
                are four for each CPU of the cluster.
            num_cpus: The CPUs, and threads, of each worker.
            num_gpus: The GPUs of each worker: at most one. By default it is one if the cluster has any.
        """
        threads = count("num_cpus", num_cpus, least=1)
        if buckets is not None and count("buckets", buckets, least=1) > _MAX_BUCKETS:
            raise ValueError(f"`buckets` takes at most {_MAX_BUCKETS}, not {buckets}")
        if num_gpus is not None and not 0 <= num_gpus <= 1:
            raise ValueError(f"`num_gpus` takes a share of one GPU, from 0 to 1, not {num_gpus}")
        split = self._recipe.split(Session(), self._tables)
        cluster = ray.cluster_resources() if ray.is_initialized() else {}
        buckets = buckets or _BUCKETS_PER_CPU * max(1, int(cluster.get("CPU", 1)))
        job = Job(uuid.uuid4().hex, self._recipe, split.explain(), buckets, threads)
        return Driver(job, split, self._datasets, min(1, cluster.get("GPU", 0)) if num_gpus is None else num_gpus).run()


def _schema(name: str, dataset: Dataset) -> pa.Schema:
    schema = dataset.schema()
    if schema is not None and isinstance(schema.base_schema, pa.Schema):
        return schema.base_schema
    # Only its values tell the type of a pandas column of objects.
    for sample in dataset.limit(_SAMPLED_ROWS).iter_batches(batch_size=_SAMPLED_ROWS, batch_format="pyarrow"):
        return pa.table(sample).schema
    raise InvalidError(f"the Dataset `{name}` has no rows, and Ray does not know its columns' types")
