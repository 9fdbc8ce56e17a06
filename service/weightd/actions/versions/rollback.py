"""A user's choice of a version, which brings its training set and settings back."""

from weightd.actions.learning.catch_up import CatchUp
from weightd.actions.training.queueing import queue_run
from weightd.actions.versions.activation import Candidate, offer
from weightd.core.jobs import resolved_settings
from weightd.schema import Json
from weightd.store import Connection, Row, models, runs


def choose(
    connection: Connection, model: Row, version: Row, recipe: Json, catch_up: CatchUp | None
) -> int | None:
    """Activate the version, and give the locked model `recipe`.

    Without a `catch_up`, the version has learned all taught rows. If the one given was too long to
    prepare, a run does both, and its id is returned.
    """
    if catch_up is not None and not catch_up.prepared:
        return queue_run(
            connection,
            model,
            recipe,
            task=runs.ACTIVATE,
            target=version.number,
            with_taught=not catch_up.drop,
            settings=resolved_settings(model.kind, version.recipe),
        )
    if catch_up is not None:
        catch_up.finish(connection, model)
        catch_up.store(connection, model, version)
    models.change(connection, model, **recipe)
    offer(connection, model, version, Candidate())
    return None
