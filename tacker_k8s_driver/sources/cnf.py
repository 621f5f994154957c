"""A CNF as a request describes it: its files, and then its Helm releases."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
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


@contextlib.contextmanager
def _failure_as_stage(stages: list[Stage], chart: ChartSource) -> Iterator[None]:
    """Go on to the other releases, so that all problems are reported together."""
    try:
        yield
    except (Cancelled, MissingHelm):
        raise
    except DriverError as error:
        stages.append(
            Stage(problems=error.problems, release=chart.ref, doubts=error.problems)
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

    @property
    def namespaces(self) -> set[str]:
        named = {manifest.ref.namespace for manifest in self.contents.manifests}
        return {self.namespace} | (set() if self.request.namespace else named)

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
            with _failure_as_stage(stages, chart):
                stages += chart.installed(stages)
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

    def chart_versions(self, context: Context) -> dict[str, str]:
        versions = {c.ref.name: c.deployed_version for c in self.charts(context)}
        return {name: version for name, version in versions.items() if version}

    def to_update(
        self,
        context: Context,
        applied: Sequence["Cnf"],
        versions: Mapping[str, str],
        *,
        goes_back: bool,
    ) -> list[Stage]:
        """``applied`` has the present CNF, and then any other that was tried since."""
        present = applied[0]
        stages = (
            self._deployed_files(context) if self is present else self._files(context)
        )
        earlier = [
            stages if cnf is self else cnf._readable_files(context) for cnf in applied
        ]
        bodies = [
            {m.ref.key: m.body for m in manifests_of(one)} for one in earlier if one
        ]
        previous = {
            manifest.ref.key: [one.get(manifest.ref.key, {}) for one in bodies]
            for manifest in manifests_of(stages)
        }
        stages = [stage.with_previous(previous) for stage in stages]
        same_package = self.artifacts.hashes == present.artifacts.hashes
        for chart in self.charts(context):
            with _failure_as_stage(stages, chart):
                version = versions.get(chart.ref.name)
                stages += chart.updated(
                    stages, version, same_package=same_package, goes_back=goes_back
                )
        return self._checked(stages)

    def _readable_files(self, context: Context) -> list[Stage]:
        """An update must get away from a package that can no longer be read."""
        try:
            return self._deployed_files(context)
        except Cancelled:
            raise
        except DriverError:
            return []
