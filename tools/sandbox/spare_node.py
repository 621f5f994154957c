"""A second simulated node, which a test may taint or kill."""

import secrets

from sandbox import fates
from sandbox.api import unless_status
from sandbox.processes import python_module, wait_for
from sandbox.simulated_node import SPARE

_PREFERENCE = {"matchExpressions": [{"key": SPARE, "operator": "Exists"}]}
# Fields of a Pod's spec. No other Pod comes to a spare node.
PREFERS_SPARE = {
    "tolerations": [{"key": SPARE, "operator": "Exists"}],
    "affinity": {
        "nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 100, "preference": _PREFERENCE}
            ]
        }
    },
}
_UNREACHABLE = "node.kubernetes.io/unreachable"


class SpareNode:
    """Leaving its context removes the Node and its Pods."""

    def __init__(self, cluster):
        self._cluster, self._api = cluster, cluster.api
        self.name = f"spare-{secrets.token_hex(3)}"
        self._node = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name},
        }

    def __enter__(self):
        self.revive()
        return self

    def __exit__(self, *_):
        if self._is_running():
            self._cluster.processes.kill(self.name)
        self._api.delete(self._node)
        for pod in self._pods():
            self._api.delete(pod, gracePeriodSeconds=0)

    def _is_running(self):
        return self.name in self._cluster.processes.running

    def _taints(self):
        node = self._api.find(self._node)
        return (
            [taint["key"] for taint in node["spec"].get("taints", [])] if node else []
        )

    def _pods(self):
        return self._api.list("v1", "Pod", fieldSelector=f"spec.nodeName={self.name}")

    def taint(self, *keys):
        """Keep new Pods away, with these taints in place of any earlier ones."""
        taints = [{"key": key, "effect": "NoSchedule"} for key in (SPARE, *keys)]
        self._api.patch(self._node, {"spec": {"taints": taints}})

    def revive(self):
        """Start it if it is dead, and take off what ``taint`` has put on."""
        cluster = self._cluster
        if self._is_running():
            self.taint()
            return
        node = python_module("sandbox.simulated_node", cluster.kubeconfig, 0, self.name)
        cluster.processes.start(self.name, node)
        cluster.processes.wait_until_up(self.name, lambda: self._taints() == [SPARE])

    def kill(self, *, hurry=True):
        """Return once the cluster knows that the node is dead.

        The node controller takes most of a minute to notice. To ``hurry`` is to
        write what it would then write.
        """
        self._cluster.processes.kill(self.name)
        if hurry:
            silent = {"type": "Ready", "status": "Unknown"}
            silent |= {"lastHeartbeatTime": fates.now()}
            change = {"status": {"conditions": [silent]}}
            self._api.patch(self._node, change, subresource="/status")
            self._mark_pods_not_ready()
        wait_for(lambda: _UNREACHABLE in self._taints(), "the node's taint", 120)

    def _mark_pods_not_ready(self):
        for pod in self._pods():
            conditions = [
                c | {"status": "False"} if c["type"] == "Ready" else c
                for c in pod["status"].get("conditions", [])
            ]
            change = {"status": {"conditions": conditions}}
            with unless_status(404):
                self._api.patch(pod, change, subresource="/status")
