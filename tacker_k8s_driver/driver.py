"""The stevedore plugin: Tacker's calls in, an operation on a ``host`` instance out.

Tacker passes keyword arguments only, so their names are the interface. It
builds this class before it forks, and again for every scale, so the object
holds nothing. Every wait happens in the call that acts, because Tacker's
``*_wait`` calls come too late, or have their exceptions swallowed.
"""

from typing import Any

from tacker.vnfm.infra_drivers.abstract_driver import VnfAbstractDriver
from tacker.vnfm.infra_drivers.scale_driver import VnfScaleAbstractDriver

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import database, grants, vnfc_info
from tacker_k8s_driver.host.instance import Instance, instance_id_of
from tacker_k8s_driver.host.sync import IdleInstance
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import (
    heal,
    instantiate,
    scale,
    sync,
    terminate,
    update,
    whole_heal,
)
from tacker_k8s_driver.sources.cnf import Cnf

# Where a scale leaves the Pods that it ended with, as plain data.
_SCALED = "kubernetes_cnf_scaled"


class Prepared(dict[str, list[Any]]):
    """Empty, so that Tacker inserts no rows. It hands this very object back as
    ``grant_response``, so the files are read once and the driver keeps no state."""

    def __init__(self, cnf: Cnf | None) -> None:
        super().__init__()
        self.cnf = cnf


def _manner(request: Any) -> terminate.Manner:
    if request is None:
        return terminate.ROLLBACK
    if request.termination_type == "FORCEFUL":
        return terminate.FORCEFUL
    # Tacker turns an absent timeout into 0.
    return terminate.Manner.graceful(
        int(request.graceful_termination_timeout or 0) or None
    )


def _scale(
    context: Any, instance_id: str, vnf_dict: Any, aspect: str, access_info: Any
) -> None:
    """Tacker calls once for each step; the first call goes all the way."""
    if _SCALED not in vnf_dict:
        instance = Instance.of_scale(context, instance_id, access_info, vnf_dict)
        level = vnf_dict["after_scale_level"]
        vnf_dict[_SCALED] = scale.run(instance, aspect, level, instance.attempt)


class KubernetesCnfDriver(VnfAbstractDriver, VnfScaleAbstractDriver):  # type: ignore[misc]
    def __init__(self) -> None:
        conf.load()  # so that a bad option shows at start-up

    def get_type(self) -> str:
        return "kubernetes"

    def get_name(self) -> str:
        return conf.GROUP

    def get_description(self) -> str:
        return "Kubernetes infra driver for CNFs"

    def pre_instantiation_vnf(
        self, context: Any, vnf_instance: Any, instantiate_vnf_req: Any, **_: Any
    ) -> dict[str, list[Any]]:
        instance = Instance.under_operation(context, vnf_instance)
        instance.accept(instantiate_vnf_req)
        return Prepared(None if instance.update else instantiate.prepare(instance))

    def instantiate_vnf(self, **call: Any) -> str:
        return self.create(**call)

    def create(
        self,
        context: Any,
        vnf_instance: Any,
        vnfd_dict: Any,
        vim_connection_info: Any,
        grant_response: Prepared,
        **_: Any,
    ) -> str:
        access_info = vim_connection_info.access_info
        instance = Instance.under_operation(
            context, vnf_instance, access_info, vnfd_dict
        )
        if instance.update:
            return instance_id_of(update.run_as_whole_heal(instance, instance.update))
        cnf = grant_response.cnf or instance.cnf()
        if instance.is_healing:
            return instance_id_of(whole_heal.restore(instance, cnf))
        return instance_id_of(instantiate.run(instance, cnf, instance.attempt))

    def post_vnf_instantiation(
        self, context: Any, vnf_instance: Any, vim_connection_info: Any, **_: Any
    ) -> None:
        instance = Instance(context, vnf_instance, vim_connection_info.access_info)
        if instance.may_have_other_pods:
            sync.refresh_vnfcs(instance)

    def delete(
        self,
        context: Any,
        auth_attr: Any,
        vnf_instance: Any,
        terminate_vnf_req: Any = None,
        **_: Any,
    ) -> None:
        instance = Instance.under_operation(context, vnf_instance, auth_attr)
        if instance.update:
            update.begin_as_whole_heal(instance)
        elif instance.is_healing:
            whole_heal.clear(instance)
        else:
            terminate.run(instance, _manner(terminate_vnf_req))

    def heal_vnf(
        self,
        context: Any,
        vnf_instance: Any,
        vim_connection_info: Any,
        heal_vnf_request: Any,
        **_: Any,
    ) -> None:
        access_info = vim_connection_info.access_info
        instance = Instance.under_operation(context, vnf_instance, access_info)
        instance.sign()
        if instance.update:
            update.run_as_vnfc_heal(instance, instance.update)
        else:
            heal.run(instance, heal_vnf_request.vnfc_instance_id)

    def scale(self, context: Any, auth_attr: Any, policy: Any, **_: Any) -> None:
        instance_id, aspect = policy["vnf_instance_id"], policy["name"]
        _scale(context, instance_id, policy["vnf"], aspect, auth_attr)

    def scale_in_reverse(
        self,
        context: Any,
        auth_attr: Any,
        vnf_info: Any,
        scale_vnf_request: Any,
        vnf_instance: Any,
        **_: Any,
    ) -> None:
        aspect = scale_vnf_request.aspect_id
        _scale(context, vnf_instance.id, vnf_info, aspect, auth_attr)

    def scale_resource_update(
        self,
        context: Any,
        vnf_instance: Any,
        vnf_info: Any,
        scale_vnf_request: Any,
        **_: Any,
    ) -> None:
        # Asks no cluster: if this raised in Tacker's failure handler, nothing would
        # free the op-occ. After a failure the VNFCs stay with the level, unchanged.
        if _SCALED in vnf_info:
            vnfc_info.update(vnf_instance, *vnf_info[_SCALED])
        elif vnf_info["vnf_lcm_op_occ"].operation_state == "PROCESSING":
            scale_type = scale_vnf_request.type
            database.let_cancelled_scale_commit(context, vnf_instance.id, scale_type)

    def get_grant_resource(
        self, vnf_instance: Any, vnf_info: Any, scale_vnf_request: Any, **_: Any
    ) -> None:
        grants.describe_for_grant(vnf_instance, vnf_info, scale_vnf_request)

    def sync_db(self, context: Any, vnf_instance: Any, vim_info: Any, **_: Any) -> None:
        if not conf.load().sync_timeout:
            return
        instance = IdleInstance.load(context, vnf_instance.id, vim_info.access_info)
        if instance and sync.follow_cluster(instance, vim_info.access_info["auth_url"]):
            instance.save_if_still_idle()

    def change_ext_conn_vnf(self, **_: Any) -> None:
        raise DriverError(
            "change_ext_conn is not supported for a CNF, whose connectivity its "
            "manifests define; nothing was changed"
        )

    # These describe Heat stacks and Cinder volumes, of which a CNF has none.

    def get_scale_ids(self, **_: Any) -> list[str]:
        return []

    def get_scale_in_ids(self, **_: Any) -> tuple[list[str], list[str], None, None]:
        return [], [], None, None

    def get_rollback_ids(self, **_: Any) -> tuple[list[str], list[str], None]:
        return [], [], None

    def get_cinder_list(self, **_: Any) -> list[str]:
        return []

    def _done_already(self, **_: Any) -> None:
        """The call before this one did the work and waited for it."""

    create_wait = update_stack_wait = _done_already
    delete_wait = delete_vnf_instance_resource = _done_already
    heal_vnf_wait = post_heal_vnf = _done_already
    scale_wait = scale_update_wait = _done_already

    def _never_called(self, **_: Any) -> None:
        raise DriverError("Tacker's VNF LCM API makes no such call for a CNF")

    update = update_wait = get_resource_info = scale_out_initial = _never_called
    change_ext_conn_vnf_wait = post_change_ext_conn_vnf = _never_called
