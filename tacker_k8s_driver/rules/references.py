"""What a package's Pods use, and the package does not define."""

from collections.abc import Iterator, Sequence

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import Problem

_REFERRING_FIELDS = {
    "configMap": "ConfigMap",
    "configMapRef": "ConfigMap",
    "configMapKeyRef": "ConfigMap",
    "secret": "Secret",
    "secretRef": "Secret",
    "secretKeyRef": "Secret",
    "persistentVolumeClaim": "PersistentVolumeClaim",
}
# Every namespace gets these from the cluster.
_ALWAYS_THERE = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}


def _used(spec: Json) -> Iterator[tuple[str, object]]:
    yield "ServiceAccount", spec.get("serviceAccountName") or spec.get("serviceAccount")
    yield from (("Secret", s.get("name")) for s in each(spec, "imagePullSecrets"))
    sources = each(spec, "volumes")
    sources += [s for volume in sources for s in each(volume, "projected", "sources")]
    for container in each(spec, "initContainers") + each(spec, "containers"):
        sources += each(container, "envFrom")
        sources += [entry.get("valueFrom") or {} for entry in each(container, "env")]
    for source in sources:
        for field, kind in _REFERRING_FIELDS.items():
            if not dig(source, field, "optional"):
                for key in ("name", "secretName", "claimName"):
                    yield kind, dig(source, field, key)


def undefined(manifests: Sequence[Manifest]) -> Iterator[Problem]:
    defined = {(m.ref.kind, m.ref.namespace, m.ref.name) for m in manifests}
    for manifest in manifests:
        used = _used(kinds.pod_spec(manifest.body))
        for kind, name in dict.fromkeys(
            (k, n) for k, n in used if n and isinstance(n, str)
        ):
            there = (kind, manifest.ref.namespace, name) in defined
            if not there and (kind, name) not in _ALWAYS_THERE:
                yield manifest.problem(
                    f"uses {kind} {name}, which the package does not define"
                )
