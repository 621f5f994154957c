"""Transactions on Tacker's database, for what its objects do slowly or unsafely."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import sqlalchemy as sa
from oslo_db import exception
from oslo_log import log
from sqlalchemy.orm import Session
from tacker.db import api
from tacker.db.db_sqlalchemy import models
from tacker.db.vnfm.vnfm_db import VNF, VNFD
from tacker.sol_refactored.db.sqlalchemy import models as v2_models

from tacker_k8s_driver.deadline import pauses
from tacker_k8s_driver.model.problems import DriverError

LOG = log.getLogger("tacker_k8s_driver")
ALARMS = v2_models.AlarmV1.__table__
ARTIFACTS = models.VnfPackageArtifactInfo.__table__
DESCRIPTORS = models.VnfPackageVnfd.__table__
INSTANTIATED = models.VnfInstantiatedInfo.__table__
INSTANCES = models.VnfInstance.__table__
LEGACY_VNFDS = VNFD.__table__
LEGACY_VNFS = VNF.__table__
OCCURRENCES = models.VnfLcmOpOccs.__table__
PACKAGES = models.VnfPackage.__table__
RESOURCES = models.VnfResource.__table__
V2_INSTANCES = v2_models.VnfInstanceV2.__table__
V2_OCCURRENCES = v2_models.VnfLcmOpOccV2.__table__

# Giving up gains little: without its database Tacker cannot record a failure.
_LONGEST_OUTAGE_SECONDS = 1800
_ROWS_TO_A_STATEMENT = 500
# MySQL's codes for a shutdown, a lock not granted, and a failover's read-only spell.
_PASSING_CODES = {1053, 1205, 1290, 1836}
_PASSING = (exception.DBConnectionError, exception.DBDeadlock, sa.exc.TimeoutError)
Result = TypeVar("Result")


class DatabaseError(DriverError):
    """Has none of the library's text, which quotes the statement and its values."""

    def __init__(self, error: Exception) -> None:
        inner = getattr(error, "inner_exception", None) or error
        original = getattr(inner, "orig", None) or inner
        code = next((arg for arg in original.args if isinstance(arg, int)), None)
        is_connecting = isinstance(inner, sa.exc.DBAPIError) and not inner.statement
        self.transient = (
            isinstance(error, _PASSING) or is_connecting or code in _PASSING_CODES
        )
        fault = "is not available" if self.transient else "refused a statement"
        name = f"{type(original).__name__} {code or ''}".strip()
        super().__init__(f"Tacker's database {fault} ({name})")


class Duplicate(DatabaseError):
    """A row with that key is there already."""


def is_outage(error: BaseException | None) -> bool:
    """Say whether it was raised for a lost connection, or while handling one."""
    while error and not isinstance(error, exception.DBConnectionError):
        error = error.__context__
    return error is not None


@contextlib.contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except exception.DBDuplicateEntry as error:
        raise Duplicate(error) from None
    except (exception.DBError, sa.exc.SQLAlchemyError) as error:
        raise DatabaseError(error) from None


@contextlib.contextmanager
def reading(context: Any) -> Iterator[Session]:
    with translated_errors(), api.context_manager.reader.using(context) as session:
        yield session


@contextlib.contextmanager
def writing(context: Any) -> Iterator[Session]:
    with translated_errors(), api.context_manager.writer.using(context) as session:
        yield session


def with_retries(task: Callable[[], Result]) -> Result:
    """Carry a task through a restart or a failover. It must be safe to repeat.

    oslo.db's own decorator would log each statement's values.
    """
    backoff, end = pauses(), time.monotonic() + _LONGEST_OUTAGE_SECONDS
    while True:
        try:
            with translated_errors():
                return task()
        except DatabaseError as error:
            if not error.transient or time.monotonic() > end:
                raise
            reason = str(error)
        LOG.warning("%s; trying again", reason)
        time.sleep(next(backoff))


def drop_dead_connection(context: Any) -> None:
    """Tacker's context keeps a transaction open from before it calls the driver.

    A restart ends that one, and Tacker's next query on it would fail, and then its
    handling of that failure.
    """

    def ping() -> None:
        session = context.session
        try:
            if session.in_transaction():
                session.connection().exec_driver_sql("SELECT 1").close()
        except (exception.DBError, sa.exc.SQLAlchemyError):
            session.rollback()
            session.connection()  # raises until the database is back

    with_retries(ping)


def read(context: Any, query: sa.Executable) -> list[Any]:
    def fetch() -> list[Any]:
        with reading(context) as session:
            return list(session.execute(query))

    return with_retries(fetch)


def write(context: Any, change: Callable[[Session], object]) -> None:
    """Run one transaction. It may be repeated after a commit whose reply was lost."""

    def commit() -> None:
        with writing(context) as session:
            change(session)

    with_retries(commit)


def execute(context: Any, statement: sa.Executable) -> None:
    write(context, lambda session: session.execute(statement))


def in_batches(keys: list[str]) -> Iterator[list[str]]:
    for start in range(0, len(keys), _ROWS_TO_A_STATEMENT):
        yield keys[start : start + _ROWS_TO_A_STATEMENT]
