"""What runs on Ray's workers. A plan cannot travel, so each worker makes its own from the query and the tables' types."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import ray
from ray.exceptions import UserCodeException

from .. import _native
from .._errors import Error, InvalidError
from .._frame import Frame
from .._result import Result
from .._session import Session
from . import _parcels

_REMEMBERED_PLANS = 16


@dataclass(frozen=True)
class Recipe:
    """All that a query's split depends on."""

    query: str | Callable[..., Frame]
    parameters: tuple[object, ...] | None
    schemas: Mapping[str, pa.Schema]
    datasets: list[str]

    def split(self, session: Session, tables: Mapping[str, pa.Table]) -> _native.Split:
        """Pieces can read only `tables`, and the function that builds the query can read none."""
        for name, schema in self.schemas.items():
            columns = session.from_arrow(pa.Table.from_batches([], schema))
            session.register(name, Frame(_native.Split.stand_in(columns._native)))
        if isinstance(self.query, str):
            frame = session.sql(self.query)
        else:
            frame = self.query(**{name: session.table(name) for name in self.schemas})
            if not isinstance(frame, Frame):
                raise TypeError(f"the function must return a segfuse Frame, not {type(frame).__name__}")
        if self.parameters is not None:
            frame = frame.bind(*self.parameters)
        for name, table in tables.items():
            session.register(name, table)
        return _native.Split(frame._native, self.datasets)


@dataclass(frozen=True)
class Job:
    """One run of a query, under which a worker remembers its split."""

    id: str
    recipe: Recipe = field(compare=False)
    explanation: str = field(compare=False)
    buckets: int = field(compare=False)
    threads: int = field(compare=False)


@dataclass(frozen=True)
class Step:
    """Runs a piece of a job on one block, or on the parcels of one bucket."""

    job: Job
    piece: int
    # For each input, all the parcels of an earlier piece; None for the block or bucket.
    inputs: list[ray.ObjectRef[pa.Table] | None]
    takes_parcels: bool

    def run(self, batch: pa.Table) -> pa.Table:
        try:
            split = _split(self.job)
            piece = split.pieces()[self.piece]
            own = _parcels.unpack(batch) if self.takes_parcels else [batch]
            if piece.table:
                own = [_conformed(block, piece.table[0], self.job) for block in own]
            inputs = [own if whole is None else _parcels.unpack(ray.get(whole)) for whole in self.inputs]
            return run_piece(split, self.piece, inputs, self.job.buckets)
        except Error as error:
            # Ray Data hides an error's class unless told not to, and then blames itself for all but its own class.
            ray.data.DataContext.get_current().raise_original_map_exception = True
            raise type(type(error).__name__, (type(error), UserCodeException), {})(*error.args) from None


class StepActor:
    """A step in a process that keeps its GPU from block to block."""

    def __init__(self, step: Step) -> None:
        self._step = step

    def __call__(self, batch: pa.Table) -> pa.Table:
        return self._step.run(batch)


def run_piece(split: _native.Split, piece: int, inputs: list[list[pa.Table]], buckets: int) -> pa.Table:
    """Gives parcels, or for the last piece, rows of the result."""
    streams = [[table.__arrow_c_stream__() for table in tables] for tables in inputs]
    dealt = {bucket: pa.table(Result(rows)) for bucket, rows in split.run(piece, streams, buckets).items()}
    return _parcels.pack(dealt) if split.pieces()[piece].route else dealt[0]


def as_parcel(block: pa.Table) -> pa.Table:
    return _parcels.pack({0: block})


@functools.cache
def _session(threads: int) -> Session:
    return Session(backend="auto" if ray.get_gpu_ids() else "cpu", threads=threads)


@functools.lru_cache(_REMEMBERED_PLANS)
def _split(job: Job) -> _native.Split:
    split = job.recipe.split(_session(job.threads), {})
    if split.explain() != job.explanation:
        raise InvalidError(
            "a worker planned the query differently from the driver\n"
            "help: both need the same version of segfuse, and a function must build the same query each time"
        )
    return split


def _conformed(block: pa.Table, name: str, job: Job) -> pa.Table:
    """Ray infers each block's types anew, so that a column of NULLs has none, and pandas' integers may be floats."""
    schema, session = job.recipe.schemas[name], _session(job.threads)
    for position, found in enumerate(block.schema):
        expected = schema.field(found.name).type
        if found.type != expected:
            try:
                block = block.set_column(position, found.name, _cast_exactly(session, block[position], expected))
            except (pa.ArrowException, ValueError) as error:
                raise InvalidError(
                    f"column `{found.name}` of `{name}` has type {expected}, but in one block {found.type}: {error}\n"
                    "help: give all blocks of the Dataset one schema"
                ) from None
    return block


def _cast_exactly(session: Session, values: pa.ChunkedArray, to: pa.DataType) -> pa.ChunkedArray:
    """Even Arrow's safe cast rounds floats, and drops a time of day or a struct's fields."""
    cast = values.cast(to)
    try:
        back = cast.cast(values.type)
    except pa.ArrowNotImplementedError:
        # As to the type of NULLs alone, or to a dictionary of numbers.
        return cast
    # Unlike Arrow's comparison, this takes NaN for equal to itself.
    changed = session.sql("SELECT count(*) FROM t WHERE a IS DISTINCT FROM b", t=pa.table({"a": values, "b": back}))
    if changed.item():
        raise ValueError("a cast would change its values")
    return cast
