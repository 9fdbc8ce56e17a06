"""Reading and setting weights."""

import numpy as np

from weightd.actions.context import Service
from weightd.actions.documents import envelope, summary_of
from weightd.actions.learning.catch_up import activate
from weightd.actions.settings import recipe_of, resolved_params
from weightd.actions.versions.listing import get_version
from weightd.core.kinds import KINDS
from weightd.core.network import WeightTable
from weightd.core.state import pack
from weightd.errors import Invalid, TooLarge, quoted
from weightd.formats.table import unique_names
from weightd.formats.weights import weight_table_of
from weightd.schema import Json
from weightd.store import Row, models, snapshots, versions
from weightd.store.snapshots import Snapshot


def read_weights(service: Service, name: str, options: Json) -> Json:
    """A slice of the weights, with `weights` and `bias` as arrays.

    Unless a limit is given, a JSON reply holds as many features as fit, and says where to go on.
    """
    with service.cache.reading(name, options["version"]) as loaded:
        network = loaded.network
        table = network.weight_table()
        unit_count, feature_count = table.weights.shape
        units = _window(options["unit_offset"], options["unit_limit"], unit_count)
        limit, most = options["limit"], service.config.max_reply_numbers
        fitting = max(1, most // max(1, units.stop - units.start))
        if options["format"] == "json" and min(limit or 0, feature_count) > fitting:
            raise TooLarge(
                f"A JSON reply holds at most {most:,} weights (WEIGHTD_MAX_REPLY_NUMBERS). "
                f"Ask for limit={fitting} features or fewer, or for format=npz."
            )
        limit = limit or (fitting if options["format"] == "json" else None)
        features = _window(options["offset"], limit, feature_count)
        document = envelope(name, loaded) | {
            "shape": [unit_count, feature_count],
            "offset": features.start,
            "next_offset": features.stop if features.stop < feature_count else None,
            "features": list(table.features[features]),
            "weights": table.weights[units, features].copy(),
        }
        if table.labels:
            one_each = len(table.labels) == unit_count
            document["labels"] = table.labels[units] if one_each else list(table.labels)
        if table.bias is not None:
            document["bias"] = table.bias[units].copy()
        return document


def set_weights(service: Service, name: str, given: Json, drop: bool) -> Json:
    """Make the user's weights the active version."""
    with service.database.read() as connection:
        model = models.get(connection, name)
        number = model.active_version
        active = versions.get(connection, model, number).summary if number else None
    table = weight_table_of(given)
    service.config.require("max_weights", table.weights.size, "The number of weights")
    service.config.require("max_labels", len(table.labels or ()), "The number of labels")
    network = KINDS[model.kind].from_weights(table, *_settings_for(table, model, active))
    with service.database.write() as connection:
        model = models.lock(connection, model.id)
        snapshot_id = snapshots.write(
            connection, model.id, Snapshot(pack(network), np.empty(0, np.int64))
        )
        recipe = recipe_of(model.kind, model.params, model.input)
        version = versions.add(
            connection, model, snapshot_id, summary_of(network), recipe, "weights"
        )
    warnings = activate(service, model, version.number, drop)
    return {"model": name, **get_version(service, name, version.number), "warnings": warnings}


def _window(offset: int, limit: int | None, size: int) -> slice:
    return slice(min(offset, size), size if limit is None else min(offset + limit, size))


def _settings_for(table: WeightTable, model: Row, active: Json | None) -> tuple[Json, str]:
    """Parameters and input type. What the user left open stays as the active version has it."""
    params = resolved_params(model.kind, model.params)
    input_type = model.input.get("type") or (active["input"]["type"] if active else "numeric")
    if input_type == "numeric":
        unique_names(table.features)
    if active and active["units"] == len(table.weights):
        params |= {key: active["params"].get(key) for key in params if params[key] is None}
    for column in active["columns"]["categories"] if active else ():
        if any(feature.startswith(f"{column}=") for feature in table.features):
            raise Invalid(f"Weights cannot be set for the categories of {quoted(column)}.")
    return params, input_type
