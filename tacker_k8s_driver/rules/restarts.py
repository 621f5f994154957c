"""Rolls the workloads whose Pods use a ConfigMap or Secret that an update changes.

The Pod template gets an annotation with a digest of that configuration. The digest
follows from the manifests alone, so a retry rolls nothing twice. The annotation also
holds the digest for which the template had none: on the way back to that it goes
again, and the Pods that still run the old version are left alone.
"""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import (
    Controller,
    KubeObject,
    Pod,
    RunsPods,
    view_of,
)
from tacker_k8s_driver.rules import comparison, merge, references
from tacker_k8s_driver.rules.changes import Desired
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import CONFIGURATION
from tacker_k8s_driver.rules.variables import WithClusterValues

# On a ConfigMap or Secret that a repair corrected, since its manifest did not change.
REPAIRED = "tacker-k8s-driver/repaired"
SWITCH = "tacker-k8s-driver/restart-on-change"
_DATA = ("data", "binaryData")

Live = Mapping[Key, KubeObject | None]


def is_configuration(ref: Ref) -> bool:
    return kinds.is_a(ref, kinds.CONFIG_MAP, kinds.SECRET)


def is_concerned(ref: Ref) -> bool:
    return is_configuration(ref) or ref.group_kind in kinds.WORKLOADS


def _is_switched_off(obj: KubeObject) -> bool:
    notes = obj.annotations | (obj.pod_annotations if isinstance(obj, RunsPods) else {})
    return str(notes.get(SWITCH)).lower() == "false"


def with_marks_of(body: Json, live: KubeObject) -> Json:
    """Return a manifest with the annotations by which its object was last rolled."""
    if is_configuration(live.ref):
        return _annotated(body, REPAIRED, live.annotations.get(REPAIRED))
    if isinstance(live, Controller | Pod):
        return _annotated(body, CONFIGURATION, live.pod_annotations.get(CONFIGURATION))
    return body


def _annotated(body: Json, key: str, value: str | None) -> Json:
    """Set an annotation of an object, or of the Pods that a controller makes."""
    if not value or not body:
        return body
    note: Json = {"metadata": {"annotations": {key: value}}}
    if isinstance(view_of(body), Controller):
        note = {"spec": {"template": note}}
    return dict(comparison.patched(body, note))


def _with_note(desired: Desired, key: str, now: str | None, new: str | None) -> Desired:
    body = _annotated(desired.manifest.body, key, new)
    previous = [_annotated(old, key, now) for old in desired.previous]
    return replace(
        desired, manifest=replace(desired.manifest, body=body), previous=previous
    )


def is_data(path: str) -> bool:
    return path.startswith(_DATA)


def has_other_data(body: Json, desired: Desired, live: KubeObject) -> bool:
    given, stored = comparison.writable(body), comparison.writable(live.raw)
    if all(comparison.same(given.get(key), stored.get(key)) for key in _DATA):
        return False
    patch = merge.merge(body, live, desired.previous, Scope.DRIFT).patch
    return any(patch.get(key, {}) != {} for key in _DATA)


def _changes_unseen(
    desired: Desired, live: KubeObject, *, has_unfinished_update: bool
) -> bool:
    """Say whether its data changes in a way that the manifests do not show."""
    body = desired.manifest.body
    if isinstance(desired.manifest, WithClusterValues):
        # The previous manifests were made with today's values, and may never have run.
        known = filter(None, (body, *desired.previous))
        return all(has_other_data(one, desired, live) for one in known)
    is_left_by_update = (
        has_unfinished_update and FieldManagers.of(live).field("data").only_us
    )
    if not desired.is_as_before or is_left_by_update:
        return False
    return has_other_data(body, desired, live)


@dataclass(frozen=True)
class Restarts:
    """``has_unfinished_update`` says that an update may have stopped half way."""

    salt: str
    live: Live
    has_unfinished_update: bool
    # The ConfigMaps and Secrets that differ only by what admission has rewritten.
    admitted: Collection[Key] = ()

    def _with_repair_mark(self, desired: Desired) -> Desired:
        key = desired.ref.key
        if not (is_configuration(desired.ref) and (live := self.live.get(key))):
            return desired
        now = new = live.annotations.get(REPAIRED)
        if key not in self.admitted and _changes_unseen(
            desired, live, has_unfinished_update=self.has_unfinished_update
        ):
            new = live.resource_version
        return _with_note(desired, REPAIRED, now, new)

    def applied_to(self, objects: Sequence[Desired]) -> list[Desired]:
        marked = list(map(self._with_repair_mark, objects))
        configurations = {
            d.ref.key: d
            for d in marked
            if is_configuration(d.ref) and not _is_switched_off(d.manifest.view)
        }
        return [self._with_digest(desired, configurations) for desired in marked]

    def _digest(
        self, workload: Json, bodies: Mapping[Key, Json], *, marked: bool = True
    ) -> str:
        contents = [
            [
                *(comparison.writable(body).get(key) or {} for key in _DATA),
                KubeObject(body).annotations.get(REPAIRED) if marked else None,
            ]
            for body in filter(None, map(bodies.get, sorted(_used(workload))))
        ]
        written = json.dumps([self.salt, contents], sort_keys=True)
        return hashlib.sha256(written.encode()).hexdigest()[:16]

    def _with_digest(
        self, desired: Desired, configurations: Mapping[Key, Desired]
    ) -> Desired:
        live = self.live.get(desired.ref.key)
        if not isinstance(live, Controller | Pod):
            return desired
        now = live.pod_annotations.get(CONFIGURATION)
        # The first is the manifest of the instance's present revision.
        old = desired.previous[0] if desired.previous else None
        if not old or _is_switched_off(desired.manifest.view):
            return _with_note(desired, CONFIGURATION, now, now)
        used = {*_used(old), *_used(desired.manifest.body)}
        relevant = {key: configurations[key] for key in used & configurations.keys()}
        applied = {k: d.previous[0] for k, d in relevant.items() if d.previous}
        # An earlier try may have marked the configuration and not got to this workload.
        before = self._digest(old, applied, marked=not self.has_unfinished_update)
        after = self._digest(
            desired.manifest.body, {k: d.manifest.body for k, d in relevant.items()}
        )
        if before == after and not self.has_unfinished_update:
            return _with_note(desired, CONFIGURATION, now, now)
        original = now.partition("/")[2] if now else before
        new = None if after == original else f"{after}/{original}"
        return _with_note(desired, CONFIGURATION, now, new)


def _used(workload: Json) -> list[Key]:
    view = view_of(workload)
    return references.used_by_pods(view) if isinstance(view, RunsPods) else []
