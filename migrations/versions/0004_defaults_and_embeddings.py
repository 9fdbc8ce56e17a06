"""Models keep default options, and their rows' embeddings."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("models", sa.Column("defaults", sa.Text(), nullable=False, server_default="{}"))
    op.create_table(
        "embeddings",
        sa.Column(
            "block_id",
            _ID,
            sa.ForeignKey("example_blocks.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("encoder", sa.Text(), primary_key=True),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
    )
