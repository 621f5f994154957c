"""A CNF as a request describes it: its files, and then its Helm releases."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from tacker_k8s_driver.helm.process import MissingHelm
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.problems import Cancelled, DriverError, Problem
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.reader import Contents
from tacker_k8s_driver.package.request import Release, Request
from tacker_k8s_driver.rules import namespaces, plan
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.sources.charts import ChartSource
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.stage import (
    Stage,
    in_waves,
    manifests_of,
    without_repeats,
)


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
    def namespace(self) -> str:
        """The one namespace that stands for the instance."""
        return namespaces.principal(self.contents.manifests, self.request.namespace)

    def _files(self, context: Context) -> list[Stage]:
        if not self.request.files:
            return []
        manifests, problems = self.contents.manifests, self.contents.problems
        try:
            is_namespaced = context.learn_kinds(manifests)
        except Cancelled:
            raise
        except DriverError as error:
            raise DriverError(*problems, *error.problems) from None
        made = plan.make_plan(
            manifests,
            is_namespaced,
            context.owner,
            self.request.namespace,
            self.replica_policy,
            self.fallback_namespace,
        )
        if old := made.replaced_namespace:
            new = self.request.namespace
            context.log.info("The request's namespace %s replaces %s", new, old)
        unserved = context.unserved(made.manifests)
        problems = [*problems, *made.problems, *unserved.values()]
        return [Stage(in_waves(made.waves, unserved), problems)]

    def _deployed_files(self, context: Context) -> list[Stage]:
        releases = (r for r in context.inventory.values() if r.role is Role.RELEASE)
        # Release 0.1.0 and the built-in driver ignore files beside a chart. Their
        # rows for a release name no chart.
        if any(not release.source for release in releases):
            return []
        return self._files(context)

    def _counts(self, release: Release, aspects: Iterable[str]) -> dict[str, int]:
        request, counts = self.request, {}
        for aspect in aspects:
            for vdu in self.replica_policy.flavour.scaled_by(aspect):
                mapped = request.vdu_mapping.get(vdu.id)
                named = mapped.release if mapped else ""
                has_value = aspect in request.replica_values
                if request.files and not named and not has_value:
                    continue  # it is a workload of the files
                if not named and len(request.releases) > 1:
                    at = f"additionalParams.vdu_mapping.{vdu.id}"
                    raise DriverError(Problem("needs a helmreleasename", subject=at))
                if not has_value:
                    at = "additionalParams.helm_replica_values"
                    raise DriverError(Problem(f"has no entry for {aspect}", subject=at))
                if named in ("", release.name):
                    count = self.replica_policy.replicas(vdu) or 0
                    counts[request.replica_values[aspect]] = count
        return counts

    def charts(self, context: Context, aspect: str | None = None) -> list[ChartSource]:
        """Return the releases, or those that an aspect scales."""
        namespace = self.request.namespace or self.fallback_namespace
        return [
            ChartSource(
                context,
                self.artifacts,
                release,
                kinds.RELEASE.within(namespace, release.name),
                self._counts(release, self.replica_policy.flavour.max_levels),
            )
            for release in self.request.releases
            if aspect is None or self._counts(release, [aspect])
        ]

    def _checked(self, stages: list[Stage]) -> list[Stage]:
        if not any(stage.doubts for stage in stages):
            refs = (manifest.ref for manifest in manifests_of(stages))
            if problems := self.replica_policy.mapping_problems(refs):
                stages = [*stages, Stage(problems=problems)]
        return without_repeats(stages)

    def to_install(self, context: Context) -> list[Stage]:
        stages = self._files(context)
        for chart in self.charts(context):
            try:
                stages += chart.installed(stages)
            except (Cancelled, MissingHelm):
                raise
            except DriverError as error:
                failure = error.problems
                stages.append(
                    Stage(problems=failure, release=chart.ref, doubts=failure)
                )
        return self._checked(stages)

    def as_deployed(self, context: Context) -> list[Stage]:
        """Return what should exist now. Each object counts as applied just so."""
        stages = self._deployed_files(context)
        stages += [chart.as_deployed() for chart in self.charts(context)]
        bodies = {m.ref.key: [m.body] for m in manifests_of(stages)}
        return [stage.with_previous(bodies) for stage in without_repeats(stages)]

    def to_renew(self, context: Context) -> list[Stage]:
        """Return what a whole heal makes: a release as it was, if it still is."""
        stages = self._deployed_files(context)
        for chart in self.charts(context):
            if chart.is_deployed:
                stages += [*chart.crds_to_restore(), chart.redeployed()]
            else:
                stages += chart.installed(stages)
        return without_repeats(stages)
