"""The daemon runs these migrations at start-up, inside a transaction that it has opened."""

from alembic import context

from monitor.state.tables import VERSION_TABLE, metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
)
context.run_migrations()
