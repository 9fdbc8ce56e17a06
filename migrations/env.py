"""Runs inside the transaction that `weightd.store.migrate` holds."""

from alembic import context

from weightd.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    version_table=context.config.attributes["version_table"],
    target_metadata=metadata,
    transactional_ddl=True,
)
context.run_migrations()
