"""Add the tables of tacker-k8s-conductor: v2 inventories, leases and checks."""

import sqlalchemy as sa
from alembic import op
from alembic.util import CommandError

revision = "9b2e64d1c7a5"
down_revision = "5c1f0a7be3d2"

_SCHEMA = sa.MetaData()
# No foreign keys, which would stand in the way of Tacker's own migrations.
INVENTORY = sa.Table(
    "tacker_k8s_inventory",
    _SCHEMA,
    sa.Column("vnf_instance_id", sa.String(64), primary_key=True),
    sa.Column("object_key", sa.String(64), primary_key=True),
    sa.Column("resource_name", sa.Text, nullable=False),
    sa.Column("resource_type", sa.Text, nullable=False),
    sa.Column("resource_identifier", sa.String(255), nullable=False),
    sa.Column("resource_status", sa.Text, nullable=False),
    mysql_charset="utf8mb4",
)
LEASES = sa.Table(
    "tacker_k8s_leases",
    _SCHEMA,
    sa.Column("operation_id", sa.String(64), primary_key=True),
    sa.Column("renewals", sa.BigInteger, nullable=False),
    sa.Column("holder", sa.String(32), nullable=False),
    sa.Column("deaths", sa.Integer, nullable=False),
    sa.Column("has_written", sa.Boolean, nullable=False),
    sa.Column("repaired", sa.JSON, nullable=False),
    sa.Column("notes", sa.JSON, nullable=False),
)
CHECKS = sa.Table(
    "tacker_k8s_checks",
    _SCHEMA,
    sa.Column("vnf_instance_id", sa.String(64), primary_key=True),
    sa.Column("api", sa.String(8), nullable=False),
    sa.Column("due", sa.Double, nullable=False, index=True),
    sa.Column("holder", sa.String(32), nullable=False),
    sa.Column("was_operated", sa.Boolean, nullable=False),
    sa.Column("name", sa.Text),
    sa.Column("checked", sa.Double),
    sa.Column("watch", sa.JSON, nullable=False),
    mysql_charset="utf8mb4",
)


def upgrade() -> None:
    # MySQL commits each statement, so a run that was cut short may have begun.
    _SCHEMA.create_all(op.get_bind(), checkfirst=True)


def downgrade() -> None:
    database = op.get_bind()
    instances = sa.select(sa.func.count(INVENTORY.c.vnf_instance_id.distinct()))
    if sa.inspect(database).has_table(INVENTORY.name) and (
        count := database.scalar(instances)
    ):
        raise CommandError(
            f"{INVENTORY.name} lists the objects of {count} v2 instances; terminate "
            "them first, or empty it if the stock conductor has taken them back"
        )
    _SCHEMA.drop_all(database, checkfirst=True)
