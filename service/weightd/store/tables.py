"""The schema. A change here needs a migration; a test compares the two."""

from typing import Any

import orjson
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

metadata = MetaData()

# SQLite numbers rows by itself only in a column whose type is spelled INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")


class JsonText(TypeDecorator[Any]):
    """JSON kept as text, because Postgres's own JSON types cannot hold every string."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else to_json(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else orjson.loads(value)


def to_json(value: Any) -> bytes:
    """NaN and infinities become null."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _owner(table: str, name: str, **options: Any) -> Column[Any]:
    options = {"nullable": False, "index": not options.get("primary_key")} | options
    return Column(name, Id, ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


def _numbered(name: str, *parts: Any) -> Table:
    """A table whose ids are never reused."""
    return Table(
        name, metadata, Column("id", Id, primary_key=True), *parts, sqlite_autoincrement=True
    )


# Times are seconds since 1970, UTC.
models = _numbered(
    "models",
    Column("name", Text, nullable=False, unique=True),
    Column("description", JsonText, nullable=False, server_default='""'),
    _required("kind", Text),
    _required("params", JsonText),
    _required("input", JsonText),
    Column("gate", JsonText),
    Column("defaults", JsonText, nullable=False, server_default="{}"),
    Column("capture", JsonText),
    Column("active_version", Integer),
    _required("revision", BigInteger),
    _required("last_version", Integer),
    # Runs up to this one were overtaken by a later choice, and do not become active.
    _required("overtaken_run", BigInteger),
    # With `params` and `input`, the recipe of the next run. Null if the rows are not stored.
    Column("uploads", JsonText),
    _required("relabels", JsonText),
    _required("next_example", BigInteger),
    # Rises whenever rows are undone, erased or deleted, which voids work that has read them.
    _required("removals", BigInteger),
    # Until then, lessons wait for work that would otherwise never catch up with them.
    _required("paused_until", Double),
    _required("created", Double),
    _required("changed", Double),
)

# The rows of one call. Examples are numbered through the whole model, in order of arrival.
batches = _numbered(
    "batches",
    _owner("models", "model_id", index=False),
    _required("source", Text),
    _required("first_example", BigInteger),
    _required("roles", JsonText),
    _required("reading", JsonText),
    _required("created", Double),
    Index("ix_batches_model_id", "model_id", "source", "first_example"),
)

# Consecutively numbered rows of one batch. A row for each example would be many times slower.
example_blocks = _numbered(
    "example_blocks",
    _owner("batches", "batch_id"),
    _required("model_id", BigInteger),
    _required("first_example", BigInteger),
    _required("size", Integer),
    _required("payload", LargeBinary),
    UniqueConstraint("model_id", "first_example", name="uq_example_blocks_place"),
)

# The vectors of a block's texts under one encoder. Erasing a row replaces its block, and so them.
embeddings = Table(
    "embeddings",
    metadata,
    _owner("example_blocks", "block_id", primary_key=True),
    Column("encoder", Text, primary_key=True),
    _required("payload", LargeBinary),
)

# New names for the labels of the examples below `before`, or of all while that is null. Rows keep
# the labels that they came with, so that a rollback can take a relabelling back.
relabels = _numbered(
    "relabels",
    _owner("models", "model_id"),
    _required("labels", JsonText),
    Column("before", BigInteger),
)

runs = _numbered(
    "runs",
    _owner("models", "model_id"),
    Column("state", Text, nullable=False, index=True),
    _required("settings", JsonText),
    _required("activate", Boolean),
    _required("with_taught", Boolean),
    # `train`; `activate`, `repair` or `refit` the version `target`; or `analyse`.
    _required("task", Text),
    Column("target", Integer),
    # Its recipe, and the model's before it, which comes back if the run is taken back.
    Column("recipe", JsonText),
    Column("base", JsonText),
    _required("end_example", BigInteger),
    _required("data", JsonText),
    _required("attempt", Integer),
    _required("interruptions", Integer),
    Column("trainer", Text),
    Column("lease_until", Double),
    _required("progress", Double),
    Column("version", Integer),
    Column("metrics", JsonText),
    _required("warnings", JsonText),
    Column("error", Text),
    Column("error_status", Integer),
    _required("created", Double),
    Column("started", Double),
    Column("finished", Double),
)

versions = _numbered(
    "versions",
    _owner("models", "model_id", index=False),
    _required("number", Integer),
    # Names the weights in every process's cache. Random, so a restored backup cannot collide.
    _required("token", Text),
    _required("source", Text),
    Column("run_id", BigInteger),
    # When it last became the active one. Null if it never has.
    Column("activated", Double),
    # The number of its last update. Undoing an earlier one leaves a gap.
    _required("updates", BigInteger),
    # Rises whenever its journal changes.
    _required("revision", BigInteger),
    _required("checkpointed", BigInteger),
    # It has learned the taught examples below this number, but for the ranges in `skipped`.
    _required("seen", BigInteger),
    _required("skipped", JsonText),
    # Its first update with rows that no longer count.
    Column("stale_from", BigInteger),
    # What holds erased rows: its `updates`, or its trained `weights`. Deleted unless repaired.
    Column("tainted", Text),
    _required("summary", JsonText),
    # What it can be trained from again: `params`, `input`, `uploads` and `relabels`.
    _required("recipe", JsonText),
    _required("created", Double),
    UniqueConstraint("model_id", "number", name="uq_versions_number"),
)

# A network's state after so many updates: the version itself at 0, else a checkpoint.
# It has no version while a run is still writing its chunks.
snapshots = _numbered(
    "snapshots",
    _owner("models", "model_id"),
    _owner("versions", "version_id", nullable=True),
    Column("run_id", BigInteger, index=True),
    _required("updates", BigInteger),
    _required("revision", BigInteger),
    _required("examples", JsonText),
    _required("format", Integer),
    _required("meta", JsonText),
    _required("layout", JsonText),
)

chunks = _numbered(
    "chunks",
    _owner("snapshots", "snapshot_id"),
    _required("array", Text),
    _required("start", BigInteger),
    _required("payload", LargeBinary),
)

# The journal: what each taught batch changed in a version. A checkpoint empties the payloads up
# to it.
updates = _numbered(
    "updates",
    _owner("versions", "version_id", index=False),
    _required("number", BigInteger),
    # The version's, when this was written.
    _required("revision", BigInteger),
    Column("batch_id", BigInteger, nullable=False, index=True),
    _required("examples", JsonText),
    _required("payload", LargeBinary),
    UniqueConstraint("version_id", "number", name="uq_updates_number"),
)

# What trainers last worked out about a model's rows. `signature` says from what; all can be redone.
analyses = Table(
    "analyses",
    metadata,
    _owner("models", "model_id", primary_key=True),
    Column("name", Text, primary_key=True),
    _required("run_id", BigInteger),
    _required("token", Text),
    _required("signature", JsonText),
    _required("payload", LargeBinary),
)

# What became of consecutively numbered rows of the pool. `key` is the fingerprint of a drawn row.
pool_marks = _numbered(
    "pool_marks",
    _owner("models", "model_id"),
    _required("mark", Text),
    _required("first_example", BigInteger),
    _required("size", BigInteger),
    Column("key", Text),
    Column("labeller", Text),
    Column("until", Double),
)

# Sums over the rows that a version answered in the `seconds` from `start`. It holds no input.
traffic = Table(
    "traffic",
    metadata,
    _owner("models", "model_id", primary_key=True),
    Column("seconds", Integer, primary_key=True),
    Column("start", BigInteger, primary_key=True, index=True),
    Column("version", Integer, primary_key=True),
    _required("sums", JsonText),
    _required("labels", JsonText),
)

# What a call with an Idempotency-Key was answered. By name, because it outlives a deleted model.
idempotency_keys = _numbered(
    "idempotency_keys",
    _required("model", Text),
    _required("key", Text),
    _required("fingerprint", Text),
    _required("reply", JsonText),
    Column("created", Double, nullable=False, index=True),
    Column("renamed_to", Text),
    UniqueConstraint("model", "key", name="uq_idempotency_keys_key"),
)

# Deletions whose bytes may still be in SQLite's files. `rewrite`: the file must be built anew.
erasures = _numbered("erasures", _required("rewrite", Boolean), _required("tried", Double))

# `point` is the JSON that readers get. The other columns filter and sample it.
history = _numbered(
    "history",
    _owner("models", "model_id"),
    Column("run_id", BigInteger, index=True),
    _required("time", Double),
    # The run and both errors as doubles in hex, which either database joins into one string.
    _required("curves", Text),
    _required("point", Text),
)

# `digest` is the key's hash. `models` lists the names that it is limited to, if any.
keys = _numbered(
    "keys",
    _required("name", Text),
    _required("start", Text),
    Column("digest", Text, nullable=False, unique=True),
    _required("scope", Text),
    Column("models", JsonText),
    _required("created", Double),
    Column("revoked", Double),
)

# Outlives the models that it names, so that a deleted demo model stays deleted.
demos = Table("demos", metadata, Column("name", Text, primary_key=True))

# When each trainer last showed that it is alive, on the database's clock.
heartbeats = Table(
    "heartbeats", metadata, Column("trainer", Text, primary_key=True), _required("time", Double)
)
