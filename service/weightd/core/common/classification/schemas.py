"""Options and result fields that kinds share, chiefly those that answer with labels."""

from typing import Any

import orjson
from marshmallow import Schema, ValidationError, fields, validate

from weightd.core.common.novelty import NoveltyResult
from weightd.core.labels import spelling
from weightd.core.settings import KindOptions, setting
from weightd.schema import described, number, whole


def label_field(about: str) -> fields.Raw:
    return fields.Raw(**described(about, allow_none=True))


def number_field(about: str) -> fields.Float:
    return fields.Float(**described(about, allow_none=True))


class Candidate(Schema):
    label = label_field("A label.")
    probability = number_field("Its probability.")


class Thresholds(fields.Dict):
    """Labels and probabilities. A query string has them as JSON."""

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            value = orjson.loads(value) if isinstance(value, str) else value
        except orjson.JSONDecodeError:
            value = None
        if not isinstance(value, dict):
            raise ValidationError('Give labels and probabilities, as in {"abuse": 0.2}.')
        loaded = super()._deserialize(value, *args, **kwargs)  # type: ignore[no-untyped-call]
        return {spelling(label): least for label, least in loaded.items()}


class LabelOptions(KindOptions):
    top_k: int = setting(whole(3, "How many of the likeliest labels `top` lists."))
    min_probability: float | None = setting(
        number(
            None,
            "Give no label that is less likely than this. For multi-label rows it replaces the "
            "fitted threshold.",
            high=1,
        )
    )
    thresholds: dict[str, float] | None = setting(
        Thresholds(
            fields.String(),
            fields.Float(validate=validate.Range(0, 1)),
            **described(
                'For some labels, the probability from which each wins, as in `{"abuse": 0.2}`.',
                load_default=None,
            ),
        )
    )

    def result_size(self, units: int) -> int:
        return min(self.top_k, units + 1)


class LabelResult(NoveltyResult):
    label = label_field("The winning label; null with a `reason`.")
    probability = number_field("How likely the winning label is, calibrated on held-out rows.")
    top = fields.List(fields.Nested(Candidate), **described("The likeliest labels."))
    reason = fields.String(**described("Why there is no answer."))
