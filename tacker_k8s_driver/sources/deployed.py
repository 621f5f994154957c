"""A Helm release as its record has it. That needs no package, no chart and no helm."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tacker_k8s_driver.helm import records, values
from tacker_k8s_driver.helm.records import HelmRelease, Revision
from tacker_k8s_driver.helm.values import Values
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules import comparison, ownership
from tacker_k8s_driver.rules.changes import GONE
from tacker_k8s_driver.sources import generated
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.rendering import Rendered, Rendering, named_in_errors
from tacker_k8s_driver.sources.stage import Stage, with_hooks


@dataclass
class DeployedRelease:
    context: Context
    ref: Ref
    # Replicas by the path of their value, for each aspect that scales the release.
    counts: Mapping[str, int]

    def _read(self, revision: Revision) -> Rendering:
        return Rendering.of_record(self.context, self.ref, revision)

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

    def _in_effect(self, since: Revision | None = None) -> list[Rendering]:
        history = self._own_history()
        applied = (
            history[history.index(since) :] if since else records.in_effect(history)
        )
        return list(map(self._read, applied))

    def previous(self, since: Revision | None = None) -> dict[Key, list[Json]]:
        """Return objects and hooks as the revisions that may be in effect have them."""
        applied = [
            {
                m.ref.key: m.body
                for m in (*r.hooks.values(), *r.marked(self.context.owner))
            }
            for r in self._in_effect(since)
        ]
        keys = {key for bodies in applied for key in bodies}
        return {key: [bodies.get(key, {}) for bodies in applied] for key in keys}

    @property
    def is_deployed(self) -> bool:
        with named_in_errors(self.ref):
            return bool(records.last_deployed(self._own_history()))

    @property
    def deployed_number(self) -> int | None:
        deployed = records.last_deployed(self._own_history())
        return deployed.number if deployed else None

    @property
    def is_by_driver(self) -> bool:
        return self._deployed().is_by_driver

    def as_deployed(self) -> Stage:
        with named_in_errors(self.ref):
            return self._read(self._deployed()).stage(self.context)

    def _rolled_back_to(
        self, revision: Revision, objects: dict[Key, Rendered] | None = None
    ) -> Stage:
        """Return a revision as a new one, as ``helm rollback`` makes it."""
        old = self._read(revision)
        release = old.release.with_fields(
            version=self._own_history()[-1].number + 1,
            hooks=[h.raw | {"last_run": {"phase": ""}} for h in old.release.hooks],
        )
        new = replace(old, release=release).rewritten(objects or old.objects, old.hooks)
        stage = new.stage(self.context, "rollback", f"Rollback to {revision.number}")
        return stage.with_previous(self.previous(revision))

    def redeployed(self) -> Stage:
        with named_in_errors(self.ref):
            return self._rolled_back_to(self._deployed())

    def _as_it_was(self, revision: Revision, objects: dict[Key, Rendered]) -> Stage:
        """No hook runs, unless a later revision has been tried."""
        if (
            revision is not self._own_history()[-1]
            or revision.status != records.DEPLOYED
        ):
            return self._rolled_back_to(revision, objects)
        stage = replace(self._read(revision), objects=objects).stage(self.context)
        return stage.with_previous({m.ref.key: [m.body] for m in with_hooks([stage])})

    def repaired(self, keys: Mapping[Key, Collection[str]] | None) -> Stage:
        """``keys`` are those that its chart generates, which keep their live values."""
        with named_in_errors(self.ref):
            deployed = self._deployed()
            rendering = self._read(deployed)
            objects = generated.with_rotated_keys(self.context, rendering, keys or {})
            return replace(self._as_it_was(deployed, objects), generated=keys)

    def restored(self, number: int) -> Stage:
        """Helm keeps only ten revisions, so that one may be gone."""
        with named_in_errors(self.ref):
            found = [r for r in self._own_history() if r.number == number]
            revision = found[0] if found else self._deployed()
            return self._as_it_was(revision, self._read(revision).objects)

    def has_edited_secret(self) -> bool:
        return generated.has_edited_secret(self.context, self._read(self._deployed()))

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
        same_values = comparison.same(
            self._settings(deployed.values), self._settings(expected.values)
        )
        return None if same_values and deployed.has_chart_of(expected) else expected

    def _upgraded_by_hand(
        self, deployed: HelmRelease, ours: HelmRelease
    ) -> DriverError:
        how = " with other values" if deployed.has_chart_of(ours) else ""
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

    def applied_keys(self) -> set[Key]:
        with named_in_errors(self.ref):
            return {key for rendering in self._in_effect() for key in rendering.objects}
