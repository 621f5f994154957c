"""How the commands reach a cluster."""

import argparse
import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator

import urllib3

from tacker_k8s_driver.cli.inputs import PackageInput
from tacker_k8s_driver.deadline import Deadline, never
from tacker_k8s_driver.engine.inventory import Inventory, NullStore
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.kube import cluster as clusters
from tacker_k8s_driver.kube import kubeconfig
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.rules import namespaces
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.cnf import Cnf

# Somebody at a terminal wants to hear at once that the cluster is not there.
_SECONDS_TO_FIRST_ANSWER = 10


def reached(
    access: Access,
    settings: Settings,
    seconds: float,
    seconds_to_first_answer: float = _SECONDS_TO_FIRST_ANSWER,
) -> contextlib.AbstractContextManager[Cluster]:
    warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
    return clusters.reached(access, settings, seconds, seconds_to_first_answer)


class KubeconfigTarget:
    """A CNF and a kubeconfig's cluster, for plan and try, which need no Tacker."""

    def __init__(
        self, args: argparse.Namespace, given: PackageInput, owner: Owner
    ) -> None:
        self._settings, self._owner = given.settings, owner
        self._access, namespace = kubeconfig.load(args.kubeconfig, args.context)
        self.inventory = Inventory(NullStore())
        self.cnf = Cnf(
            given.request,
            given.artifacts,
            given.replica_policy,
            namespace or namespaces.DEFAULT,
        )

    @contextlib.contextmanager
    def operation(
        self, timeout: str, is_cancelled: Callable[[], bool] = never
    ) -> Iterator[Operation]:
        deadline = Deadline(getattr(self._settings, timeout), timeout, is_cancelled)
        with Cluster(self._access, deadline, self._settings) as cluster:
            log = logging.getLogger("tacker_k8s_driver")
            yield Operation(self._owner, self.inventory, cluster, self._settings, log)

    def check_reachable(self) -> None:
        with reached(self._access, self._settings, 0):
            pass
