"""Decides what becomes of each object."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import (
    Claim,
    Crd,
    Job,
    KubeObject,
    Pod,
    RunsPods,
)
from tacker_k8s_driver.rules import (
    comparison,
    deletion,
    ownership,
    readiness,
)
from tacker_k8s_driver.rules.changes import (
    Action,
    Change,
    ChangeSet,
    Desired,
    Handling,
    Observed,
    OnImmutable,
    Policy,
    Prune,
)
from tacker_k8s_driver.rules.crd_changes import CrdChanges
from tacker_k8s_driver.rules.merge import Merge
from tacker_k8s_driver.rules.ownership import Owner, Record, Role
from tacker_k8s_driver.rules.places import DryRuns


def _restarts_pod(live: KubeObject, fields: Iterable[str]) -> bool:
    """Changed in place, a Pod would look ready while it still runs the old version."""
    telling = ("spec.", f"metadata.annotations.{ownership.CONFIGURATION}")
    return isinstance(live, Pod) and any(path.startswith(telling) for path in fields)


@dataclass(frozen=True)
class Differ:
    """Decides each object's change, from plain data alone."""

    owner: Owner
    inventory: Mapping[Key, Record]
    observed: Observed
    policy: Policy

    def change_set(self, desired: Sequence[Desired]) -> ChangeSet:
        return ChangeSet([*map(self.change, desired), *self.prunes(desired)])

    def change(self, desired: Desired) -> Change:
        key = desired.ref.key
        record, live = self.inventory.get(key), self.observed.live.get(key)
        source = (
            record.source if record and not desired.manifest.file else desired.source
        )
        change = Change(Action.UNCHANGED, desired.ref, source, desired, record)
        is_passed_over = self.policy.passes_over(desired)
        if not live:
            absent_by_design = self._is_absent_by_design(desired, record)
            if is_passed_over or absent_by_design:
                return change
            return replace(change, action=Action.CREATE)
        change = replace(change, live=live)
        is_ours = self._is_ours(desired, live, record)
        if not is_ours and not kinds.is_shared(desired.ref):
            action = Action.KEEP if is_passed_over else Action.CONFLICT
            return replace(change, action=action, reason=ownership.taken_by(live))
        if is_passed_over:
            return change
        if reason := self._why_renewed(desired, live):
            return replace(change, action=Action.REPLACE, reason=reason)
        if not is_ours:
            change = replace(change, action=Action.SHARE)
        if isinstance(live, Crd) and desired.role is not Role.HOOK:
            rule = CrdChanges(self.owner, self.observed, self.policy, self._update)
            return rule.change(change, desired, live)
        return self._update(change, desired, live) if is_ours else change

    def _is_absent_by_design(self, desired: Desired, record: Record | None) -> bool:
        view = desired.manifest.view
        if self.policy.is_fresh or desired.role is Role.HOOK:
            return False
        if desired.ref.group_kind in kinds.UNSTORED:
            return True
        if Handling.HAS_RUN in desired.handling:
            return True
        expires = isinstance(view, Job) and view.seconds_to_live is not None
        return expires and bool(record and record.was_created) and desired.is_as_before

    def _is_ours(
        self, desired: Desired, live: KubeObject, record: Record | None
    ) -> bool:
        if record and record.role is Role.SHARED and record.uid in ("", live.uid):
            return False
        return self.owner.owns(live, record) or ownership.was_left_for(
            live, desired.manifest.view
        )

    def _why_renewed(self, desired: Desired, live: KubeObject) -> str:
        if live.is_terminating:
            return "it is being deleted"
        if desired.role is Role.HOOK:
            lasting = kinds.holds_data(live.ref) or ownership.is_kept(live)
            runs = isinstance(live, Job | Pod)
            return "a hook is made anew" if runs or not lasting else ""
        if self.policy.reruns_failed and readiness.has_failed(live):
            return "it has failed"
        return "it is to be healed" if Handling.RENEW in desired.handling else ""

    def merged(
        self, desired: Desired, live: KubeObject, dry_runs: DryRuns | None
    ) -> Merge:
        return self.observed.merges.merge(
            desired.manifest.body,
            live,
            desired.previous,
            self.policy.scope,
            has_unknown_fields=self.policy.has_unfinished_update
            or Handling.HAS_EDITS in desired.handling,
            loses_autoscaler=desired.ref.key in self.observed.unscaled,
            dry_runs=dry_runs,
        )

    def _update(self, change: Change, desired: Desired, live: KubeObject) -> Change:
        key, observed = desired.ref.key, self.observed
        if desired.role is Role.HOOK or Handling.CREATE_ONLY in desired.handling:
            return change
        dry_runs = observed.dry_runs.get(key)
        merged = self.merged(desired, live, dry_runs)
        fields, predicted = merged.fields, observed.predicted.get(key)
        if predicted:
            fields = comparison.differing_fields(live.raw, predicted.raw)
        elif key in observed.unasked and observed.has_record:
            fields = [path for path in fields if path not in merged.maybe_admitted]
        if not merged.patch or (not fields and (predicted or key in observed.unasked)):
            return change
        change = replace(
            change,
            action=Action.UPDATE,
            fields=fields,
            patch=merged.patch,
            predicted=predicted,
            dry_runs=dry_runs,
        )
        if not (refusal := self.observed.immutable.get(key)):
            if predicted and _restarts_pod(live, fields):
                return replace(
                    change, action=Action.REPLACE, reason="a bare Pod is made anew"
                )
            return change
        if not (obstacle := self._why_irreplaceable(live)):
            return replace(change, action=Action.REPLACE, reason=refusal)
        way = self.policy.on_immutable
        if way is OnImmutable.LEAVE or (
            way is OnImmutable.LEAVE_IF_DATA and kinds.holds_data(live.ref)
        ):
            return replace(change, action=Action.UNCHANGED, patch={}, reason=refusal)
        return replace(change, action=Action.CONFLICT, reason=f"{refusal}; {obstacle}")

    def _why_irreplaceable(self, live: KubeObject) -> str:
        is_empty = isinstance(live, Claim) and live.phase == "Pending"
        if kinds.holds_data(live.ref) and not (is_empty and self.policy.is_fresh):
            return "it is never replaced, as that could destroy data"
        if self.policy.replace_immutable or isinstance(live, Job):
            return ""
        return '"replace": true lets the update delete it and make it anew'

    def prunes(self, desired: Sequence[Desired]) -> list[Change]:
        """Decide on the recorded objects that are not desired."""
        changes = [self._prune(record) for record in self.undesired(desired)]
        kept = [c.live for c in changes if c.action is Action.KEEP]
        users = [obj for obj in kept if isinstance(obj, RunsPods)]
        return [
            replace(change, action=Action.KEEP, reason="a kept workload uses it")
            if change.action is Action.PRUNE and deletion.is_claim_of(change.ref, users)
            else change
            for change in changes
        ]

    def undesired(self, desired: Sequence[Desired]) -> list[Record]:
        if self.policy.prune is Prune.NOTHING:
            return []
        keys, within = {one.ref.key for one in desired}, self.policy.within
        # What its hooks leave behind stays for as long as a release does.
        releases = {one.release for one in desired}
        return [
            record
            for key, record in self.inventory.items()
            if key not in keys and (within is None or key in within)
            if not record.is_reference
            if not (record.role is Role.HOOK and record.release in releases)
            if record.role is not Role.REVISION or self.policy.prune is Prune.EVERYTHING
        ]

    def _prune(self, record: Record) -> Change:
        key = record.ref.key
        live = self.observed.live.get(key)
        change = Change(Action.PRUNE, record.ref, record.source, None, record, live)
        is_foreign = live and not self.owner.owns(live, record)
        if is_foreign and not kinds.is_shared(record.ref):
            return replace(
                change, action=Action.UNCHANGED, reason="it is not this instance's"
            )
        if key in self.observed.live and not live:
            return replace(change, action=Action.UNCHANGED, reason="it is gone")
        if reason := self._why_kept(record, live):
            return replace(change, action=Action.KEEP, reason=reason)
        return change

    def _why_kept(self, record: Record, live: KubeObject | None) -> str:
        if record.role is Role.DEPENDENT:
            return ""
        if record.keep or (live and ownership.is_kept(live)):
            return "its resource policy is keep"
        if reason := self.policy.spared.get(record.ref.key):
            return reason
        if self.policy.prune is Prune.EVERYTHING:
            return ""
        if kinds.holds_data(record.ref):
            return "it may hold data"
        if self.policy.prune is Prune.RENEWABLE and deletion.outlasts_heal(
            record, live
        ):
            return "a heal does not make it anew"
        return ""
