"""Real MySQL, PostgreSQL and RabbitMQ servers."""

import contextlib
import os

import amqp
import sqlalchemy

from sandbox import programs
from sandbox.processes import free_port, listens

_NO_BUSY_WAITING = "+sbwt none +sbwtdcpu none +sbwtdio none"


def _execute(url, statement):
    engine = sqlalchemy.create_engine(
        url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool
    )
    with engine.connect() as connection:
        connection.exec_driver_sql(statement)


def _answers(url):
    try:
        _execute(url, "SELECT 1")
    except sqlalchemy.exc.OperationalError:
        return False
    return True


@contextlib.contextmanager
def mysql_down(processes, url):
    """Kill the server, and start it again on the same data and port."""
    command = processes.running["mysql"].args
    processes.kill("mysql")
    try:
        yield
    finally:
        processes.start("mysql", command)
        processes.wait_until_up("mysql", lambda: _answers(url))


class _Database:
    def _is_up(self):
        return _answers(self._url + self._first_database)

    def create_database(self, name):
        """Return the new database's URL."""
        statement = f"CREATE DATABASE {name} {self._options}"
        _execute(self._url + self._first_database, statement)
        return self._url + name


class MySQL(_Database):
    _first_database, _options = "mysql", "CHARACTER SET utf8"

    def __init__(self, processes):
        port = free_port()
        self._url = f"mysql+pymysql://root@127.0.0.1:{port}/"
        server = [
            programs.conda("mysql-server=9.6") / "bin/mysqld",
            "--no-defaults",
            f"--datadir={processes.directory / 'mysql'}",
            "--innodb-flush-log-at-trx-commit=2",
            "--innodb-doublewrite=OFF",
            "--skip-log-bin",
            *(["--user=root"] if os.geteuid() == 0 else []),
        ]
        processes.run("mysql-setup", [*server, "--initialize-insecure"])
        server += ["--bind-address=127.0.0.1", f"--port={port}", "--mysqlx=OFF"]
        server += [f"--socket={processes.directory / 'mysql.sock'}"]
        processes.start("mysql", [*server, "--max-connections=500"])
        processes.wait_until_up("mysql", self._is_up)


class PostgreSQL(_Database):
    _first_database, _options = "postgres", ""

    def __init__(self, processes):
        port, binaries = free_port(), programs.conda("postgresql=18") / "bin"
        self._url = f"postgresql+psycopg2://postgres@127.0.0.1:{port}/"
        # It refuses to run as root; a user namespace gives root another number.
        user = ["unshare", "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []
        setup = [binaries / "initdb", "-Dpostgres", "-Upostgres", "-Atrust", "-N"]
        processes.run("postgres-setup", [*user, *setup, "-EUTF8", "--no-locale"])
        server = [binaries / "postgres", "-Dpostgres", f"-p{port}", "-h127.0.0.1"]
        # Shared memory segments would outlive a killed server.
        server += ["-cdynamic_shared_memory_type=mmap", "-cunix_socket_directories="]
        processes.start("postgres", [*user, *server])
        processes.wait_until_up("postgres", self._is_up)


class RabbitMQ:
    def __init__(self, processes):
        prefix = programs.conda("rabbitmq-server=4.2")
        home = processes.directory / "rabbitmq"
        self._processes, self._port, mapper = processes, free_port(), free_port()
        self.url = f"rabbit://guest:guest@127.0.0.1:{self._port}/"
        home.mkdir()
        (home / "plugins").write_text("[].")
        (home / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self._port}\n"
            "distribution.listener.interface = 127.0.0.1\n"
        )
        # Left to itself, Erlang starts a port mapper that outlives the sandbox.
        epmd = [prefix / "bin/epmd", "-address", "127.0.0.1", "-port", mapper]
        processes.start("epmd", epmd)
        processes.wait_until_up("epmd", lambda: listens(mapper))
        processes.start(
            "rabbitmq",
            [prefix / "lib/rabbitmq/sbin/rabbitmq-server"],
            PATH=f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
            HOME=home,
            ERL_EPMD_PORT=mapper,
            RABBITMQ_NODENAME="rabbit@localhost",
            RABBITMQ_DIST_PORT=free_port(),
            RABBITMQ_CONFIG_FILE=home / "rabbitmq.conf",
            RABBITMQ_MNESIA_BASE=home / "data",
            RABBITMQ_LOG_BASE=home,
            RABBITMQ_ENABLED_PLUGINS_FILE=home / "plugins",
            RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=_NO_BUSY_WAITING,
        )

    def wait_until_up(self):
        self._processes.wait_until_up("rabbitmq", lambda: listens(self._port))

    def purge(self, queue):
        with amqp.Connection(f"127.0.0.1:{self._port}") as connection:
            connection.channel().queue_purge(queue)

    def consumers(self, queue):
        try:
            with amqp.Connection(f"127.0.0.1:{self._port}") as connection:
                return connection.channel().queue_declare(queue, passive=True)[2]
        except amqp.NotFound:
            return 0
