"""The same chart, installed by helm and by the driver, must come out the same."""

import json
import re

import pytest

from sandbox import programs
from sandbox.processes import wait_for
from tacker_k8s_driver.rules.ownership import LABEL
from tests import objects as o
from tests.functional import charts, scenarios
from tests.functional.charts import chart, helm, helm_cnf, hook, local, web

pytestmark = pytest.mark.usefixtures("sandbox_only", "either_helm")
KINDS = [
    ("v1", "ConfigMap"),
    ("v1", "Service"),
    ("apps/v1", "Deployment"),
    ("batch/v1", "Job"),
]
VALUES = [
    "db.enabled=true",
    "cache.enabled=false",
    "imsi=999700000000001",
    "list={a,2}",
]


def rich_chart(lab):
    facts = o.config_map(
        "facts",
        looked_up="{{ (lookup `v1` `ConfigMap` .Release.Namespace `site`).data.key }}",
        has_crd=f"{{{{ .Capabilities.APIVersions.Has `{lab.group}/v1` }}}}",
        cluster="{{ .Capabilities.KubeVersion.Version }}",
        release="{{ .Release.IsInstall }} {{ .Release.Revision }}",
        values="{{ .Values.imsi }} {{ kindOf .Values.imsi }} {{ .Values.list }}",
    )
    hooks = [
        hook(o.job("b-late"), "pre-install", 5, "hook-succeeded"),
        hook(o.job("z-early"), "pre-install", -5, "hook-failed"),
        hook(o.config_map("last"), "post-delete"),
        hook(o.config_map("same"), "pre-install", policy="before-hook-creation"),
        hook(o.job("same"), "pre-install", policy="hook-succeeded, hook-failed"),
        hook(o.config_map("a-first"), "pre-install", policy="hook-succeeded"),
        hook(o.job("after"), "post-install, pre-delete"),
        hook(o.job("never"), "test"),
    ]
    database = chart(
        web("db"), o.service("db"), hook(o.job("schema"), "pre-install"), name="db"
    )
    subcharts = {"db": database, "cache": chart(o.config_map("cache"), name="cache")}
    resource = o.custom(lab.group, "x", spec={"size": 1})
    return chart(
        web(), facts, resource, *hooks, crds=[o.crd(lab.group)], subcharts=subcharts
    )


def comparable(obj):
    """Leave out what the server draws, and the instance's label."""
    metadata, spec = obj["metadata"], obj.get("spec", {})
    labels = {k: v for k, v in metadata.get("labels", {}).items() if k != LABEL}
    notes = {k: v for k, v in metadata.get("annotations", {}).items() if "helm" in k}
    spec = {k: v for k, v in spec.items() if not k.startswith("clusterIP")}
    # A Job with no label of its own gets those of its Pods.
    kept = [
        metadata["name"],
        obj["kind"] == "Job" or labels,
        notes,
        spec,
        obj.get("data"),
    ]
    return re.sub(r"[0-9a-f]{8}-[-0-9a-f]{27}", "UID", json.dumps(kept, sort_keys=True))


def in_order(*streams):
    """etcd numbers all changes in one sequence."""
    events = [event for stream in streams for event in stream if event[0] != "MODIFIED"]
    events.sort(key=lambda event: int(event[1]["metadata"]["resourceVersion"]))
    return [
        f"{change} {obj['kind']} {obj['metadata']['name']}"
        for change, obj in events
        if "helm.sh/hook" in obj["metadata"].get("annotations", {})
    ]


def hook_events(lab, action):
    with (
        scenarios.events_of(lab, "batch/v1", "Job") as jobs,
        scenarios.events_of(lab, "v1", "ConfigMap") as maps,
    ):
        action()
    return in_order(jobs, maps)


def state(lab):
    listed = [*KINDS, (f"{lab.group}/v1", "Slice")]
    found = [
        comparable(obj) for version, kind in listed for obj in lab.all(kind, version)
    ]
    record = helm(lab, "get", "all", "a").decode()
    return found, re.sub(r"(?m)^(LAST DEPLOYED|APPLY_METHOD):.*", "", record)


def clear(lab):
    for version, kind in KINDS:
        for obj in lab.all(kind, version):
            if obj["metadata"]["name"] not in ("site", "kube-root-ca.crt"):
                lab.delete(obj)
    wait_for(lambda: not lab.pods(), "the Pods to go")


def test_objects_hooks_and_record_are_those_of_helm_install(lab):
    lab.create(o.config_map("site"))
    # helm may read its Capabilities before discovery lists a CRD that it has just made.
    lab.create(o.crd(lab.group))
    wait_for(lambda: lab.group.encode() in lab.kubectl("api-versions"), "discovery")
    data, settings = rich_chart(lab), [f"--set={value}" for value in VALUES]
    by_helm = hook_events(lab, lambda: helm(lab, "install", "a", data, *settings))
    helms_objects, helms_record = state(lab)
    helms_deletion = hook_events(lab, lambda: helm(lab, "uninstall", "a"))
    clear(lab)
    lab.delete(o.crd(lab.group))

    cnf = helm_cnf(lab, data, local("a", *VALUES))
    ours = hook_events(lab, cnf.up)
    if lab.host.helm == programs.helm(programs.OLDEST_HELM):
        by_helm[6:9] = by_helm[8:5:-1]  # later ones delete the spent hooks last first
    assert ours == by_helm
    assert len(by_helm) == 10
    objects, record = state(lab)
    assert objects == helms_objects
    assert record == helms_record
    deletion = hook_events(lab, lambda: cnf.down(leaving=["ConfigMap/site"]))
    # Then the driver also deletes the hooks, which helm leaves.
    assert deletion[: len(helms_deletion)] == helms_deletion


def test_a_failed_hook_deletes_the_same_hooks_as_under_helm(lab):
    data = chart(
        hook(o.config_map("spent"), "pre-install", 1, "hook-succeeded"),
        hook(o.job("bad", "crash"), "pre-install", 2, "hook-failed"),
        hook(o.job("never"), "pre-install", 3),
    )
    by_helm = hook_events(lab, lambda: helm(lab, "install", "a", data, check=False))
    helm(lab, "uninstall", "a")
    clear(lab)
    cnf = helm_cnf(lab, data)
    ours = hook_events(lab, lambda: cnf.instantiate().fails())
    # Helm 3.15 leaves the hooks that succeeded before the failure.
    assert ours == [*by_helm[:3], "DELETED ConfigMap spent"]
    assert ours[: len(by_helm)] == by_helm
    assert charts.history(lab) == ["failed"]


def test_helm_by_hand_upgrades_rolls_back_and_uninstalls_our_release(lab):
    cnf = helm_cnf(lab, chart(web(), o.config_map("dropped"))).up()
    helm(
        lab, "upgrade", "a", chart(version="2.0.0"), "--set=image=other,replicaCount=2"
    )
    assert lab.find(o.deployment("a"))["spec"]["replicas"] == 2
    assert not lab.find(o.config_map("dropped"))
    helm(lab, "rollback", "a")
    assert lab.find(o.config_map("dropped"))
    assert charts.history(lab) == ["superseded", "superseded", "deployed"]
    helm(lab, "uninstall", "a", "--wait")
    assert not lab.find(o.deployment("a"))
    cnf.instance.heal().completes()
    assert charts.releases(lab) == {"a": "deployed"}
    cnf.down()
