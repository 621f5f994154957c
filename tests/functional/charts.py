"""Small Helm charts, and a repository of them on loopback."""

import io
import json
import tarfile

from tacker_k8s_driver.package import packer
from tests import objects as o
from tests.functional.lab import Cnf

PATH = "Files/kubernetes/web-1.0.0.tgz"


def web(name="{{ .Release.Name }}"):
    text = json.dumps(o.deployment(name, "{{ .Values.image }}", replicas="COUNT"))
    return text.replace('"COUNT"', "{{ .Values.replicaCount }}")


def hook(manifest, event):
    return manifest | {
        "metadata": manifest["metadata"] | {"annotations": {"helm.sh/hook": event}}
    }


def chart(*templates, name="web", crds=()):
    files = {
        "Chart.yaml": {"apiVersion": "v2", "name": name, "version": "1.0.0"},
        "values.yaml": {"replicaCount": 1, "image": o.IMAGE},
        **{
            f"templates/{n}.yaml": body
            for n, body in enumerate(templates or [web()], 1)
        },
        **{f"crds/{n}.yaml": body for n, body in enumerate(crds)},
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, body in files.items():
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def repository(lab, name, data):
    entry = {
        "apiVersion": "v2",
        "name": name,
        "version": "1.0.0",
        "urls": ["chart.tgz"],
    }
    index = json.dumps({"apiVersion": "v1", "entries": {name: [entry]}}).encode()
    return lab.serve(lambda handler: index if handler.path == "/index.yaml" else data)


def local(name, *values, path=PATH):
    return {
        "helmreleasename": name,
        "exthelmchart": "false",
        "helmchartfile_path": path,
        "helmparameter": values,
    }


def external(name, url, chart_name):
    source = {
        "helmrepositoryname": "any",
        "exthelmrepo_url": url,
        "helmchartname": chart_name,
    }
    return {"helmreleasename": name, "exthelmchart": True, **source}


def helm_cnf(lab, data, *releases, vdus=(), **params):
    """Each of ``vdus`` is a release, its Deployment, a VDU and an aspect."""
    workloads = [packer.Workload(name, 1) for name in vdus]
    package, _ = packer.package_files(lab.namespace, {PATH: data}, workloads)
    params = {
        "use_helm": "true",
        "using_helm_install_param": list(releases or [local("a")]),
        "helm_replica_values": dict.fromkeys(vdus, "replicaCount"),
        "vdu_mapping": {
            n: {"kind": "Deployment", "name": n, "helmreleasename": n} for n in vdus
        },
        **params,
    }
    return Cnf(lab, lab.onboard(package), **params)
