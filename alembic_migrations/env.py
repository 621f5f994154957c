"""Runs the revisions on the connection that tacker-k8s-db-manage has opened."""

from alembic import context

if __name__ == "env_py":  # the name under which alembic loads this file
    context.configure(
        connection=context.config.attributes["connection"],
        version_table=context.config.attributes["version_table"],
    )
    with context.begin_transaction():
        context.run_migrations()
