"""tacker-k8s-db-manage on real databases, from the narrow schema of Tacker 4."""

import secrets

import pytest
import sqlalchemy as sa

from sandbox import services
from sandbox.processes import Processes
from tests.functional.lab import run

NARROW = {"instance_id": (255, True), "resource_name": (255, False)}
WIDE = {name: ("TEXT", nullable) for name, (_, nullable) in NARROW.items()}
TABLES = {"instance_id": "vnf_instantiated_info", "resource_name": "vnf_resources"}
VALUES = ["amf;smf", "é" * 255]


@pytest.fixture(scope="module", params=["SQLite", "MySQL", "PostgreSQL"])
def new_database(request):
    with Processes() as processes:
        if request.param == "SQLite":
            yield lambda name: f"sqlite:///{processes.directory}/{name}"
        else:
            yield getattr(services, request.param)(processes).create_database


class Database:
    def __init__(self, url, config_file, resource_name_type):
        self.engine, self.config_file = (
            sa.create_engine(url, poolclass=sa.NullPool),
            config_file,
        )
        config_file.write_text(f"[database]\nconnection = {url}\n")
        schema = sa.MetaData()
        version = sa.Table(
            "alembic_version", schema, sa.Column("version_num", sa.String(32))
        )
        types = {"instance_id": sa.String(255), "resource_name": resource_name_type}
        tables = {
            name: sa.Table(
                table,
                schema,
                sa.Column("id", sa.Integer, primary_key=True),
                sa.Column(name, types[name], nullable=NARROW[name][1]),
            )
            for name, table in TABLES.items()
        }
        schema.create_all(self.engine)
        with self.engine.begin() as connection:
            connection.execute(version.insert().values(version_num="old"))
            for name, table in tables.items():
                connection.execute(table.insert(), [{name: value} for value in VALUES])

    def sql(self, statement):
        with self.engine.begin() as connection:
            result = connection.execute(sa.text(statement))
            return result.scalars().all() if result.returns_rows else None

    def manage(self, action):
        done = run("tacker-k8s-db-manage", "--config-file", self.config_file, action)
        assert done.returncode == 0, done.stderr
        return done

    def shape(self):
        columns = [
            c
            for table in TABLES.values()
            for c in sa.inspect(self.engine).get_columns(table)
            if c["name"] != "id"
        ]
        return {
            c["name"]: (
                "TEXT" if isinstance(c["type"], sa.Text) else c["type"].length,
                c["nullable"],
            )
            for c in columns
        }

    def values(self):
        return [
            self.sql(f"SELECT {name} FROM {table} ORDER BY id")
            for name, table in TABLES.items()
        ]


@pytest.fixture
def make(new_database, tmp_path):
    def database(resource_name_type=None):
        url = new_database(f"d{secrets.token_hex(4)}")
        return Database(
            url, tmp_path / "tacker.conf", resource_name_type or sa.String(255)
        )

    return database


def test_up_and_down_keep_data_and_nullability(make):
    database = make()
    assert database.manage("current").stdout == "none\n"
    for action, shape in (
        ("upgrade", WIDE),
        ("upgrade", WIDE),
        ("downgrade", NARROW),
        ("downgrade", NARROW),
    ):
        database.manage(action)
        assert (database.shape(), database.values()) == (shape, [VALUES] * 2)
    assert database.sql("SELECT version_num FROM alembic_version") == ["old"]


def test_the_revision_is_kept_in_our_own_table(make):
    database = make()
    database.manage("upgrade")
    assert database.sql("SELECT version_num FROM tacker_k8s_alembic_version") == [
        "9b2e64d1c7a5"
    ]
    assert database.manage("current").stdout == "9b2e64d1c7a5\n"


def test_our_tables_come_and_go_unless_an_inventory_would_be_lost(make):
    def ours():
        tables = sa.inspect(database.engine).get_table_names()
        return {f"tacker_k8s_{n}" for n in ("inventory", "leases", "checks")} & set(
            tables
        )

    database = make()
    database.manage("upgrade")
    database.sql("INSERT INTO tacker_k8s_inventory VALUES ('i', 'k', 'n', 't', '', '')")
    config = "--config-file", database.config_file
    refused = run("tacker-k8s-db-manage", *config, "downgrade")
    assert (refused.returncode, len(ours())) == (1, 3)
    database.sql("DELETE FROM tacker_k8s_inventory")
    database.manage("downgrade")
    assert not ours()


def test_a_column_with_a_longer_value_stays_wide(make):
    database = make()
    database.manage("upgrade")
    database.sql(f"UPDATE vnf_resources SET resource_name = '{'x' * 256}'")
    assert "256 characters" in database.manage("downgrade").stderr
    assert database.shape() == NARROW | {"resource_name": WIDE["resource_name"]}
    assert database.values()[1] == ["x" * 256] * 2


def test_a_column_that_tacker_widened_before_us_stays_wide(make):
    database = make(sa.Text())
    database.manage("upgrade")
    database.manage("downgrade")
    assert database.shape() == NARROW | {"resource_name": WIDE["resource_name"]}


def test_nothing_is_narrowed_once_tacker_has_migrated_after_us(make):
    database = make()
    database.manage("upgrade")
    database.sql("UPDATE alembic_version SET version_num = 'newer'")
    database.manage("downgrade")
    assert database.shape() == WIDE


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (None, "Failed to find"),
        ("", "connection is not set"),
        ("[database]\nconnection=sqlite://", "run tacker-db-manage first"),
        ("[database]\nconnection=mysql+pymysql://u:hunter2@127.0.0.1:1/d", "connect"),
    ],
)
def test_a_mistake_gets_a_message(tmp_path, content, phrase):
    if content is not None:
        (tmp_path / "conf").write_text(content)
    done = run("tacker-k8s-db-manage", "--config-file", tmp_path / "conf", "upgrade")
    assert (done.returncode, phrase in done.stderr) == (1, True)
    assert [word for word in ("Traceback", "hunter2") if word in done.stderr] == []
