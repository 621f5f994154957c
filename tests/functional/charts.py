"""Small Helm charts, and a repository of them on loopback."""

import json
import secrets
import subprocess

from tacker_k8s_driver.helm import archive
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.request import FILES
from tests import objects as o
from tests import shared
from tests.functional.lab import Cnf, as_bytes, paths_of

PATH = "Files/kubernetes/web-1.0.0.tgz"


def counted(workload):
    text = json.dumps(workload | {"spec": workload["spec"] | {"replicas": "COUNT"}})
    return text.replace('"COUNT"', "{{ .Values.replicaCount }}")


def web(name="{{ .Release.Name }}"):
    return counted(o.deployment(name, "{{ .Values.image }}"))


def annotated(manifest, notes):
    own = manifest["metadata"].get("annotations", {})
    return manifest | {"metadata": manifest["metadata"] | {"annotations": own | notes}}


def hook(manifest, events, weight=None, policy=None):
    notes = {"": events, "-weight": weight and str(weight), "-delete-policy": policy}
    return annotated(manifest, {f"helm.sh/hook{k}": v for k, v in notes.items() if v})


def kept(manifest, word="keep"):
    return annotated(manifest, {"helm.sh/resource-policy": word})


def for_each_replica(manifest):
    """Its name may use ``$i``."""
    loop = "{{- range $i := until (int .Values.replicaCount) }}"
    return f"{loop}\n---\n{json.dumps(manifest)}\n{{{{- end }}}}"


def chart(
    *templates, name="web", version="1.0.0", crds=(), values=None, subcharts=None
):
    """``subcharts`` maps names to charts, each switched on by NAME.enabled."""
    dependencies = [
        {"name": sub, "version": "1.0.0", "condition": f"{sub}.enabled"}
        for sub in subcharts or ()
    ]
    identity = {"apiVersion": "v2", "name": name, "version": version}
    files = {
        "Chart.yaml": identity | {"dependencies": dependencies},
        "values.yaml": {"replicaCount": 1, "image": o.IMAGE, **(values or {})},
        **{f"templates/{n}.yaml": t for n, t in enumerate(templates or [web()], 1)},
        **{f"crds/{n}.yaml": body for n, body in enumerate(crds)},
        **{f"charts/{sub}-1.0.0.tgz": data for sub, data in (subcharts or {}).items()},
    }
    return archive.packed({f"{name}/{p}": as_bytes(body) for p, body in files.items()})


def of_folder(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return archive.packed(
        {f"chart/{f.relative_to(folder)}": f.read_bytes() for f in files}
    )


def case(name, folder="chart"):
    return of_folder(shared.case_folder(name) / folder)


def helm(lab, *arguments, check=True):
    """Run helm by hand. An argument that is bytes is a chart."""
    words = [
        lab.host.helm,
        f"--kubeconfig={lab.cluster.kubeconfig}",
        "-n",
        lab.namespace,
    ]
    for argument in arguments:
        if isinstance(argument, bytes):
            path = lab.host.directory / f"{lab.namespace}.tgz"
            path.write_bytes(argument)
        words.append(path if isinstance(argument, bytes) else argument)
    done = subprocess.run(
        words, capture_output=True, env={"HOME": str(lab.host.directory)}
    )
    assert not (check and done.returncode), done.stderr
    return done.stdout


def releases(lab):
    return {r["name"]: r["status"] for r in json.loads(helm(lab, "list", "-ojson"))}


def history(lab, name="a"):
    return [r["status"] for r in json.loads(helm(lab, "history", name, "-ojson"))]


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


def onboard(lab, data, vdus=(), files=()):
    """``data`` is a chart, or charts by their paths. Return the VNFD id."""
    artifacts = dict(zip(paths_of(files), map(as_bytes, files), strict=True))
    artifacts |= data if isinstance(data, dict) else {PATH: data}
    workloads = [packer.Workload(name, 1) for name in vdus]
    package, _ = packer.package_files(secrets.token_hex(8), artifacts, workloads)
    return lab.onboard(package)


def helm_cnf(lab, data, *releases, vdus=(), files=(), **params):
    """Each of ``vdus`` names a workload, an aspect, and among several its release."""
    vnfd_id = onboard(lab, data, vdus, files)
    several = len(releases) > 1
    params = {
        FILES: paths_of(files) or None,
        "use_helm": "true",
        "using_helm_install_param": list(releases or [local("a")]),
        "helm_replica_values": dict.fromkeys(vdus, "replicaCount"),
        "vdu_mapping": {
            n: {"kind": "Deployment", "name": n, "helmreleasename": n}
            for n in vdus
            if several
        },
        **params,
    }
    return Cnf(lab, vnfd_id, **params)
