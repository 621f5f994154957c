"""A default StorageClass whose volumes are directories of the sandbox."""

import contextlib
import sys
import threading
from pathlib import Path

from sandbox.api import Api, Refused

NAME = "sandbox.invalid/directories"
STORAGE_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {
        "name": "standard",
        "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
    },
    "provisioner": NAME,
}


def _volume_for(claim, directory):
    meta, spec = claim["metadata"], claim["spec"]
    name = f"pvc-{meta['uid']}"
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {
            "name": name,
            "annotations": {"pv.kubernetes.io/provisioned-by": NAME},
        },
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": spec["resources"]["requests"],
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": "Delete",
            "claimRef": {key: meta[key] for key in ("namespace", "name", "uid")},
            "hostPath": {"path": str(directory / name), "type": "DirectoryOrCreate"},
        },
    }


def _provision(api, directory):
    for event, claim in api.watch_forever("/api/v1/persistentvolumeclaims"):
        ours = NAME in claim["metadata"].get("annotations", {}).values()
        if event != "DELETED" and ours and not claim["spec"].get("volumeName"):
            with contextlib.suppress(Refused):
                api.create(_volume_for(claim, directory))


def _reclaim(api):
    for _, volume in api.watch_forever("/api/v1/persistentvolumes"):
        ours = NAME in volume["metadata"].get("annotations", {}).values()
        if ours and volume["status"].get("phase") == "Released":
            with contextlib.suppress(Refused):
                api.delete(volume)


if __name__ == "__main__":
    cluster = Api(sys.argv[1])
    threading.Thread(target=_reclaim, args=[cluster], daemon=True).start()
    _provision(cluster, Path(sys.argv[2]))
