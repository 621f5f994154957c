"""Ends a cancelled operation without Tacker's handling it as a failure.

The cancel has already written all that a failure needs. Tacker's handler would write it
again, over whatever has happened since: FAILED would turn back into FAILED_TEMP.
"""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import OCCURRENCES
from tacker_k8s_driver.host.instance import LOG
from tacker_k8s_driver.model.problems import Cancelled


class Abandoned(BaseException):
    """Passes Tacker's ``except Exception``, frees its lock, and ends the RPC call."""


def _confirm(context: Any, instance_id: str) -> None:
    """Tell whoever waits for the conductor to stop, unless they have gone on."""
    columns = OCCURRENCES.c
    error = json.dumps({"title": "", "status": 500, "detail": str(Cancelled())})
    statement = sa.update(OCCURRENCES).where(
        columns.vnf_instance_id == instance_id,
        columns.operation != "MODIFY_INFO",
        columns.operation_state == "FAILED_TEMP",
    )
    database.execute(context, statement.values(error=error))


@contextlib.contextmanager
def abandoning(context: Any, instance_id: str) -> Iterator[None]:
    try:
        yield
    except Cancelled:
        LOG.info("[VNF instance %s] The operation was cancelled", instance_id)
        context.session.close()
        _confirm(context, instance_id)
        raise Abandoned from None
