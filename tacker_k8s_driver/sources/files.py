"""A request's Kubernetes files as a source."""

from dataclasses import dataclass, replace
from functools import cached_property

from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import Cancelled, DriverError, Problem
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.reader import Contents
from tacker_k8s_driver.package.request import Request
from tacker_k8s_driver.rules import plan
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.variables import Substitution
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.customizer import Customizer
from tacker_k8s_driver.sources.site_variables import SiteVariables
from tacker_k8s_driver.sources.stage import Stage, in_waves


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
    def contents(self) -> Contents:
        """The manifests with those variables that are known without a cluster."""
        return self._substituted(SiteVariables(self.request))

    def _substituted(self, variables: SiteVariables) -> Contents:
        written = self._written
        if not (known := variables.by_name):
            return written
        substitution = Substitution(known)
        manifests = list(filter(None, map(substitution.applied, written.manifests)))
        problems = [*written.problems, *substitution.problems]
        if not (written.problems or self.is_partial):
            problems += variables.unused(substitution.used)
        return Contents(manifests, problems)

    def stages(self, context: Context, variables: SiteVariables) -> list[Stage]:
        """Return its one stage, or none if there is neither a file nor a problem."""
        contents = (
            self._substituted(variables) if variables.from_cluster else self.contents
        )
        problems = [*contents.problems, *variables.problems]
        may_lack_some = variables.problems or (
            self.request.customization.variables_from and not context.cluster
        )
        if not may_lack_some:
            problems += variables.without_value()
        if not self.request.files:
            return [Stage(problems=problems)] if problems else []
        return [self._stage(context, contents.manifests, problems)]

    def _stage(
        self, context: Context, manifests: list[Manifest], problems: list[Problem]
    ) -> Stage:
        try:
            is_namespaced = context.learn_kinds(manifests)
        except Cancelled:
            raise
        except DriverError as error:
            raise DriverError(*problems, *error.problems) from None
        customizer = Customizer(self.request.customization)

        def customized(manifest: Manifest) -> Manifest:
            body = customizer.body_of(manifest)
            return manifest if body is manifest.body else replace(manifest, body=body)

        made = plan.make_plan(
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
