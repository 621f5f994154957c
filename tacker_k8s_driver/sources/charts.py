"""One Helm release as a source, for each thing that can be done to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tacker_k8s_driver.helm import records, values
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.records import HelmRelease, Revision
from tacker_k8s_driver.helm.values import Values
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.customization import Customization
from tacker_k8s_driver.package.request import Release
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.changes import GONE
from tacker_k8s_driver.sources import generated
from tacker_k8s_driver.sources.chart_inputs import ChartInputs
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.renderer import Renderer
from tacker_k8s_driver.sources.rendering import Rendered, Rendering, named_in_errors
from tacker_k8s_driver.sources.stage import Stage, with_hooks

Counts = Mapping[str, int]


@dataclass
class ChartSource:
    context: Context
    artifacts: Artifacts
    request: Release
    ref: Ref
    # Replicas by the path of their value, for each aspect that scales the release.
    counts: Counts
    customization: Customization

    @cached_property
    def _inputs(self) -> ChartInputs:
        return ChartInputs(
            self.context, self.artifacts, self.request, self.ref.namespace
        )

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.context, self.ref, self.customization)

    def _read(self, release: HelmRelease) -> Rendering:
        return Rendering.of(self.context, self.ref, release)

    def _is_at_counts(self, release: HelmRelease) -> bool:
        return Values(release.values).with_counts(self.counts).tree == release.values

    def _own_history(self) -> list[Revision]:
        history = self.context.history(self.ref)
        if self.context.is_foreign(self.ref):
            raise DriverError(ownership.taken_by(history[0].secret))
        return history

    def _deployed(self) -> Revision:
        if not (deployed := records.last_deployed(self._own_history())):
            raise DriverError(GONE)
        return deployed

    def _in_effect(self) -> list[Rendering]:
        return [self._read(r.release) for r in records.in_effect(self._own_history())]

    def previous(self) -> dict[Key, list[Json]]:
        """Return objects and hooks as the revisions that may be in effect have them."""
        applied = [
            {
                m.ref.key: m.body
                for m in (*r.hooks.values(), *r.marked(self.context.owner))
            }
            for r in self._in_effect()
        ]
        keys = {key for bodies in applied for key in bodies}
        return {key: [bodies.get(key, {}) for bodies in applied] for key in keys}

    @property
    def is_deployed(self) -> bool:
        with named_in_errors(self.ref):
            return bool(records.last_deployed(self._own_history()))

    def installed(
        self, earlier: Sequence[Stage], version: str | None = None
    ) -> list[Stage]:
        """Return the stages of a first installation: its CRDs, and the release."""
        with named_in_errors(self.ref):
            self._own_history()
            chart, given = self._inputs.chart_and_values(version)
            counted = given.with_counts(self.counts)
            return self._renderer.staged(
                chart, counted, earlier, self._install, "install"
            )

    def _install(self, chart: Chart, tree: Values) -> Stage:
        new = self._renderer.dry_run("install", chart, tree)
        if not (history := self._own_history()):
            if generated.may_find_secret(self.context, new):
                again = self._renderer.dry_run("install", chart, tree)
                new = generated.kept_in(self.context, new, new, again)
            return new.stage(self.context, "install")
        # An earlier try may have started a database with the password that it drew.
        old = self._read(history[-1].release)
        if not generated.is_same(old, new):
            again = self._renderer.dry_run("install", chart, tree)
            new = generated.kept_in(self.context, old, new, again)
        if generated.is_same(old, new):  # so its hooks that have run need not again
            hooks = [hook.raw for hook in old.release.hooks]
            new = replace(new, release=new.release.with_fields(hooks=hooks))
        return new.stage(self.context, "install")

    def as_deployed(self) -> Stage:
        """Return the release as its record has it. That needs no chart and no helm."""
        with named_in_errors(self.ref):
            return self._read(self._deployed().release).stage(self.context)

    def redeployed(self, objects: dict[Key, Rendered] | None = None) -> Stage:
        """Return the deployed revision as a new one, as ``helm rollback`` makes it."""
        with named_in_errors(self.ref):
            deployed = self._deployed()
            release = deployed.release.with_fields(
                version=self._own_history()[-1].number + 1,
                hooks=[
                    h.raw | {"last_run": {"phase": ""}} for h in deployed.release.hooks
                ],
            )
            description = f"Rollback to {deployed.number}"
            rendering = self._read(release)
            rendering = rendering.rewritten(
                objects or rendering.objects, rendering.hooks
            )
            stage = rendering.stage(self.context, "rollback", description)
            return stage.with_previous(self.previous())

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
            return self._renderer.crds(chart, self._inputs.recorded_values(release))

    def _settings(self, tree: Json, *, exact: bool = False) -> dict[values.Path, Any]:
        """Return values without the counts. Helm's own storing rounds long integers."""
        uncounted = Values(tree).with_counts(dict.fromkeys(self.counts))
        return {
            path: float(value) if type(value) is int and not exact else value
            for path, value in values.leaves(uncounted.tree)
        }

    def _left_by_driver(self, deployed: HelmRelease) -> HelmRelease | None:
        """Return the driver's own revision, if somebody has since upgraded by hand."""
        history = [
            revision for revision in self._own_history() if revision.was_deployed
        ]
        ours = [revision for revision in history if revision.is_by_driver]
        # Before the driver marked its revisions, only a scale followed the first.
        expected = (ours[-1] if ours else history[0]).release
        same_values = self._settings(deployed.values) == self._settings(expected.values)
        return (
            None
            if same_values and deployed.chart_label == expected.chart_label
            else expected
        )

    def _upgraded_by_hand(
        self, deployed: HelmRelease, ours: HelmRelease
    ) -> DriverError:
        how = " with other values" if deployed.chart_label == ours.chart_label else ""
        return DriverError(
            f"somebody has upgraded it: its revision {deployed.number} is of chart "
            f"{deployed.chart_label}{how}, and the instance's is {ours.chart_label}; "
            "roll it back with helm, or update the instance"
        )

    def upgrade_by_hand(self) -> str | None:
        """Describe it, if somebody has run one since the driver's last revision."""
        with named_in_errors(self.ref):
            deployed = self._deployed().release
            ours = self._left_by_driver(deployed)
            return str(self._upgraded_by_hand(deployed, ours)) if ours else None

    def scaled(self) -> Stage:
        """Return the release at the counts, with nothing else changed."""
        with named_in_errors(self.ref):
            deployed = self._read(self._deployed().release)
            if ours := self._left_by_driver(deployed.release):
                raise self._upgraded_by_hand(deployed.release, ours)
            chart = self._inputs.chart(deployed.release.chart_version)
            tree = self._inputs.recorded_values(deployed.release)
            new = self._renderer.dry_run(
                "upgrade", chart, tree.with_counts(self.counts)
            )
            if new.release.chart_label != deployed.release.chart_label:
                raise self._upgraded_by_hand(deployed.release, new.release)
            if not generated.differ_only_in_replicas(deployed, new):
                # One on either side of it, so that a time stamp differs between them.
                before = self._renderer.dry_run("upgrade", chart, tree)
                new = self._renderer.dry_run(
                    "upgrade", chart, tree.with_counts(self.counts)
                )
                again = self._renderer.dry_run("upgrade", chart, tree)
                new = generated.rescaled(self.context, deployed, before, new, again)
                new = self._renderer.marked_like(deployed, new)
            return new.stage(self.context, "upgrade").with_previous(self.previous())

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
        row, start = (
            self.context.inventory.get(self.ref.key),
            f"{self.request.chart_name}-",
        )
        is_known = row and row.source.startswith(start)
        return row.source.removeprefix(start) if row and is_known else None

    def _is_deployed_from(self, version: str | None, *, same_package: bool) -> bool:
        """Say whether the deployed revision is what this request would render now."""
        deployed = self._deployed().release
        stored, wanted = (
            self._settings(tree, exact=deployed.is_marked)
            for tree in (deployed.values, self._inputs.values.tree)
        )
        if stored != wanted or not self._renderer.is_current(self._read(deployed)):
            return False
        if not self.request.chart_file:
            return (deployed.chart_name, deployed.chart_version) == (
                self.request.chart_name,
                version,
            )
        if deployed.chart_digest:
            return deployed.chart_digest == self._inputs.chart().digest
        return same_package and not self._left_by_driver(deployed)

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

        def upgrade(chart: Chart, tree: Values) -> Stage:
            deployed, new = (
                self._read(self._deployed().release),
                self._renderer.dry_run("upgrade", chart, tree),
            )
            if not generated.is_same(deployed, new):
                again = self._renderer.dry_run("upgrade", chart, tree)
                new = generated.kept_in(self.context, deployed, new, again)
            return new.stage(self.context, operation).with_previous(self.previous())

        with named_in_errors(self.ref):
            if not self._is_deployed_from(version, same_package=same_package):
                chart, given = self._inputs.chart_and_values(version)
                counted = given.with_counts(self.counts)
                return self._renderer.staged(
                    chart, counted, earlier, upgrade, operation
                )
            if not self._is_at_counts(self._deployed().release):
                return [self.scaled()]
            return [*self.crds_to_restore(), self._repaired()]

    def _with_rotated_secrets(self, deployed: Rendering) -> dict[Key, Rendered]:
        if not (edited := generated.edited_secrets(self.context, deployed)):
            return deployed.objects
        chart = self._inputs.chart(deployed.release.chart_version)
        tree = self._inputs.recorded_values(deployed.release)
        new = self._renderer.dry_run("upgrade", chart, tree)
        failed = self._in_effect()[1:]
        return generated.with_live_secrets(edited, deployed, new, failed)

    def rotated_secrets(self) -> set[Key]:
        """Return the Secrets in which somebody has changed a generated key."""
        with named_in_errors(self.ref):
            deployed = self._read(self._deployed().release)
            now = self._with_rotated_secrets(deployed)
            return {key for key, m in deployed.objects.items() if now[key] is not m}

    def _repaired(self) -> Stage:
        """Return the deployed revision, with no hook unless a later one has failed."""
        deployed = self._read(self._deployed().release)
        objects = self._with_rotated_secrets(deployed)
        if len(records.in_effect(self._own_history())) > 1:
            return self.redeployed(objects)
        stage = replace(deployed, objects=objects).stage(self.context)
        return stage.with_previous({m.ref.key: [m.body] for m in with_hooks([stage])})

    def applied_keys(self) -> set[Key]:
        with named_in_errors(self.ref):
            return {key for rendering in self._in_effect() for key in rendering.objects}
