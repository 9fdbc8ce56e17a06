"""A trained network with the rows that it learned from, all in memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby, pairwise, starmap
from typing import Self

import numpy as np

from weightd.core.arrays import Longs
from weightd.core.dataset import Dataset
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.network import Epoch, Network, Update
from weightd.core.online.replay_buffer import ReplayBuffer, Stored, joined
from weightd.core.training import teach, train
from weightd.core.validation import cross_validate
from weightd.engine.export import Export
from weightd.engine.reading import answer_columns
from weightd.engine.training_set import assemble, conforming, relabelled
from weightd.limits import Limits
from weightd.schema import Json


class LocalVersion:
    """What the service keeps in its database for one version. `export` holds all of it."""

    def __init__(self, export: Export, limits: Limits) -> None:
        self.export, self.limits = export, limits
        self._end = export.end

    @classmethod
    def of(
        cls, network: Network, settings: Json, limits: Limits, rows: list[Stored], learned: Longs
    ) -> Self:
        model: Json = settings | {"gate": None, "defaults": {}, "description": ""}
        export = Export(network=network, learned=learned, model=model, recipe=settings, rows=rows)
        return cls(replace(export, complete=True), limits)

    @classmethod
    def trained(
        cls,
        kind: str,
        data: Dataset,
        settings: Json,
        defaults: Json,
        limits: Limits,
        warnings: list[str],
        history: list[Json],
    ) -> Self:
        """As a run makes it. Its `warnings` and `history` are added to the given lists."""

        def record(epoch: Epoch) -> None:
            if epoch.metrics:
                history.append({"epoch": len(history) + 1} | epoch.metrics)

        upload = Stored(data, np.arange(len(data)), taught=False)
        rows = assemble([upload], KINDS[kind], limits)
        warnings += rows.warnings
        job = make_job(
            kind, rows.data, **settings, limits=limits, warnings=warnings, defaults=defaults
        )
        network = train(KINDS[kind], job, record)
        cross_validate(network, job)
        network.metrics.pop("per_label", None)
        version = cls.of(network, settings, limits, [upload], rows.examples)
        version.buffer.embeddings = job.embeddings
        return version

    @property
    def network(self) -> Network:
        return self.export.network

    @cached_property
    def buffer(self) -> ReplayBuffer:
        return ReplayBuffer(self.export.learned, lambda start, end: self.rows())

    def rows(self) -> Iterator[Stored]:
        """In the network's columns."""
        columns = answer_columns(self.network.features.columns, self.network.labels)
        parts = relabelled(_in_order_of_arrival(self.export.rows), self.export.relabels)
        return conforming(parts, columns, self.limits, [])

    def learn(self, data: Dataset) -> Update:
        """One lesson."""
        row_numbers = self._end + np.arange(len(data))
        update = teach(self.network, self.buffer, data, self.limits, row_numbers)
        self._end += len(data)
        self.export.rows.append(Stored(data, row_numbers, taught=True))
        self.export.learned = self.buffer.examples
        self.export.updates += 1
        return update

    def to_bytes(self, with_examples: bool) -> bytes:
        if not with_examples:
            bare = replace(
                self.export,
                rows=[],
                test=[],
                pool=[],
                pool_marks=[],
                relabels=[],
                label_separator=None,
            )
            return replace(bare, complete=False).to_bytes()
        # Each part takes several arrays of the file, so lessons are joined.
        alike = groupby(self.export.rows, lambda part: part.taught and part.data.columns)
        rows: list[Stored] = []
        for taught, parts in alike:
            rows += [Stored(*joined(list(parts))[:2], taught=True)] if taught else parts
        return replace(self.export, rows=rows).to_bytes()


def _in_order_of_arrival(parts: list[Stored]) -> list[Stored]:
    """A file has the uploads first and then the lessons, though they may have come in turns."""
    pieces = []
    for part in parts:
        edges = [
            0,
            *(np.flatnonzero(np.diff(part.row_numbers) > 1) + 1).tolist(),
            len(part.row_numbers),
        ]
        for span in starmap(slice, pairwise(edges)):
            pieces.append(Stored(part.data.take(span), part.row_numbers[span], part.taught))
    return sorted(pieces, key=lambda piece: piece.row_numbers[0])
