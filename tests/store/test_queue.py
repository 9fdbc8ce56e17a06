from contextlib import closing

from weightd.actions.training.ending import rows_removed
from weightd.store import models, runs
from weightd.store.database import Database
from weightd.store.migrate import migrate


def test_no_run_is_claimed_while_its_examples_are_being_erased(postgres):
    """It would still see them. SQLite has one writer at a time, so only Postgres could."""
    with closing(Database(postgres.new_database())) as database:
        migrate(database)
        with database.write() as connection:
            model = models.create(connection, "model", kind="som", params={}, input={})
            flags = dict.fromkeys(("activate", "with_taught"), False)
            place = {"model_id": model.id, "end_example": 10}
            run_id = runs.create(connection, settings={}, data={}, **flags, **place)
        with database.write() as erasing:
            rows_removed(erasing, model, 5)
            with database.write() as connection:
                assert runs.claim(connection, "trainer", 15, spare=False) is None
        with database.write() as connection:
            assert runs.claim(connection, "trainer", 15, spare=False).id == run_id
