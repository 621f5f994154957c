"""Tacker's record of an instance's package, parameters and revisions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from tacker_k8s_driver.host import database, package_usage
from tacker_k8s_driver.host.database import INSTANCES, LEGACY_VNFS
from tacker_k8s_driver.host.occurrences import Occurrence
from tacker_k8s_driver.host.package import Package
from tacker_k8s_driver.host.store import utc_now
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules import revisions
from tacker_k8s_driver.rules.revisions import InstanceRevision


def stored(context: Any, vnf: Any) -> list[InstanceRevision]:
    params = vnf.instantiated_vnf_info.additional_params or {}
    completed = Occurrence.all_of(context, vnf.id, "COMPLETED")
    first = [one for one in completed if one.operation == "INSTANTIATE"][-1:]
    present = InstanceRevision(
        1,
        vnf.vnfd_id,
        revisions.own_params(params),
        vnf.vnf_software_version,
        revisions.stamp(first[0].entered if first else vnf.created_at),
        first[0].id if first else "",
    )
    return revisions.history(params, present)


def unfinished_updates(
    context: Any, instance_id: str, running: Occurrence | None
) -> list[Update]:
    return revisions.unfinished(
        (update, one.state, one.entered)
        for one in Occurrence.all_of(context, instance_id)
        if one.operation == "HEAL" and (update := Update.of_heal(one.body))
        if not running or one.id != running.id
    )


def commit(
    running: Occurrence, vnf: Any, package: Package, history: Sequence[InstanceRevision]
) -> None:
    """Store the last revision as the present one, with all else that is in memory."""
    context, descriptor = running.context, package.descriptor
    new = history[-1]
    if not new.time:
        new = replace(
            new,
            software_version=descriptor.vnf_software_version,
            time=revisions.stamp(utc_now()),
            operation_id=running.id,
        )
    old_vnfd_id, params = vnf.vnfd_id, revisions.to_stored([*history[:-1], new])

    def store(session: Session) -> None:
        if new.vnfd_id != old_vnfd_id:
            _name_package(session, vnf.id, descriptor)
            package_usage.hand_over(
                session, new.vnfd_id, vnf.tenant_id, context.project_id
            )
        vnf.instantiated_vnf_info.additional_params = params
        vnf.save()
        if new.vnfd_id != old_vnfd_id:
            package_usage.refresh(session, {r.vnfd_id for r in history})

    database.write(context, store)


def _name_package(session: Session, instance_id: str, descriptor: Any) -> None:
    """Tacker's own call for this fails for a member's last instance of a package."""
    keys = ("vnf_provider", "vnf_product_name", "vnf_software_version", "vnfd_version")
    facts = {key: getattr(descriptor, key) for key in keys}
    facts["vnf_pkg_id"] = descriptor.package_uuid
    for table, values in ((INSTANCES, facts), (LEGACY_VNFS, {})):
        statement = sa.update(table).where(table.c.id == instance_id)
        session.execute(statement.values(vnfd_id=descriptor.vnfd_id, **values))
