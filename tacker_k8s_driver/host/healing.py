"""Tacker's call to heal chosen VNFCs."""

from typing import Any

from tacker_k8s_driver.host import occurrences, vnfc_info
from tacker_k8s_driver.host.instance import under_operation
from tacker_k8s_driver.lifecycle import heal


def heal_vnfcs(context: Any, vnf: Any, access_info: Any, vnfc_ids: list[str]) -> None:
    instance, occurrence = under_operation(context, vnf)
    occurrence.update(error_point=occurrences.BEFORE_CLUSTER)
    cnf = instance.cnf()
    with instance.operation(access_info, "ready_timeout") as op:
        snapshot = heal.heal(
            op, vnfc_info.stored(vnf), vnfc_ids, lambda: cnf.manifests(op)
        )
    vnfc_info.update(vnf, snapshot, cnf.replica_policy)
    instance.log.info("%d VNFCs are healed", len(vnfc_ids))
