"""A model's gate: what a run's version must achieve to go live."""

from collections.abc import Iterator

from marshmallow import Schema, fields

from weightd.core.common.classification.validation import FEWEST_MEASURED
from weightd.core.comparison import Difference
from weightd.core.labels import Label, new_labels
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.network import Network
from weightd.errors import Invalid, listed, quoted, suggestion
from weightd.schema import Json, described, flag, load


def _bounds(about: str) -> fields.Dict:
    return fields.Dict(fields.String(), fields.Float(), **described(about, load_default=dict))


class Gate(Schema):
    min = _bounds('The least that metrics may be, as in `{"accuracy": 0.9}`.')
    max = _bounds('The most that metrics may be, as in `{"validation_error": 0.1}`.')
    keep_labels = flag(False, "The version must know every label of the active one.")
    no_worse = flag(True, "It must not be clearly worse than the active one on the test set.")


def checked_gate(kind: type[Network], given: Json | None) -> Json | None:
    if given is None:
        return None
    gate = load(Gate(), given, "gate setting")
    for name in (*gate["min"], *gate["max"]):
        if name not in kind.metric_names:
            hint = suggestion(name, kind.metric_names)
            raise Invalid(f"A {kind.name} model has no metric {quoted(name)} to gate on. {hint}")
    return gate


def objections(
    gate: Json | None,
    network: Network,
    active_labels: list[Label],
    test: Difference | Invalid | None,
) -> list[str]:
    """Why the network may not go live. `test` is how it compares with the active version."""
    gate = Gate().load(gate or {})
    found = list(_missed_bounds(gate, network))
    if gate["keep_labels"] and (lost := new_labels(active_labels, network.labels)):
        found.append(f"It has lost the labels {listed(lost)}.")
    if gate["no_worse"] and isinstance(test, Invalid):
        found.append(f"It cannot be compared with the active version. {test}")
    elif gate["no_worse"] and isinstance(test, Difference) and test.clearly_worse:
        low, high = test.interval
        found.append(
            f"It is clearly worse than the active version on the test set: its {test.metric} "
            f"differs by {test.value:+.3g} (from {low:+.3g} to {high:+.3g})."
        )
    return found


def _missed_bounds(gate: Json, network: Network) -> Iterator[str]:
    """A metric that is missing, or that says nothing about new rows, misses its bound."""
    metrics = {k: v for k, v in network.metrics.items() if isinstance(v, int | float)}
    answers = bool(network.labels or network.features.columns.targets)
    few = answers and metrics.get("measured_rows", FEWEST_MEASURED) < FEWEST_MEASURED
    on_training = network.metrics["measured_on"] == "training"
    for side, word, sign in (("min", "below", 1), ("max", "above", -1)):
        for name, bound in gate[side].items():
            if name not in metrics:
                yield f"It has no metric {name!r}. {suggestion(name, metrics)}"
            elif on_training and name in (*ANSWER_METRICS, "label_error"):
                yield f"Its {name} was measured on training rows. Set `validation`, or a test set."
            elif few:
                yield f"Its {name} was measured on fewer than {FEWEST_MEASURED} rows."
            elif not sign * metrics[name] >= sign * bound:
                yield f"Its {name} is {metrics[name]:.4g}, {word} {bound:g}."
