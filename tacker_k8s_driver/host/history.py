"""Tacker's record of an instance's package, parameters and revisions."""

from typing import Any

from tacker_k8s_driver.host.occurrences import Occurrence
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules import revisions
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates, TriedUpdate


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


def present_number(params: Json, vnfd_id: str) -> int:
    present = InstanceRevision(1, vnfd_id, revisions.own_params(params))
    return revisions.history(params, present)[-1].number


def past_updates(context: Any, instance_id: str, first_try_of: str = "") -> PastUpdates:
    """The op-occ with the id ``first_try_of`` has done nothing yet."""
    return PastUpdates.of(
        TriedUpdate(update, one.state, one.entered, one.error)
        for one in Occurrence.all_of(context, instance_id)
        if one.operation == "HEAL" and (update := Update.of_heal(one.body))
        if one.id != first_try_of and one.state != "STARTING"
    )
