"""A version as the content of an export file, and back."""

from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from weightd.core.arrays import Longs
from weightd.core.common.online import OnlineNetwork
from weightd.core.dataset import Columns, dataset_from, dataset_state
from weightd.core.declarations import require_declared
from weightd.core.jobs import checked_settings
from weightd.core.kinds import KINDS
from weightd.core.labels import Label, Relabel
from weightd.core.network import Network
from weightd.core.online.replay_buffer import Stored, among
from weightd.core.state import State, pack, unpack
from weightd.engine.options import checked_defaults
from weightd.errors import Invalid, WeightdError, quoted
from weightd.formats.export import read_export, write_export
from weightd.formats.matching import match_columns, table_of
from weightd.formats.options import RoleOptions
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json, load

_NETWORK, _LEARNED = "network.", "learned_from"


@dataclass(kw_only=True, eq=False)
class Export:
    network: Network
    #: The number of each row that the network has learned from.
    learned: Longs
    #: The model's `params`, `input`, `gate`, `defaults` and `description`.
    model: Json
    #: The `params` and `input` that the version was trained with.
    recipe: Json
    name: str = ""
    version: int = 1
    updates: int = 0
    #: Uploaded and taught rows, with the labels that they came with.
    rows: list[Stored] = field(default_factory=list)
    test: list[Stored] = field(default_factory=list)
    #: The rows of each source of the pool, and what became of some.
    pool: list[tuple[str, Stored]] = field(default_factory=list)
    pool_marks: list[Json] = field(default_factory=list)
    #: Whether `rows` has the version's whole training set.
    complete: bool = False
    #: Ranges of taught rows that the version leaves out.
    skipped: list[list[int]] = field(default_factory=list)
    relabels: list[Relabel] = field(default_factory=list)
    label_separator: str | None = None
    #: The label of each column, if a `Model` was given its labels as a matrix of 0 and 1.
    indicators: list[Label] | None = None

    @property
    def _parts(self) -> list[Stored]:
        return [*self.rows, *self.test, *(part for _, part in self.pool)]

    @property
    def end(self) -> int:
        """The number of the next row."""
        row_numbers = [self.learned, *(part.row_numbers for part in self._parts)]
        return max(int(own[-1]) + 1 if len(own) else 0 for own in row_numbers)

    def to_bytes(self) -> bytes:
        network = pack(self.network, _NETWORK)
        arrays, listed = network.arrays | {_LEARNED: self.learned}, []
        roles: list[Json] = [{"test": False}] * len(self.rows) + [{"test": True}] * len(self.test)
        roles += [{"pool": source} for source, _ in self.pool]
        for place, part in enumerate(self._parts):
            cells = dataset_state(part.data)
            about = {"taught": part.taught} | roles[place]
            listed.append(about | {"columns": asdict(part.data.columns), "cells": cells.meta})
            named = cells.arrays | {"example": part.row_numbers}
            arrays |= {f"examples.{place}.{key}": array for key, array in named.items()}
        plain = "name", "version", "updates", "recipe", "complete", "skipped", "label_separator"
        manifest = {key: getattr(self, key) for key in plain} | {
            "model": {"kind": self.network.name} | self.model,
            "relabels": [rule._asdict() for rule in self.relabels],
            "indicators": self.indicators,
            "pool_marks": self.pool_marks,
            "network": network.meta,
            "examples": listed,
        }
        return write_export(State(manifest, arrays))

    @classmethod
    def from_bytes(cls, content: bytes, limits: Limits) -> Self:
        """Checks everything now, so that a file that was tampered with cannot fail a later call."""
        file = read_export(content, limits)
        try:
            return cls._checked(file, limits)
        except WeightdError, MemoryError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise Invalid(f"The file's content is damaged: {cause}.") from None

    @classmethod
    def _checked(cls, file: State, limits: Limits) -> Self:
        meta, given, asked = file.meta, file.meta["model"], file.meta["recipe"]
        model = checked_settings(given["kind"], given["params"], given["input"], limits)
        model["defaults"] = checked_defaults(KINDS[given["kind"]], given.get("defaults", {}))
        self = cls(
            model=model | {"gate": given["gate"], "description": str(given.get("description", ""))},
            recipe=checked_settings(given["kind"], asked["params"], asked["input"], limits),
            network=_network(file, limits),
            learned=file.arrays[_LEARNED],
            name=str(meta["name"]),
            version=_count(meta, "version"),
            updates=_count(meta, "updates"),
        )
        for place, listed in enumerate(meta["examples"]):
            part = _rows(file, place, limits)
            if source := listed.get("pool"):
                self.pool.append((str(source), part._replace(taught=False)))
            else:
                (self.test if listed.get("test") else self.rows).append(part)
        each = [part.row_numbers for part in self._parts]
        stored = np.sort(np.concatenate([self.learned[:0], *each]))
        for row_numbers in (self.learned, stored, *each):
            if (
                row_numbers.dtype != np.int64
                or (np.diff(row_numbers, prepend=-1, append=2**53) <= 0).any()
            ):
                raise Invalid("The file's example numbers do not rise.")
        for part in among(self.rows, self.learned):
            if (usable := self.network.trainable(part.data)) is not None and not usable.all():
                raise Invalid("The file's network has learned from rows that have no answer.")
        skipped = np.array(meta.get("skipped", []), np.int64).reshape(-1, 2).clip(0, self.end)
        if (np.diff(skipped.ravel()) < 0).any():
            raise Invalid("The file's skipped examples do not rise.")
        self.skipped = skipped.tolist()
        # Format 1 does not say whether it has all the version's rows.
        all_stored = bool(each) and np.isin(self.learned, stored).all()
        self.complete = bool(meta.get("complete", all_stored))
        self.relabels = [_relabel(rule, self.end) for rule in meta.get("relabels", [])]
        self.pool_marks = [_mark(mark, self.end) for mark in meta.get("pool_marks", [])]
        if separator := meta.get("label_separator"):
            load(RoleOptions(), {"label_separator": separator}, "option")
            self.label_separator = separator
        if indicators := meta.get("indicators"):
            self.indicators = [it if isinstance(it, Label) else str(it) for it in indicators]
        return self


def _count(meta: Json, key: str) -> int:
    if type(count := meta[key]) is not int or not 0 <= count < 2**31:
        raise Invalid(f"The stored field {key!r} cannot hold {quoted(count)}.")
    return count


def _network(file: State, limits: Limits) -> Network:
    kind = KINDS[file.meta["model"]["kind"]]
    network = unpack(kind, State(file.meta["network"], file.arrays), _NETWORK)
    require_declared(network)
    if isinstance(network, OnlineNetwork):
        network.taught.require_answers()
    limits.require("max_weights", network.weight_count, "The number of weights")
    columns = network.features.columns
    row = Table(1, {name: [0] for name in columns.inputs})
    network.results(match_columns(row, columns, {}, limits))
    network.describe(range(min(1, network.unit_count)), 1)
    return network


def _rows(file: State, place: int, limits: Limits) -> Stored:
    listed, prefix = file.meta["examples"][place], f"examples.{place}."
    keys = [key for key in ("numbers", "targets", "example") if prefix + key in file.arrays]
    arrays = {key: file.arrays[prefix + key] for key in keys}
    data = dataset_from(State(listed["cells"], arrays), Columns(**listed["columns"]))
    table = table_of(data)
    if {len(arrays["example"]), *map(len, table.cells.values())} != {len(data)}:
        raise Invalid("The file's examples have columns of different lengths.")
    taught = bool(listed["taught"]) and not listed.get("test")
    return Stored(match_columns(table, data.columns, {}, limits), arrays["example"], taught)


def _mark(listed: Json, end: int) -> Json:
    first, size = (min(max(int(listed[key]), 0), end) for key in ("first_example", "size"))
    key = str(int(listed["key"] or 0) % 2**64)
    if not (mark := str(listed["mark"])).isalpha():
        raise Invalid(f"The file marks rows of its pool as {quoted(mark)}.")
    return {"mark": mark, "first_example": first, "size": min(size, 2**24), "key": key}


def _relabel(listed: Json, end: int) -> Relabel:
    labels, before = dict(listed["labels"]), listed["before"]
    if not all(new is None or isinstance(new, Label) for new in labels.values()):
        raise Invalid("The file gives a label a new name that is no label.")
    return Relabel.of(labels, end if before is None else min(max(int(before), 0), end))
