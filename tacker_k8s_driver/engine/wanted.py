"""What an operation asks of the planner, and what that is told of the cluster."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from tacker_k8s_driver.engine.revision_records import RevisionRecords
from tacker_k8s_driver.helm.records import Revision
from tacker_k8s_driver.model.applied import AppliedRevision
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import KubeObject, Pod
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.package.customization import Customization
from tacker_k8s_driver.rules import namespaces
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Observed, Policy
from tacker_k8s_driver.rules.ownership import Owner, Record
from tacker_k8s_driver.sources.stage import NewRevision, Stage


class DeleteHooks(Enum):
    """What becomes of the pre-delete and post-delete hooks of a release."""

    SKIPPED = auto()
    # One that cannot run is logged, and the deletion goes on.
    TRIED = auto()
    REQUIRED = auto()


@dataclass(frozen=True)
class DeleteOptions:
    hooks: DeleteHooks = DeleteHooks.TRIED
    # For Pods; None leaves each its own.
    grace: int | None = None
    # Claims, volumes and the passwords that open them stay.
    keeps_data: bool = False
    # What was taken up from an earlier instance stays.
    is_rollback: bool = False


@dataclass(frozen=True)
class KeptData:
    """What it takes to keep an instance's data, beyond not deleting it."""

    # StatefulSets whose claims stay, even one that is made at the last moment.
    stateful_sets: Collection[Key] = ()
    # These would go with an owner, such as an operator's resource.
    owned: Sequence[KubeObject] = ()
    # Passwords that no live Secret has: an update pruned it, or the chart makes none.
    secrets: Sequence[Manifest] = ()


@dataclass(frozen=True)
class PodsToReplace:
    record: Record
    workload: KubeObject
    pods: Sequence[Pod]
    # The UIDs of its other Pods, which the operation need not cure.
    spared: Collection[str] = ()


@dataclass(frozen=True)
class Rescale:
    counts: Mapping[Key, int]
    # The UIDs of the Pods that were there before, which it need not cure.
    spared: Collection[str] = ()
    # It undoes a scale-out, and so deletes the claims that that made.
    is_rollback: bool = False


@dataclass(frozen=True)
class Present:
    """The revision to which an update returns if it fails."""

    revision: AppliedRevision
    stages: Sequence[Stage]
    # An update that left no record is half done, so the live objects are not what ran.
    is_disturbed: bool = False


@dataclass(frozen=True)
class Wanted:
    stages: Sequence[Stage]
    policy: Policy
    deletion: DeleteOptions = field(default_factory=DeleteOptions)
    kept: KeptData = field(default_factory=KeptData)
    hooks_may_fail: bool = False
    # Workloads roll if a ConfigMap or Secret that they use changes.
    rolls_pods: bool = False
    pods_to_replace: Sequence[PodsToReplace] = ()
    rescale: Rescale | None = None
    # The claims of these StatefulSets are recorded first, to tell them from new ones.
    claims_to_record: Collection[Key] = ()
    # Of two instances that adopt the same, the one that labels these goes on.
    to_reserve: Sequence[Ref] = ()
    # What the cluster's record is to say afterwards.
    record: AppliedRevision | None = None
    present: Present | None = None
    # Given if the charts' tests are to run: the site's, for their images.
    tests_with: Customization | None = None


@dataclass(frozen=True)
class Found:
    owner: Owner
    inventory: Mapping[Key, Record] = field(default_factory=dict)
    observed: Observed = field(default_factory=Observed)
    # What the server would surely refuse.
    refusals: Sequence[Problem] = ()
    # The revisions of each of the instance's releases.
    histories: Mapping[Ref, Sequence[Revision]] = field(default_factory=dict)
    # For each release that is to go, the revision that has its delete hooks.
    uninstalls: Mapping[Ref, NewRevision] = field(default_factory=dict)
    records: RevisionRecords = field(default_factory=RevisionRecords)
    # The namespace of those records.
    namespace: str = namespaces.DEFAULT
    # The Pods and claims of the workloads.
    cache: ObjectCache = field(default_factory=ObjectCache)
    # For each release whose tests are due, a revision that has those as its hooks.
    tests: Sequence[NewRevision] = ()
