"""Tacker's instantiate calls, which also make up the second half of a whole heal."""

from collections.abc import Sequence
from typing import Any

from tacker import objects

from tacker_k8s_driver.host import occurrences, vnfc_info
from tacker_k8s_driver.host.instance import Instance, under_operation
from tacker_k8s_driver.lifecycle import whole_heal, workloads
from tacker_k8s_driver.lifecycle.cnf import Cnf
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.rules import namespaces

# Tacker copies instance_id to vnf.instance_id, a VARCHAR(12800).
_LONGEST_INSTANCE_ID = 12_000
_UNDER_WAY = "(being instantiated)"


class Prepared(dict[str, list[Any]]):
    """Empty, so that Tacker inserts no rows. It hands this very object back as
    ``grant_response``, so the files are read once and the driver keeps no state."""

    def __init__(self, cnf: Cnf) -> None:
        super().__init__()
        self.cnf = cnf


def deployed_names(refs: Sequence[Ref]) -> str:
    text = ";".join(map(str, refs)) or "(no stored object)"
    if len(text) <= _LONGEST_INSTANCE_ID:
        return text
    shown = text[:_LONGEST_INSTANCE_ID].rpartition(";")[0]
    return f"{shown};and {len(refs) - shown.count(';') - 1} more"


def prepare(context: Any, vnf: Any, request: Any) -> Prepared:
    instance, occurrence = under_operation(context, vnf)
    if occurrence.operation == "HEAL":
        # Tacker has cleared the levels in memory, and would save that on a failure.
        saved = objects.VnfInstance.get_by_id(context, vnf.id)
        instance.set_levels(Instance(context, saved).levels)
    # With an instance_id, Tacker reports error point 4 for any failure. Only the
    # op-occ outlives a killed conductor.
    instance.info.instance_id = _UNDER_WAY
    instance.info.additional_params = request.additional_params
    vnf.save()
    occurrence.update(error_point=occurrences.AT_CLUSTER)
    if occurrence.operation != "HEAL":
        instance.set_levels(
            instance.flavour.first_levels(request.instantiation_level_id)
        )
    cnf = instance.cnf()
    if not cnf.contents.manifests:
        raise_if_any(cnf.contents.problems)
    return Prepared(cnf)


def create(
    context: Any, vnf: Any, vnf_dict: Any, access_info: Any, prepared: Prepared
) -> str:
    vnf_dict["current_error_point"] = occurrences.AT_CLUSTER
    instance, occurrence = under_operation(context, vnf)
    cnf = prepared.cnf
    if occurrence.operation == "HEAL" and whole_heal.is_uncleared(instance.inventory):
        with instance.operation(access_info, "delete_timeout") as op:
            cnf.check_renewable(op)
            whole_heal.clear(op)
    whole_heal.resume(instance.inventory)
    # The built-in driver and management scripts look for it there.
    namespace = namespaces.principal(cnf.contents.manifests, cnf.request.namespace)
    vnf.vnf_metadata = {
        **(vnf.vnf_metadata or {}),
        "namespace": namespace,
        "tenant": namespace,
    }
    vnf.save()
    vnf_dict["scale_status"] = instance.info.scale_status
    with instance.operation(access_info, "ready_timeout") as op:
        deployed = cnf.instantiate(op)
    # The wait has just seen the Pods, so no request that could fail is needed.
    all_workloads = {r.key for r in deployed.refs if r.group_kind in kinds.WORKLOADS}
    vnfc_info.update(
        vnf, workloads.PodSnapshot(all_workloads, deployed.members), cnf.replica_policy
    )
    instance.log.info("%d objects are ready", len(deployed.refs))
    return deployed_names(deployed.refs)


def record_pods(context: Any, vnf: Any, access_info: Any) -> None:
    """Look again where a management script may have changed the Pods.

    Tacker also calls this from its failure handler, so it must never raise.
    """
    instance = Instance(context, vnf)
    try:
        if (
            instance.info.instance_id != _UNDER_WAY
            and instance.flavour.has_management_script
        ):
            with instance.operation(access_info, "sync_timeout") as op:
                vnfc_info.update(
                    vnf, workloads.survey(op)[0], instance.cnf().replica_policy
                )
    except DriverError as error:
        instance.log.warning("The VNFCs stay as they were last seen: %s", error)
