"""Checking a model's settings."""

from weightd.core.features.settings import InputSettings
from weightd.core.kinds import KINDS
from weightd.errors import Invalid, quoted, suggestion
from weightd.limits import Limits
from weightd.schema import Json, load


def checked_settings(kind: str, params: Json, input: Json, limits: Limits) -> Json:
    return {"params": checked_params(kind, params, limits), "input": checked_input(input)}


def checked_params(kind: str, given: Json, limits: Limits) -> Json:
    """What the user chose, typed. Null returns a parameter to its default."""
    if kind not in KINDS:
        raise Invalid(f"Unknown kind {quoted(kind)}. {suggestion(kind, KINDS)}")
    schema = KINDS[kind].Params()
    chosen = {key: v for key, v in given.items() if v is not None or key not in schema.fields}
    params = load(schema, chosen, "parameter")
    limits.require("max_epochs", params.get("epochs") or 0, "The parameter 'epochs'")
    return {key: params[key] for key in chosen}


def resolved_params(kind: str, chosen: Json) -> Json:
    return load(KINDS[kind].Params(), chosen, "parameter")


def resolved_settings(kind: str, recipe: Json) -> Json:
    """A recipe's `params` with their defaults, and its `input`."""
    return {"params": resolved_params(kind, recipe["params"]), "input": recipe["input"]}


def checked_input(given: Json) -> Json:
    """Null switches n-grams off, and returns others to their default. "auto" always does."""
    given = {key: value for key, value in given.items() if value != "auto"}
    settings = load(InputSettings(), given, "input setting", defaults=False)
    return {key: v for key, v in settings.items() if v is not None or key.endswith("_ngrams")}
