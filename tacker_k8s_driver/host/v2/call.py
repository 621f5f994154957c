"""One try, or one rollback, of a v2 operation."""

import contextlib
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from tacker.sol_refactored.common import vnf_instance_utils

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.host import database, leases
from tacker_k8s_driver.host.database import V2_INSTANCES
from tacker_k8s_driver.host.instance import VERSION
from tacker_k8s_driver.host.progress import ProgressLine
from tacker_k8s_driver.host.v2.instance import V2Instance, info_of, set_info
from tacker_k8s_driver.model import metadata
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.operations.result import Result


class Call:
    def __init__(self, context: Any, lcmocc: Any, inst: Any, nfvo: Any) -> None:
        self.context, self.inst, self.operation_id = context, inst, lcmocc.id
        self.request: Json = lcmocc.operationParams.to_dict()
        self.params: Json = dict(self.request.get("additionalParams") or {})
        # As they were before this operation.
        self.properties: Json = deepcopy(inst.get("vnfConfigurableProperties") or {})
        self.instance = V2Instance(context, inst, nfvo, self.params)
        self.log = self.instance.log
        # Whether an earlier try may have changed the cluster.
        self.has_written = leases.has_written(context, lcmocc.id)

    def note_write(self) -> None:
        leases.note_write(self.context, self.operation_id)

    def note(self, noted: dict[str, str | None]) -> None:
        """Change the instance's metadata in memory. None removes a key."""
        old = dict(self.inst.get("metadata") or {})
        changed = old | noted
        new = {k: v for k, v in changed.items() if v is not None or k not in noted}
        new.pop(metadata.PROGRESS, None)
        if new != old:
            self.inst.metadata = new

    def finish(self, info: Json) -> None:
        """Tacker stores it if the operation completes."""
        set_info(self.inst, info)
        self.note({metadata.DRIVER: VERSION})

    def save_vnfcs(self, result: Result) -> None:
        """Tacker stores nothing after a failure, nor after most rollbacks."""

        def save() -> None:
            stored = vnf_instance_utils.get_inst(self.context, self.inst.id)
            old = info_of(stored)
            if (new := self.instance.with_pods(result, old)) != old:
                set_info(stored, new)
                stored.update(self.context)

        database.with_retries(save)
        set_info(self.inst, self.instance.with_pods(result))

    def _wait_for_database(self) -> bool:
        """No operation may end while Tacker cannot write. There is no cancel."""
        database.drop_dead_connection(self.context)
        return False

    @contextlib.contextmanager
    def operation(self, timeout: str) -> Iterator[Operation]:
        """``timeout`` names the setting that limits it."""
        column, shown = V2_INSTANCES.c.metadata, self.inst.get("metadata")
        line = ProgressLine(self.context, column, self.inst.id, shown)
        try:
            with self.instance.watched_operation(
                timeout, line, self._wait_for_database
            ) as op:
                op.before_first_write = self.note_write
                yield op
        finally:
            self._wait_for_database()
