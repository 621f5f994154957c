"""A request's Kubernetes files as a source."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from tacker_k8s_driver.caching import cached_property
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.reader import Contents
from tacker_k8s_driver.package.request import Request
from tacker_k8s_driver.rules import placement
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.variables import Substitution
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.customizer import Customizer
from tacker_k8s_driver.sources.site_variables import SiteVariables
from tacker_k8s_driver.sources.stage import Stage, in_waves


class _Filled(NamedTuple):
    contents: Contents
    substitution: Substitution


def _lost(name: str) -> str:
    return (
        f"the variable {name} has no value any more, and the instance has filled it "
        f"in before; give it one, or write $${{{name}}} for that text"
    )


@dataclass
class FileSource:
    request: Request
    artifacts: Artifacts
    replica_policy: ReplicaPolicy
    fallback_namespace: str
    # Some of the request's files are left out, and may use any variable.
    is_partial: bool = False

    @cached_property
    def _written(self) -> Contents:
        files = self.request.files
        return self.artifacts.manifests(files) if files else Contents()

    @cached_property
    def _without_cluster(self) -> _Filled:
        return self._filled(SiteVariables(self.request), has_had_some=False)

    @property
    def contents(self) -> Contents:
        """The manifests with those variables that are known without a cluster."""
        return self._without_cluster.contents

    def _filled(self, variables: SiteVariables, *, has_had_some: bool) -> _Filled:
        written, request = self._written, self.request
        substitution = Substitution(variables.by_name)
        may_have_some = request.declared or request.customization.variables_from
        if not (variables.by_name or may_have_some or has_had_some):
            return _Filled(written, substitution)  # so $${NAME} stays as it is too
        manifests = list(filter(None, map(substitution.applied, written.manifests)))
        problems = [*written.problems, *substitution.problems]
        if not (written.problems or self.is_partial):
            problems += variables.unused(substitution.used)
        return _Filled(Contents(manifests, problems), substitution)

    def _filled_for(self, context: Context, variables: SiteVariables) -> _Filled:
        has_had_some = bool(context.memory.variables)
        if variables.from_cluster or (has_had_some and not variables.by_name):
            return self._filled(variables, has_had_some=has_had_some)
        return self._without_cluster

    def substitution(self, context: Context, variables: SiteVariables) -> Substitution:
        return self._filled_for(context, variables).substitution

    def stages(self, context: Context, variables: SiteVariables) -> list[Stage]:
        """Return its one stage, or none if there is neither a file nor a problem."""
        contents, substitution = self._filled_for(context, variables)
        problems = [*contents.problems, *variables.problems]
        may_lack_some = variables.problems or (
            self.request.customization.variables_from and not context.cluster
        )
        if not may_lack_some:
            problems += variables.without_value()
            problems += (
                left.manifest.problem(_lost(left.name))
                for left in substitution.unfilled
                if left.name in context.memory.variables - self.request.declared.keys()
            )
        if not self.request.files:
            return [Stage(problems=problems)] if problems else []
        return [self._stage(context, contents.manifests, problems)]

    def _stage(
        self, context: Context, manifests: list[Manifest], problems: list[Problem]
    ) -> Stage:
        try:
            is_namespaced = context.learn_kinds(manifests)
        except DriverError as error:
            raise DriverError(*problems, *error.problems) from None
        customizer = Customizer(context, self.request.customization)

        def customized(placed: list[Manifest]) -> list[Manifest]:
            pairs = zip(placed, customizer.bodies_of(placed), strict=True)
            return [m if body is m.body else replace(m, body=body) for m, body in pairs]

        made = placement.place(
            manifests,
            is_namespaced,
            context.owner,
            self.request.namespace,
            self.replica_policy,
            self.fallback_namespace,
            customized,
        )
        if old := made.replaced_namespace:
            new = self.request.namespace
            context.log.info("The request's namespace %s replaces %s", new, old)
        context.learn_secrets(made.manifests)
        unserved = context.unserved(made.manifests)
        problems = [*problems, *made.problems, *customizer.problems, *unserved.values()]
        return Stage(in_waves(made.waves, unserved), problems)
