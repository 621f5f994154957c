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
    KubeObject,
)
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.rules import (
    comparison,
    succession,
)
from tacker_k8s_driver.rules.merge import LastMerges, Scope
from tacker_k8s_driver.rules.ownership import Record, Role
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


WRITES = (Action.CREATE, Action.UPDATE, Action.REPLACE)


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

    def passes_over(self, desired: "Desired") -> bool:
        return self.scope is Scope.CHANGES and desired.is_as_before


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
    merges: LastMerges = field(default_factory=LastMerges, compare=False, repr=False)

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
        written = self.of(*WRITES)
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
            for c in self.of(*WRITES)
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
