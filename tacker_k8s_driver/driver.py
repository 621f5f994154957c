"""The stevedore plugin: Tacker's calls in, each handed to ``host.v1``.

Tacker passes keyword arguments only, so their names are the interface. It
builds this class before it forks, and again for every scale, so the object
holds nothing. Every wait happens in the call that acts, because Tacker's
``*_wait`` calls come too late, or have their exceptions swallowed.
"""

from typing import Any

from tacker.vnfm.infra_drivers.abstract_driver import VnfAbstractDriver
from tacker.vnfm.infra_drivers.scale_driver import VnfScaleAbstractDriver

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import garbage, grants, outcomes
from tacker_k8s_driver.host.v1 import lifecycle, scale
from tacker_k8s_driver.host.v1.call import Call
from tacker_k8s_driver.host.v1.instance import V1Instance
from tacker_k8s_driver.host.v1.sync import IdleInstance
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.sources.cnf import Cnf


class Prepared(dict[str, list[Any]]):
    """Empty, so that Tacker inserts no rows. It hands this very object back as
    ``grant_response``, so the files are read once and the driver keeps no state."""

    def __init__(self, cnf: Cnf | None) -> None:
        super().__init__()
        self.cnf = cnf


class KubernetesCnfDriver(VnfAbstractDriver, VnfScaleAbstractDriver):  # type: ignore[misc]
    def __init__(self) -> None:
        conf.load()  # so that a bad option shows at start-up
        garbage.tune_collector()

    def get_type(self) -> str:
        return "kubernetes"

    def get_name(self) -> str:
        return conf.GROUP

    def get_description(self) -> str:
        return "Kubernetes infra driver for CNFs"

    def pre_instantiation_vnf(
        self, context: Any, vnf_instance: Any, instantiate_vnf_req: Any, **_: Any
    ) -> dict[str, list[Any]]:
        with Call.on(context, vnf_instance) as call:
            return Prepared(lifecycle.accept(call, instantiate_vnf_req))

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
        with Call.on(context, vnf_instance, access_info, vnfd_dict) as call:
            return lifecycle.create(call, grant_response.cnf)

    def post_vnf_instantiation(
        self, context: Any, vnf_instance: Any, vim_connection_info: Any, **_: Any
    ) -> None:
        instance = V1Instance(context, vnf_instance, vim_connection_info.access_info)
        lifecycle.follow_management_script(instance)

    def delete(
        self,
        context: Any,
        auth_attr: Any,
        vnf_instance: Any,
        terminate_vnf_req: Any = None,
        **_: Any,
    ) -> None:
        with Call.on(context, vnf_instance, auth_attr) as call:
            lifecycle.delete(call, terminate_vnf_req)

    def heal_vnf(
        self,
        context: Any,
        vnf_instance: Any,
        vim_connection_info: Any,
        heal_vnf_request: Any,
        **_: Any,
    ) -> None:
        with Call.on(context, vnf_instance, vim_connection_info.access_info) as call:
            lifecycle.heal_vnfcs(call, heal_vnf_request.vnfc_instance_id)

    def scale(self, context: Any, auth_attr: Any, policy: Any, **_: Any) -> None:
        instance_id, aspect = policy["vnf_instance_id"], policy["name"]
        scale.run(context, instance_id, policy["vnf"], aspect, auth_attr)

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
        scale.run(context, vnf_instance.id, vnf_info, aspect, auth_attr)

    def scale_resource_update(
        self, context: Any, vnf_instance: Any, vnf_info: Any, **_: Any
    ) -> None:
        scale.update_vnfcs(context, vnf_instance, vnf_info)

    def get_grant_resource(
        self, vnf_instance: Any, vnf_info: Any, scale_vnf_request: Any, **_: Any
    ) -> None:
        grants.describe_for_grant(vnf_instance, vnf_info, scale_vnf_request)

    def sync_db(self, context: Any, vnf_instance: Any, vim_info: Any, **_: Any) -> None:
        instance = IdleInstance.load(context, vnf_instance.id, vim_info.access_info)
        if not instance:
            return
        instance.hold_previous_package()
        if conf.load().sync_timeout and instance.follow_cluster():
            instance.save_if_still_idle()

    def change_ext_conn_vnf(self, **_: Any) -> None:
        raise DriverError(outcomes.NO_CONNECTIVITY)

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
