"""Turns the pieces of a query into operations of Ray Data."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import ray
from ray.data import Dataset
from ray.data.dataset import MaterializedDataset

from .. import _native
from . import _parcels
from ._worker import Job, Step, StepActor, as_parcel, run_piece


class Driver:
    """Runs pieces one after the other, so that no pool of actors holds a GPU for which an earlier piece waits."""

    def __init__(self, job: Job, split: _native.Split, datasets: dict[str, Dataset], num_gpus: float) -> None:
        self._job, self._split, self._datasets, self._num_gpus = job, split, datasets, num_gpus
        self._pieces = split.pieces()
        # The parcels of each piece that has run, until their last reader has.
        self._wholes: dict[int, pa.Table] = {}
        self._shares: dict[int, Dataset] = {}

    def run(self) -> Dataset:
        for number, piece in enumerate(self._pieces[:-1]):
            if piece.route == "whole":
                self._wholes[number] = self._gathered(number)
            else:
                self._shares[number] = self._dataset(number).materialize()
            read_later = {share for later in self._pieces[number + 1 :] for share in later.shares}
            self._shares = {earlier: parcels for earlier, parcels in self._shares.items() if earlier in read_later}
        return self._dataset(len(self._pieces) - 1)

    def _gathered(self, number: int) -> pa.Table:
        if self._runs_here(number):
            return self._run_here(number)
        return _parcels.joined(list(self._spread(number).iter_batches(batch_size=None, batch_format="pyarrow")))

    def _dataset(self, number: int) -> Dataset:
        return ray.data.from_arrow(self._run_here(number)) if self._runs_here(number) else self._spread(number)

    def _runs_here(self, number: int) -> bool:
        """Also if it is known to have no rows, since Ray would then run nothing, and give a result of no columns."""
        piece = self._pieces[number]
        sources = [self._datasets[piece.table[0]]] if piece.table else [self._shares[share] for share in piece.shares]
        return all(isinstance(source, MaterializedDataset) and source.count() == 0 for source in sources)

    def _run_here(self, number: int) -> pa.Table:
        inputs = [[] if it is None else _parcels.unpack(self._wholes[it]) for it in self._pieces[number].inputs]
        return run_piece(self._split, number, inputs, self._job.buckets)

    def _spread(self, number: int) -> Dataset:
        """The piece on each of its blocks or buckets."""
        piece = self._pieces[number]
        inputs = [None if it is None else ray.put(self._wholes[it]) for it in piece.inputs]
        # With a GPU, Ray wants batches of some number of rows. One parcel is then one block.
        step = Step(self._job, number, inputs, takes_parcels=piece.table is None or self._num_gpus > 0)
        options: dict[str, Any] = {"fn": step.run, "batch_format": "pyarrow", "num_cpus": self._job.threads}
        if self._num_gpus:
            options |= {"fn": StepActor, "fn_constructor_args": [step], "num_gpus": self._num_gpus}

        if piece.table:
            name, columns = piece.table
            # Ray needs a column even to count rows.
            rows = self._datasets[name].select_columns(columns or self._job.recipe.schemas[name].names[:1])
            if not step.takes_parcels:
                return rows.map_batches(batch_size=None, **options)
            return rows.map_batches(as_parcel, batch_size=None, batch_format="pyarrow").map_batches(
                batch_size=1, **options
            )
        first, *others = (self._shares[share] for share in piece.shares if self._shares[share].count())
        if self._pieces[piece.shares[0]].route == "keys":
            # Unlike a batch, a group of Ray's is never cut.
            return first.groupby(_parcels.BUCKET, num_partitions=self._job.buckets).map_groups(**options)
        return (first.union(*others) if others else first).map_batches(batch_size=1, **options)
