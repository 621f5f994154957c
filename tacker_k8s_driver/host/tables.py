"""Our own tables, as ``alembic_migrations`` makes them."""

import sqlalchemy as sa
from tacker.db import api

from tacker_k8s_driver.model.problems import DriverError

_SCHEMA = sa.MetaData()
INVENTORY = sa.Table(
    "tacker_k8s_inventory",
    _SCHEMA,
    sa.Column("vnf_instance_id", sa.String(64), primary_key=True),
    # A digest of the object's group, kind, namespace and name.
    sa.Column("object_key", sa.String(64), primary_key=True),
    # These are as in vnf_resources; see ``host.rows``.
    sa.Column("resource_name", sa.Text),
    sa.Column("resource_type", sa.Text),
    sa.Column("resource_identifier", sa.String(255)),
    sa.Column("resource_status", sa.Text),
)
# A row for each op-occ that one of our conductors has begun, until it has ended.
LEASES = sa.Table(
    "tacker_k8s_leases",
    _SCHEMA,
    sa.Column("operation_id", sa.String(64), primary_key=True),
    # It rises for as long as a conductor runs the operation.
    sa.Column("renewals", sa.BigInteger),
    # New each time that a conductor takes it.
    sa.Column("holder", sa.String(32)),
    sa.Column("deaths", sa.Integer),
    sa.Column("has_written", sa.Boolean),
    # The objects of an automatic repair, and none for any other operation.
    sa.Column("repaired", sa.JSON),
    # What a second conductor needs, and the op-occ does not say.
    sa.Column("notes", sa.JSON),
)
# A row for each instance that is checked. Times are in seconds since the epoch.
CHECKS = sa.Table(
    "tacker_k8s_checks",
    _SCHEMA,
    sa.Column("vnf_instance_id", sa.String(64), primary_key=True),
    sa.Column("api", sa.String(8)),
    sa.Column("due", sa.Double(asdecimal=False)),
    sa.Column("holder", sa.String(32)),
    sa.Column("was_operated", sa.Boolean),
    # These are as of its last check; see ``unattended.troubles``.
    sa.Column("name", sa.Text),
    sa.Column("checked", sa.Double(asdecimal=False)),
    sa.Column("watch", sa.JSON),
)


def missing() -> list[str]:
    present = sa.inspect(api.get_engine())
    return [name for name in _SCHEMA.tables if not present.has_table(name)]


def check_present() -> None:
    if names := missing():
        raise DriverError(
            f"Tacker's database has no table {names[0]}; "
            "run `tacker-k8s-db-manage upgrade` with the same --config-file"
        )
