"""Reading and setting weights."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from weightd.actions.context import Service
from weightd.actions.documents import envelope
from weightd.actions.learning.catch_up import CatchUp
from weightd.actions.retries import Retry, once, optimistically
from weightd.actions.rows.recipes import recipe_of
from weightd.actions.training.runs import get_run
from weightd.actions.versions.creation import NewVersion, create_version
from weightd.actions.versions.listing import get_version
from weightd.actions.versions.rollback import choose
from weightd.core.common.online import OnlineNetwork
from weightd.core.jobs import resolved_params
from weightd.core.kinds import KINDS
from weightd.core.network import WeightTable
from weightd.core.online.taught import TaughtAnswers
from weightd.core.settings import KindParams
from weightd.errors import Conflict, Invalid, TooLarge, quoted
from weightd.formats.table import require_distinct
from weightd.formats.weights import weight_table_of
from weightd.runtime.version_state import VersionState
from weightd.schema import Json
from weightd.store import Row, idempotency, models, versions
from weightd.store.snapshots import Outdated

_DERIVED = re.compile(r"<(rbf|embedding) \d+>")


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
        most_features = max(1, most // max(1, units.stop - units.start))
        if options["format"] == "json" and min(limit or 0, feature_count) > most_features:
            raise TooLarge(
                f"A JSON reply holds at most {most:,} weights (WEIGHTD_MAX_REPLY_NUMBERS). "
                f"Ask for limit={most_features} features or fewer, or for format=npz."
            )
        limit = limit or (most_features if options["format"] == "json" else None)
        features = _window(options["offset"], limit, feature_count)
        size = (units.stop - units.start) * (features.stop - features.start)
        service.config.require(
            "max_weights", size, "Without a lower `limit`, the number of weights"
        )
        document = envelope(name, loaded) | {
            "shape": [unit_count, feature_count],
            "offset": features.start,
            "next_offset": features.stop if features.stop < feature_count else None,
            "features": list(table.features[features]),
            "weights": table.block(units, features),
        }
        if table.labels:
            one_each = len(table.labels) == unit_count
            document["labels"] = table.labels[units] if one_each else list(table.labels)
        if table.bias is not None:
            document["bias"] = table.bias[units].copy()
        return document


def set_weights(
    service: Service, name: str, given: Json, drop: bool, wait: float, retry: Retry | None
) -> Json:
    """Make the user's weights the active version. The reply includes any run that this takes."""
    table = weight_table_of(given)
    service.config.require("max_weights", table.weights.size, "The number of weights")
    service.config.require("max_labels", len(table.labels or ()), "The number of labels")
    work = partial(_set, service, name, table, drop, retry)
    made = once(service, retry, lambda: optimistically(work))
    run = get_run(service, made["run"], wait, must_succeed=True) if made["run"] else None
    warnings = made["warnings"] + (run["warnings"] if run else [])
    reply = {"model": name, **get_version(service, name, made["version"]), "warnings": warnings}
    return reply | {"activation": run} if run else reply


def _set(
    service: Service, name: str, table: WeightTable, drop: bool, retry: Retry | None, inline: bool
) -> Json:
    with service.database.read() as connection:
        before = models.get(connection, name)
        active = (
            versions.get(connection, before, before.active_version)
            if before.active_version
            else None
        )
    warnings: list[str] = []
    if not (new := active and _edited(service, before, active, table, drop)):
        summary = active.summary if active else None
        network = KINDS[before.kind].from_weights(table, *_settings_for(table, before, summary))
        rows = active.recipe if active else recipe_of(before)
        recipe = recipe_of(before) | {
            "uploads": rows["uploads"] or None,
            "relabels": rows["relabels"],
        }
        new = NewVersion("weights", VersionState(network, np.empty(0, np.int64)), recipe)
        if (
            summary
            and summary["input"]["type"] == "text"
            and summary["input"]["weighting"] != "counts"
        ):
            warnings.append(
                "These are not the features and units of the version that was active, so the "
                "weights apply to raw word counts."
            )
    catch_up = CatchUp.of_new(service, before, new, drop)
    if inline:
        catch_up.prepare()
    with service.database.write() as connection:
        model = models.lock_again(connection, before)
        if model.removals != before.removals or recipe_of(model) != recipe_of(before):
            raise Outdated
        version = create_version(connection, model, new)
        # The model's next run trains on the version's rows, with the model's own settings.
        recipe = new.recipe | {"params": model.params, "input": model.input}
        run_id = choose(connection, model, version, recipe, catch_up)
        reply = {"version": version.number, "run": run_id, "warnings": warnings + catch_up.warnings}
        return idempotency.add(connection, retry, reply)


def _edited(
    service: Service, model: Row, active: Row, table: WeightTable, drop: bool
) -> NewVersion | None:
    """Weights for just the active version's features keep its weighting, scaling and rows."""
    with service.cache.reading(model.name, active.number) as loaded:
        own, state = loaded.network.weight_table().features, loaded.state
        if len(own) != len(table.features) or list(own) != list(table.features):
            return None
        if active.tainted or active.stale_from:
            raise Conflict(f"Version {active.number} is being repaired. Read its weights again.")
        if (network := loaded.network.with_weights(table)) is None:
            return None
        edited, seen = VersionState(network, state.examples.copy()), loaded.seen
    if drop and isinstance(network, OnlineNetwork):
        network.taught = TaughtAnswers()
    return NewVersion("weights", edited, active.recipe, seen, active.skipped)


def _window(offset: int, limit: int | None, size: int) -> slice:
    return slice(min(offset, size), size if limit is None else min(offset + limit, size))


def _settings_for(table: WeightTable, model: Row, active: Json | None) -> tuple[KindParams, str]:
    """Parameters and input type. What the user left open stays as the active version has it."""
    if derived := next(filter(_DERIVED.fullmatch, table.features), None):
        raise Invalid(
            f"The feature {quoted(derived)} exists only in a trained version. To edit the active "
            "one's weights, send all its features and units, in their order."
        )
    params = resolved_params(model.kind, model.params)
    input_type = model.input.get("type") or (active["input"]["type"] if active else "numeric")
    if input_type == "numeric":
        require_distinct(table.features)
    if active and active["units"] == len(table.weights):
        left_open = [key for key, value in params.to_json().items() if value is None]
        params = replace(params, **{key: active["params"].get(key) for key in left_open})
    for column in active["columns"]["categories"] if active else ():
        if any(feature.startswith(f"{column}=") for feature in table.features):
            raise Invalid(f"Weights cannot be set for the categories of {quoted(column)}.")
    return params, input_type
