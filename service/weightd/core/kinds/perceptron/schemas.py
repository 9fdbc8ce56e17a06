"""The perceptron's parameters, options and results."""

from typing import Any

from marshmallow import Schema, ValidationError, fields

from weightd.core.common.classification.schemas import LabelOptions, LabelResult, number_field
from weightd.core.online.network import TaughtResult
from weightd.schema import choice, described, flag, number, whole


def _check_class_weight(value: Any) -> None:
    def fits(weight: Any) -> bool:
        return type(weight) in (int, float) and 1e-6 <= weight <= 1e6

    if value != "balanced" and not (isinstance(value, dict) and all(map(fits, value.values()))):
        raise ValidationError('Give "balanced", or an object of labels and weights (1e-6 to 1e6).')


class Params(Schema):
    rule = choice(
        "margin",
        "`margin` also learns from rows that are right by too little; `rosenblatt` learns from "
        "mistakes; `averaged` keeps the mean of those weights; `gradient` descends on `loss`.",
        *("margin", "rosenblatt", "averaged", "gradient"),
    )
    epochs = whole(None, "Passes over the data. By default, until learning levels off.", low=1)
    patience = whole(
        None, "Stop after this many epochs in which the held-out rows got no better.", low=1
    )
    cost = number(
        None,
        "For `margin`: the price of a row inside the margin (an SVM's C). Lower it for noisy "
        "labels. By default it is chosen from the data.",
        low=1e-30,
    )
    learning_rate = number(
        None,
        "The step size of every rule but `margin`. By default 1, or for `gradient` chosen from "
        "the rows' lengths.",
        high=1e30,
        above=True,
    )
    loss = choice(
        None,
        "For `gradient`. By default `logistic` for labels and `squared` for targets.",
        *("logistic", "squared"),
    )
    batch_size = whole(None, "For `gradient`: rows in a step, by default 1; 0 for all of them.")
    class_weight = fields.Raw(
        load_default=None,
        validate=_check_class_weight,
        metadata={"description": "`balanced`, or an object that gives labels a weight besides 1."},
    )
    validation = number(
        None,
        "The share of rows held out for metrics, calibration and `novel`; the final weights learn "
        "from them too. By default 0.1, less for large data; small data is cross-validated.",
        high=0.5,
    )
    shuffle = flag(True, "Visit the rows in a new random order in each epoch.")
    seed = whole(0, "The same data and seed give the same weights.")


class Options(LabelOptions):
    explain = flag(False, "Say what each word, phrase and column added to the score.")
    explain_terms = whole(10, "How many contributions an explanation lists.", low=1)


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
