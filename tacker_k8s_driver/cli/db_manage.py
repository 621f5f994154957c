"""tacker-k8s-db-manage: runs our migrations on Tacker's database."""

import argparse
import logging
import sys
from collections.abc import Sequence

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.util import CommandError
from oslo_config import cfg
from oslo_db import exception, options
from oslo_db.sqlalchemy import engines

from tacker_k8s_driver.model.problems import DriverError

# Apart from Tacker's alembic_version, so that neither tool sees the other.
VERSION_TABLE = "tacker_k8s_alembic_version"
_TACKERS_TABLES = ("vnf_instantiated_info", "vnf_resources")
_ACTIONS = {
    "upgrade": "widen the columns that are still narrow, and add our tables",
    "current": "show the revision that the database is at",
    "downgrade": "drop our tables, and narrow what upgrade widened, where that is safe",
}


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tacker-k8s-db-manage", description=__doc__)
    parser.add_argument(
        "--config-file", action="append", metavar="PATH", help="tacker.conf"
    )
    actions = parser.add_subparsers(dest="action", required=True)
    for name, text in _ACTIONS.items():
        actions.add_parser(name, help=text)
    return parser.parse_args(arguments)


def _engine(config_files: list[str] | None) -> sa.Engine:
    conf = cfg.ConfigOpts()
    conf.register_opts(options.database_opts, "database")
    conf([], project="tacker", default_config_files=config_files)
    if not conf.database.connection:
        raise DriverError("[database] connection is not set; give --config-file")
    engine: sa.Engine = engines.create_engine(
        conf.database.connection,
        mysql_sql_mode=conf.database.mysql_sql_mode,
        max_retries=0,
    )
    return engine


def _run(action: str, connection: sa.Connection) -> str:
    if missing := [
        t for t in _TACKERS_TABLES if not sa.inspect(connection).has_table(t)
    ]:
        raise DriverError(f"there is no table {missing[0]}; run tacker-db-manage first")
    config = Config(
        attributes={"connection": connection, "version_table": VERSION_TABLE}
    )
    config.set_main_option("script_location", "tacker_k8s_driver.alembic_migrations:")
    if action == "upgrade":
        command.upgrade(config, "head")
    elif action == "downgrade":
        command.downgrade(config, "base")
    state = MigrationContext.configure(
        connection, opts={"version_table": VERSION_TABLE}
    )
    return state.get_current_revision() or "none"


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parse(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tacker_k8s_driver").setLevel(logging.INFO)
    try:
        with _engine(given.config_file).begin() as connection:
            revision = _run(given.action, connection)
    except (
        DriverError,
        cfg.Error,
        CommandError,
        exception.DBError,
        sa.exc.SQLAlchemyError,
        ImportError,  # of the database's driver
    ) as error:
        print(f"tacker-k8s-db-manage: {error}", file=sys.stderr)
        return 1
    print(revision)
    return 0
