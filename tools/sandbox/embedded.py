"""Runs Tacker's own API application and conductor in one process, on SQLite."""

import contextlib
import gc
import importlib
import json
import logging
import socketserver
import sqlite3
import sys
from wsgiref import simple_server

# As in tacker-conductor, this import chooses threads before anything else loads.
importlib.import_module("tacker.cmd.conductor")

import oslo_messaging  # noqa: E402
import sqlalchemy  # noqa: E402
from oslo_config import cfg  # noqa: E402
from tacker import objects, policy, service  # noqa: E402
from tacker.common import config, topics  # noqa: E402
from tacker.db import api, model_base  # noqa: E402
from tacker.sol_refactored import objects as v2_objects  # noqa: E402
from tacker.sol_refactored.db.sqlalchemy import models  # noqa: E402, F401

from sandbox.tacker_host import STOCK_CONDUCTOR  # noqa: E402

_idle_connections = []


class _Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    request_queue_size = 128


class _QuietHandler(simple_server.WSGIRequestHandler):
    def log_message(self, *_):
        pass


class _KeptConnection(sqlite3.Connection):
    """oslo.db pools none for SQLite, and each new one parses the whole schema."""

    def close(self):
        _idle_connections.append(self)

    @classmethod
    def take(cls, _dialect, _record, arguments, options):
        with contextlib.suppress(IndexError):
            return _idle_connections.pop()
        return cls(*arguments, **options | {"check_same_thread": False})


def _json_contains(listing, item):
    return json.loads(item) in (json.loads(listing or "null") or ())


def _prepare_database():
    """Commit each statement alone: Tacker's overlapping sessions would deadlock."""
    engine = api.get_engine()
    sqlalchemy.event.listen(engine, "do_connect", _KeptConnection.take)

    @sqlalchemy.event.listens_for(engine, "checkout")
    def act_like_mysql(connection, *_):
        connection.execute("PRAGMA busy_timeout = 60000")
        connection.create_function("JSON_CONTAINS", 2, _json_contains)

    @sqlalchemy.event.listens_for(engine, "before_cursor_execute", retval=True)
    def skip_transactions(_connection, _cursor, statement, parameters, *_):
        if statement.startswith(("BEGIN", "SAVEPOINT", "RELEASE", "ROLLBACK TO")):
            # An unread row would keep the connection at an old state of the database.
            statement = "SELECT 1 WHERE 0"
        if isinstance(parameters, tuple):  # Tacker writes bytes and reads back text
            parameters = tuple(
                p.decode() if type(p) is bytes else p for p in parameters
            )
        return statement, parameters

    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    model_base.BASE.metadata.create_all(engine)


def _manager(program, arguments):
    if program == STOCK_CONDUCTOR:
        return "tacker.conductor.conductor_server.Conductor"
    # An earlier release, which a test may run, has neither module.
    from tacker_k8s_driver import conductor
    from tacker_k8s_driver.cli import db_manage

    if db_manage.main([*arguments, "upgrade"]):
        sys.exit(1)
    logging.getLogger("tacker_k8s_driver").setLevel(logging.NOTSET)  # as it was
    return conductor.MANAGER


def main():
    program, *arguments = sys.argv[1:]
    oslo_messaging.set_transport_defaults(control_exchange="tacker")
    config.init(arguments)
    config.setup_logging(cfg.CONF)
    objects.register_all()
    v2_objects.register_all()
    _prepare_database()
    application = config.load_paste_app("tacker")
    # Left to the first request, others that come with it find no rules, and get 500.
    policy.init()
    service.Service.create(
        binary="tacker-conductor",
        topic=topics.TOPIC_CONDUCTOR,
        manager=_manager(program, arguments),
    ).start()
    gc.freeze()  # or each full collection walks all that Tacker imported
    simple_server.make_server(
        "127.0.0.1", cfg.CONF.bind_port, application, _Server, _QuietHandler
    ).serve_forever()


if __name__ == "__main__":
    main()
