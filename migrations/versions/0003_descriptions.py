"""Models can be described and renamed, and versions remember when they last became active."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "models", sa.Column("description", sa.Text(), nullable=False, server_default='""')
    )
    op.add_column("idempotency_keys", sa.Column("renamed_to", sa.Text()))
    op.add_column("versions", sa.Column("activated", sa.Double()))
    # Only the active version is known to have been active, at the earliest since it was made.
    op.execute(
        "UPDATE versions SET activated = created "
        "WHERE number = (SELECT active_version FROM models WHERE models.id = model_id)"
    )
