"""Tacker's record of an instance's package, parameters and revisions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tacker_k8s_driver.host import database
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

    def store(_session: object) -> None:
        if new.vnfd_id != old_vnfd_id:
            # The call that modify makes. It also moves the packages' usage states.
            keys = ("vnfd_id", "package_uuid", "vnf_provider", "vnf_product_name")
            facts = {k: getattr(descriptor, k) for k in (*keys, "vnf_software_version")}
            this = {"vnf_instance_id": vnf.id}
            vnf.update(context, this, {"vnfd_id": new.vnfd_id}, facts, old_vnfd_id)
            vnf.vnfd_version = descriptor.vnfd_version
        vnf.instantiated_vnf_info.additional_params = params
        vnf.save()

    database.write(context, store)
