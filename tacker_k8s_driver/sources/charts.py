"""One Helm release as a source, for each thing that can be done to it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from tacker_k8s_driver.helm import records
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.values import Values
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import Secret
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.customization import Customization
from tacker_k8s_driver.package.request import Release
from tacker_k8s_driver.rules import adoption, comparison
from tacker_k8s_driver.rules.changes import Handling
from tacker_k8s_driver.sources import generated, kept_values
from tacker_k8s_driver.sources.chart_inputs import ChartInputs
from tacker_k8s_driver.sources.deployed import DeployedRelease
from tacker_k8s_driver.sources.renderer import Renderer
from tacker_k8s_driver.sources.rendering import Rendering, named_in_errors
from tacker_k8s_driver.sources.stage import Stage
from tacker_k8s_driver.sources.steadying import steadied


def _numbers(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d{1,18}", version)[:3]))


@dataclass
class ChartSource(DeployedRelease):
    artifacts: Artifacts
    request: Release
    customization: Customization

    @cached_property
    def _inputs(self) -> ChartInputs:
        return ChartInputs(
            self.context, self.artifacts, self.request, self.ref.namespace
        )

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.context, self.ref, self.customization)

    @property
    def site_keys(self) -> list[tuple[Ref, str]]:
        return [
            (source.kind.within(self.ref.namespace, source.name), source.key)
            for source in self.request.values_from
        ]

    def installed(
        self, earlier: Sequence[Stage], version: str | None = None
    ) -> list[Stage]:
        """Return the stages of a first installation: its CRDs, and the release."""
        with named_in_errors(self.ref):
            self._own_history()
            chart, given = self._inputs.chart_and_values(version)
            counted = given.with_counts(self.counts)
            kept = []
            if generated.may_generate(chart, counted):
                kept = kept_values.left_for(self.context, self.ref)
            install = partial(self._install, kept=kept[-1] if kept else None)
            return [
                *kept_values.taking_up(self.context, self.ref, kept),
                *self._renderer.staged(chart, counted, earlier, install),
            ]

    def _install(
        self, renderer: Renderer, chart: Chart, tree: Values, kept: Secret | None
    ) -> Stage:
        new = renderer.dry_run("install", chart, tree)
        if not (history := self._own_history()):
            draws = generated.may_generate(chart, tree)
            if kept or (draws and generated.may_find_earlier(self.context, new)):
                old = (
                    kept_values.as_rendering(self.context, self.ref, kept)
                    if kept
                    else None
                )
                again = renderer.dry_run("install", chart, tree)
                new = steadied(self.context, old, new, again, chart, tree)
            return new.stage(self.context, "install")
        # An earlier try may have started a database with the password that it drew.
        old = self._read(history[-1])
        if not generated.is_same(old, new):
            again = renderer.dry_run("install", chart, tree)
            new = steadied(self.context, old, new, again, chart, tree)
        # The hooks that have run need not again, unless an uninstall has undone them.
        if generated.is_same(old, new) and history[-1].status != records.UNINSTALLED:
            hooks = [hook.raw for hook in old.release.hooks]
            new = replace(new, release=new.release.with_fields(hooks=hooks))
        return new.stage(self.context, "install")

    def crds_to_restore(self) -> list[Stage]:
        """Return the chart's crds/, which its record holds only for the top chart."""
        with named_in_errors(self.ref):
            release = self._deployed().release
            recorded = (r.ref for r in self.context.inventory.values())
            cluster = self.context.cluster
            crds = [ref for ref in recorded if kinds.is_a(ref, kinds.CRD)]
            if not cluster or all(cluster.gather(cluster.get, crds)):
                return []
            chart = self._inputs.chart(release.chart_version)
            values = self._inputs.recorded_values(release)
            return self._renderer.crds(chart, values, Handling.CREATE_ONLY)

    def scaled(self) -> Stage:
        """Return the release at the counts, with nothing else changed."""
        with named_in_errors(self.ref):
            deployed = self._read(self._deployed())
            if ours := self._left_by_driver(deployed.release):
                raise self._upgraded_by_hand(deployed.release, ours)
            chart = self._inputs.chart(deployed.release.chart_version)
            tree = self._inputs.recorded_values(deployed.release)
            counted = tree.with_counts(self.counts)
            new = self._renderer.dry_run("upgrade", chart, counted)
            if new.release.chart_label != deployed.release.chart_label:
                raise self._upgraded_by_hand(deployed.release, new.release)
            keys = self.context.memory.generated.get(self.ref)
            if not generated.differ_only_in_replicas(deployed, new):
                # One on either side of it, so that a time stamp differs between them.
                before = self._renderer.dry_run("upgrade", chart, tree)
                new = self._renderer.dry_run("upgrade", chart, counted)
                again = self._renderer.dry_run("upgrade", chart, tree)
                new = generated.rescaled(self.context, deployed, before, new, again)
                new = self._renderer.marked_like(deployed, new)
                if new.objects.keys() != deployed.objects.keys():
                    keys = self._renderer.generated_keys(chart, counted, new.manifests)
            stage = new.stage(self.context, "upgrade").with_previous(self.previous())
            return replace(stage, generated=keys)

    def undone(self) -> Stage:
        """Return the release as it was before a scale that failed."""
        with named_in_errors(self.ref):
            is_untouched = len(records.in_effect(self._own_history())) == 1
            is_at_counts = self._is_at_counts(self._deployed().release)
        if not is_at_counts:
            return self.scaled()
        if is_untouched:
            return self.as_deployed().with_previous(self.previous())
        return self.redeployed()

    @property
    def deployed_version(self) -> str | None:
        """The version that the driver deployed. With no record, its row says it."""
        if deployed := records.last_deployed(self._own_history()):
            ours = self._left_by_driver(deployed.release)
            return (ours or deployed.release).chart_version
        row = self.context.inventory.get(self.ref.key)
        start = f"{self.request.chart_name}-"
        is_known = row and row.source.startswith(start)
        return row.source.removeprefix(start) if row and is_known else None

    def has_other_values(self) -> bool:
        """Say whether the request gives other values now than those deployed."""
        deployed = self._deployed().release
        stored, wanted = (
            self._settings(tree, exact=deployed.is_marked)
            for tree in (deployed.values, self._inputs.values.tree)
        )
        return not comparison.same(stored, wanted)

    def renewed(self) -> Stage:
        """Return it with today's site values, as the files beside it get them."""
        with named_in_errors(self.ref):
            if not (self.request.values_from and self.has_other_values()):
                return self.redeployed()
            deployed = self._deployed().release
            chart, given = self._inputs.chart_and_values(deployed.chart_version)
            counted = given.with_counts(self.counts)
            return self._upgrade(self._renderer, chart, counted, "rollback")

    def _upgraded(self, renderer: Renderer, chart: Chart, tree: Values) -> Rendering:
        deployed = self._read(self._deployed())
        new = renderer.dry_run("upgrade", chart, tree)
        if generated.may_generate(chart, tree) and not generated.is_same(deployed, new):
            again = renderer.dry_run("upgrade", chart, tree)
            new = steadied(self.context, deployed, new, again, chart, tree)
        return new

    def _upgrade(
        self, renderer: Renderer, chart: Chart, tree: Values, operation: str
    ) -> Stage:
        new = self._upgraded(renderer, chart, tree)
        return new.stage(self.context, operation).with_previous(self.previous())

    def _adopt(self, renderer: Renderer, chart: Chart, tree: Values) -> Stage:
        """An install's checksum may be of a password that it drew a second time."""
        old, new = self._read(self._deployed()), self._upgraded(renderer, chart, tree)
        has_news = self.has_other_values() or renderer.digest_for(new)
        is_as_installed = old.release.has_chart_of(new.release) and not has_news
        if is_as_installed and adoption.differ_only_in_pod_annotations(
            old.objects, new.objects
        ):
            new = new.rewritten(old.objects, new.hooks)
        return new.stage(self.context, "upgrade").with_previous(self.previous())

    def _is_deployed_from(self, version: str | None, *, same_package: bool) -> bool:
        """Say whether the deployed revision is what this request would render now."""
        deployed = self._deployed().release
        is_current = self._renderer.is_current(self._read(self._deployed()))
        if self.has_other_values() or not is_current:
            return False
        if not self.request.chart_file:
            return (deployed.chart_name, deployed.chart_version) == (
                self.request.chart_name,
                version,
            )
        if deployed.chart_digest:
            return deployed.chart_digest == self._inputs.chart().digest
        return same_package and not self._left_by_driver(deployed)

    def _handling_of_crds(self, chart: Chart, *, goes_back: bool) -> Handling:
        """Only a newer chart moves its crds/."""
        deployed = self._deployed().release
        is_older = chart.name == deployed.chart_name and (
            _numbers(chart.version) < _numbers(deployed.chart_version)
        )
        stays = goes_back or is_older or chart.digest == deployed.chart_digest
        return Handling.CREATE_ONLY if stays else Handling.FORWARD_ONLY

    def updated(
        self,
        earlier: Sequence[Stage],
        version: str | None,
        *,
        same_package: bool,
        goes_back: bool,
    ) -> list[Stage]:
        """Return the release as the request has it, whatever is deployed now."""
        if not self.is_deployed:
            return self.installed(earlier, version)
        operation = "rollback" if goes_back else "upgrade"
        upgrade = partial(self._upgrade, operation=operation)
        with named_in_errors(self.ref):
            if not self._is_deployed_from(version, same_package=same_package):
                chart, given = self._inputs.chart_and_values(version)
                counted = given.with_counts(self.counts)
                handling = self._handling_of_crds(chart, goes_back=goes_back)
                return self._renderer.staged(chart, counted, earlier, upgrade, handling)
            if not self._is_at_counts(self._deployed().release):
                return [self.scaled()]
            return [
                *self.crds_to_restore(),
                self.repaired(self.generated_keys_if_known()),
            ]

    def adopted(self, earlier: Sequence[Stage]) -> list[Stage]:
        """Always a new revision, by whose record the release is the instance's."""
        if not self.is_deployed:
            return self.installed(earlier)
        with named_in_errors(self.ref):
            running = self._deployed().release.chart_version
            version = None if self.request.chart_version else running
            chart, given = self._inputs.chart_and_values(version)
            return self._renderer.staged(
                chart,
                given.with_counts(self.counts),
                earlier,
                self._adopt,
                self._handling_of_crds(chart, goes_back=False),
            )

    def generated_keys(self) -> Mapping[Key, Collection[str]]:
        """Ask the chart, unless the instance's record tells."""
        if (known := self.context.memory.generated.get(self.ref)) is not None:
            return known
        deployed = self._read(self._deployed())
        chart = self._inputs.chart(deployed.release.chart_version)
        tree = self._inputs.recorded_values(deployed.release)
        return self._renderer.generated_keys(chart, tree, deployed.manifests)

    def generated_keys_if_known(self) -> Mapping[Key, Collection[str]] | None:
        """Raise only if they matter now, as a repository may be out of reach."""
        try:
            return self.generated_keys()
        except DriverError:
            if self.has_edited_secret():
                raise
            return None

    def rotated_secrets(self) -> set[Key]:
        """Return the Secrets in which somebody has changed a generated key."""
        with named_in_errors(self.ref):
            if not self.has_edited_secret():
                return set()
            deployed = self._read(self._deployed())
            keys = self.generated_keys()
            now = generated.with_rotated_keys(self.context, deployed, keys)
            return {key for key, m in deployed.objects.items() if now[key] is not m}
