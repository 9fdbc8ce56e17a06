"""What every use case works with."""

import threading

from weightd.config import Config
from weightd.core.features.encoder import ENCODERS
from weightd.runtime.cache import VersionCache
from weightd.runtime.commit_queue import CommitQueues
from weightd.runtime.counters import SharedCounts
from weightd.runtime.recent import Recent
from weightd.runtime.traffic import TrafficBuffer
from weightd.store.database import Database


class Service:
    """One for each process."""

    def __init__(self, config: Config) -> None:
        self.config = config
        ENCODERS.configure(config.encoders)
        self.database = Database(config.database_url, config.transaction_seconds)
        self.cache = VersionCache(self.database, config.cache_mb * 2**20)
        self.waiters = threading.Semaphore(config.threads * 3 // 4)
        self.answer_counts = SharedCounts(rows=65_536, width=3)
        self.commit_queues = CommitQueues()
        self.traffic = TrafficBuffer()
        self.pool_views = Recent(most=4)
