"""Models get a pool of unlabelled rows, analyses of their rows, and counts of their traffic."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _model(**options: bool) -> sa.Column[int]:
    owner = sa.ForeignKey("models.id", ondelete="CASCADE")
    return sa.Column("model_id", _ID, owner, nullable=False, **options)


def upgrade() -> None:
    op.add_column("models", sa.Column("capture", sa.Text()))
    op.create_table(
        "analyses",
        _model(primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "pool_marks",
        sa.Column("id", _ID, primary_key=True),
        _model(index=True),
        sa.Column("mark", sa.Text(), nullable=False),
        sa.Column("first_example", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.Text()),
        sa.Column("labeller", sa.Text()),
        sa.Column("until", sa.Double()),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "traffic",
        _model(primary_key=True),
        sa.Column("seconds", sa.Integer(), primary_key=True),
        sa.Column("start", sa.BigInteger(), primary_key=True, index=True),
        sa.Column("version", sa.Integer(), primary_key=True),
        sa.Column("sums", sa.Text(), nullable=False),
        sa.Column("labels", sa.Text(), nullable=False),
    )
