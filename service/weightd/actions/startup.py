"""What happens once, before any process serves or trains."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from weightd.config import Config
from weightd.store.database import Database
from weightd.store.migrate import migrate

__all__ = ["Database", "migrate_database", "migrated_database"]


@contextmanager
def migrated_database(config: Config) -> Iterator[Database]:
    """Closed afterwards, so that the process can fork."""
    with closing(Database(config.database_url)) as database:
        migrate(database)
        yield database


def migrate_database(config: Config) -> None:
    with migrated_database(config):
        pass
