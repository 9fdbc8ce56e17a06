"""A model's thresholds and gate name labels as its active version does, also after `relabel`.

They follow only renamings, which can be taken back. Those of a merged or retired label stay as they
are, for a rollback.
"""

from collections import Counter
from collections.abc import Sequence

from weightd.core.labels import Label, Relabel, spelling, spellings
from weightd.schema import Json
from weightd.store import Connection, Row, relabels, versions

#: A model's fields, and the part of each whose keys are labels.
BY_LABEL = {"defaults": "thresholds", "gate": "labels"}


def followed(
    connection: Connection, model: Row, recipe: Json, labels: Sequence[Label] = ()
) -> Json:
    """The model's `defaults` and `gate` for a version with this recipe and these labels."""
    settings = {key: getattr(model, key) for key in BY_LABEL}
    named = {key: part for key, part in BY_LABEL.items() if (settings[key] or {}).get(part)}
    for names in renamings(connection, model, recipe, labels) if named else ():
        for key, part in named.items():
            values = settings[key][part]
            moved = {new: values[old] for old, new in names.items() if old in values}
            kept = {name: value for name, value in values.items() if name not in names}
            settings[key] = settings[key] | {part: kept | moved}
    return settings


def renamings(
    connection: Connection, model: Row, recipe: Json, labels: Sequence[Label]
) -> list[dict[str, str]]:
    """The steps from the active version's names to those of the other."""
    if model.active_version is None:
        return []
    active = versions.get(connection, model, model.active_version)
    old, new = set(active.recipe["relabels"]), set(recipe["relabels"])
    undone, applied = (relabels.read(connection, sorted(ids)) for ids in (old - new, new - old))
    back = [{to: name for name, to in _renamed(rule, labels).items()} for rule in reversed(undone)]
    return back + [_renamed(rule, active.summary["labels"]) for rule in applied]


def _renamed(rule: Relabel, before: Sequence[Label]) -> dict[str, str]:
    """The labels that get a name of their own. `before` are those that the rule met."""
    names = {old: spelling(new) for old, new in rule.labels.items() if new is not None}
    claims = Counter([*names.values(), *(set(spellings(before)) - rule.labels.keys())])
    return {old: new for old, new in names.items() if claims[new] == 1}
