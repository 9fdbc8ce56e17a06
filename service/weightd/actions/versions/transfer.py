"""Exporting a version as one file, and importing such a file as a new model."""

from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from weightd.actions.context import Service
from weightd.actions.documents import model_document
from weightd.actions.retries import Retry, once, optimistically
from weightd.actions.rows.reading import label_separator_of
from weightd.actions.rows.sets import recipe_of
from weightd.actions.versions.creation import NewVersion, create_version
from weightd.actions.versions.gate import Gate
from weightd.actions.versions.rollback import choose
from weightd.core.dataset import Columns, dataset_from, dataset_state
from weightd.core.jobs import checked_settings
from weightd.core.kinds import KINDS
from weightd.core.labels import Label
from weightd.core.online.replay_buffer import Stored
from weightd.core.state import State, unpack
from weightd.errors import Conflict, Invalid, WeightdError
from weightd.formats.export import read_export, write_export
from weightd.formats.matching import match_columns, table_of
from weightd.formats.options import RoleOptions
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.runtime.version_state import VersionState
from weightd.schema import Json, load
from weightd.store import (
    Connection,
    Row,
    examples,
    idempotency,
    models,
    relabels,
    versions,
)
from weightd.store.relabels import Relabel
from weightd.store.snapshots import Outdated

_NETWORK, _LEARNED = "network.", "learned_from"


class _Imported(NamedTuple):
    """`parts` has each part's source beside its rows."""

    model: Json
    version: NewVersion
    parts: list[tuple[str, Stored]]
    relabels: list[Relabel]
    reading: Json


def export_model(service: Service, name: str, number: int | None, with_examples: bool) -> bytes:
    """A version with its updates applied. Its examples are its uploads, taught and test rows."""
    return optimistically(lambda _: _export(service, name, number, with_examples))


def _export(service: Service, name: str, number: int | None, with_examples: bool) -> bytes:
    with service.database.read() as connection:
        model = models.get(connection, name)
    with service.cache.reading(name, number) as loaded:
        head, snapshot = loaded.head, loaded.state.snapshot()
        with service.database.read() as connection:
            version = versions.get(connection, model, head.number)
            if version.tainted or version.stale_from:
                raise Conflict(
                    f"Version {head.number} still holds rows that were undone or forgotten. "
                    "Activate it, or wait for its run, and try again."
                )
            uploads = version.recipe["uploads"] if with_examples else None
            first = examples.first_upload(connection, uploads)
            seen = loaded.seen
            # Rows that the active version is taught from now on are in neither half of the file.
            end = seen if head.number == model.active_version else examples.END
            parts = _examples(connection, model, version.recipe, end) if with_examples else []
            rules = relabels.read(connection, version.recipe["relabels"] if with_examples else [])
            if models.get(connection, name).removals != model.removals:
                raise Outdated
        arrays = {_NETWORK + key: array for key, array in snapshot.state.arrays.items()}
        arrays[_LEARNED], listed_parts = snapshot.examples, []
        for place, (source, part) in enumerate(parts):
            cells = dataset_state(part.data)
            about = {"taught": part.taught, "test": source == examples.TEST}
            listed_parts.append(about | {"columns": asdict(part.data.columns), "cells": cells.meta})
            named = cells.arrays | {"example": part.numbers}
            arrays |= {f"examples.{place}.{key}": array for key, array in named.items()}
        manifest = {
            "name": name,
            "version": head.number,
            "updates": snapshot.updates,
            "model": {key: getattr(model, key) for key in ("kind", "params", "input", "gate")},
            "recipe": {key: version.recipe[key] for key in ("params", "input")},
            "complete": with_examples and version.recipe["uploads"] is not None,
            "skipped": [*version.skipped, [seen, end]] if end > seen else version.skipped,
            "relabels": [rule._asdict() for rule in rules],
            "label_separator": first and label_separator_of(first),
            "network": snapshot.state.meta,
            "examples": listed_parts,
        }
        return write_export(State(manifest, arrays))


def _examples(
    connection: Connection, model: Row, recipe: Json, end: int
) -> list[tuple[str, Stored]]:
    chosen = {
        examples.UPLOADED: examples.read(connection, model.id, recipe["uploads"]),
        examples.TAUGHT: examples.read(connection, model.id, [], [examples.TAUGHT], 0, end),
        examples.TEST: examples.read(connection, model.id, [], [examples.TEST]),
    }
    return [(source, part) for source, parts in chosen.items() for part in parts]


def import_model(service: Service, name: str, content: bytes, retry: Retry | None) -> Json:
    return once(service, retry, lambda: _import(service, name, content, retry))


def _import(service: Service, name: str, content: bytes, retry: Retry | None) -> Json:
    file = read_export(content, service.config)
    try:
        settings, new, parts, rules, reading = _unpacked(file, service.config)
    except (WeightdError, MemoryError):
        raise
    except Exception as error:
        raise Invalid(f"The file's content is damaged: {type(error).__name__}: {error}.") from None
    with service.database.write() as connection:
        model = models.create(connection, name, **settings, next_example=new.seen)
        uploads = []
        for source, part in parts:
            batch_ids = examples.add(connection, model.id, source, [part], reading)
            uploads += batch_ids if source == examples.UPLOADED else []
        rows: Json = {"relabels": [relabels.add(connection, model.id, rule) for rule in rules]}
        rows["uploads"] = None if new.recipe["uploads"] is None else uploads
        version = create_version(connection, model, replace(new, recipe=new.recipe | rows))
        choose(connection, model, version, recipe_of(model) | rows, None)
        return idempotency.add(connection, retry, model_document(models.get(connection, name)))


def _unpacked(file: State, limits: Limits) -> _Imported:
    """Check everything now, so that a file that was tampered with cannot fail a later call."""
    given, asked = file.meta["model"], file.meta["recipe"]
    settings = checked_settings(given["kind"], given["params"], given["input"], limits)
    settings |= {
        "kind": given["kind"],
        "gate": given["gate"] and load(Gate(), given["gate"], "gate setting"),
    }
    recipe = checked_settings(given["kind"], asked["params"], asked["input"], limits)
    network = unpack(KINDS[given["kind"]], State(file.meta["network"], file.arrays), _NETWORK)
    limits.require(
        "max_weights", network.unit_count * network.features.width, "The number of weights"
    )
    columns = network.features.columns
    cells = {name: [0] for name in columns.inputs}
    row = match_columns(Table(1, cells), columns, {}, limits)
    network.results(row)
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
        source = examples.TAUGHT if listed["taught"] else examples.UPLOADED
        source = examples.TEST if listed.get("test") else source
        parts.append((source, Stored(data, arrays["example"], source == examples.TAUGHT)))
    learned = file.arrays[_LEARNED]
    stored = np.sort(np.concatenate([learned[:0], *(part.numbers for _, part in parts)]))
    for numbers in (learned, stored, *(part.numbers for _, part in parts)):
        if numbers.dtype != np.int64 or (np.diff(numbers, prepend=-1, append=2**53) <= 0).any():
            raise Invalid("The file's example numbers do not rise.")
    end = int(max(learned.max(initial=-1), stored.max(initial=-1))) + 1
    skipped = np.array(file.meta.get("skipped", []), np.int64).reshape(-1, 2).clip(0, end)
    if (np.diff(skipped.ravel()) < 0).any():
        raise Invalid("The file's skipped examples do not rise.")
    # Format 1 does not say whether it has all the version's rows.
    complete = file.meta.get("complete", bool(parts) and bool(np.isin(learned, stored).all()))
    recipe["uploads"] = [] if complete else None
    state = VersionState(network, learned)
    new = NewVersion("import", state, recipe, end, skipped.tolist())
    rules = [_relabel(rule, end) for rule in file.meta.get("relabels", [])]
    reading = {}
    if separator := file.meta.get("label_separator"):
        reading["options"] = load(RoleOptions(), {"label_separator": separator}, "option")
    return _Imported(settings, new, parts, rules, reading)


def _relabel(listed: Json, end: int) -> Relabel:
    labels, before = dict(listed["labels"]), listed["before"]
    if not all(new is None or isinstance(new, Label) for new in labels.values()):
        raise Invalid("The file gives a label a new name that is no label.")
    return Relabel(labels, end if before is None else min(max(int(before), 0), end))
