"""From the JSON that a user gives to typed settings, and to a job.

A model keeps only what the user chose, so that all else follows the kind's defaults.
"""

from collections.abc import Callable
from typing import Any

from weightd.core.arrays import Flags
from weightd.core.dataset import Dataset
from weightd.core.features.encoder import ENCODERS
from weightd.core.features.settings import InputSettings
from weightd.core.kinds import KINDS
from weightd.core.network import Job, Network
from weightd.core.settings import KindParams
from weightd.errors import Invalid, quoted, suggestion
from weightd.limits import Limits
from weightd.schema import Json


def kind_named(name: str) -> type[Network]:
    if name not in KINDS:
        raise Invalid(f"Unknown kind {quoted(name)}. {suggestion(name, KINDS)}")
    return KINDS[name]


def make_job(
    kind: str,
    data: Dataset,
    params: Json | None = None,
    input: Json | None = None,
    limits: Limits | None = None,
    *,
    taught: Flags | None = None,
    warnings: list[str] | None = None,
    defaults: Json | None = None,
) -> Job[Any]:
    """A job for `train` or `blank`, with its settings checked. Training adds to `warnings`."""
    check_kernel(kind, input or {})
    return Job(
        data,
        resolved_params(kind, params or {}),
        resolved_input(input or {}),
        limits or Limits(),
        [] if warnings is None else warnings,
        taught,
        (defaults or {}).get("thresholds"),
    )


def resolved_params(kind: str, given: Json) -> KindParams:
    """The kind's `Params`. Null returns a parameter to its default."""
    declared = kind_named(kind).Params
    defaults = declared.defaults().to_json()
    return declared.load({k: v for k, v in given.items() if v is not None or k not in defaults})


def resolved_input(given: Json) -> InputSettings:
    """Null switches n-grams off, and returns others to their default. "auto" always does."""
    return InputSettings.load({key: value for key, value in given.items() if value != "auto"})


def resolved_settings(kind: str, recipe: Json) -> Json:
    """A recipe's `params` with their defaults, and its `input`, as a run shows them."""
    return {"params": resolved_params(kind, recipe["params"]).to_json(), "input": recipe["input"]}


def checked_settings(kind: str, params: Json, input: Json, limits: Limits) -> Json:
    """What a model keeps of the `params` and `input` that a user gave."""
    checked = {"params": checked_params(kind, params, limits), "input": checked_input(input)}
    check_kernel(kind, checked["input"])
    return checked


def check_kernel(kind: str, input: Json) -> None:
    if input.get("kernel") == "rbf" and not kind_named(kind).takes_kernel:
        raise Invalid(f"The kind {kind!r} takes no kernel `rbf`. A perceptron does.")


def checked_params(kind: str, given: Json, limits: Limits) -> Json:
    params = resolved_params(kind, given)
    params.check_limits(limits)
    return _chosen(params, given)


def checked_input(given: Json) -> Json:
    # The schema does not ask for the encoder, so that versions still load after it is withdrawn.
    if isinstance(encoder := given.get("encoder"), str) and encoder != "auto":
        ENCODERS.require(encoder)
    return resolved_input(given).to_json()


def relabelled_params(kind: str, given: Json, rename: Callable[[str], str | None]) -> Json:
    """`given` with the labels that it names renamed, or left out where `rename` gives None."""
    return _chosen(resolved_params(kind, given).relabelled(rename), given)


def _chosen(params: KindParams, given: Json) -> Json:
    values = params.to_json()
    return {key: values[key] for key, value in given.items() if value is not None}
