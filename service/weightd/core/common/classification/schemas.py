"""Options and result fields that kinds share, chiefly those that answer with labels."""

from marshmallow import Schema, fields

from weightd.core.settings import KindOptions, setting
from weightd.schema import described, number, whole


def label_field(about: str) -> fields.Raw:
    return fields.Raw(**described(about, allow_none=True))


def number_field(about: str) -> fields.Float:
    return fields.Float(**described(about, allow_none=True))


class Candidate(Schema):
    label = label_field("A label.")
    probability = number_field("Its probability.")


class TopOption(KindOptions):
    top_k: int = setting(whole(3, "How many of the likeliest labels `top` lists."))

    def result_size(self, units: int) -> int:
        return min(self.top_k, units + 1)


class LabelOptions(TopOption):
    min_probability: float | None = setting(
        number(
            None,
            "Give no label that is less likely than this. For multi-label rows it replaces the "
            "fitted threshold.",
            high=1,
        )
    )


class LabelResult(Schema):
    label = label_field("The winning label; null with a `reason`.")
    probability = number_field("How likely the winning label is, calibrated on held-out rows.")
    top = fields.List(fields.Nested(Candidate), **described("The likeliest labels."))
    novel = fields.Boolean(**described("Whether the row is unlike those that trained the model."))
    reason = fields.String(**described("Why there is no answer."))
