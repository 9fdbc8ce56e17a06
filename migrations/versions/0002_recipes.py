"""Versions own their rows and settings, journals are compacted, and idempotency keys expire."""

import json
import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_tables()
    _add_columns()
    op.execute(
        "UPDATE batches SET source = CASE training_set "
        "WHEN -1 THEN 'learn' WHEN -2 THEN 'undone' ELSE 'train' END"
    )
    _execute(
        "INSERT INTO idempotency_keys (model, key, fingerprint, reply, created) "
        "SELECT name, key, fingerprint, reply, :now FROM receipts "
        "JOIN models ON models.id = model_id",
        now=time.time(),
    )
    for model in _execute("SELECT * FROM models").all():
        _move_model(model)
    op.drop_table("receipts")
    op.drop_index("ix_batches_model_id")
    op.drop_index("ix_versions_doomed_by")
    for table in ("models", "batches", "runs", "versions"):
        op.drop_column(table, "training_set")
    op.drop_column("runs", "replaces")
    op.drop_column("versions", "doomed_by")
    op.create_index("ix_batches_model_id", "batches", ["model_id", "source", "first_example"])
    op.create_index("ix_updates_batch_id", "updates", ["batch_id"])


def _add_tables() -> None:
    def create(name: str, *parts: Any) -> None:
        op.create_table(
            name, sa.Column("id", Id, primary_key=True), *parts, sqlite_autoincrement=True
        )

    create(
        "relabels",
        sa.Column("model_id", Id, sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False),
        sa.Column("labels", sa.Text(), nullable=False),
        sa.Column("before", sa.BigInteger()),
    )
    op.create_index("ix_relabels_model_id", "relabels", ["model_id"])
    texts = ("model", "key", "fingerprint", "reply")
    create(
        "idempotency_keys",
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.Column("created", sa.Double(), nullable=False),
        sa.UniqueConstraint("model", "key", name="uq_idempotency_keys_key"),
    )
    op.create_index("ix_idempotency_keys_created", "idempotency_keys", ["created"])
    create(
        "erasures",
        sa.Column("rewrite", sa.Boolean(), nullable=False),
        sa.Column("tried", sa.Double(), nullable=False),
    )


def _add_columns() -> None:
    """A column with a default is required."""
    for table, name, kind, default in (
        ("models", "uploads", sa.Text, None),
        ("models", "relabels", sa.Text, "[]"),
        ("models", "removals", sa.BigInteger, "0"),
        ("models", "paused_until", sa.Double, "0"),
        ("batches", "source", sa.Text, "train"),
        ("runs", "task", sa.Text, "train"),
        ("runs", "target", sa.Integer, None),
        ("runs", "recipe", sa.Text, None),
        ("runs", "base", sa.Text, None),
        ("versions", "revision", sa.BigInteger, "0"),
        ("versions", "skipped", sa.Text, "[]"),
        ("versions", "stale_from", sa.BigInteger, None),
        ("versions", "tainted", sa.Text, None),
        ("snapshots", "revision", sa.BigInteger, "0"),
        ("updates", "revision", sa.BigInteger, "0"),
    ):
        op.add_column(
            table, sa.Column(name, kind, nullable=default is None, server_default=default)
        )


def _move_model(model: Any) -> None:
    """A training set was a number that its batches shared. It becomes the list of their ids."""
    own = "WHERE model_id = :model ORDER BY"
    batches = _execute(
        f"SELECT id, training_set, first_example FROM batches {own} 3", model=model.id
    ).all()
    runs = {run.id: run for run in _execute(f"SELECT * FROM runs {own} id", model=model.id)}
    versions = _execute(f"SELECT * FROM versions {own} id", model=model.id).all()

    def uploads(training_set: int, end: float = float("inf")) -> list[int]:
        return [b.id for b in batches if b.training_set == training_set and b.first_example < end]

    recipes = {}
    for version in versions:
        trained = _execute(
            "SELECT examples FROM snapshots WHERE version_id = :id AND updates = 0", id=version.id
        ).scalar_one()
        ranges = json.loads(trained)
        rows: list[int] | None = uploads(version.training_set, ranges[-1][1] if ranges else 0)
        if version.source == "weights":
            rows = uploads(model.training_set) or None
        elif version.source == "import" and not rows and not _is_stored(model, ranges):
            rows = uploads(version.training_set) or None
        recipes[version.number] = json.loads(version.recipe) | {"uploads": rows, "relabels": []}
        _update(
            "versions",
            version.id,
            recipe=json.dumps(recipes[version.number]),
            skipped=json.dumps(_skipped(version, runs.get(version.run_id), batches)),
            tainted="weights" if version.doomed_by else None,
            # Revision 0 has a trainer add the lessons' labels to the summary.
            revision=0 if version.updates else 1,
        )
    active = recipes.get(model.active_version, {"uploads": []})["uploads"]
    current = uploads(model.training_set) or active
    _update("models", model.id, uploads=None if current is None else json.dumps(current))
    doomed = [version.number for version in versions if version.doomed_by]
    earlier: list[int] = []
    for run in runs.values():
        settings = json.loads(run.settings)
        recipe = {key: settings[key] for key in ("params", "input")} | {"relabels": []}
        recipe["uploads"] = uploads(run.training_set, run.end_example)
        is_open = run.state in ("queued", "running")
        base = recipe | {"uploads": earlier or (active if is_open else [])}
        _update("runs", run.id, recipe=json.dumps(recipe), base=json.dumps(base))
        if is_open:
            _move_open_run(run, recipes, doomed)
        earlier = recipe["uploads"]


def _move_open_run(run: Any, recipes: dict[int, Any], doomed: list[int]) -> None:
    if run.replaces and doomed:
        task, target = "repair", doomed[-1]
    elif run.version in recipes and run.activate:
        task, target = "activate", run.version
    else:
        return
    recipe = json.dumps(recipes[target])
    _update("runs", run.id, task=task, target=target, version=None, recipe=recipe, base=recipe)


def _is_stored(model: Any, ranges: list[list[int]]) -> bool:
    first = "SELECT min(first_example) FROM example_blocks WHERE model_id = :model"
    stored = _execute(first, model=model.id).scalar()
    return bool(ranges) and stored is not None and stored <= ranges[0][0]


def _skipped(version: Any, run: Any, batches: list[Any]) -> list[list[int]]:
    """The taught batches that the version has passed over, as under `updates=drop`."""
    if version.source == "import":
        return []
    start = run.end_example if run and run.with_taught else 0
    query = "SELECT batch_id FROM updates WHERE version_id = :id"
    learned = set(_execute(query, id=version.id).scalars())
    ends = [*(batch.first_example for batch in batches[1:]), version.seen]
    skipped: list[list[int]] = []
    for batch, end in zip(batches, ends, strict=False):
        passed = batch.training_set == -1 and batch.id not in learned
        if passed and start <= batch.first_example < version.seen:
            joins = skipped and skipped[-1][1] == batch.first_example
            skipped.append(
                [skipped.pop()[0] if joins else batch.first_example, min(end, version.seen)]
            )
    return skipped


def _update(table: str, row_id: int, **values: Any) -> None:
    assignments = ", ".join(f"{name} = :{name}" for name in values)
    _execute(f"UPDATE {table} SET {assignments} WHERE id = :id", id=row_id, **values)


def _execute(sql: str, **values: Any) -> Any:
    return op.get_bind().execute(sa.text(sql), values)
