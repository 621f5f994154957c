"""The change set: what it takes to get from the live objects to the desired ones."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, Flag, StrEnum, auto

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import (
    Claim,
    Crd,
    Job,
    KubeObject,
    Pod,
    RunsPods,
)
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.rules import (
    comparison,
    crds,
    deletion,
    merge,
    ownership,
    readiness,
    succession,
)
from tacker_k8s_driver.rules.merge import Merge, Scope
from tacker_k8s_driver.rules.ownership import Owner, Record, Role
from tacker_k8s_driver.rules.places import DryRuns

GONE = "is gone, or is not this instance's; a repair or a whole heal restores it"


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    # Delete it, or wait for it to go, and create it again.
    REPLACE = "replace"
    UNCHANGED = "unchanged"
    # Use somebody else's Namespace or CRD as it is.
    SHARE = "share"
    # No longer desired, and not to be deleted.
    KEEP = "keep"
    PRUNE = "prune"
    CONFLICT = "conflict"


class Prune(Enum):
    """Which recorded objects go when they are not desired."""

    NOTHING = auto()
    # All but claims, volumes and shared objects.
    DROPPED = auto()
    # What a whole heal can make again without loss.
    RENEWABLE = auto()
    EVERYTHING = auto()


class OnImmutable(Enum):
    """What becomes of an object that can be neither changed nor replaced."""

    REFUSE = auto()
    # A claim that has grown or a CRD that has stored a version cannot go back.
    LEAVE_IF_DATA = auto()
    LEAVE = auto()


@dataclass(frozen=True)
class Policy:
    """The changes that an operation may make."""

    scope: Scope = Scope.NOTHING
    prune: Prune = Prune.NOTHING
    # Nothing is in service yet: reviews are asked, and what is not desired goes first.
    is_fresh: bool = False
    reruns_failed: bool = False
    # Objects may hold fields of a manifest that is not among their previous ones.
    has_unfinished_update: bool = False
    replace_immutable: bool = False
    on_immutable: OnImmutable = OnImmutable.REFUSE
    # Where only a part of the instance is desired: the objects of that part.
    within: Collection[Key] | None = None
    # Objects that stay though they are not desired, each with the reason.
    spared: Mapping[Key, str] = field(default_factory=dict)


class Handling(Flag):
    """How one object is treated otherwise than the policy says."""

    AS_USUAL = 0
    # It is made if it is missing, and never changed.
    CREATE_ONLY = auto()
    # A CRD of a chart's crds/, which loses nothing even if no resource uses it.
    FORWARD_ONLY = auto()
    # It is replaced, whatever its state.
    RENEW = auto()
    # A Job or a Pod that has done its work, and is not made again if it is missing.
    HAS_RUN = auto()
    # A restore has written somebody's edits back, so that they look like our fields.
    HAS_EDITS = auto()
    NOT_AWAITED = auto()
    # Its manifest says ``whenScaled: Retain`` only until its Pods have gone.
    RETENTION_SUSPENDED = auto()


@dataclass(frozen=True)
class Desired:
    manifest: Manifest
    # The objects of a wave are written together, after those of lower waves.
    wave: int = 0
    release: str = ""
    role: Role = Role.OBJECT
    # The manifests that may have been applied before; none if they are not known.
    previous: Sequence[Json] = ()
    handling: Handling = Handling.AS_USUAL

    def handled(self, handling: Handling) -> "Desired":
        return replace(self, handling=self.handling | handling)

    def with_body(self, body: Json) -> "Desired":
        return replace(self, manifest=replace(self.manifest, body=body))

    @property
    def ref(self) -> Ref:
        return self.manifest.ref

    @property
    def source(self) -> str:
        return self.manifest.source

    @property
    def is_as_before(self) -> bool:
        body = self.manifest.body
        previous = self.previous
        return bool(previous) and all(comparison.same(old, body) for old in previous)


@dataclass
class Observed:
    """What the cluster has said. A key that ``live`` lacks was not asked for."""

    live: dict[Key, KubeObject | None] = field(default_factory=dict)
    # From dry runs: what an update would leave, or why only a new object will do.
    predicted: dict[Key, KubeObject] = field(default_factory=dict)
    immutable: dict[Key, str] = field(default_factory=dict)
    # The account may make no dry run of these, so only what surely differs counts.
    unasked: set[Key] = field(default_factory=set)
    # Where a patch alone would not end as a fresh install does.
    dry_runs: dict[Key, DryRuns] = field(default_factory=dict)
    # By CRD, all its resources, if an update would take something from it.
    resources: dict[Key, Sequence[KubeObject]] = field(default_factory=dict)
    # The pruned objects that would refuse or undo the write of another.
    in_the_way: set[Key] = field(default_factory=set)
    # The workloads whose autoscaler is pruned.
    unscaled: set[Key] = field(default_factory=set)
    # The previous manifests are a record of what was sent, and not rendered anew.
    has_record: bool = False

    def forget(self, key: Key) -> None:
        for known in (self.live, self.predicted, self.immutable, self.dry_runs):
            known.pop(key, None)


@dataclass(frozen=True)
class Change:
    action: Action
    ref: Ref
    source: str
    desired: Desired | None = None
    record: Record | None = None
    live: KubeObject | None = None
    # The paths of the fields that differ, and the merge patch that sets them.
    fields: Sequence[str] = ()
    patch: Json = field(default_factory=dict)
    reason: str = ""
    # What the server would make of that patch, if it was asked.
    predicted: KubeObject | None = None
    dry_runs: DryRuns | None = None
    # It is somebody else's CRD, which an update moves forward.
    is_shared: bool = False


@dataclass
class ChangeSet:
    """Changes in the order of writing, and what forbids any write."""

    changes: list[Change]
    refusals: list[Problem] = field(default_factory=list)

    def of(self, *actions: Action) -> list[Change]:
        return [change for change in self.changes if change.action in actions]

    def changes_for(self, desired: Iterable[Desired]) -> list[Change]:
        by_object = {c.desired.manifest: c for c in self.changes if c.desired}
        return [by_object[one.manifest] for one in desired]

    def to_await(self) -> list[Change]:
        """Return the instance's own lasting objects that are applied or looked at."""
        written = self.of(Action.CREATE, Action.UPDATE, Action.REPLACE)
        return [
            change
            for change in written + [c for c in self.of(Action.UNCHANGED) if c.live]
            if change.desired and change.desired.role is Role.OBJECT
            if change.ref.group_kind not in kinds.UNSTORED and not change.is_shared
        ]

    def left_as_they_are(self) -> list[Change]:
        """Return the desired objects that will still differ, each with a reason."""
        left = self.of(Action.UNCHANGED, Action.UPDATE, Action.SHARE)
        return [change for change in left if change.desired and change.reason]

    def in_the_way(self) -> list[Change]:
        """Return the prunes that cannot wait, as they hold what a successor needs."""
        if not (prunes := self.of(Action.PRUNE)):
            return []
        claims = (
            c.desired.manifest.view if c.desired else c.live for c in self.changes
        )
        sharable = {
            claim.ref.key
            for claim in claims
            if isinstance(claim, Claim)
            if any(mode.endswith("Many") for mode in claim.access_modes)
        }
        needed = {
            held
            for c in self.of(Action.CREATE, Action.UPDATE, Action.REPLACE)
            if c.desired and c.desired.role is Role.OBJECT
            for held in succession.held_by(c.desired.manifest.view, sharable)
            - succession.held_by(c.live)
        }
        return [c for c in prunes if needed & succession.held_by(c.live)]

    @property
    def problems(self) -> list[Problem]:
        conflicts = self.of(Action.CONFLICT)
        return self.refusals + [
            Problem(c.reason, c.source, str(c.ref)) for c in conflicts
        ]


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
        is_passed_over = self.policy.scope is Scope.CHANGES and desired.is_as_before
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
            return self._crd(change, desired, live)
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

    def _crd(self, change: Change, desired: Desired, live: Crd) -> Change:
        if self.policy.scope is Scope.NOTHING:
            return change
        others = sorted(ownership.users(live) - {self.owner.id})
        if others or change.action is Action.SHARE:
            return self._shared_crd(change, desired, live, others)
        body = desired.manifest.body
        resources = self.observed.resources.get(live.ref.key)
        if Handling.FORWARD_ONLY in desired.handling:
            if desired.is_as_before:
                return change
            if crds.is_ahead(live, body, desired.previous):
                return replace(change, reason="it is ahead of the chart's")
            resources = None
        moved = crds.moved_forward(body, live, resources)
        if (
            loss := self._loss(moved, live)
        ) and Handling.CREATE_ONLY not in desired.handling:
            is_strict = self.policy.on_immutable is OnImmutable.REFUSE
            action = Action.CONFLICT if is_strict else Action.UNCHANGED
            return replace(change, action=action, reason=loss)
        change = self._update(change, desired.with_body(moved), live)
        kept = crds.lacking(body, moved)
        if kept and not change.reason and Handling.CREATE_ONLY not in desired.handling:
            reason = f"it keeps {crds.named(kept)}, which a stored resource may use"
            change = replace(change, reason=reason)
        return change

    def _loss(self, crd: Json, live: Crd) -> str:
        """The instance's own resources are written anew with it."""
        if (resources := self.observed.resources.get(live.ref.key)) is not None:
            resources = [r for r in resources if not self.owner.has_labelled(r)]
        if not (lost := crds.losses(crd, live, resources)):
            return ""
        return f"a stored resource would lose {crds.named(lost)}; change that one first"

    def _shared_crd(
        self, change: Change, desired: Desired, live: Crd, others: Sequence[str]
    ) -> Change:
        """Only its versions concern the package; all else is its maker's."""
        body, policy = desired.manifest.body, self.policy
        missing, surplus = crds.lacking(live.raw, body), crds.lacking(body, live.raw)
        if not (missing or surplus or crds.has_other_versions(body, live.raw)):
            return change
        may_write = policy.scope is Scope.DRIFT and not policy.is_fresh
        before = [old.get("spec") for old in desired.previous] or [None]
        is_asked = (
            may_write
            and policy.on_immutable is OnImmutable.REFUSE
            and Handling.CREATE_ONLY not in desired.handling
            and any(spec != body.get("spec") for spec in before)
        )
        how = (
            f"lacks {crds.named(missing)}" if missing else "differs from the package's"
        )
        is_needed = missing or (is_asked and any(before) and not surplus)
        if is_needed and may_write and not others:
            moved = crds.moved_forward(body, live)
            predicted = self.observed.predicted.get(live.ref.key)
            refusal = self._loss(moved, live) or self.observed.immutable.get(
                live.ref.key
            )
            if not refusal:
                return replace(
                    change,
                    action=Action.UPDATE,
                    fields=["spec.versions"],
                    patch={"spec": {"versions": moved["spec"].get("versions")}},
                    predicted=predicted,
                    is_shared=True,
                )
            how += f", and cannot be changed: {refusal}"
        elif others:
            how += f", and VNF instance {others[0]} uses it too"
        if is_needed and is_asked:
            way_out = "apply the new CRD with kubectl, once all its users can take it"
            return replace(change, action=Action.CONFLICT, reason=f"{how}; {way_out}")
        fields = ["spec.versions"] if missing else []
        return replace(change, fields=fields, reason=f"it is shared, and {how}")

    def merged(
        self, desired: Desired, live: KubeObject, dry_runs: DryRuns | None
    ) -> Merge:
        return merge.merge(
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
