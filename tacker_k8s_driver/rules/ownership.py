"""Whose object it is."""

import re
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import KubeObject, StatefulSet
from tacker_k8s_driver.model.parts import ClaimTemplate

LABEL = "tacker-k8s-driver/vnf-instance-id"
# What Tacker's own v2 driver labels the objects of files with, and knows them by.
TACKER_LABEL = "tacker_vnf_instance_id"
# Followed by an instance's id, on a shared object that another instance created.
USER_LABEL = "tacker-k8s-driver/used-by."
# An annotation, in place of the label, on what a terminated instance left on purpose.
KEPT_BY = "tacker-k8s-driver/kept-by"
# An annotation on Pods: a digest of the ConfigMaps and Secrets that they began with.
CONFIGURATION = "tacker-k8s-driver/configuration"
HELM_RELEASE = "meta.helm.sh/release-name"
HELM_NAMESPACE = "meta.helm.sh/release-namespace"
HELM_HOOK = "helm.sh/hook"
RESOURCE_POLICY = "helm.sh/resource-policy"


class Role(StrEnum):
    OBJECT = "object"
    # A Pod or ReplicaSet that goes with its owner, noted so that a retry finds it.
    DEPENDENT = "dependent"
    HOOK = "hook"
    # A shared object that another instance created.
    SHARED = "shared"
    # Somebody else's claim, which one of our StatefulSets uses.
    PREEXISTING = "adopted"
    RELEASE = "release"
    # A Secret that holds the record of an applied revision, or a part of it.
    REVISION = "revision"


class Provenance(Enum):
    """Where a record comes from, which says what evidence of ownership it is."""

    DRIVER = auto()
    # It has no UID and its object no label, and it may name a stranger's object.
    BUILT_IN_DRIVER = auto()
    # A hook that helm itself was to make, and so without our label.
    HELM = auto()
    # An earlier instance kept the object, and this one has taken it up.
    EARLIER_INSTANCE = auto()
    # It ran before the instance, which has adopted it.
    ADOPTED = auto()
    # Inferred from what was applied, by a reader with no database.
    SURVEY = auto()


@dataclass(frozen=True)
class Record:
    """One line of an instance's inventory."""

    ref: Ref
    # Deletion goes from high to low, among objects and among releases.
    wave: int
    uid: str = ""
    source: str = ""
    role: Role = Role.OBJECT
    # ``namespace/name`` of the Helm release that it is a part of.
    release: str = ""
    # Its author wants it to outlive the instance.
    keep: bool = False
    provenance: Provenance = Provenance.DRIVER

    @property
    def is_reference(self) -> bool:
        """Say whether it stands for something other than an object of the instance."""
        return self.role in (Role.PREEXISTING, Role.RELEASE)

    @property
    def was_created(self) -> bool:
        return bool(self.uid) or self.provenance is Provenance.SURVEY


@dataclass(frozen=True)
class Owner:
    """A VNF instance. ``created`` is an RFC 3339 time in UTC, to the second."""

    id: str
    created: str = ""
    # The Helm releases that are known to be the instance's. What helm makes for
    # one, as it does when run by hand, bears only the release's name.
    releases: frozenset[str] = frozenset()
    # Its files' objects bear TACKER_LABEL too, so that Tacker could take them back.
    uses_tacker_label: bool = False

    @property
    def selector(self) -> str:
        return f"{LABEL}={self.id}"

    def has_labelled(self, obj: KubeObject) -> bool:
        return obj.labels.get(LABEL) == self.id

    def owns(self, obj: KubeObject, record: Record | None = None) -> bool:
        if self.has_labelled(obj):
            return True
        if record and record.uid == obj.uid:
            # Another instance may have adopted it first.
            return (
                record.provenance is not Provenance.ADOPTED or LABEL not in obj.labels
            )
        if LABEL in obj.labels:
            return False
        if release := release_of(obj):
            return release in self.releases
        if not record or record.uid:
            return False
        if record.provenance is Provenance.HELM:
            by_helm = record.release in self.releases and HELM_HOOK in obj.annotations
            return by_helm and obj.created >= self.created
        is_built_in = record.provenance is Provenance.BUILT_IN_DRIVER
        return is_built_in and obj.created >= self.created

    def made_claim(self, claim: KubeObject, stateful_set: StatefulSet) -> bool:
        """Say whether the set's controller created a claim, as far as marks tell."""
        if not template_of(claim.ref, stateful_set):
            return False
        if LABEL in claim.labels:
            return self.has_labelled(claim)
        if KEPT_BY in claim.annotations:
            return False
        stamped = stateful_set.selector.items() <= claim.labels.items()
        return stamped and claim.created >= stateful_set.created


def release_name(release: Ref) -> str:
    return f"{release.namespace}/{release.name}"


def release_of(obj: KubeObject) -> str:
    name = obj.annotations.get(HELM_RELEASE)
    return f"{obj.annotations.get(HELM_NAMESPACE)}/{name}" if name else ""


def release_annotations(release: str) -> Json:
    namespace, _, name = release.partition("/")
    return {HELM_RELEASE: name, HELM_NAMESPACE: namespace}


def is_kept(obj: KubeObject | ClaimTemplate) -> bool:
    """Say whether its author asks that it never be deleted."""
    return str(obj.annotations.get(RESOURCE_POLICY)).strip().lower() == "keep"


def was_left_for(live: KubeObject, desired: KubeObject) -> bool:
    """Say whether an earlier installation kept an object for this one to take over."""
    release = release_of(live)
    if LABEL in live.labels or release not in ("", release_of(desired)):
        return False
    by_helm = bool(release) and is_kept(live) and is_kept(desired)
    return by_helm or KEPT_BY in live.annotations


def users(obj: KubeObject) -> set[str]:
    """Return the instances that have marked a shared object."""
    return {
        value if key == LABEL else key.removeprefix(USER_LABEL)
        for key, value in obj.labels.items()
        if key == LABEL or key.startswith(USER_LABEL)
    }


def labelled(manifest: Manifest, owner: Owner) -> Manifest:
    if manifest.ref.group_kind in kinds.UNSTORED:
        return manifest
    # An export may carry the marks of the instance that it came from.
    own = manifest.view.labels.items()
    kept = {key: value for key, value in own if not key.startswith(USER_LABEL)}
    return manifest.with_fields("metadata", labels=kept | {LABEL: owner.id})


def with_tacker_label(manifest: Manifest, owner: Owner) -> Manifest:
    """Tacker's driver would delete a shared object that has it, whoever uses that."""
    ref = manifest.ref
    if (
        not owner.uses_tacker_label
        or ref.group_kind in kinds.UNSTORED
        or kinds.is_shared(ref)
    ):
        return manifest
    labels = manifest.view.labels | {TACKER_LABEL: owner.id}
    return manifest.with_fields("metadata", labels=labels)


def taken_by(obj: KubeObject) -> str:
    """Explain that an object's name is in use."""
    if instance := obj.labels.get(LABEL) or obj.labels.get(TACKER_LABEL):
        return f"already exists and belongs to VNF instance {instance}"
    if release := release_of(obj):
        return f"already exists and belongs to Helm release {release}"
    for parent in obj.owners:
        return f"already exists and belongs to {parent.kind} {parent.name}"
    manager = next((entry.manager for entry in obj.managed_fields), "")
    by = f" by {manager}" if manager else ""
    return f"already exists and is not this instance's (created {obj.created}{by})"


def ordinal(ref: Ref) -> int:
    """Return the number of a StatefulSet's Pod or claim."""
    return int(ref.name.rpartition("-")[2])


def template_of(claim: Ref, stateful_set: StatefulSet) -> ClaimTemplate | None:
    """Return the template by which a set would use a claim, found by name alone."""
    prefix, _, number = claim.name.rpartition("-")
    here = claim.namespace == stateful_set.ref.namespace
    if here and re.fullmatch("0|[1-9][0-9]*", number):
        for template in stateful_set.claim_templates:
            if prefix == f"{template.name}-{stateful_set.ref.name}":
                return template
    return None
