"""Transactions on Tacker's database, for what its objects do slowly or unsafely."""

from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy.orm import Session
from tacker.db import api
from tacker.db.db_sqlalchemy import models

ARTIFACTS = models.VnfPackageArtifactInfo.__table__
INSTANCES = models.VnfInstance.__table__
OCCURRENCES = models.VnfLcmOpOccs.__table__
RESOURCES = models.VnfResource.__table__


def reading(context: Any) -> AbstractContextManager[Session]:
    return api.context_manager.reader.using(context)  # type: ignore[no-any-return]


def writing(context: Any) -> AbstractContextManager[Session]:
    return api.context_manager.writer.using(context)  # type: ignore[no-any-return]
