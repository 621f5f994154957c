"""VNFCs in ``vnfc_resource_info``, in the form that the built-in driver reads."""

import json
from collections.abc import Collection
from typing import Any

from tacker import objects

from tacker_k8s_driver.host.store import built_in_namespace
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.rules import vnfcs
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.vnfcs import PodSnapshot, Vnfc


def _to_vnfc(entry: Any, default_namespace: str) -> Vnfc:
    kind = entry.compute_resource.vim_level_resource_type or ""
    metadata = json.loads((entry.metadata or {}).get(kind) or "{}")
    api_version = "v1" if kind in ("Pod", "ReplicationController") else "apps/v1"
    namespace = metadata.get("namespace") or default_namespace
    workload = Ref(api_version, kind, namespace, metadata.get("name") or "")
    return Vnfc(
        workload, entry.compute_resource.resource_id, entry.vdu_id, entry.id, metadata
    )


def _to_entry(vnfc: Vnfc) -> Any:
    workload = vnfc.workload
    metadata = vnfc.metadata | {"name": workload.name, "namespace": workload.namespace}
    return objects.VnfcResourceInfo(
        id=vnfc.id,
        vdu_id=vnfc.vdu_id,
        compute_resource=objects.ResourceHandle(
            resource_id=vnfc.pod, vim_level_resource_type=workload.kind
        ),
        metadata={"Pod": "{}", workload.kind: json.dumps(metadata)},
    )


def stored(instance: Any) -> list[Vnfc]:
    namespace = built_in_namespace(instance)
    entries = instance.instantiated_vnf_info.vnfc_resource_info or []
    return [_to_vnfc(entry, namespace) for entry in entries]


def update(
    instance: Any,
    snapshot: PodSnapshot,
    replica_policy: ReplicaPolicy,
    needed: Collection[str] = (),
) -> bool:
    """Change the instance in memory, and say whether anything differs.

    Nothing is changed if a VNFC whose id is ``needed`` would be lost.
    """
    before, info = stored(instance), instance.instantiated_vnf_info
    after = vnfcs.reconcile(before, snapshot, replica_policy)
    if not {vnfc.id for vnfc in after}.issuperset(needed):
        return False
    unchanged = dict(zip(before, info.vnfc_resource_info or [], strict=True))
    info.vnfc_resource_info = [unchanged.get(vnfc) or _to_entry(vnfc) for vnfc in after]
    return after != before
