"""The perceptron's parameters, options and results."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from marshmallow import Schema, ValidationError, fields

from weightd.core.common.classification.schemas import LabelOptions, LabelResult, number_field
from weightd.core.common.online import TaughtResult
from weightd.core.settings import HoldoutParams, setting
from weightd.schema import Json, choice, described, flag, number, whole

#: "balanced", or a weight for each label's spelling.
ClassWeight = str | dict[str, float] | None


def _check_class_weight(value: Any) -> None:
    def fits(weight: Any) -> bool:
        return type(weight) in (int, float) and 1e-6 <= weight <= 1e6

    if value != "balanced" and not (isinstance(value, dict) and all(map(fits, value.values()))):
        raise ValidationError('Give "balanced", or an object of labels and weights (1e-6 to 1e6).')


class Params(HoldoutParams):
    rule: str = setting(
        choice(
            "margin",
            "`margin` also learns from rows that are right by too little; `rosenblatt` learns from "
            "mistakes; `averaged` keeps the mean of those weights; `gradient` descends on `loss`.",
            *("margin", "rosenblatt", "averaged", "gradient"),
        )
    )
    epochs: int | None = setting(
        whole(None, "Passes over the data. By default, until learning levels off.", low=1)
    )
    patience: int | None = setting(
        whole(None, "Stop after this many epochs in which the held-out rows got no better.", low=1)
    )
    cost: float | None = setting(
        number(
            None,
            "For `margin`: the price of a row inside the margin (an SVM's C). Lower it for noisy "
            "labels. By default it is chosen from the data.",
            low=1e-30,
        )
    )
    learning_rate: float | None = setting(
        number(
            None,
            "The step size of every rule but `margin`. By default 1, or for `gradient` chosen from "
            "the rows' lengths.",
            high=1e30,
            above=True,
        )
    )
    loss: str | None = setting(
        choice(
            None,
            "For `gradient`. By default `logistic` for labels and `squared` for targets.",
            *("logistic", "squared"),
        )
    )
    batch_size: int | None = setting(
        whole(None, "For `gradient`: rows in a step, by default 1; 0 for all of them.")
    )
    class_weight: ClassWeight = setting(
        fields.Raw(
            load_default=None,
            validate=_check_class_weight,
            metadata={
                "description": "`balanced`, or an object that gives labels a weight besides 1."
            },
        )
    )
    label_names: bool | None = setting(
        flag(
            None,
            "Learn each label's name as one more text. With an encoder, it is chosen by "
            "cross-validation; without, it is on for few texts that use the names' words.",
        )
    )
    validation: float | None = setting(
        number(
            None,
            "The share of rows held out for metrics, calibration and `novel`; the final weights "
            "learn from them too. By default 0.1, less for large data; small "
            "data is cross-validated.",
            high=0.5,
        )
    )
    shuffle: bool = setting(flag(True, "Visit the rows in a new random order in each epoch."))
    seed: int = setting(whole(0, "The same data and seed give the same weights."))

    def relabelled(self, rename: Callable[[str], str | None]) -> Self:
        if not isinstance(weights := self.class_weight, dict):
            return self
        # Where labels merge, the weight of the one that keeps its name comes last, and counts.
        names = sorted(weights, key=lambda name: rename(name) == name)
        renamed = {new: weights[name] for name in names if (new := rename(name)) is not None}
        return replace(self, class_weight=renamed)


class ResolvedParams(Params):
    """With the values that training chose. Those that its rule does not read stay None."""

    # A chosen cost follows the rows' lengths, which can take it past what a user may give.
    cost: float | None = setting(number(None, "The margin rule's C.", high=math.inf))
    bias_rate: float | None = setting(
        number(None, "The margin rule's step for the bias, beside a weight's.", high=math.inf)
    )

    def to_json(self) -> Json:
        """Users cannot set `bias_rate`, so it is shown only where training chose one."""
        shown = super().to_json()
        if self.bias_rate is None:
            del shown["bias_rate"]
        return shown


class Options(LabelOptions):
    explain: bool = setting(
        flag(False, "Say what each word, phrase and column added to the score.")
    )
    explain_terms: int = setting(whole(10, "How many contributions an explanation lists.", low=1))
    explain_label: str | None = setting(
        fields.String(
            **described("Explain this label's unit instead of the winner.", load_default=None)
        )
    )


class Contribution(Schema):
    feature = fields.String(**described("A word or phrase with its pieces, or a column."))
    contribution = number_field("What it added to the score.")
    column = fields.String(**described("The text column that holds the word or phrase."))
    spans = fields.List(
        fields.List(fields.Integer()),
        **described("Where it stands, as `[start, end]` in code points of the text as sent."),
    )


class Explanation(Schema):
    unit = fields.Integer(**described("The unit whose score is explained."))
    contributions = fields.List(fields.Nested(Contribution), **described("The largest first."))
    rest = number_field("The sum of the contributions that are not listed.")
    bias = number_field("With the contributions and the rest, it adds up to the score.")


class Result(LabelResult, TaughtResult):
    labels = fields.List(fields.Raw(), **described("Multi-label: all that apply, likeliest first."))
    value = number_field("Regression: the answer for the one target.")
    values = fields.Dict(**described("Regression: each target's answer.", allow_none=True))
    unit = fields.Integer(**described("The unit with the largest score.", allow_none=True))
    score = number_field(
        "The winning unit's weighted sum. With one unit, above 0 is the second label."
    )
    explanation = fields.Nested(Explanation, **described("With `explain`."))
