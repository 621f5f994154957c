"""Tells what a fresh install would make of a manifest, while its object stands.

The server answers a dry run of a create only for a name that is free.
"""

import hashlib
import json
from typing import Any

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import KubeObject, Service
from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.rules.comparison import ABSENT
from tacker_k8s_driver.rules.places import DryRuns

# A CronJob's name, the shortest of all, may have 52 characters.
_LONGEST_STEM = 40


def can_be_renamed(ref: Ref) -> bool:
    return not kinds.is_a(ref, kinds.CRD, kinds.API_SERVICE)


def _free_name(ref: Ref) -> str:
    digest = hashlib.sha256(ref.name.encode()).hexdigest()[:10]
    return f"{ref.name[:_LONGEST_STEM].rstrip('-.')}-{digest}"


def renamed(manifest: Manifest) -> Manifest:
    return manifest.with_fields("metadata", name=_free_name(manifest.ref))


def _as_allocated(created: Json, patched: Json, manifest: Service) -> Json:
    """Any address or port that the server picks is as good as another."""
    spec, present = dict(created["spec"]), patched["spec"]
    picked = ["healthCheckNodePort"]
    if not manifest.cluster_ip and "clusterIP" in spec:
        picked += ["clusterIP", "clusterIPs"]
    is_headless = present.get("clusterIP") == "None"
    for key in (k for k in picked if not manifest.raw["spec"].get(k)):
        spec.pop(key, None)
        if key in present and not is_headless:
            spec[key] = present[key]

    def as_it_is(port: Json, written: Json) -> Json:
        if written.get("nodePort") or "nodePort" not in port:
            return port
        rest = {key: value for key, value in port.items() if key != "nodePort"}
        same = (p for p in present.get("ports") or () if rest.items() <= p.items())
        return next(same, rest)

    if ports := spec.get("ports"):
        spec["ports"] = list(map(as_it_is, ports, manifest.raw["spec"]["ports"]))
    return created | {"spec": spec}


def dry_runs(
    manifest: Manifest,
    live: KubeObject,
    created: KubeObject,
    patched: KubeObject | None,
) -> DryRuns:
    """``created`` is of the renamed manifest. A refused patch gives None."""
    name = json.dumps(manifest.ref.name)[1:-1]
    free_name = json.dumps(_free_name(manifest.ref))[1:-1]
    text = json.dumps(comparison.writable(created.raw)).replace(free_name, name)
    fresh: Any = json.loads(text)
    if isinstance(manifest.view, Service):
        fresh = _as_allocated(fresh, (patched or live).raw, manifest.view)
    return DryRuns(fresh, comparison.writable(patched.raw) if patched else ABSENT)
