"""The same objects as a package of files or as a chart, for the tests of updates."""

import pytest

from tests.functional import charts
from tests.functional.lab import RECORD, uids

either_source = pytest.mark.parametrize("source", ["files", "chart"])
files_or_slow_chart = pytest.mark.parametrize(
    "source", ["files", pytest.param("chart", marks=pytest.mark.slow)]
)


def package(lab, source, objs, vdus=()):
    """Return the VNFD id of another version."""
    if source == "files":
        return lab.package(objs, vdus=dict.fromkeys(vdus, 1))
    return charts.onboard(lab, _chart(objs, vdus), vdus)


def cnf(lab, source, objs, vdus=(), **params):
    if source == "files":
        return lab.cnf(objs, vdus=dict.fromkeys(vdus, 1), **params)
    return charts.helm_cnf(lab, _chart(objs, vdus), vdus=vdus, **params)


def _chart(objs, vdus):
    def template(obj):
        is_scaled = obj["metadata"]["name"] in vdus and "replicas" in obj.get(
            "spec", {}
        )
        return charts.counted(obj) if is_scaled else obj

    return charts.chart(*map(template, objs))


def uses(*names, kind="configMapRef"):
    return {"envFrom": [{kind: {"name": name}} for name in names]}


def images(pods):
    return sorted(pod["spec"]["containers"][0]["image"] for pod in pods)


def writes(proxy):
    """Return what was written through the proxy since this was last asked."""
    made = [
        f"{r.method} {r.path.partition('/namespaces/')[2].partition('/')[2]}"
        for r in proxy.requests
        if r.is_write
    ]
    proxy.requests.clear()
    return [
        write
        for write in made
        if "sh.helm.release" not in write and RECORD not in write
        if write != "POST secrets"
    ]


def assert_calm(cnf, terminal):
    """``status`` and ``diff`` find nothing, and a repair changes nothing."""

    def marks():
        lasting = [*cnf.lab.all("ConfigMap"), *cnf.lab.all("Secret"), *cnf.stored()]
        return uids([*cnf.lab.pods(), *cnf.lab.all("Job", "batch/v1")]), [
            metadata.get("generation") or metadata["resourceVersion"]
            for metadata in (obj["metadata"] for obj in filter(None, lasting))
        ]

    terminal("status", cnf.id).ok()
    terminal("diff", cnf.id).ok()
    before = marks()
    cnf.update().completes()
    assert marks() == before
