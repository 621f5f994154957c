"""Finds what a terminate leaves: data, and the passwords that open it."""

from collections.abc import Iterator, Mapping, Sequence

from tacker_k8s_driver.engine import claims, present, releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wanted import DeleteOptions, KeptData
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import (
    KubeObject,
    Pod,
    RunsPods,
    StatefulSet,
    view_of,
)
from tacker_k8s_driver.package.request import ADOPTED_VALUES
from tacker_k8s_driver.rules import ownership, references
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.ownership import LABEL, Provenance, Record, Role
from tacker_k8s_driver.sources import applied, kept_values
from tacker_k8s_driver.sources.rendering import Rendering

_DATA = "the data is to be kept"
_RETAINED = "its StatefulSet says whenDeleted: Retain"
_TAKEN_UP = "an earlier instance left it"


def _applied_views(op: Operation, files: Sequence[Manifest]) -> Iterator[KubeObject]:
    """``files`` stand in for those of the record, if there is none."""
    if revision := present.last_applied(op):
        yield from map(view_of, applied.file_bodies(revision, {}).values())
    else:
        yield from (manifest.view for manifest in files)
    for ref, history in releases.own_histories(op).items():
        for stored in records.in_effect(history)[:1]:
            rendering = Rendering.of_record(op.context, ref, stored)
            yield from (manifest.view for manifest in rendering.objects.values())


def _is_retained_by_hand(live: StatefulSet, record: Record | None) -> bool:
    """The server fills in Retain too, so only who wrote it tells an explicit one."""
    policy = FieldManagers.of(live).field("spec")
    managers = policy.field("persistentVolumeClaimRetentionPolicy").field("whenDeleted")
    if record and record.provenance is Provenance.ADOPTED:
        # Only its creator has set its selector, and so has its defaults.
        managers = managers.without(policy.field("selector").names)
    return live.when_deleted == "Retain" and managers.has_person


def _passwords(op: Operation) -> Iterator[Record]:
    """Yield the releases' Secrets that are generated, or may be."""
    revisions = filter(
        None, [present.last_applied(op), *(r.revision for r in op.records.pending)]
    )
    stages = [stage for revision in revisions for stage in revision.stages]
    for record in op.inventory:
        if not (kinds.is_a(record.ref, kinds.SECRET) and record.release):
            continue
        known = [
            stage.generated
            for stage in stages
            if stage.release and ownership.release_name(stage.release) == record.release
        ]
        if (
            record.ref.name.startswith(ADOPTED_VALUES)
            or not known
            or any(keys is None or record.ref.key in keys for keys in known)
        ):
            yield record


def _retired_passwords(op: Operation) -> Iterator[Manifest]:
    revision = present.last_applied(op)
    for key, entry in revision.retired.items() if revision else ():
        manifest = Manifest(
            entry["body"], "the instance's record", revision.number if revision else 0
        )
        if kinds.is_a(manifest.ref, kinds.SECRET) and key not in op.inventory.by_key:
            labels = {k: v for k, v in manifest.view.labels.items() if k != LABEL}
            yield manifest.with_fields("metadata", labels=labels)


def _passwords_in_no_secret(op: Operation) -> Iterator[Manifest]:
    revision = present.last_applied(op)
    for stage in revision.stages if revision else ():
        keys = [key for key, names in (stage.generated or {}).items() if not names]
        if not (stage.release and keys):
            continue
        if deployed := records.last_deployed(releases.own_history(op, stage.release)):
            rendering = Rendering.of_record(op.context, stage.release, deployed)
            holders = (m for m in rendering.manifests if m.ref.key in keys)
            yield kept_values.to_leave(stage.release, op.owner, holders)


def _listed(
    op: Operation, kind: Ref, namespaces: set[str], **options: bool
) -> list[KubeObject]:
    """An account that may not list a kind has no operator that makes it."""
    found = []
    for namespace in namespaces:
        try:
            found += op.cluster.find_all(kind.within(namespace), **options)
        except ApiError as error:
            if error.status != 403:
                raise
    return found


def _made_by_operators(op: Operation) -> list[KubeObject]:
    """Return the claims that a custom resource owns, and their Pods' Secrets."""
    resources = [
        r for r in op.inventory if kinds.is_custom(r.ref) and not r.is_reference
    ]
    namespaces = {record.ref.namespace for record in resources} - {""}
    cache = ObjectCache()
    for kind in (
        kinds.CLAIM,
        kinds.POD,
        kinds.REPLICA_SET,
        kinds.DEPLOYMENT,
        kinds.STATEFUL_SET,
    ):
        for obj in _listed(op, kind, namespaces):
            cache.put(obj, 0)
    for obj in _listed(op, kinds.SECRET, namespaces, metadata_only=True):
        cache.put(obj, 0)
    descendants = [
        child for record in resources for child in cache.children(record.uid)
    ]
    for obj in descendants:
        # What a Pod owns is its scratch space.
        descendants += [] if isinstance(obj, Pod) else cache.children(obj.uid)
    pods = [
        obj for obj in descendants if isinstance(obj, Pod) and obj.pod_spec.claim_names
    ]
    used = {key for pod in pods for key in references.used_by_pods(pod)}
    return [
        obj
        for obj in {obj.uid: obj for obj in descendants}.values()
        if kinds.is_a(obj.ref, kinds.CLAIM) or obj.ref.key in used
    ]


def find(
    op: Operation,
    options: DeleteOptions,
    files: Sequence[Manifest],
    live: Mapping[Key, KubeObject | None],
) -> tuple[dict[Key, str], KeptData]:
    """Return why each recorded object stays that would otherwise be deleted.

    ``live`` has the instance's objects.
    """
    sets = [o for o in live.values() if isinstance(o, StatefulSet) and op.owns(o)]
    retaining = [
        one for one in sets if _is_retained_by_hand(one, op.inventory.get(one.ref))
    ]
    if may_retain(op):
        views = _applied_views(op, files)
        retaining += [
            v
            for v in views
            if isinstance(v, StatefulSet) and v.when_deleted == "Retain"
        ]
    staying = {one.ref.key for one in (sets if options.keeps_data else retaining)}
    claims.find_and_record(op, (one for one in sets if one.ref.key in staying))
    spared = {}
    for record in (r for r in op.inventory if r.role in (Role.OBJECT, Role.HOOK)):
        ref = record.ref
        if options.keeps_data and ref.group_kind in kinds.STORAGE:
            spared[ref.key] = _DATA
        elif kinds.is_a(ref, kinds.CLAIM) and any(
            ownership.template_of(ref, s) for s in retaining
        ):
            spared[ref.key] = _RETAINED
        elif options.is_rollback and record.provenance is Provenance.EARLIER_INSTANCE:
            spared[ref.key] = _TAKEN_UP
    if not options.keeps_data:
        return spared, KeptData(staying)
    owned = _made_by_operators(op)
    workloads = (obj for obj in live.values() if isinstance(obj, RunsPods))
    mounts_data = any(obj.pod_spec.has_lasting_volume for obj in workloads)
    if not (spared or owned or mounts_data or op.inventory.having(Role.PREEXISTING)):
        return spared, KeptData(staying)
    spared |= {record.ref.key: "it may open the data" for record in _passwords(op)}
    secrets = [*_retired_passwords(op), *_passwords_in_no_secret(op)]
    return spared, KeptData(staying, owned, secrets)


def may_retain(op: Operation) -> bool:
    """Say whether a StatefulSet's manifest could keep any claim of the instance."""
    refs = (record.ref for record in op.inventory)
    return any(
        kinds.is_a(ref, kinds.STATEFUL_SET)
        or (kinds.is_a(ref, kinds.CLAIM) and ref.name[-1].isdigit())
        for ref in refs
    )
