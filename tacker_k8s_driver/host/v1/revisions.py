"""An instance's revisions in Tacker's database, as an update changes them."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session
from tacker.common import exceptions

from tacker_k8s_driver.host import database, history, package_usage
from tacker_k8s_driver.host.database import INSTANCES, LEGACY_VNFS
from tacker_k8s_driver.host.store import utc_now
from tacker_k8s_driver.host.v1.call import Call, refresh
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations.result import Result
from tacker_k8s_driver.rules import revisions
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates


def _name_package(session: Session, instance_id: str, descriptor: Any) -> None:
    """Tacker's own call for this fails for a member's last instance of a package."""
    keys = ("vnf_provider", "vnf_product_name", "vnf_software_version", "vnfd_version")
    facts = {key: getattr(descriptor, key) for key in keys}
    facts["vnf_pkg_id"] = descriptor.package_uuid
    for table, values in ((INSTANCES, facts), (LEGACY_VNFS, {})):
        statement = sa.update(table).where(table.c.id == instance_id)
        session.execute(statement.values(vnfd_id=descriptor.vnfd_id, **values))


class StoredRevisions:
    def __init__(self, call: Call) -> None:
        self._call, self._context, self._vnf = call, call.context, call.vnf
        self._projects = call.vnf.tenant_id, call.context.project_id

    @cached_property
    def history(self) -> list[InstanceRevision]:
        return self._call.instance.revisions

    @cached_property
    def past_updates(self) -> PastUpdates:
        first_try_of = "" if self._call.began_at else self._call.occurrence.id
        return history.past_updates(self._context, self._vnf.id, first_try_of)

    @property
    def is_committed(self) -> bool:
        return self.history[-1].operation_id == self._call.occurrence.id

    def _stamped(self, planned: Sequence[InstanceRevision]) -> list[InstanceRevision]:
        descriptor = self._call.instance.package(planned[-1].vnfd_id).descriptor
        new = replace(
            planned[-1],
            software_version=descriptor.vnf_software_version,
            time=revisions.stamp(utc_now()),
            operation_id=self._call.occurrence.id,
        )
        return [*planned[:-1], new]

    def reserve(self, history: Sequence[InstanceRevision]) -> None:
        revisions.to_stored(self._stamped(history))
        if (vnfd_id := history[-1].vnfd_id) != self._vnf.vnfd_id:
            database.write(
                self._context, lambda s: package_usage.hold(s, vnfd_id, *self._projects)
            )

    def commit(self, history: Sequence[InstanceRevision], result: Result) -> None:
        call, vnf, vnfd_id = self._call, self._vnf, history[-1].vnfd_id
        params = revisions.to_stored(self._stamped(history))
        descriptor = call.instance.package(vnfd_id).descriptor
        is_moving = vnfd_id != vnf.vnfd_id

        def store(session: Session) -> None:
            if is_moving:
                package_usage.hand_over(session, vnfd_id, *self._projects)
                _name_package(session, vnf.id, descriptor)
            call.set_vnfcs(result)
            call.set_levels(result.replica_policy.levels)
            vnf.instantiated_vnf_info.additional_params = params
            vnf.save()

        try:
            database.write(self._context, store)
        except (DriverError, exceptions.TackerException) as error:
            refresh(self._context, vnf)  # or Tacker would save it with the failure
            raise DriverError(f"Tacker's record cannot take it: {error}") from None

    def close_once_stored(self, rest: contextlib.ExitStack) -> None:
        rest.close()

    def hand_over_present(self) -> None:
        """Release 0.2.0 left an admin's package where the owner cannot see it."""
        vnfd_id = self._vnf.vnfd_id
        if len(set(self._projects)) > 1:
            with contextlib.suppress(DriverError):
                database.write(
                    self._context,
                    lambda s: package_usage.hand_over(s, vnfd_id, *self._projects),
                )

    def release_packages(self, *, is_leaving: bool = False) -> None:
        """Let go of those that are neither the present nor the previous one."""
        vnf_id, tried = self._vnf.id, history.past_updates(self._context, self._vnf.id)
        ids = {revision.vnfd_id for revision in self.history}
        ids |= {update.vnfd_id for update in tried.unfinished if update.vnfd_id}
        if ids := ids - {self._vnf.vnfd_id}:
            database.write(
                self._context,
                lambda s: package_usage.refresh(s, ids, vnf_id, is_leaving=is_leaving),
            )
