"""Widen the columns that hold the names of a CNF's objects to TEXT."""

import logging

import sqlalchemy as sa
from alembic import op

revision = "5c1f0a7be3d2"
down_revision = None

LOG = logging.getLogger("tacker_k8s_driver.migration")
COLUMNS = (("vnf_instantiated_info", "instance_id"), ("vnf_resources", "resource_name"))
# What this revision changed, which is all that its downgrade may undo.
WIDENED = sa.Table(
    "tacker_k8s_widened_columns",
    sa.MetaData(),
    sa.Column("table_name", sa.String(64), primary_key=True),
    sa.Column("column_name", sa.String(64), primary_key=True),
    sa.Column("old_length", sa.Integer, nullable=False),
    sa.Column("tacker_revision", sa.String(64)),
)


def _column(table: str, name: str) -> sa.engine.interfaces.ReflectedColumn:
    return next(
        c for c in sa.inspect(op.get_bind()).get_columns(table) if c["name"] == name
    )


def _tacker_revision() -> str | None:
    if not sa.inspect(op.get_bind()).has_table("alembic_version"):
        return None
    found = op.get_bind().scalar(
        sa.text("SELECT MAX(version_num) FROM alembic_version")
    )
    return found and str(found)


def _alter(table: str, name: str, new_type: sa.String) -> None:
    column = _column(table, name)
    # MySQL restates the whole column, and would fall back to the table's collation.
    new_type.collation = getattr(column["type"], "collation", None)
    with op.batch_alter_table(table) as batch:
        batch.alter_column(
            name,
            type_=new_type,
            existing_type=column["type"],
            existing_nullable=column["nullable"],
            existing_comment=column.get("comment"),
        )


def upgrade() -> None:
    database = op.get_bind()
    # MySQL commits each statement, so a run that was cut short may have begun.
    WIDENED.create(database, checkfirst=True)
    for table, name in COLUMNS:
        present = _column(table, name)["type"]
        length = getattr(present, "length", None)
        if isinstance(present, sa.Text) or not length:
            LOG.info("%s.%s is wide already", table, name)
            continue
        op.execute(WIDENED.delete().where(WIDENED.c.table_name == table))
        op.execute(WIDENED.insert().values((table, name, length, _tacker_revision())))
        _alter(table, name, sa.Text())
        LOG.info("%s.%s is now TEXT", table, name)


def downgrade() -> None:
    database = op.get_bind()
    for table, name, length, tacker_revision in database.execute(
        WIDENED.select()
    ).all():
        lengths = sa.func.char_length(sa.column(name))
        longest = database.scalar(
            sa.select(sa.func.max(lengths)).select_from(sa.table(table))
        )
        if tacker_revision != _tacker_revision():
            LOG.warning(
                "%s.%s stays TEXT: Tacker has migrated since, and may need it",
                table,
                name,
            )
        elif (longest or 0) > length:
            LOG.warning(
                "%s.%s stays TEXT: it holds a value of %d characters",
                table,
                name,
                longest,
            )
        else:
            _alter(table, name, sa.String(length))
            LOG.info("%s.%s is VARCHAR(%d) again", table, name, length)
    WIDENED.drop(database)
