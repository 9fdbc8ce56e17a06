"""Recipes, and the stored rows that count under one.

A recipe is what a version is trained from: `params`, `input`, the ids of its `uploads`, and the ids
of the `relabels` that apply to its rows. `uploads` is None if the version's rows are not stored.
"""

from collections.abc import Iterator, Sequence

from weightd.core.online.replay_buffer import Stored
from weightd.engine.training_set import relabelled
from weightd.schema import Json
from weightd.store import Connection, Row, examples, relabels

RECIPE_KEYS = ("params", "input", "uploads", "relabels")


def recipe_of(model: Row) -> Json:
    """That of the model's next run."""
    return {key: getattr(model, key) for key in RECIPE_KEYS}


def stored_rows(
    connection: Connection,
    model_id: int,
    recipe: Json,
    sources: Sequence[str] = (examples.TAUGHT,),
    start: int = 0,
    end: int = examples.END,
) -> Iterator[Stored]:
    """The recipe's uploads and the rows of `sources`, relabelled, in order of arrival."""
    parts = examples.read(connection, model_id, recipe["uploads"], sources, start, end)
    return relabelled(parts, relabels.read(connection, recipe["relabels"]))
