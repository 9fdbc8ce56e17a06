"""What every use case works with."""

from service.actions.cache import NetworkCache
from service.config import Config
from service.store.database import Database


class Service:
    """One for each process."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.database = Database(config.database_url)
        self.cache = NetworkCache(self.database, config.cache_mb * 2**20)
