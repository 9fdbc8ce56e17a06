"""A model's thresholds and gate name labels as its active version does, also after `relabel`."""

from collections.abc import Sequence
from typing import Any

from weightd.core.labels import Label, Relabel, spelling, spellings
from weightd.schema import Json
from weightd.store import Connection, Row, relabels, versions


def followed(
    connection: Connection, model: Row, recipe: Json, labels: Sequence[Label] = ()
) -> Json:
    """The model's `defaults` and `gate`, as far as they change with a version of these labels."""
    parts = {"defaults": "thresholds", "gate": "labels"}
    named = {key: part for key, part in parts.items() if (getattr(model, key) or {}).get(part)}
    if not named or model.active_version is None:
        return {}
    old = set(versions.get(connection, model, model.active_version).recipe["relabels"])
    new, known = set(recipe["relabels"]), set(spellings(labels))
    undone, applied = (relabels.read(connection, sorted(ids)) for ids in (old - new, new - old))
    changed = {}
    for key, part in named.items():
        values = getattr(model, key)[part]
        for rule in reversed(undone):
            values = _before(values, rule, known)
        for rule in applied:
            values = _after(values, rule)
        changed[key] = getattr(model, key) | {part: values}
    return changed


def _after(values: dict[str, Any], rule: Relabel) -> dict[str, Any]:
    """Where labels merge, the value of the one that keeps its name counts."""
    renamed = {
        spelling(new): value
        for name, value in values.items()
        if (new := rule.labels.get(name)) is not None
    }
    return renamed | {name: value for name, value in values.items() if name not in rule.labels}


def _before(values: dict[str, Any], rule: Relabel, known: set[str]) -> dict[str, Any]:
    """`known` are the labels of the version that comes back."""
    names = {old: spelling(new) for old, new in rule.labels.items() if new is not None}
    gone = {new for new in names.values() if new not in known or new in names}
    kept = {name: value for name, value in values.items() if name not in gone}
    return kept | {old: values[new] for old, new in names.items() if new in values}
