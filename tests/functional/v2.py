"""Packages and requests in the forms that Tacker's own v2 drivers take."""

import secrets

import yaml

from benchmark.packages import (
    FLAVOUR_FILE,
    TYPES_FILE,
    with_definitions,
    with_level_counts,
)
from tacker_k8s_driver.package import packer
from tests import objects as o
from tests.functional import charts
from tests.functional.lab import Cnf, paths_of

_SCRIPT = "import os, sys\nsys.exit(os.path.exists({!r}) and 'told to fail')\n"


def package_files(artifacts, vdus=(), version="1.0", failing=None, count=1):
    """Return the files and the id. ``failing`` maps a moment to a path: its script
    fails while that exists."""
    workloads = [packer.Workload(name, 1) for name in vdus]
    files, vnfd_id = packer.package_files(
        secrets.token_hex(8), artifacts, workloads, version=version
    )
    files = with_level_counts(files, vdus, count)
    return _with_scripts(files, failing) if failing else files, vnfd_id


def _with_scripts(files, failing):
    flavour, types = (
        yaml.safe_load(files[path]) for path in (FLAVOUR_FILE, TYPES_FILE)
    )
    interface = "tosca.interfaces.nfv.Vnflcm"
    types["interface_types"] = {
        interface: {"derived_from": "tosca.interfaces.Root"}
        | {moment: {"description": moment} for moment in failing}
    }
    types["node_types"]["tosca.nodes.nfv.VNF"]["interfaces"] = {
        "Vnflcm": {"type": interface}
    }
    vnf = flavour["topology_template"]["node_templates"]["VNF"]
    vnf["interfaces"] = {"Vnflcm": {m: {"implementation": m} for m in failing}}
    kind = {"type": "tosca.artifacts.Implementation.Python"}
    vnf["artifacts"] = {m: kind | {"file": f"../Scripts/{m}.py"} for m in failing}
    scripts = {
        f"Scripts/{moment}.py": _SCRIPT.format(str(path)).encode()
        for moment, path in failing.items()
    }
    return with_definitions(files, flavour, types) | scripts


def as_artifacts(objs):
    """Tacker's drivers read YAML, and no stream of JSON."""
    return {paths_of([objs])[0]: yaml.safe_dump_all(objs).encode()}


def chart(image=o.IMAGE):
    workload = charts.counted(o.deployment("web-{{ .Release.Name }}", image))
    return charts.chart(workload, o.config_map("c", word="{{ .Values.word }}"))


def onboard_chart(lab, image=o.IMAGE, path=charts.PATH):
    return lab.onboard(package_files({path: chart(image)}, ["web"])[0])


def helm_cnf(lab, **params):
    """It goes to a registered VIM of the Helm type."""
    login = {"bearer_token": lab.cluster.token, "ssl_ca_cert": lab.api.ca}
    vim = lab.vnfm.register_vim(lab.cluster.url, extra={"use_helm": True}, **login)
    params = {
        "helm_chart_path": charts.PATH,
        "helm_parameters": {"word": "first"},
        "helm_value_names": {"web": {"replica": "replicaCount"}},
    } | params
    return Cnf(lab, onboard_chart(lab), vim=vim, **params)


def inline_vim(cluster, url=None, token=None):
    return {
        "vimType": "ETSINFV.KUBERNETES.V_1",
        "interfaceInfo": {
            "endpoint": url or cluster.url,
            "ssl_ca_cert": cluster.api.ca,
        },
        "accessInfo": {"bearer_token": token or cluster.token},
    }
