"""What happens once, before any process serves or trains."""

from contextlib import closing

from service.config import Config
from service.store.database import Database
from service.store.migrate import migrate


def migrate_database(config: Config) -> None:
    with closing(Database(config.database_url)) as database:
        migrate(database)
