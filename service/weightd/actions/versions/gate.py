"""A model's gate: what a run's version must achieve to go live."""

from collections.abc import Iterator

from marshmallow import Schema, fields, validate

from weightd.core.common.classification.validation import FEWEST_MEASURED
from weightd.core.comparison import Difference
from weightd.core.labels import Label, new_labels, spelling
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.network import Network
from weightd.errors import Invalid, listed, quoted, suggestion
from weightd.schema import Json, described, flag, load


def _bounds(about: str) -> fields.Dict:
    return fields.Dict(fields.String(), fields.Float(), **described(about, load_default=dict))


class Gate(Schema):
    min = _bounds('The least that metrics may be, as in `{"accuracy": 0.9}`.')
    max = _bounds('The most that metrics may be, as in `{"validation_error": 0.1}`.')
    labels = fields.Dict(
        fields.String(),
        fields.Dict(
            fields.String(validate=validate.OneOf(["precision", "recall", "f1"])),
            fields.Float(validate=validate.Range(0, 1)),
        ),
        **described('The least figures of some labels, as in `{"abuse": {"recall": 0.8}}`.'),
    )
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
    if gate.get("labels"):
        if not kind.gives("label"):
            raise Invalid(f"A {kind.name} model has no labels to gate on.")
        gate["labels"] = {spelling(label): bounds for label, bounds in gate["labels"].items()}
    return gate


def objections(
    gate: Json | None,
    network: Network,
    active_labels: list[Label],
    test: Difference | Invalid | None,
    per_label: list[Json],
) -> list[str]:
    """Why the network may not go live. `test` is how it compares with the active version."""
    gate = Gate().load(gate or {})
    found = [*_missed_bounds(gate, network), *_missed_by_label(gate, network, per_label)]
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


def _missed_by_label(gate: Json, network: Network, per_label: list[Json]) -> Iterator[str]:
    honest = network.metrics["measured_on"] != "training"
    measured = {spelling(it["label"]): it for it in per_label if honest}
    for label, bounds in gate.get("labels", {}).items():
        if new_labels([label], network.labels):
            hint = suggestion(label, map(spelling, network.labels))
            yield f"It has no label {quoted(label)}. {hint}"
        elif (rows := measured.get(label, {}).get("support", 0)) < FEWEST_MEASURED:
            yield (
                f"The label {quoted(label)} was measured on {rows} unseen rows, fewer than "
                f"{FEWEST_MEASURED}. Raise `validation`, or add a test set."
            )
        else:
            for name, bound in bounds.items():
                if (found := measured[label][name]) < bound:
                    yield f"Its {name} of {quoted(label)} is {found:.4g}, below {bound:g}."
