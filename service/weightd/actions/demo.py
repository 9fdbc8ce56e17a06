"""Models for a first look at the dashboard."""

from contextlib import closing, suppress

import numpy as np

from weightd.actions import demo_data
from weightd.actions.rows.recipes import recipe_of
from weightd.actions.rows.uploads import read_new_set
from weightd.actions.training.queueing import queue_run, store_upload
from weightd.config import Config
from weightd.core.jobs import checked_settings
from weightd.errors import Conflict, TooLarge
from weightd.formats.reader import open_document
from weightd.schema import Json
from weightd.store import Connection, demos, models
from weightd.store.database import Database

# The default rule settles in a few epochs, which leaves little of a curve or a path to look at.
_SLOWLY: Json = {"rule": "gradient", "batch_size": 32, "epochs": 30}
_MAP: Json = {"rows": 10, "cols": 14, "lattice": "hexagonal", "sigma_end": 0.8}
_DEMOS = (
    ("demo-messages", "perceptron", _SLOWLY, demo_data.messages),
    ("demo-weather", "som", _MAP, demo_data.weather),
    ("demo-machines", "art", {"vigilance": 0.7}, demo_data.machines),
)


def add_demo_models(config: Config) -> None:
    """Queue each demo's run, once in a database's life, unless its name is taken.

    One transaction makes a demo whole or not at all, and only ever writes to the model it created.
    """
    with closing(Database(config.database_url)) as database:
        for name, kind, params, make_rows in _DEMOS:
            with suppress(Conflict, TooLarge), database.write() as connection:
                demos.claim(connection, name)
                settings = checked_settings(kind, params, {}, config) | {"kind": kind}
                _add(connection, name, settings, make_rows(np.random.default_rng(0)), config)


def _add(
    connection: Connection, name: str, settings: Json, rows: list[Json], config: Config
) -> None:
    model = models.create(connection, name, **settings)
    table = open_document({"rows": rows}, config).table({})
    assert table is not None
    batch = read_new_set(table, {}, model, None, config)
    recipe = recipe_of(model) | {"uploads": [store_upload(connection, model, batch)]}
    data = {"rows": len(rows), **batch.reading["report"]}
    queue_run(connection, models.lock(connection, model.id), recipe, data=data)
