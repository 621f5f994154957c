"""Instantiate, terminate and heal, as Tacker's calls split them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tacker_k8s_driver.engine.wanted import DeleteOptions
from tacker_k8s_driver.host import vnfc_info
from tacker_k8s_driver.host.v1 import update, whole_heal
from tacker_k8s_driver.host.v1.call import Call, instance_id_of, refresh
from tacker_k8s_driver.host.v1.error_points import ErrorPoint
from tacker_k8s_driver.host.v1.instance import V1Instance
from tacker_k8s_driver.host.v1.revisions import StoredRevisions
from tacker_k8s_driver.model import metadata
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.operations import adopt, heal, instantiate, sync, terminate
from tacker_k8s_driver.package.request import KEEP_DATA, switch
from tacker_k8s_driver.rules import revisions
from tacker_k8s_driver.rules.revisions import own_params
from tacker_k8s_driver.sources.cnf import Cnf

_UNDER_WAY = "(being instantiated)"


def accept(call: Call, request: Any) -> Cnf | None:
    """Store an instantiate request and its first scale levels, and read its files."""
    instance, params = call.instance, request.additional_params
    call.sign()
    if call.is_healing:
        whole_heal.recover_info(call)
        if call.update:
            return None
    else:  # a request may be copied from another instance
        params = params and own_params(params)
        call.note({metadata.KEPT: None})
    # With an instance_id, Tacker reports error point 4 for any failure.
    instance.info.instance_id = _UNDER_WAY
    instance.info.additional_params = params
    call.save()
    call.reach(ErrorPoint.AT_CLUSTER)
    if call.is_healing:
        return None
    switch(instance.params, KEEP_DATA)
    instance.set_levels(instance.flavour.first_levels(request.instantiation_level_id))
    cnf = instance.cnf()
    if not cnf.contents.manifests:  # then it fails without the cluster
        raise_if_any(cnf.contents.problems)
    return cnf


def create(call: Call, cnf: Cnf | None) -> str:
    if call.is_healing:
        return instance_id_of(whole_heal.instantiate(call))
    cnf = cnf or call.instance.cnf()
    call.reach(ErrorPoint.AT_CLUSTER)
    call.set_namespace(cnf.namespace)
    connect, is_retry = partial(call.operation, "ready_timeout"), call.may_have_written
    if cnf.request.adopts:
        result = adopt.run(connect, cnf, is_retry=is_retry).check()
    else:
        with connect() as op:
            result = instantiate.run(op, cnf, is_retry=is_retry).check()
    call.set_vnfcs(result)
    call.log.info("%d objects are ready", len(result.refs))
    return instance_id_of(result.refs)


def follow_management_script(instance: V1Instance) -> None:
    """It may have changed the Pods. Tacker's failure handler calls this too."""
    try:
        if (
            instance.info.instance_id == _UNDER_WAY
            or not instance.flavour.has_management_script
        ):
            return
        with instance.operation("sync_timeout") as op:
            result = sync.run(op, instance.cnf().replica_policy).check()
    except DriverError as error:
        instance.log.warning("The VNFCs stay as they were last seen: %s", error)
        return
    if result.pods:
        vnfc_info.update(instance.vnf, result.pods, result.replica_policy)


def _delete_options(call: Call, request: Any) -> DeleteOptions:
    if request is None:
        return terminate.ROLLBACK
    options = terminate.FORCEFUL
    if request.termination_type != "FORCEFUL":
        # Tacker turns an absent timeout into 0.
        options = terminate.graceful(
            int(request.graceful_termination_timeout or 0) or None
        )
    own = call.occurrence.additional_params
    return terminate.with_choice_of_data(options, call.instance.params, own)


def delete(call: Call, request: Any) -> None:
    instance = call.instance
    if not call.is_rolling_back:
        refresh(call.context, call.vnf)
    if call.is_healing:
        whole_heal.delete(call)
        return
    call.reach(ErrorPoint.AT_CLUSTER)
    options, kept = _delete_options(call, request), []
    if instance.inventory:
        with call.operation("delete_timeout") as op:
            kept = list(terminate.run(op, options, instance.cnf).check().left)
    call.note({metadata.KEPT: ", ".join(map(str, kept)) or None})
    if revisions.KEY in instance.params:
        StoredRevisions(call).release_packages(is_leaving=True)
    if instance.info:  # Tacker would save each VNFC once more, and only then drop it
        instance.info.vnfc_resource_info = []
    call.log.info("Every object is gone")


def heal_vnfcs(call: Call, vnfc_ids: Sequence[str]) -> None:
    instance = call.instance
    refresh(call.context, call.vnf)
    call.sign()
    call.reach(ErrorPoint.BEFORE_CLUSTER)
    if call.update:
        refs = update.run(call, call.update)
        instance.info.instance_id = instance_id_of(refs)
        return
    cnf = instance.cnf()
    with call.operation("ready_timeout") as op:
        call.set_vnfcs(heal.run(op, cnf, instance.vnfcs, vnfc_ids).check())
    call.log.info("%d VNFCs are healed", len(vnfc_ids))
