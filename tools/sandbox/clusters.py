"""A whole cluster: the sandbox's own, or one that the user brings."""

import secrets

from sandbox import provisioner
from sandbox.api import Api
from sandbox.control_plane import ControlPlane
from sandbox.processes import python_module
from sandbox.programs import NEWEST_KUBERNETES
from sandbox.real_node import RealNode


class SandboxCluster(ControlPlane):
    def __init__(
        self, processes, version=NEWEST_KUBERNETES, *, real_node=False, start_delay=0
    ):
        super().__init__(processes, version)
        self.api.create(provisioner.STORAGE_CLASS)
        volumes = self.directory / "volumes"
        processes.start(
            "provisioner",
            python_module("sandbox.provisioner", self.kubeconfig, volumes),
        )
        if real_node:
            self.node = RealNode(self)
            self.description = "a real kubelet with containerd"
        else:
            node = python_module("sandbox.simulated_node", self.kubeconfig, start_delay)
            processes.start("node", node)
            self.description = "a simulated node (no container runs)"
        processes.wait_until_up("node", self._node_takes_pods)

    def _node_takes_pods(self):
        return any(
            condition["type"] == "Ready" and condition["status"] == "True"
            for node in self.api.list("v1", "Node")
            if not node["spec"].get("taints")
            for condition in node["status"].get("conditions", [])
        )


class UsersCluster:
    """Tacker takes only a token, so an administrator's account is made for it."""

    def __init__(self, kubeconfig):
        self.api = Api(kubeconfig)
        self.url, self.kubeconfig = self.api.url, self.api.kubeconfig
        self.minor = int(self.api.call("GET", "/version")["minor"].rstrip("+"))
        name = f"tacker-k8s-test-{secrets.token_hex(4)}"
        account = {"kind": "ServiceAccount", "name": name, "namespace": "default"}
        self._made = [
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}},
            {
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "ClusterRoleBinding",
                "metadata": {"name": name},
                "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
                "subjects": [account],
            },
        ]

    def __enter__(self):
        for obj in self._made:
            self.api.create(obj)
        self.token = account_token(self.api, self._made[0])
        return self

    def __exit__(self, *_):
        for obj in self._made:
            self.api.delete(obj)


def account_token(api, account, namespace=None):
    path = api.path_of(account, namespace) + "/token"
    return api.call("POST", path, {"spec": {"expirationSeconds": 7200}})["status"][
        "token"
    ]
