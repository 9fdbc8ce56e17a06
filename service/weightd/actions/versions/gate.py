"""A model's gate: what a run's version must achieve to go live."""

from marshmallow import Schema, fields

from weightd.core.labels import Label, label_codes
from weightd.errors import listed, suggestion
from weightd.schema import Json, described, flag


def _bounds(about: str) -> fields.Dict:
    return fields.Dict(fields.String(), fields.Float(), **described(about, load_default=dict))


class Gate(Schema):
    min = _bounds('The least that metrics may be, as in `{"accuracy": 0.9}`.')
    max = _bounds('The most that metrics may be, as in `{"validation_error": 0.1}`.')
    keep_labels = flag(False, "The version must know every label of the active one.")


def objections(gate: Json, summary: Json, active_labels: list[Label]) -> list[str]:
    """Why the version with this summary may not go live. A metric that it lacks is a reason."""
    metrics = {k: v for k, v in summary["metrics"].items() if isinstance(v, int | float)}
    found = []
    for side, word, sign in (("min", "below", 1), ("max", "above", -1)):
        for name, bound in gate[side].items():
            if name not in metrics:
                found.append(f"It has no metric {name!r}. {suggestion(name, metrics)}")
            elif not sign * metrics[name] >= sign * bound:
                found.append(f"Its {name} is {metrics[name]:.4g}, {word} {bound:g}.")
    codes = label_codes(active_labels, summary["labels"])
    lost = [label for label, code in zip(active_labels, codes, strict=True) if code < 0]
    if gate["keep_labels"] and lost:
        found.append(f"It has lost the labels {listed(lost)}.")
    return found
