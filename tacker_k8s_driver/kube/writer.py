"""The verbs that change a cluster. Only the engine's executor may import them."""

from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.kube.connection import ShouldRetry, if_transient
from tacker_k8s_driver.kube.requests import Requests
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import KubeObject, view_of


class Writer:
    def __init__(self, cluster: Cluster) -> None:
        self._requests = Requests(cluster.connection, cluster.discovery)

    def create(self, manifest: Json, retry: ShouldRetry = if_transient) -> KubeObject:
        return self._requests.create(manifest, dry_run=False, retry=retry)

    def patch(
        self, ref: Ref, changes: Json, retry: ShouldRetry = if_transient
    ) -> KubeObject:
        return self._requests.patch(ref, changes, dry_run=False, retry=retry)

    def delete(
        self,
        ref: Ref,
        uid: str,
        *,
        version: str | None = None,
        grace: int | None = None,
        orphan: bool = False,
    ) -> KubeObject | None:
        """Delete that very object. Return it if it lingers, and None if it is gone."""
        options = {
            "preconditions": {"uid": uid, "resourceVersion": version},
            "propagationPolicy": "Orphan" if orphan else "Background",
            "gracePeriodSeconds": grace,
        }
        reply = self._requests.unless_absent("DELETE", ref, options)
        if reply is None or reply.get("kind") == "Status":
            return None
        return obj if (obj := view_of(reply)).is_terminating else None
