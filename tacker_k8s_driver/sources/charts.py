"""One Helm release as a source, for each thing that can be done to it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tacker_k8s_driver.helm import records, values
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.process import MissingHelm
from tacker_k8s_driver.helm.records import HelmRelease, Revision
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import resources_defined_in
from tacker_k8s_driver.model.problems import Cancelled, DriverError
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.request import Release
from tacker_k8s_driver.rules import order, ownership
from tacker_k8s_driver.rules.changes import GONE
from tacker_k8s_driver.sources import generated
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.rendering import Rendered, Rendering
from tacker_k8s_driver.sources.stage import Stage, in_waves, manifests_of

Counts = Mapping[str, int]


def with_counts(tree: Json, counts: Mapping[str, Any]) -> Json:
    for key, count in counts.items():
        tree = values.with_value(tree, values.path_of(key), count)
    return tree


@dataclass
class ChartSource:
    context: Context
    artifacts: Artifacts
    request: Release
    ref: Ref
    # Replicas by the path of their value, for each aspect that scales the release.
    counts: Counts

    @contextlib.contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            raise
        except DriverError as error:
            error.problems = [
                replace(p, subject=p.subject or str(self.ref)) for p in error.problems
            ]
            raise

    def _chart(self, version: str | None = None) -> Chart:
        request = self.request
        if request.chart_file:
            return Chart(self.artifacts.read(request.chart_file))
        return self.context.helm.pull(
            request.repository_url, request.chart_name, version
        )

    def _values(self) -> Json:
        return with_counts(values.parse(self.request.values), self.counts)

    def _read(self, release: HelmRelease) -> Rendering:
        return Rendering.of(self.context, self.ref, release)

    def _render(self, command: str, chart: Chart, tree: Json) -> Rendering:
        release = self.context.helm.dry_run(command, self.ref, chart, tree)
        return self._read(release.with_digest(chart.digest))

    def _template(
        self, chart: Chart, tree: Json, coming: Iterable[kinds.Resource] = ()
    ) -> str:
        flags = [
            f"--api-versions={resource.api_version}{kind}"
            for resource in coming
            for kind in ("", f"/{resource.kind}")
        ]
        if cluster := self.context.cluster:
            flags.append(f"--kube-version={cluster.discovery.server_version()}")
        return self.context.helm.template(self.ref, chart, tree, flags)

    def _own_history(self) -> list[Revision]:
        history = self.context.history(self.ref)
        if self.context.is_foreign(self.ref):
            raise DriverError(ownership.taken_by(history[0].secret))
        return history

    def _deployed(self) -> Revision:
        if not (deployed := records.last_deployed(self._own_history())):
            raise DriverError(GONE)
        return deployed

    def _previous(self) -> dict[Key, list[Json]]:
        """Return each object as the revisions that may be in effect have it."""
        revisions = records.in_effect(self._own_history())
        applied = [
            {
                m.ref.key: m.body
                for m in self._read(r.release).marked(self.context.owner)
            }
            for r in revisions
        ]
        keys = {key for bodies in applied for key in bodies}
        return {key: [bodies.get(key, {}) for bodies in applied] for key in keys}

    @property
    def is_deployed(self) -> bool:
        with self._named_in_errors():
            return bool(records.last_deployed(self._own_history()))

    def installed(
        self, earlier: Sequence[Stage], version: str | None = None
    ) -> list[Stage]:
        """Return the stages of a first installation: its CRDs, and the release."""
        with self._named_in_errors():
            self._own_history()
            chart = self._chart(version)
            return self._staged(chart, self._values(), earlier, self._install)

    def _crds(self, chart: Chart, tree: Json) -> list[Stage]:
        if not (bare := chart.only_crds()):
            return []
        stream = self._template(bare, tree)
        crds = Rendering.of_template(self.context, self.ref, stream, crds=True)
        labelled = [
            ownership.labelled(m, self.context.owner) for m in crds.objects.values()
        ]
        unserved = self.context.unserved(labelled)
        waves = order.waves(labelled, as_one_file=True)
        return [Stage(in_waves(waves, unserved), [*crds.problems, *unserved.values()])]

    def _staged(
        self,
        chart: Chart,
        tree: Json,
        earlier: Sequence[Stage],
        render: Callable[[Chart, Json], Stage],
        operation: str = "install",
    ) -> list[Stage]:
        def for_good() -> Stage:
            with self._named_in_errors():
                return render(chart, tree)

        crds = self._crds(chart, tree)
        before = [d.manifest for s in (*earlier, *crds) for w in s.steps() for d in w]
        coming = [r for r in resources_defined_in(before) if not self.context.serves(r)]
        is_unforeseen = any(stage.doubts for stage in earlier)
        on_client = bool(coming) or not self.context.cluster
        if not (on_client or is_unforeseen or (earlier and chart.uses_lookup)):
            return [*crds, for_good()]
        try:
            with self._named_in_errors():
                if on_client:  # helm refuses a kind that the cluster does not serve yet
                    stream = self._template(chart, tree, coming)
                    read = Rendering.of_template(
                        self.context, self.ref, stream, crds=False
                    )
                    forecast = read.stage(self.context, operation)
                else:
                    forecast = render(chart, tree)
        except (Cancelled, MissingHelm):
            raise
        except DriverError as error:
            if not (chart.asks_cluster or is_unforeseen):
                raise
            forecast = Stage(release=self.ref, doubts=error.problems)
        if chart.asks_cluster and on_client:
            forecast = Stage(
                forecast.objects,
                release=self.ref,
                revision=forecast.revision,
                doubts=[*forecast.doubts, *forecast.problems],
            )
        return [*crds, replace(forecast, render_again=for_good)]

    def _install(self, chart: Chart, tree: Json) -> Stage:
        new = self._render("install", chart, tree)
        if not (history := self._own_history()):
            return new.stage(self.context, "install")
        # An earlier try may have started a database with the password that it drew.
        old = self._read(history[-1].release)
        if not generated.is_same(old, new):
            again = self._render("install", chart, tree)
            new = generated.kept_in(self.context, old, new, again)
        if generated.is_same(old, new):  # so its hooks that have run need not again
            hooks = [hook.raw for hook in old.release.hooks]
            new = replace(new, release=new.release.with_fields(hooks=hooks))
        return new.stage(self.context, "install")

    def as_deployed(self) -> Stage:
        """Return the release as its record has it. That needs no chart and no helm."""
        with self._named_in_errors():
            return self._read(self._deployed().release).stage(self.context)

    def redeployed(self, objects: dict[Key, Rendered] | None = None) -> Stage:
        """Return the deployed revision as a new one, as ``helm rollback`` makes it."""
        with self._named_in_errors():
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
            return stage.with_previous(self._previous())

    def crds_to_restore(self) -> list[Stage]:
        """Return the chart's crds/, which its record holds only for the top chart."""
        with self._named_in_errors():
            release = self._deployed().release
            recorded = (r.ref for r in self.context.inventory.values())
            cluster = self.context.cluster
            crds = [ref for ref in recorded if kinds.is_a(ref, kinds.CRD)]
            if not cluster or all(map(cluster.get, crds)):
                return []
            return self._crds(self._chart(release.chart_version), release.values)

    def _settings(self, tree: Json) -> dict[values.Path, Any]:
        """Return values without the counts, in a form that survives Helm's storing."""
        found = values.leaves(with_counts(tree, dict.fromkeys(self.counts)))
        return {path: float(v) if type(v) is int else v for path, v in found}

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

    def scaled(self) -> Stage:
        """Return the release at the counts, with nothing else changed."""
        with self._named_in_errors():
            deployed = self._read(self._deployed().release)
            if ours := self._left_by_driver(deployed.release):
                raise self._upgraded_by_hand(deployed.release, ours)
            chart = self._chart(deployed.release.chart_version)
            tree = deployed.release.values
            new = self._render("upgrade", chart, with_counts(tree, self.counts))
            if new.release.chart_label != deployed.release.chart_label:
                raise self._upgraded_by_hand(deployed.release, new.release)
            if not generated.differ_only_in_replicas(deployed, new):
                # One on either side of it, so that a time stamp differs between them.
                before = self._render("upgrade", chart, tree)
                new = self._render("upgrade", chart, with_counts(tree, self.counts))
                again = self._render("upgrade", chart, tree)
                new = generated.rescaled(self.context, deployed, before, new, again)
            return new.stage(self.context, "upgrade").with_previous(self._previous())

    def undone(self) -> Stage:
        """Return the release as it was before a scale that failed."""
        with self._named_in_errors():
            is_untouched = len(records.in_effect(self._own_history())) == 1
            stored = self._deployed().release.values
        if with_counts(stored, self.counts) != stored:
            return self.scaled()
        if is_untouched:
            return self.as_deployed().with_previous(self._previous())
        return self.redeployed()

    @property
    def deployed_version(self) -> str | None:
        deployed = records.last_deployed(self._own_history())
        return deployed.release.chart_version if deployed else None

    def _is_deployed_from(self, version: str | None, *, same_package: bool) -> bool:
        """Say whether the deployed revision is of this request's chart and values."""
        deployed = self._deployed().release
        if self._settings(deployed.values) != self._settings(self._values()):
            return False
        if not self.request.chart_file:
            return (deployed.chart_name, deployed.chart_version) == (
                self.request.chart_name,
                version,
            )
        if deployed.chart_digest:
            return deployed.chart_digest == self._chart().digest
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

        def upgrade(chart: Chart, tree: Json) -> Stage:
            deployed, new = (
                self._read(self._deployed().release),
                self._render("upgrade", chart, tree),
            )
            if not generated.is_same(deployed, new):
                again = self._render("upgrade", chart, tree)
                new = generated.kept_in(self.context, deployed, new, again)
            return new.stage(self.context, operation).with_previous(self._previous())

        with self._named_in_errors():
            if not self._is_deployed_from(version, same_package=same_package):
                return self._staged(
                    self._chart(version), self._values(), earlier, upgrade, operation
                )
            stored = self._deployed().release.values
            if with_counts(stored, self.counts) != stored:
                return [self.scaled()]
            return [*self.crds_to_restore(), self._repaired()]

    def _repaired(self) -> Stage:
        """Return the deployed revision, with no hook unless a later one has failed."""
        deployed = self._read(self._deployed().release)
        objects = deployed.objects
        if generated.has_edited_secret(self.context, deployed):
            chart = self._chart(deployed.release.chart_version)
            new = self._render("upgrade", chart, deployed.release.values)
            objects = generated.with_live_secrets(self.context, deployed, new)
        if len(records.in_effect(self._own_history())) > 1:
            return self.redeployed(objects)
        stage = replace(deployed, objects=objects).stage(self.context)
        return stage.with_previous({m.ref.key: [m.body] for m in manifests_of([stage])})

    def applied_keys(self) -> set[Key]:
        with self._named_in_errors():
            return set(self._previous())
