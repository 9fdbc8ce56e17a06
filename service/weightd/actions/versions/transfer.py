"""Exporting a version as one file, and importing such a file as a new model."""

from copy import deepcopy
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from weightd.actions.context import Service
from weightd.actions.data import load_options
from weightd.actions.documents import model_document, summary_of
from weightd.actions.settings import checked_settings, recipe_of
from weightd.core.arrays import Longs
from weightd.core.dataset import Columns, dataset_from, dataset_state
from weightd.core.kinds import KINDS
from weightd.core.network import Network
from weightd.core.online.replay_buffer import Stored
from weightd.core.state import State, pack, unpack
from weightd.errors import Invalid, WeightdError
from weightd.formats.export import read_export, write_export
from weightd.formats.matching import match_columns, table_of
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json
from weightd.store import examples, models, snapshots, versions

_NETWORK, _LEARNED = "network.", "learned_from"
_TRAINING_SET = 1


class _Imported(NamedTuple):
    settings: Json
    network: Network
    learned: Longs
    parts: list[Stored]


def export_model(service: Service, name: str, number: int | None, with_examples: bool) -> bytes:
    """A version with its updates applied. Its examples are its set's and the taught ones."""
    with service.cache.reading(name, number) as loaded:
        head, snapshot = loaded.head, loaded.snapshot()
        # Copies, so that `learn` need not wait for the examples and the file.
        arrays = {_NETWORK + key: array.copy() for key, array in snapshot.state.arrays.items()}
        arrays[_LEARNED] = snapshot.examples.copy()
        network = deepcopy(snapshot.state.meta)
    with service.database.read() as connection:
        model = models.get(connection, name)
        recipe = versions.get(connection, model, head.number).recipe
        sets = (head.training_set, examples.TAUGHT) if with_examples else ()
        parts = list(examples.read(connection, head.model_id, sets, 0, model.next_example))
    listed_parts = []
    for place, part in enumerate(parts):
        cells = dataset_state(part.data)
        listed_parts.append(
            {"taught": part.taught, "columns": asdict(part.data.columns), "cells": cells.meta}
        )
        named = cells.arrays | {"example": part.numbers}
        arrays |= {f"examples.{place}.{key}": array for key, array in named.items()}
    settings = {key: getattr(model, key) for key in ("kind", "params", "input", "gate")}
    manifest = {
        "name": name,
        "version": head.number,
        "updates": snapshot.updates,
        "model": settings,
        "recipe": recipe,
    }
    return write_export(State(manifest | {"network": network, "examples": listed_parts}, arrays))


def import_model(service: Service, name: str, content: bytes) -> Json:
    file = read_export(content, service.config)
    try:
        settings, network, learned, parts = _unpacked(file, service.config)
        summary = summary_of(network)
        asked = checked_settings(
            settings["kind"], **file.meta["recipe"], gate=None, limits=service.config
        )
        recipe = recipe_of(asked["kind"], asked["params"], asked["input"])
    except (WeightdError, MemoryError):
        raise
    except Exception as error:
        raise Invalid(f"The file's content is damaged: {type(error).__name__}: {error}.") from None
    end = (
        max(int(numbers.max(initial=-1)) for numbers in (learned, *(p.numbers for p in parts))) + 1
    )
    training_set = _TRAINING_SET if any(not part.taught for part in parts) else 0
    with service.database.write() as connection:
        model = models.create(
            connection, name, **settings, training_set=training_set, next_example=end
        )
        for part in parts:
            examples.add(connection, model.id, training_set, [part], {})
        snapshot_id = snapshots.write(
            connection, model.id, snapshots.Snapshot(pack(network), learned)
        )
        version = versions.add(
            connection, model, snapshot_id, summary, recipe, "import", None, training_set, end
        )
        models.activate(connection, model, version.number)
        return model_document(models.get(connection, name))


def _unpacked(file: State, limits: Limits) -> _Imported:
    """Check everything now, so that a file that was tampered with cannot fail a later call."""
    given = file.meta["model"]
    settings = checked_settings(
        given["kind"], given["params"], given["input"], given["gate"], limits
    )
    network = unpack(KINDS[given["kind"]], State(file.meta["network"], file.arrays), _NETWORK)
    limits.require(
        "max_weights", network.unit_count * network.features.width, "The number of weights"
    )
    columns = network.features.columns
    cells = {name: [0] for name in columns.inputs}
    row = match_columns(Table(1, cells), columns, {}, limits)
    network.predict(row, load_options({}, network.Options))
    network.describe(range(min(1, network.unit_count)), 1)
    parts = []
    for place, listed in enumerate(file.meta["examples"]):
        prefix = f"examples.{place}."
        keys = [key for key in ("numbers", "targets", "example") if prefix + key in file.arrays]
        arrays = {key: file.arrays[prefix + key] for key in keys}
        data = dataset_from(State(listed["cells"], arrays), Columns(**listed["columns"]))
        table = table_of(data)
        if {len(arrays["example"]), *map(len, table.cells.values())} != {len(data)}:
            raise Invalid("The file's examples have columns of different lengths.")
        data = match_columns(table, data.columns, {}, limits)
        parts.append(Stored(data, arrays["example"], bool(listed["taught"])))
    learned = file.arrays[_LEARNED]
    for numbers in (learned, np.concatenate([learned[:0], *(part.numbers for part in parts)])):
        if numbers.dtype != np.int64 or (np.diff(numbers, prepend=-1, append=2**53) <= 0).any():
            raise Invalid("The file's example numbers do not rise.")
    return _Imported(settings, network, learned, parts)
