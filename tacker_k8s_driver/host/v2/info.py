"""``instantiatedVnfInfo`` as plain data, in the form that Tacker's own drivers give it.

Management scripts and the Prometheus plugin read that form, and the stock conductor
needs it to take an instance back.
"""

from collections.abc import Iterable, Mapping

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.package import v2
from tacker_k8s_driver.package.request import FILES, VALUE_NAMES
from tacker_k8s_driver.package.vnfd import Levels
from tacker_k8s_driver.rules import namespaces, vnfcs
from tacker_k8s_driver.rules.ownership import TACKER_LABEL
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.vnfcs import POD_NOT_FOUND, PodSnapshot, Vnfc
from tacker_k8s_driver.sources.cnf import Cnf

_VDUS = "vdu_reses"
_RELEASE_KEYS = (v2.CHART_PATH, VALUE_NAMES, "release_name", "revision")


def namespace_of(info: Json) -> str:
    return str(dig(info, "metadata", "namespace") or namespaces.DEFAULT)


def levels_of(info: Json) -> dict[str, int]:
    return {one["aspectId"]: one["scaleLevel"] for one in each(info, "scaleStatus")}


def with_levels(info: Json, levels: Levels, highest: Levels) -> Json:
    def listed(of: Levels) -> list[Json]:
        return [{"aspectId": name, "scaleLevel": of.get(name, 0)} for name in levels]

    rest = {k: v for k, v in info.items() if k not in ("scaleStatus", "maxScaleLevels")}
    if not levels:
        return rest
    return rest | {"scaleStatus": listed(levels), "maxScaleLevels": listed(highest)}


def _workload(info: Json, entry: Json) -> Ref:
    """An entry names its workload only if that is not its VDU's."""
    kind = dig(entry, "computeResource", "vimLevelResourceType") or ""
    of_vdu = dig(info, "metadata", _VDUS, entry["vduId"], "metadata") or {}
    own = entry.get("metadata") or {}
    return Ref(
        "v1" if kind in ("Pod", "ReplicationController") else "apps/v1",
        kind,
        own.get("namespace") or namespace_of(info),
        own.get("workload") or of_vdu.get("name") or entry["vduId"],
    )


def vnfcs_of(info: Json) -> list[Vnfc]:
    """Return them the oldest first, each with the id of its ``vnfcResourceInfo``."""
    return [
        Vnfc(
            _workload(info, entry),
            entry["computeResource"]["resourceId"],
            entry["vduId"],
            entry["id"],
        )
        for entry in reversed(each(info, "vnfcResourceInfo"))
    ]


def resource_ids(info: Json, vnfc_info_ids: Iterable[str]) -> set[str]:
    """A heal names entries of ``vnfcInfo``."""
    named = set(vnfc_info_ids)
    return {v["vnfcResourceInfoId"] for v in each(info, "vnfcInfo") if v["id"] in named}


def _entry(info: Json, vnfc: Vnfc) -> Json:
    workload = vnfc.workload
    is_at_home = workload.namespace == namespace_of(info)
    own_id = vnfc.pod if is_at_home else f"{vnfc.pod}.{workload.namespace}"
    entry = {
        "id": vnfc.id if vnfc.pod == POD_NOT_FOUND else own_id,
        "vduId": vnfc.vdu_id,
        "computeResource": {
            "resourceId": vnfc.pod,
            "vimLevelResourceType": workload.kind,
        },
        "metadata": {},
    }
    if _workload(info, entry).key != workload.key:
        entry["metadata"] = {"workload": workload.name, "namespace": workload.namespace}
    return entry


def with_vnfcs(
    info: Json, before: list[Vnfc], snapshot: PodSnapshot, policy: ReplicaPolicy
) -> Json:
    """A VNFC is named after its Pod. The newest come first, for a scale-in's grant."""
    old_pods = {(vnfc.workload.key, vnfc.pod) for vnfc in before}
    after = vnfcs.reconcile(before, snapshot, policy)
    after.sort(key=lambda vnfc: (vnfc.workload.key, vnfc.pod) not in old_pods)
    entries = [_entry(info, vnfc) for vnfc in reversed(after)]
    # A modify may have given them properties.
    known = {one["id"]: one for one in each(info, "vnfcInfo")}
    summaries = [
        known.get(vnfc_id := f"{entry['vduId']}-{entry['id']}")
        or {
            "id": vnfc_id,
            "vduId": entry["vduId"],
            "vnfcResourceInfoId": entry["id"],
            "vnfcState": "STARTED",
        }
        for entry in entries
    ]
    return info | {"vnfcResourceInfo": entries, "vnfcInfo": summaries}


def _vdu_manifests(cnf: Cnf, refs: Iterable[Ref], instance_id: str) -> Json:
    """Every reader sees these. A chart's rendering may hold a Secret's value, and so
    may a file once the cluster's variables are filled in."""
    policy, found = cnf.replica_policy, {}
    written = {(m.ref.group_kind, m.ref.name): m.body for m in cnf.contents.manifests}
    for ref in refs:
        if not (vdu := policy.vdu_of(ref)):
            continue
        body = written.get((ref.group_kind, ref.name)) or ref.as_stub()
        placed = body["metadata"] | {"namespace": ref.namespace}
        if (ref.group_kind, ref.name) in written:
            placed["labels"] = (placed.get("labels") or {}) | {
                TACKER_LABEL: instance_id
            }
        spec = dict(body.get("spec") or {})
        count = policy.replicas(vdu)
        if count is not None and ref.group_kind in kinds.SCALABLE:
            spec["replicas"] = count
        found[vdu.id] = body | {"metadata": placed, "spec": spec}
    return found


def with_contents(info: Json, cnf: Cnf, refs: Iterable[Ref], instance_id: str) -> Json:
    """Describe the files and the chart that an instance now runs."""
    request, old = cnf.request, info.get("metadata") or {}
    metadata = {k: v for k, v in old.items() if k not in (FILES, *_RELEASE_KEYS)}
    metadata[_VDUS] = _vdu_manifests(cnf, refs, instance_id)
    if request.files:
        metadata[FILES] = list(request.files)
    if len(request.releases) == 1 and (release := request.releases[0]).chart_file:
        metadata |= {
            v2.CHART_PATH: release.chart_file,
            VALUE_NAMES: request.params.get(VALUE_NAMES) or {},
            "release_name": release.name,
        }
    return info | {"metadata": metadata}


def with_release_revision(info: Json, deployed: Mapping[str, int]) -> Json:
    """Tacker's Helm driver rolls back to it."""
    number = deployed.get(dig(info, "metadata", "release_name") or "")
    return with_metadata(info, {"revision": str(number)}) if number else info


def with_metadata(info: Json, entries: Json) -> Json:
    return info | {"metadata": (info.get("metadata") or {}) | entries}


def differ_in_pods(info: Json, other: Json) -> bool:
    mine, theirs = ((set(vnfcs_of(one)), levels_of(one)) for one in (info, other))
    return mine != theirs
