"""The recurrent network's parameters and results."""

from marshmallow import fields

from weightd.core.common.classification.schemas import LabelResult, number_field
from weightd.core.kinds.rnn.layers import BLOCKS
from weightd.core.settings import HoldoutParams, setting
from weightd.schema import choice, described, flag, number, whole


class Params(HoldoutParams):
    cell: str = setting(
        choice(
            "gated",
            "`gated` (a GRU) learns what to keep; `plain` (Elman's) is faster and forgets sooner.",
            *BLOCKS,
        )
    )
    hidden: int = setting(
        whole(64, "The size of the state, and of a word's embedding.", low=1, high=2048)
    )
    epochs: int | None = setting(
        whole(None, "Passes over the data. By default, more for fewer rows.", low=1)
    )
    learning_rate: float = setting(
        number(
            0.01, "Adam's first step size. It falls evenly to 0 over the run.", high=1, above=True
        )
    )
    batch_size: int = setting(whole(32, "Rows in a step.", low=1))
    clip: float = setting(number(1.0, "A longer gradient is shortened to this length.", above=True))
    dropout: float = setting(
        number(0.75, "The share of the embeddings' numbers hidden in each step.", high=0.95)
    )
    word_dropout: float = setting(
        number(0.02, "The share of words that each step reads as unknown ones.", high=0.95)
    )
    max_tokens: int = setting(
        whole(400, "Words and signs read from the start of a row.", low=1, high=100_000)
    )
    validation: float | None = setting(
        number(
            None,
            "The share of rows held out for metrics, calibration and `novel`, as for `perceptron`.",
            high=0.5,
        )
    )
    shuffle: bool = setting(flag(True, "Visit the rows in a new random order in each epoch."))
    seed: int = setting(whole(0, "The same data and seed give the same weights."))


class ResolvedParams(Params):
    """With the values that were chosen from the data."""

    epochs: int
    validation: float


class Result(LabelResult):
    score = number_field("The winning label's weighted sum of the hidden units' peaks.")
    cut = fields.Boolean(**described("Present if the row went on past `max_tokens`."))
