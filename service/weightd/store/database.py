"""Connections and transactions, and everything in which SQLite and Postgres differ."""

import select
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import (
    ArgumentError,
    DBAPIError,
    InterfaceError,
    InvalidatePoolError,
    OperationalError,
)
from sqlalchemy.exc import TimeoutError as PoolTimeout

from weightd.errors import DiskFull, Invalid, Unavailable
from weightd.store import Connection

_LOCK_WAIT_SECONDS = 30
_DIRECT_CONNECTIONS = 2
_CHECKPOINT_MILLISECONDS, _CHECKPOINT_TRIES = 50, 10
# SQLite's log starts over at 1,000 pages. A lower limit would make it grow anew each time.
_LOG_BYTES = 17 * 2**20
_IDLE_SECONDS = 2.0
# Without these, a lost Postgres server is noticed only after many minutes.
_POSTGRES_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
# Writers take turns by row locks, which a stricter default of the database would turn into errors.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
_OLDEST_SQLITE = (3, 35)
_BUSY = "The database is busy. Try again."
_DISK_ERRORS = ("disk is full", "no space left", "disk i/o error")
_SETUP_ERRORS = {
    "does not exist": "The database or the role in WEIGHTD_DATABASE_URL does not exist. Create it.",
    "authentication failed": "The database refuses the user or password in WEIGHTD_DATABASE_URL.",
    "statement pooling": "PgBouncer needs pool_mode = transaction or session for weightd.",
}
_JULIAN_1970 = 2440587.5
_CLOCKS: dict[str, sa.ColumnElement[Any]] = {
    "sqlite": (sa.func.julianday("now", type_=sa.Double) - _JULIAN_1970) * 86400.0,
    "postgresql": sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double),
}


def clock(connection: Connection) -> sa.ColumnElement[float]:
    """Now, on the one clock that all machines share."""
    return _CLOCKS[connection.dialect.name]


class Lookup:
    """A query for one row of plain values that runs on every request.

    It is compiled once and goes straight to the driver, at a fifth of the usual cost.
    """

    def __init__(self, query: sa.Select[*tuple[Any, ...]]) -> None:
        self.query = query
        self._compiled: dict[str, tuple[str, dict[str, Any]]] = {}

    def compiled(self, dialect: sa.Dialect) -> tuple[str, dict[str, Any]]:
        """The SQL with named parameters, and the values of those that are constant."""
        if dialect.name not in self._compiled:
            compiled = self.query.compile(dialect=dialect)
            self._compiled[dialect.name] = str(compiled), dict(compiled.params or {})
        return self._compiled[dialect.name]


class Database:
    """Connects on first use. Make one in each process: connections do not survive a fork."""

    def __init__(self, url: str, transaction_seconds: float = 0) -> None:
        address = _address(url)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self._connect_options: dict[str, Any] = (
            {"timeout": _LOCK_WAIT_SECONDS, "check_same_thread": False}
            if self.is_sqlite
            else _POSTGRES_TIMEOUTS | {"client_encoding": "utf8"}
        )
        self._writer = threading.Lock()
        self._begin = _begin_with_timeouts(transaction_seconds)
        if self.is_sqlite:
            _keep_temporary_files_in(Path(str(address.database)).resolve().parent)
        # None stands for a connection that is not open yet.
        self._direct: SimpleQueue[Any] = SimpleQueue()
        for _ in range(_DIRECT_CONNECTIONS):
            self._direct.put(None)
        self.engine = sa.create_engine(
            address,
            # Reads are single statements; `write` begins its transaction itself.
            isolation_level="AUTOCOMMIT",
            pool_size=8,
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
            paramstyle="named" if self.is_sqlite else "pyformat",
            connect_args=self._connect_options,
        )
        sa.event.listen(self.engine, "connect", _tune_sqlite if self.is_sqlite else _tune_postgres)
        if not self.is_sqlite:
            sa.event.listen(self.engine, "checkout", _refuse_closed)

    def __str__(self) -> str:
        """Without the password."""
        return str(self.engine.url.set(query={}))

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (OperationalError, InterfaceError, PoolTimeout) as error:
            raise _unavailable(error) from error
        except DBAPIError as error:
            if error.connection_invalidated:
                raise _unavailable(error) from error
            raise

    def look_up(self, lookup: Lookup, **values: Any) -> Any:
        """The row as a tuple, or None."""
        sql, constants = lookup.compiled(self.engine.dialect)
        direct = self._direct.get()
        try:
            direct = direct or self._connect_directly()
            rows = direct.execute(sql, constants | values).fetchall()
            return rows[0] if rows else None
        except self.engine.dialect.loaded_dbapi.Error:
            if direct:
                direct.close()
            direct = None
        finally:
            self._direct.put(direct)
        # SQLAlchemy classifies the error, and reconnects.
        with self.read() as connection:
            return connection.execute(lookup.query, values).first()

    def _connect_directly(self) -> Any:
        """A connection outside the pool, whose bookkeeping costs more than a query."""
        dialect = self.engine.dialect
        arguments, options = dialect.create_connect_args(self.engine.url)
        direct: Any = dialect.loaded_dbapi.connect(
            *arguments, **{**options, **self._connect_options}
        )
        dialect.set_isolation_level(direct, "AUTOCOMMIT")
        if not self.is_sqlite:
            _prepare_only_if_direct(direct)
        return direct

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, durable once the block ends, and rolled back if the block raises."""
        with self._turn_to_write(), self.read() as connection:
            if self.is_sqlite:
                connection.begin()
                _begin_immediately(connection.connection.driver_connection)
            else:
                connection.exec_driver_sql(self._begin)
            yield connection
            connection.commit()

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        """SQLite has one writer, and those who wait for it must leave the pool to readers."""
        if not self.is_sqlite:
            yield
            return
        if not self._writer.acquire(timeout=_LOCK_WAIT_SECONDS):
            raise Unavailable(_BUSY)
        try:
            yield
        finally:
            self._writer.release()

    def ping(self) -> None:
        with self.read() as connection:
            connection.exec_driver_sql("SELECT 1")

    def prepare(self) -> None:
        """Refuse an unfit database. Make a SQLite file that only its owner reads."""
        if not self.is_sqlite:
            with self.read() as connection:
                encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
            if encoding != "UTF8":
                raise Invalid(
                    f"The database's encoding is {encoding}, and weightd needs UTF8. Make one with "
                    "CREATE DATABASE NAME ENCODING 'UTF8' TEMPLATE template0."
                )
            return
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise Invalid(
                f"This Python has SQLite {sqlite3.sqlite_version}, and weightd needs 3.35 or "
                "later. Use a Python with a newer one, the container image, or Postgres."
            )
        path = Path(str(self.engine.url.database))
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while True:
            try:
                if not path.exists():
                    path.touch(0o600)
                with closing(sqlite3.connect(path)) as file:
                    file.executescript(
                        "PRAGMA page_size=16384; PRAGMA auto_vacuum=INCREMENTAL; "
                        "PRAGMA journal_mode=WAL"
                    )
                return
            except (OSError, sqlite3.Error) as error:
                # The switch does not wait for a process that makes it at the same moment.
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise Invalid(f"Cannot open the database {path}: {error}.") from None
                time.sleep(0.02)

    def rewrite(self) -> None:
        """Build a SQLite file anew.

        Deleted rows are zeroed, but a page that was once split can keep a stale copy of one.
        """
        with self._turn_to_write(), self.read() as connection:
            connection.exec_driver_sql("VACUUM")

    def reclaim(self) -> bool:
        """Free deleted weights' space, and empty SQLite's log. False if a reader prevents it."""
        with self.read() as connection:
            if not self.is_sqlite:
                # Autovacuum comes by once a minute, in which lessons can write hundreds of MB.
                connection.exec_driver_sql("VACUUM (SKIP_LOCKED) updates, chunks")
                return True
            file: Any = connection.connection.driver_connection
            # Only a script steps this pragma to its end. What it cannot free stays free for reuse.
            with suppress(sqlite3.OperationalError):
                file.executescript("PRAGMA incremental_vacuum")
            # Writers wait while a checkpoint waits for readers, so each try is short.
            with _busy_timeout(file, _CHECKPOINT_MILLISECONDS):
                for _ in range(_CHECKPOINT_TRIES):
                    if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                        return True
                    time.sleep(_CHECKPOINT_MILLISECONDS / 1000)
        return False

    def is_idle_with_free_space(self) -> bool:
        """Whether a SQLite file is worth shrinking. While writes go on, they reuse its pages."""
        if not self.is_sqlite:
            return False
        with self.read() as connection:
            pages = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            free: int = connection.exec_driver_sql(pages).scalar_one()
            files = connection.exec_driver_sql("PRAGMA database_list").all()
            log = Path(f"{files[0].file}-wal").stat()
        return free + log.st_size > _LOG_BYTES and log.st_mtime < time.time() - _IDLE_SECONDS

    def close(self) -> None:
        for _ in range(_DIRECT_CONNECTIONS):
            if direct := self._direct.get():
                direct.close()
            self._direct.put(None)
        self.engine.dispose()


def _address(url: str) -> sa.URL:
    try:
        address = sa.make_url(url if "://" in url else f"sqlite:///{url}")
    except ArgumentError, ValueError:
        raise Invalid("WEIGHTD_DATABASE_URL is not a URL.") from None
    if address.get_backend_name() in ("postgres", "postgresql"):
        return address.set(drivername="postgresql+psycopg")
    if address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:"):
        raise Invalid("WEIGHTD_DATABASE_URL must name a SQLite file or a Postgres database.")
    return address


def _keep_temporary_files_in(folder: Path) -> None:
    """For the whole process. VACUUM copies the database, and a temp folder is often smaller."""
    name = str(folder).replace("'", "''")
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(":memory:")) as file:
        file.execute(f"PRAGMA temp_store_directory='{name}'")


def _begin_immediately(file: Any) -> None:
    """Take the write lock now: a transaction that reads first can fail to get it, without waiting.

    Left to itself, SQLite soon sleeps 100 ms between tries, and misses its turns.
    """
    began = time.monotonic()
    with _busy_timeout(file, 0):
        while True:
            try:
                file.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - began
                if "locked" not in str(error) or waited > _LOCK_WAIT_SECONDS:
                    raise _unavailable(error) from error
            time.sleep(min(0.0002 + waited / 100, 0.002))


@contextmanager
def _busy_timeout(file: Any, milliseconds: int) -> Iterator[None]:
    file.execute(f"PRAGMA busy_timeout={milliseconds}")
    try:
        yield
    finally:
        file.execute(f"PRAGMA busy_timeout={1000 * _LOCK_WAIT_SECONDS}")


def _tune_sqlite(connection: Any, record: Any) -> None:
    connection.executescript(
        "PRAGMA foreign_keys=ON; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; "
        # On macOS, a plain fsync leaves the data in the drive's cache.
        "PRAGMA fullfsync=ON; "
        f"PRAGMA journal_size_limit={_LOG_BYTES}; PRAGMA cache_size=-768"
    )


def _tune_postgres(connection: Any, record: Any) -> None:
    import psycopg

    class Cursor(psycopg.Cursor[Any]):
        """As text, each byte of a `payload` column would travel as two."""

        def execute(self, query: Any, *args: Any, **options: Any) -> Any:
            return super().execute(query, *args, **options | {"binary": ".payload" in str(query)})

    connection.cursor_factory = Cursor
    _prepare_only_if_direct(connection)


def _prepare_only_if_direct(connection: Any) -> None:
    """Behind a pooler such as PgBouncer, the next statement may meet another server process.

    A pooler makes up the process id that it announces, and so gives itself away.
    """
    if connection.execute("SELECT pg_backend_pid()").fetchone()[0] != connection.info.backend_pid:
        connection.prepare_threshold = None
    connection.rollback()


def _begin_with_timeouts(seconds: float) -> str:
    """A frozen process must not keep a model locked, and others waiting.

    The limits are the transaction's and not the session's, which a pooler shares between clients.
    """
    if not seconds:
        return _BEGIN
    return (
        f"{_BEGIN}; SET LOCAL idle_in_transaction_session_timeout = {round(1000 * seconds)};"
        f" SET LOCAL lock_timeout = '{_LOCK_WAIT_SECONDS}s'"
    )


def _refuse_closed(connection: Any, record: Any, proxy: Any) -> None:
    """An idle connection is readable only if Postgres has closed it. A ping would cost more."""
    socket = select.poll()
    socket.register(connection.fileno(), select.POLLIN)
    if socket.poll(0):
        raise InvalidatePoolError


def _unavailable(error: Exception) -> Unavailable:
    """The driver's own words can hold host and user names, so they go to the log only."""
    cause = str(getattr(error, "orig", error)).lower()
    if any(words in cause for words in _DISK_ERRORS):
        return DiskFull("The database's disk is full or failing. Free some space and try again.")
    if "locked" in cause or "lock timeout" in cause or isinstance(error, PoolTimeout):
        return Unavailable(_BUSY)
    for words, cure in _SETUP_ERRORS.items():
        if words in cause and "fatal:" in cause:
            return Unavailable(cure)
    return Unavailable("The database is not available. Try again.")
