"""A plan is the whole change, as plain data: a step for every write, in their order."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from tacker_k8s_driver.engine.wanted import PodsToReplace
from tacker_k8s_driver.helm.records import HelmRelease
from tacker_k8s_driver.model.applied import AppliedRevision, RestorePoint
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import KubeObject, Secret
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.rules.changes import WRITES, Change, ChangeSet
from tacker_k8s_driver.rules.occupants import Makers
from tacker_k8s_driver.rules.ownership import Record
from tacker_k8s_driver.rules.rollout import Expectation
from tacker_k8s_driver.sources.stage import NewRevision


class PlanStep:
    # It changes the CNF, and not only the inventory or the record of a revision.
    _CHANGES_CNF: ClassVar[bool] = True

    @property
    def changes_cnf(self) -> bool:
        return self._CHANGES_CNF


Kind = TypeVar("Kind", bound=PlanStep)


@dataclass(frozen=True)
class Write(PlanStep):
    """Create, update or replace objects wave by wave, and begin to await them."""

    changes: Sequence[Change]
    # An object with none is not awaited.
    expectations: Mapping[Key, Expectation] = field(default_factory=dict)

    @property
    def changes_cnf(self) -> bool:
        return any(change.action in WRITES for change in self.changes)


@dataclass(frozen=True)
class AwaitReady(PlanStep):
    # With None, all that has been written so far.
    only: Collection[Key] | None = None
    _CHANGES_CNF = False


@dataclass(frozen=True)
class PlanAgain(PlanStep):
    """Render a stage again, now that the earlier ones stand, and replan the rest."""

    position: int
    _CHANGES_CNF = False


@dataclass(frozen=True)
class ReplacePods(PlanStep):
    workloads: Sequence[PodsToReplace]


@dataclass(frozen=True)
class DeleteStuckPods(PlanStep):
    """Delete each outdated Pod that is not ready, for which its set would wait."""

    stateful_sets: Collection[Key]
    _CHANGES_CNF = False  # by itself; only a new template outdates a Pod


@dataclass(frozen=True)
class ResumeRetention(PlanStep):
    """Put ``whenScaled: Delete`` back, once the surplus Pods are gone."""

    stateful_sets: Sequence[Ref]


@dataclass(frozen=True)
class RecordClaims(PlanStep):
    stateful_sets: Collection[Key]
    _CHANGES_CNF = False


@dataclass(frozen=True)
class DeleteSurplusClaims(PlanStep):
    """Delete the unrecorded claims of Pods that these sets no longer have."""

    counts: Mapping[Key, int]


@dataclass(frozen=True)
class RunHooks(PlanStep):
    revision: NewRevision
    # pre or post
    moment: str
    may_fail: bool
    # Of the instance's objects, all but these may give way to a hook of their name.
    lasting: Collection[Ref]


@dataclass(frozen=True)
class RunTests(PlanStep):
    revision: NewRevision
    _CHANGES_CNF = False


@dataclass(frozen=True)
class RunDeleteHooks(PlanStep):
    revision: NewRevision
    moment: str
    may_fail: bool


@dataclass(frozen=True)
class SetReleaseStatus(PlanStep):
    """Settle one of Helm's records that an interrupted operation has left."""

    ref: Ref
    release: HelmRelease
    status: str


@dataclass(frozen=True)
class BeginRelease(PlanStep):
    revision: NewRevision
    position: int


@dataclass(frozen=True)
class FinishRelease(PlanStep):
    ref: Ref


@dataclass(frozen=True)
class ForgetRelease(PlanStep):
    record: Record


@dataclass(frozen=True)
class Delete(PlanStep):
    changes: Sequence[Change]
    # These are deleted later, and may need an operator among the others.
    later: Sequence[Change] = ()


@dataclass(frozen=True)
class DeleteHookObjects(PlanStep):
    """Delete hooks make and replace objects, so these are looked up afterwards."""

    releases: Collection[str]
    # They go together with these.
    changes: Sequence[Change]


@dataclass(frozen=True)
class AwaitDeletion(PlanStep):
    _CHANGES_CNF = False


@dataclass(frozen=True)
class ForgetGone(PlanStep):
    """Take what was deleted out of the inventory, and these too."""

    changes: Sequence[Change] = ()
    _CHANGES_CNF = False


@dataclass(frozen=True)
class Label(PlanStep):
    changes: Sequence[Change]


@dataclass(frozen=True)
class Reserve(PlanStep):
    """Label each in turn, unless another instance that adopts it too was quicker."""

    _CHANGES_CNF = False
    refs: Sequence[Ref]


@dataclass(frozen=True)
class GiveBack(PlanStep):
    """Take the instance's marks off the objects, and then forget the records."""

    objects: Sequence[KubeObject]
    records: Sequence[Record]


@dataclass(frozen=True)
class Disown(PlanStep):
    changes: Sequence[Change]


@dataclass(frozen=True)
class Orphan(PlanStep):
    objects: Sequence[KubeObject]


@dataclass(frozen=True)
class LeaveSecrets(PlanStep):
    """Create them as kept, for the next instance to take up."""

    secrets: Sequence[Manifest]


@dataclass(frozen=True)
class PutBackSecrets(PlanStep):
    """Give kept Secrets the data that they had when they were taken up."""

    secrets: Sequence[tuple[Secret, Json]]


@dataclass(frozen=True)
class LeaveShared(PlanStep):
    """Give up Namespaces and CRDs, and delete those that nothing else needs."""

    makers: Makers


@dataclass(frozen=True)
class StorePendingRecord(PlanStep):
    revision: AppliedRevision
    restore_point: RestorePoint
    _CHANGES_CNF = False


@dataclass(frozen=True)
class StoreRecord(PlanStep):
    """Make a revision the applied one, with its claims, and drop all other records."""

    revision: AppliedRevision
    # Otherwise an account that may not write Secrets does without.
    is_required: bool
    _CHANGES_CNF = False


@dataclass(frozen=True)
class Plan:
    change_set: ChangeSet
    steps: Sequence[PlanStep]
    # These would take the way back away, so they follow the VNF manager's commit.
    after_commit: Sequence[PlanStep] = ()

    @property
    def problems(self) -> list[Problem]:
        """What forbids any write."""
        return self.change_set.problems

    def of(self, kind: type[Kind]) -> list[Kind]:
        return [s for s in (*self.steps, *self.after_commit) if isinstance(s, kind)]
