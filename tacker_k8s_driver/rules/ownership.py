"""Whose object it is."""

import re
from dataclasses import dataclass
from enum import StrEnum

from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest, uid_of

LABEL = "tacker-k8s-driver/vnf-instance-id"
# Followed by an instance's id, on a shared object that another instance created.
USER_LABEL = "tacker-k8s-driver/used-by."
HELM_RELEASE = "meta.helm.sh/release-name"
HELM_NAMESPACE = "meta.helm.sh/release-namespace"
HELM_HOOK = "helm.sh/hook"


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


class Healing(StrEnum):
    """What a whole heal that is under way has decided for an object."""

    NO = ""
    REPLACE = "replace"
    KEEP = "keep"


@dataclass(frozen=True)
class Record:
    """One line of an instance's inventory."""

    ref: Ref
    # The wave of its creation. The built-in driver's rows have none.
    order: int | None
    uid: str = ""
    source: str = ""
    role: Role = Role.OBJECT
    # ``namespace/name`` of the Helm release that makes it.
    release: str = ""
    healing: Healing = Healing.NO


@dataclass(frozen=True)
class Owner:
    """A VNF instance. ``created`` is an RFC 3339 time in UTC, to the second."""

    id: str
    created: str = ""

    def has_labelled(self, obj: Json) -> bool:
        return labels(obj).get(LABEL) == self.id

    def owns(self, obj: Json, record: Record | None = None) -> bool:
        if self.has_labelled(obj) or (record and record.uid == uid_of(obj)):
            return True
        if not record or record.uid or LABEL in labels(obj):
            return False
        if record.order is None:
            return created(obj) >= self.created
        if record.role is Role.HOOK:
            return HELM_HOOK in annotations(obj) and created(obj) >= self.created
        return bool(record.release) and release_of(obj) == record.release

    def made_claim(self, claim: Json, stateful_set: Json) -> bool:
        """Say whether the set's controller created a claim, as far as marks tell."""
        if not claim_is_for(claim, stateful_set):
            return False
        if LABEL in labels(claim):
            return self.has_labelled(claim)
        selector = dig(stateful_set, "spec", "selector", "matchLabels") or {}
        stamped = selector.items() <= labels(claim).items()
        return stamped and created(claim) >= created(stateful_set)


def labels(obj: Json) -> dict[str, str]:
    return dig(obj, "metadata", "labels") or {}


def annotations(obj: Json) -> dict[str, str]:
    return dig(obj, "metadata", "annotations") or {}


def created(obj: Json) -> str:
    return dig(obj, "metadata", "creationTimestamp") or ""


def is_terminating(obj: Json) -> bool:
    return bool(dig(obj, "metadata", "deletionTimestamp"))


def release_of(obj: Json) -> str:
    notes = annotations(obj)
    name = notes.get(HELM_RELEASE)
    return f"{notes.get(HELM_NAMESPACE)}/{name}" if name else ""


def users(obj: Json) -> set[str]:
    """Return the instances that have marked a shared object."""
    return {
        value if key == LABEL else key.removeprefix(USER_LABEL)
        for key, value in labels(obj).items()
        if key == LABEL or key.startswith(USER_LABEL)
    }


def labelled(manifest: Manifest, owner: Owner) -> Manifest:
    # An export may carry the marks of the instance that it came from.
    own = labels(manifest.body).items()
    kept = {key: value for key, value in own if not key.startswith(USER_LABEL)}
    return manifest.with_fields("metadata", labels=kept | {LABEL: owner.id})


def taken_by(obj: Json) -> str:
    """Explain that an object's name is in use."""
    if instance := labels(obj).get(LABEL):
        return f"already exists and belongs to VNF instance {instance}"
    if release := release_of(obj):
        return f"already exists and belongs to Helm release {release}"
    for parent in each(obj, "metadata", "ownerReferences"):
        return f"already exists and belongs to {parent['kind']} {parent['name']}"
    managers = [
        entry.get("manager") for entry in each(obj, "metadata", "managedFields")
    ]
    by = f" by {managers[0]}" if managers and managers[0] else ""
    return f"already exists and is not this instance's (created {created(obj)}{by})"


def claim_is_for(claim: Json, stateful_set: Json) -> bool:
    """Say whether the set would use a claim, which it finds by name alone."""
    ours, theirs = stateful_set["metadata"], claim["metadata"]
    if ours["namespace"] != theirs["namespace"]:
        return False
    prefix, _, ordinal = theirs["name"].rpartition("-")
    return bool(re.fullmatch("0|[1-9][0-9]*", ordinal)) and any(
        prefix == f"{dig(template, 'metadata', 'name')}-{ours['name']}"
        for template in each(stateful_set, "spec", "volumeClaimTemplates")
    )
