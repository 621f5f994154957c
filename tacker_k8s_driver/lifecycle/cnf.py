"""One face for the two forms of a CNF: manifest files, and Helm charts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from tacker_k8s_driver.lifecycle import instantiate, planning, releases
from tacker_k8s_driver.lifecycle.charts import Charts
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.reader import Contents
from tacker_k8s_driver.package.request import Request
from tacker_k8s_driver.rules import namespaces
from tacker_k8s_driver.rules.replicas import ReplicaPolicy


@dataclass
class Cnf:
    request: Request
    artifacts: Artifacts
    replica_policy: ReplicaPolicy
    fallback_namespace: str = namespaces.DEFAULT

    @cached_property
    def contents(self) -> Contents:
        files = self.request.files
        return self.artifacts.manifests(files) if files else Contents()

    @property
    def package(self) -> planning.Package:
        return planning.Package(
            self.contents,
            self.request.namespace,
            self.replica_policy,
            self.fallback_namespace,
        )

    def _charts(self, op: Operation) -> Charts:
        return Charts(op, self.request, self.artifacts, self.replica_policy)

    def instantiate(self, op: Operation) -> instantiate.Deployed:
        if self.request.releases:
            return self._charts(op).install()
        return instantiate.instantiate(op, self.package)

    def manifests(self, op: Operation) -> list[Manifest]:
        """Return the objects as they would be sent. Raise if any cannot be."""
        if self.request.releases:
            return self._charts(op).manifests()
        plan = planning.plan_for(op, self.package)
        raise_if_any(plan.problems)
        return plan.stored

    def check_renewable(self, op: Operation) -> None:
        """Raise now what would otherwise stop a heal after it has deleted."""
        if self.request.releases:
            with releases.open_helm(op):
                return
        self.manifests(op)

    def resizer(self, op: Operation, aspect: str) -> Callable[[], None] | None:
        return (
            (lambda: self._charts(op).resize(aspect)) if self.request.releases else None
        )
