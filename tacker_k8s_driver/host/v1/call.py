"""One call from Tacker, within the operation that it belongs to."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.host import database, vnfc_info
from tacker_k8s_driver.host.database import INSTANCES
from tacker_k8s_driver.host.instance import VERSION
from tacker_k8s_driver.host.occurrences import Occurrence
from tacker_k8s_driver.host.progress import ProgressLine
from tacker_k8s_driver.host.v1 import cancel
from tacker_k8s_driver.host.v1.error_points import ErrorPoint
from tacker_k8s_driver.host.v1.instance import V1Instance, load
from tacker_k8s_driver.model import metadata
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import Cancelled, DriverError
from tacker_k8s_driver.operations.result import Result
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.package.vnfd import Levels

# Tacker copies instance_id to vnf.instance_id, a VARCHAR(12800).
_LONGEST_INSTANCE_ID = 12_000
# What an update changes, beside the instantiated info.
_OF_THE_PACKAGE = (
    *("vnfd_id", "vnf_pkg_id", "vnfd_version"),
    *("vnf_provider", "vnf_product_name", "vnf_software_version"),
)


def instance_id_of(refs: Sequence[Ref]) -> str:
    names = ";".join(map(str, refs)) or "(no stored object)"
    if len(names) <= _LONGEST_INSTANCE_ID:
        return names
    shown = names[:_LONGEST_INSTANCE_ID].rpartition(";")[0]
    return f"{shown};and {len(refs) - shown.count(';') - 1} more"


def refresh(context: Any, vnf: Any) -> None:
    """Tacker accepts two requests at once, and gives each the instance as it was then.

    Only now is its lock held. Tacker goes on with this very object, and saves it.
    """
    stored = load(context, vnf.id)
    for name in (*_OF_THE_PACKAGE, "vnf_metadata", "instantiated_vnf_info"):
        setattr(vnf, name, getattr(stored, name))
    vnf.obj_reset_changes([*_OF_THE_PACKAGE, "vnf_metadata"])


class Call:
    """``vnf_dict`` is Tacker's legacy row, which an operation's calls share."""

    def __init__(
        self, context: Any, vnf: Any, access_info: Any = None, vnf_dict: Any = None
    ) -> None:
        self.context, self.vnf, self.vnf_dict = context, vnf, vnf_dict
        self.occurrence = Occurrence.running(context, vnf.id)
        if context.project_id != vnf.tenant_id:
            # Tacker gives it the admin's project, where the owner could not settle it.
            self.occurrence.update(tenant_id=vnf.tenant_id)
        overrides = self.occurrence.additional_params
        self.instance = V1Instance(context, vnf, access_info, overrides)
        self.log = self.instance.log
        self.began_at: int = self.occurrence.error_point
        if vnf_dict:  # that of a rollback has no such key
            self.began_at = vnf_dict.get("before_error_point", 0)

    @classmethod
    @contextlib.contextmanager
    def on(
        cls, context: Any, vnf: Any, access_info: Any = None, vnf_dict: Any = None
    ) -> Iterator["Call"]:
        with cancel.abandoning(context, vnf.id):
            call = cls(context, vnf, access_info, vnf_dict)
            try:
                yield call
            except DriverError:
                call.stop_if_cancelled()
                raise
            # Otherwise Tacker would turn a cancelled operation into a completed one.
            call.stop_if_cancelled()

    def stop_if_cancelled(self) -> None:
        if self.occurrence.is_cancelled():
            raise Cancelled

    @property
    def is_healing(self) -> bool:
        return self.occurrence.operation == "HEAL"

    @property
    def is_rolling_back(self) -> bool:
        return self.occurrence.state == "ROLLING_BACK"

    @property
    def may_have_written(self) -> bool:
        """Say whether an earlier try has got as far as the cluster."""
        return self.began_at >= ErrorPoint.AT_CLUSTER

    @cached_property
    def update(self) -> Update | None:
        """What a heal asks for, if it is no plain heal."""
        return Update.of_heal(self.occurrence.body) if self.is_healing else None

    def reach(self, error_point: ErrorPoint) -> None:
        """Tacker's failure handler reads the row; the op-occ outlives a conductor."""
        if self.vnf_dict is not None:
            self.vnf_dict["current_error_point"] = error_point.value
        if self.occurrence.error_point != error_point:
            self.occurrence.update(error_point=error_point.value)
            self.occurrence = replace(self.occurrence, error_point=error_point)

    def note(self, noted: dict[str, str | None]) -> None:
        """Change the instance's metadata in memory. None removes a key."""
        old = dict(self.vnf.vnf_metadata or {})
        new = {key: value for key, value in (old | noted).items() if value is not None}
        if new != old:
            new.pop(metadata.PROGRESS, None)
            self.vnf.vnf_metadata = new

    def sign(self) -> None:
        """Note in memory that this driver runs the instance."""
        self.note({metadata.DRIVER: VERSION})
        # Tacker stores the type as the request spelt it, and scales only by this word.
        for link in self.vnf.vim_connection_info or ():
            link.vim_type = "kubernetes"

    def save(self) -> None:
        database.with_retries(self.vnf.save)

    def set_namespace(self, namespace: str) -> None:
        """The built-in driver and management scripts look for it in the metadata."""
        self.note({metadata.NAMESPACE: namespace, "tenant": namespace})
        self.save()
        self.vnf_dict["scale_status"] = self.instance.info.scale_status

    def set_levels(self, levels: Levels) -> None:
        self.instance.set_levels(levels)
        if self.vnf_dict is not None and self.is_healing:
            self.vnf_dict["scale_status"] = self.instance.info.scale_status

    def set_vnfcs(self, result: Result, needed: Sequence[str] = ()) -> None:
        if result.pods:
            vnfc_info.update(self.vnf, result.pods, result.replica_policy, needed)

    def operation(self, timeout: str) -> contextlib.AbstractContextManager[Operation]:
        """``timeout`` names the setting that limits it."""
        line = ProgressLine(
            self.context, INSTANCES.c.vnf_metadata, self.vnf.id, self.vnf.vnf_metadata
        )
        return self.instance.watched_operation(
            timeout, line, self.occurrence.is_cancelled
        )
