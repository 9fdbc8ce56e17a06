"""A call's options and its data, checked together."""

from collections.abc import Container, Mapping
from functools import cache
from typing import Any

from marshmallow import Schema

from weightd.core.labels import Label, new_labels, spelling
from weightd.core.network import Network
from weightd.core.settings import DECIDING, KindOptions
from weightd.errors import Invalid, listed, quoted, suggestion
from weightd.formats.json_data import INPUT_KEYS
from weightd.formats.reader import Upload
from weightd.formats.table import Table
from weightd.schema import Json, load, merged


@cache
def _joined(*schemas: type[Schema]) -> tuple[Schema, Json]:
    """One schema of all the options, so that a mistyped name gets the nearest of them."""
    schema = merged(*schemas)()
    return schema, schema.load({})


def load_options(given: Mapping[str, Any], *schemas: type[Schema]) -> Json:
    schema, defaults = _joined(*schemas)
    return load(schema, given, "option", also=INPUT_KEYS) if given else defaults


def asked_for(options: Json, given: Mapping[str, Any]) -> Json:
    """The loaded options that were given, and not filled in."""
    return {name: options[name] for name in given if name in options}


def option_names(*schemas: type[Schema]) -> Container[str]:
    return _joined(*schemas)[0].fields


def required_table(upload: Upload, options: Json) -> Table:
    if (table := upload.table(options)) is None:
        raise Invalid(
            "There is no data: the file or the request is empty. Send a file with rows, or JSON "
            f"with one of {listed(INPUT_KEYS)}."
        )
    return table


@cache
def deciding_options(kind: type[Network]) -> type[Schema]:
    """Those of the kind's options that `evaluate` takes."""
    declared = kind.Options.schema._declared_fields
    return Schema.from_dict({name: it for name, it in declared.items() if name in DECIDING})


def checked_defaults(kind: type[Network], given: Any, labels: list[Label] | None = None) -> Json:
    """What a model keeps of the `defaults` that a user gave. Its `labels` are known, or not."""
    declared = kind.Options.schema._declared_fields
    if isinstance(given, Mapping):
        given = {name: it for name, it in given.items() if it is not None or name not in declared}
    defaults = load(kind.Options.schema(), given, "default", defaults=False)
    for name in defaults:
        if declared[name].metadata.get("x-scope"):
            raise Invalid(f"The option {name!r} gives stored values, so it cannot be a default.")
    if labels is not None:
        _require_labels(defaults.get("thresholds"), labels)
    return defaults


def kind_options(
    network: Network, defaults: Json, asked: Json, warnings: list[str] | None = None
) -> KindOptions:
    """The model's `defaults`, and over them the kind's own among the options that were `asked`.

    `warnings` get one if the network cannot follow the `novelty_rate`.
    """
    if not (defaults or asked):
        return network.Options.defaults()
    _require_labels(asked.get("thresholds"), network.labels)
    names = network.Options.schema._declared_fields
    own = network.Options(**defaults | {name: it for name, it in asked.items() if name in names})
    if (
        warnings is not None
        and own.novelty_rate is not None
        and not len(network.novelty_scale.ordinary)
    ):
        warnings.append(
            "This version has no held-out rows by which `novelty_rate` could move its threshold. "
            "Train it again, on 100 rows or more."
        )
    return own


def _require_labels(thresholds: Json | None, labels: list[Label]) -> None:
    for name in new_labels(thresholds, labels)[:1] if thresholds else ():
        hint = suggestion(str(name), map(spelling, labels))
        raise Invalid(f"`thresholds` names {quoted(name)}, which is no label of the model. {hint}")
