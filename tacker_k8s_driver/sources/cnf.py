"""A CNF as a request describes it: its files, and then its Helm releases."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tacker_k8s_driver.helm.process import MissingHelm
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.customization import Customization
from tacker_k8s_driver.package.reader import Contents
from tacker_k8s_driver.package.request import Release, Request
from tacker_k8s_driver.rules import namespaces, ownership, patches, spelling
from tacker_k8s_driver.rules.changes import Desired
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.variables import Substitution
from tacker_k8s_driver.sources import cluster_values
from tacker_k8s_driver.sources.charts import ChartSource
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.files import FileSource
from tacker_k8s_driver.sources.site_variables import SiteVariables
from tacker_k8s_driver.sources.stage import (
    Stage,
    manifests_of,
    with_hooks,
    without_repeats,
)


@contextlib.contextmanager
def _failure_as_stage(stages: list[Stage], chart: ChartSource) -> Iterator[None]:
    """Go on to the other releases, so that all problems are reported together."""
    try:
        yield
    except MissingHelm:
        raise
    except DriverError as error:
        may_lack_values = chart.request.cluster_sources and not chart.context.cluster
        problems = [] if may_lack_values else error.problems
        stages.append(
            Stage(problems=problems, release=chart.ref, warnings=error.problems)
        )


@dataclass
class Cnf:
    request: Request
    artifacts: Artifacts
    replica_policy: ReplicaPolicy
    fallback_namespace: str = namespaces.DEFAULT
    # The request lacks files or releases, which its patches and variables may concern.
    is_partial: bool = False
    # By release, for a whole heal that finds a release's record gone.
    pinned_versions: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _file_source(self) -> FileSource:
        return FileSource(
            self.request,
            self.artifacts,
            self.replica_policy,
            self.fallback_namespace,
            self.is_partial,
        )

    @property
    def contents(self) -> Contents:
        """The files' objects, as far as they are known without a cluster."""
        return self._file_source.contents

    @property
    def namespace(self) -> str:
        """The one namespace that stands for the instance."""
        named = self.request.namespace  # which spares reading the files
        return named or namespaces.principal(self.contents.manifests, None)

    @property
    def namespaces(self) -> set[str]:
        named = {manifest.ref.namespace for manifest in self.contents.manifests}
        return {self.namespace} | (set() if self.request.namespace else named)

    @property
    def _namespace_of_variables(self) -> str:
        is_named = self.request.namespace or any(
            manifest.ref.namespace for manifest in self.contents.manifests
        )
        return self.namespace if is_named else self.fallback_namespace

    def _variables(self, context: Context) -> SiteVariables:
        if not self.request.customization.variables_from:
            return SiteVariables(self.request)
        return SiteVariables.read(context, self.request, self._namespace_of_variables)

    def tests_with(self, *, is_asked: bool = False) -> Customization | None:
        """Return its customizing, if the charts' tests are to run."""
        return (
            self.request.customization if is_asked or self.request.runs_tests else None
        )

    def learn_secrets(self, context: Context) -> None:
        """Have its Secret variables masked, in an operation that renders no file."""
        self._variables(context)

    def _files(self, context: Context) -> list[Stage]:
        stages = self._file_source.stages(context, self._variables(context))
        return [*self._namespace_stage(context, stages), *stages]

    def _namespace_stage(self, context: Context, files: list[Stage]) -> list[Stage]:
        """Return the Namespace of ``create_namespace``, unless the files define it."""
        ref = kinds.NAMESPACE.within("", self.namespace)
        defined = {manifest.ref.key for manifest in manifests_of(files)}
        if not self.request.creates_namespace or ref.key in defined:
            return []
        stub = Manifest(ref.as_stub(), "create_namespace", 1)
        manifest = stub.with_fields("metadata", namespace=None)
        context.learn_kinds([manifest])
        return [Stage([Desired(ownership.labelled(manifest, context.owner))])]

    def deployed_files(self, context: Context) -> list[Stage]:
        releases = (r for r in context.inventory.values() if r.role is Role.RELEASE)
        # Release 0.1.0 and the built-in driver ignore files beside a chart. Their
        # rows for a release name no chart.
        if any(not release.source for release in releases):
            return []
        return self._files(context)

    def _counts(self, release: Release, aspects: Iterable[str]) -> dict[str, int]:
        request, counts = self.request, {}
        by_vdu = request.vdu_replica_values or {}
        for aspect in aspects:
            for vdu in self.replica_policy.flavour.scaled_by(aspect):
                mapped = request.vdu_mapping.get(vdu.id)
                named = mapped.release if mapped else ""
                path = by_vdu.get(vdu.id) or request.replica_values.get(aspect)
                if (request.files or by_vdu) and not named and not path:
                    continue  # it is a workload of the files, or has a fixed count
                if not named and len(request.releases) > 1:
                    at = f"additionalParams.vdu_mapping.{vdu.id}"
                    raise DriverError(Problem("needs a helmreleasename", subject=at))
                if not path:
                    at = "additionalParams.helm_replica_values"
                    raise DriverError(Problem(f"has no entry for {aspect}", subject=at))
                if named in ("", release.name):
                    counts[path] = self.replica_policy.replicas(vdu) or 0
        return counts

    def _fixed_counts(self) -> dict[str, int]:
        """Return the counts that an instantiation level gives, and no aspect moves."""
        policy, paths = self.replica_policy, self.request.vdu_replica_values or {}
        return {
            paths[vdu.id]: count
            for vdu in policy.flavour.vdus.values()
            if vdu.id in paths and not vdu.steps
            if (count := policy.replicas(vdu)) is not None
        }

    def charts(self, context: Context, aspect: str | None = None) -> list[ChartSource]:
        """Return the releases, or those that an aspect scales."""
        namespace = self.request.namespace or self.fallback_namespace
        return [
            ChartSource(
                context,
                kinds.RELEASE.within(namespace, release.name),
                self._fixed_counts()
                | self._counts(release, self.replica_policy.flavour.max_levels),
                self.artifacts,
                release,
                self.request.customization,
            )
            for release in self.request.releases
            if aspect is None or self._counts(release, [aspect])
        ]

    def _checked(self, stages: list[Stage]) -> list[Stage]:
        if not any(stage.warnings for stage in stages):
            refs = (manifest.ref for manifest in manifests_of(stages))
            if problems := self.replica_policy.mapping_problems(refs):
                stages = [*stages, Stage(problems=problems)]
        return without_repeats(stages)

    def _unread(self, context: Context) -> list[Problem]:
        """Return the sources of values that this rendering had to do without."""
        if context.cluster:
            return []
        home = self.request.namespace or self.fallback_namespace
        sources = [
            (source, self._namespace_of_variables)
            for source in self.request.customization.variables_from
        ]
        sources += [(s, home) for r in self.request.releases for s in r.values_from]
        return [
            cluster_values.problem(*entry, cluster_values.NOT_READ_OFFLINE)
            for entry in sources
        ]

    def _with_site_problems(self, context: Context, stages: list[Stage]) -> list[Stage]:
        """Add what is wrong with a new request's customizing, judged over all of it."""
        site, warnings = self.request.customization, self._unread(context)
        problems = list(site.problems)
        is_whole = not (self.is_partial or any(stage.warnings for stage in stages))
        if site.patches and is_whole and not self.contents.problems:
            refs = [manifest.ref for manifest in with_hooks(stages)]
            # The crds/ of a release that stays as it is are in no stage.
            recorded = (record.ref for record in context.inventory.values())
            refs += [ref for ref in recorded if kinds.is_a(ref, kinds.CRD)]
            (warnings if warnings else problems).extend(
                patches.unmatched(site.patches, refs)
            )
        if problems or warnings:
            return [*stages, Stage(problems=problems, warnings=warnings)]
        return stages

    def to_install(self, context: Context) -> list[Stage]:
        return self._with_releases(context, self._files(context), ChartSource.installed)

    def to_adopt(self, context: Context, applied: Mapping[Key, Json]) -> list[Stage]:
        """``applied`` has the manifests that the files' objects were last given."""
        previous = {key: [body] for key, body in applied.items()}
        files = [stage.with_previous(previous) for stage in self._files(context)]
        return self._with_releases(context, files, ChartSource.adopted)

    def _with_releases(
        self,
        context: Context,
        stages: list[Stage],
        render: Callable[[ChartSource, Sequence[Stage]], list[Stage]],
    ) -> list[Stage]:
        for chart in self.charts(context):
            with _failure_as_stage(stages, chart):
                stages += render(chart, stages)
        if misspelt := list(spelling.misspelt_site_keys(self.request.params)):
            stages.append(Stage(problems=misspelt))
        return self._with_site_problems(context, self._checked(stages))

    def to_renew(
        self, context: Context, applied_files: Sequence[Stage] | None
    ) -> list[Stage]:
        """Return what a whole heal makes.

        With the files as they were applied, a release is as it was too. Without, both
        get today's site values.
        """
        is_recorded = applied_files is not None
        stages = list(
            self.deployed_files(context) if applied_files is None else applied_files
        )
        for chart in self.charts(context):
            if chart.is_deployed:
                stages += chart.crds_to_restore()
                stages.append(chart.redeployed() if is_recorded else chart.renewed())
            else:
                version = self.pinned_versions.get(chart.ref.name)
                stages += chart.installed(stages, version or chart.deployed_version)
        return without_repeats(stages)

    def substitution(self, context: Context) -> Substitution:
        """Tell which variables its files use, and which names they leave."""
        return self._file_source.substitution(context, self._variables(context))

    def site_keys(self, context: Context) -> list[tuple[Ref, str]]:
        """Return the keys of ConfigMaps and Secrets that its objects depend on."""
        site, found = self.request.customization, []
        if site.variables_from:
            filled = self.substitution(context)
            names = {*filled.used, *(left.name for left in filled.unfilled)}
            found += [
                (source.kind.within(self._namespace_of_variables, source.name), name)
                for source in site.variables_from
                for name in sorted(names - site.variables.keys())
            ]
        return found + [
            key for chart in self.charts(context) for key in chart.site_keys
        ]

    def rotated_secrets(self, context: Context) -> set[Key]:
        """Return what a whole heal spares: a database may need the new password."""
        deployed = (chart for chart in self.charts(context) if chart.is_deployed)
        return {key for chart in deployed for key in chart.rotated_secrets()}

    def chart_versions(self, context: Context) -> dict[str, str]:
        versions = {c.ref.name: c.deployed_version for c in self.charts(context)}
        return {name: version for name, version in versions.items() if version}

    def to_update(
        self,
        context: Context,
        present: "Cnf",
        applied: Sequence[Mapping[Key, Json]],
        versions: Mapping[str, str],
        *,
        goes_back: bool,
    ) -> list[Stage]:
        """``applied`` has the present revision's files, and then those tried since."""
        stages = (
            self.deployed_files(context) if self is present else self._files(context)
        )
        previous = {
            manifest.ref.key: [one.get(manifest.ref.key, {}) for one in applied if one]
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
        stages = self._checked(stages)
        if self is present:
            # A patch that once matched must not bar a repair, as after a scale in.
            return stages
        before = {key: [body] for key, body in applied[0].items()}
        for chart in present.charts(context):
            if not context.is_foreign(chart.ref):
                before |= chart.previous()
        return self._with_site_problems(context, [s.with_moved(before) for s in stages])
