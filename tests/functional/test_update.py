"""Upgrade, reconfigure, repair and go back, for files and charts alike."""

import json

import pytest

from tacker_k8s_driver.package.request import FILES
from tests import objects as o
from tests import shared
from tests.functional import charts, scenarios, versions
from tests.functional.charts import chart, helm_cnf, hook, local, web
from tests.functional.lab import assert_says, defined_in, names, paths_of, uid, uids
from tests.functional.versions import either_source, images, uses, writes

pytestmark = [pytest.mark.usefixtures("sandbox_only"), pytest.mark.both_apis(slow=True)]


def case(name):
    return [defined_in(file) for file in shared.case(name)]


@either_source
@pytest.mark.parametrize("form", ["with a VNFC", "whole"])
def test_an_upgrade_writes_only_what_differs_and_can_be_undone(lab, source, form):
    def release(image, env, *more):
        changing = o.deployment("b", image, container={"env": env})
        return [o.service("a"), o.deployment("a"), changing, *more]

    old = release(
        "v1", [{"name": "OLD", "value": "1"}], o.deployment("dropped"), o.claim("data")
    )
    proxy = lab.proxy()
    cnf = versions.cnf(lab, source, old, "a", vim=proxy.vim).up()
    cnf.instance.scale("OUT", "a").completes()
    update = cnf.update if form == "with a VNFC" else cnf.instance.update
    service, pods, vnfcs = lab.find(old[0]), uids(lab.pods("a")), cnf.vnfcs()
    second = versions.package(
        lab, source, release("v2", [], o.config_map("added")), "a"
    )
    writes(proxy)

    update(vnfdId=second).completes()
    made = writes(proxy)
    assert made[:3] == [
        "POST configmaps",
        "PATCH deployments/b",
        "DELETE deployments/dropped",
    ]
    assert all("/dropped-" in write for write in made[3:])
    assert lab.find(service) == service
    assert uids(lab.pods("a")) == pods
    assert images(lab.pods("b")) == ["v2"]
    assert "env" not in lab.pods("b")[0]["spec"]["containers"][0]
    assert lab.find(o.claim("data"))
    cnf.assert_vnfcs_are_the_pods(3)
    if lab.lcm_api == "v1":  # v2 names a VNFC after its Pod
        kept = {i for name, i in vnfcs.items() if "dropped" not in name}
        assert set(cnf.vnfcs().values()) == kept
    assert cnf.instance.scale_levels() == {"a": 1}
    assert cnf.instance.show()["vnfdId"] == second

    cnf.instance.scale("OUT", "a").completes()
    cnf.instance.heal().completes()
    assert images(lab.pods("b")) == ["v2"]

    update(revision=1).completes()
    assert images(lab.pods("b")) == ["v1"]
    assert not lab.find(o.config_map("added"))
    cnf.assert_vnfcs_are_the_pods(5)
    listed = [
        (entry["revision"], entry["vnfdId"]) for entry in cnf.instance.revisions()
    ]
    assert listed == [(1, cnf.vnfd_id), (2, second), (3, cnf.vnfd_id)]
    cnf.down()


def test_other_parameters_are_stored_and_ten_revisions_are_kept(lab):
    files = [o.config_map("a", key="first"), o.config_map("a", key="second")]
    first, second = paths_of(files)
    cnf = lab.cnf(*files, **{FILES: [first], "site": {"kept": 1, "dropped": 2}}).up()
    cnf.instance.update(params={FILES: [second], "site": {"dropped": None}}).completes()
    assert lab.find(files[0])["data"] == {"key": "second"}
    assert cnf.instance.revisions()[-1]["params"]["site"] == {"kept": 1}
    for number in range(9):
        cnf.instance.update(params={"note": number}).completes()
    cnf.instance.update(params={"note": 8}).completes()
    assert [entry["revision"] for entry in cnf.instance.revisions()] == list(
        range(2, 12)
    )
    assert (
        "the revisions are 2 to 11" in cnf.instance.update(revision=1).fails_for_good()
    )
    cnf.down()


def test_the_packages_usage_and_the_instances_versions_follow(lab):
    cnf = lab.cnf(o.config_map("a")).up()
    second = lab.package(o.config_map("a", key="new"))
    cnf.update(vnfdId=second).completes()
    third = lab.package(o.config_map("a", key="newer"))
    cnf.update(vnfdId=third).completes()
    listed = lab.host.vnfm.packages(cnf.vnfd_id, third)
    assert cnf.instance.show()["vnfProductName"] == listed[1]["vnfProductName"]
    lab.host.vnfm.remove_package(listed[0])
    assert "no onboarded package" in cnf.update(revision=1).fails_for_good()
    cnf.update().completes()
    cnf.down()


@either_source
def test_a_repair_undoes_people_and_leaves_controllers(lab, source):
    resource = o.custom(lab.group, "x", spec={"size": 1})
    lab.create_crd(o.crd(lab.group))
    objs = [
        o.service("a"),
        o.deployment("a"),
        o.deployment("scaled"),
        o.secret("s"),
        resource,
    ]
    proxy = lab.proxy()
    cnf = versions.cnf(lab, source, objs, vim=proxy.vim).up()
    original = lab.find(objs[1])["spec"]["template"]["spec"]
    lab.by_kubectl("delete", "service/a")
    lab.by_kubectl("set", "image", "deployment/a", "main=other")
    lab.by_kubectl("set", "env", "deployment/a", "DEBUG=1")
    lab.by_kubectl("scale", "deployment/a", "--replicas=3")
    lab.by_kubectl("rollout", "restart", "deployment/a")
    lab.by_kubectl("label", "secret/s", "added=yes")
    slices = f"slices.{lab.group}/x"
    lab.by_kubectl("patch", slices, "--type=merge", '-p={"spec":{"size":9,"extra":1}}')
    for obj, change in [(objs[2], {"replicas": 2}), (resource, {"chosen": "node"})]:
        path = lab.api.path_of(obj, lab.namespace)
        lab.api.call("PATCH", path, {"spec": change}, fieldManager="a-controller")

    cnf.update().completes()
    template = lab.find(objs[1])["spec"]["template"]
    assert template["spec"] == original
    assert "kubectl.kubernetes.io/restartedAt" in template["metadata"]["annotations"]
    assert lab.find(objs[0])
    assert "added" not in lab.find(objs[3])["metadata"]["labels"]
    assert lab.find(resource)["spec"] == {"size": 1, "chosen": "node"}
    assert len(lab.pods("scaled")) == 2
    cnf.assert_vnfcs_are_the_pods(3)
    assert cnf.instance.revisions() == []

    proxy.requests.clear()
    cnf.update().completes()
    assert [request.path for request in proxy.requests if request.is_write] == []
    cnf.down()


@either_source
def test_changed_configuration_rolls_its_users_once(lab, source):
    def release(value, image=o.IMAGE):
        left = o.deployment("left", container=uses("c"))
        return [
            *(
                o.config_map("c", key=value),
                o.secret("s", key=value),
                o.config_map("same"),
            ),
            o.deployment("env", image, container=uses("c")),
            o.stateful_set("mount", container=uses("s", kind="secretRef")),
            o.pod("bare", container=uses("c")),
            o.deployment("other", container=uses("same")),
            charts.annotated(left, {"tacker-k8s-driver/restart-on-change": "false"}),
        ]

    def restarted_by(action):
        before = uids(lab.pods())
        action().completes()
        new = (pod for pod in lab.pods() if uid(pod) not in before)
        return sorted(name.partition("-")[0] for name in names(new))

    cnf = versions.cnf(lab, source, release("1")).up()
    first = lab.find(o.deployment("env"))["spec"]
    second = versions.package(lab, source, release("2", "v2"))
    assert restarted_by(lambda: cnf.update(vnfdId=second)) == ["bare", "env", "mount"]
    assert lab.find(o.deployment("env"))["metadata"]["generation"] == 2
    assert restarted_by(cnf.update) == []
    assert restarted_by(lambda: cnf.update(revision=1)) == ["bare", "env", "mount"]
    assert lab.find(o.deployment("env"))["spec"] == first
    lab.by_kubectl("patch", "configmap/same", '-p={"data":{"key":"edited"}}')
    assert restarted_by(cnf.update) == ["other"]
    assert restarted_by(cnf.update) == []
    cnf.down()


@either_source
def test_only_a_changed_job_runs_again(lab, source):
    def jobs(image):
        return [
            o.job("changed", image),
            o.job("same"),
            o.job("expired", ttlSecondsAfterFinished=0),
        ]

    cnf = versions.cnf(lab, source, jobs("v1")).up()
    lab.until_gone(o.job("expired"))
    second = versions.package(lab, source, jobs("v2"))
    with scenarios.jobs_run(lab) as ran:
        cnf.update(vnfdId=second).completes()
        cnf.update().completes()
    assert ran == ["changed"]
    cnf.down()


@pytest.mark.usefixtures("either_helm")
def test_a_chart_runs_its_hooks_and_keeps_its_history(lab):
    events = [f"{m}-{e}" for e in ("upgrade", "rollback") for m in ("pre", "post")]
    data = chart(web(), *(hook(o.job(event), event) for event in events))
    cnf = helm_cnf(lab, data, failure_grace=1).up()

    def with_image(image):
        return cnf.update(
            params={"using_helm_install_param": [local("a", f"image={image}")]}
        )

    with scenarios.jobs_run(lab) as ran:
        with_image("v2").completes()
        cnf.update().completes()
        cnf.update(revision=1).completes()
        assert "was restored" in with_image("missing").fails_for_good()
    assert ran == events + [event for event in events if event != "post-upgrade"]
    assert charts.history(lab) == ["superseded"] * 3 + ["failed", "deployed"]
    assert json.loads(charts.helm(lab, "get", "values", "a", "-ojson")) is None
    assert images(lab.pods("a")) == [o.IMAGE]
    cnf.down()


def test_an_update_takes_a_release_back_from_an_upgrade_by_hand(lab):
    cnf = helm_cnf(lab, chart(), vdus="a").up()
    charts.helm(
        lab,
        "upgrade",
        "a",
        chart(web(), o.service("theirs"), version="2.0.0"),
        "--set=image=x",
    )
    cnf.update().completes()
    assert images(lab.pods()) == [o.IMAGE]
    assert not lab.find(o.service("theirs"))
    cnf.instance.scale("OUT", "a").completes()
    cnf.down()


def test_a_release_is_added_and_dropped_with_its_hooks(lab):
    data = chart(web(), hook(o.job("bye-{{ .Release.Name }}"), "pre-delete"))
    cnf = helm_cnf(lab, data).up()
    with scenarios.jobs_run(lab) as ran:
        cnf.update(params={"using_helm_install_param": [local("b")]}).completes()
    assert ran == ["bye-a"]
    assert charts.releases(lab) == {"b": "deployed"}
    assert lab.all("Job", "batch/v1") == []
    cnf.assert_vnfcs_are_the_pods(1)
    cnf.down()


@shared.needs_shared
def test_a_generated_password_stays_through_an_update_and_the_way_back(lab):
    cnf = helm_cnf(lab, charts.case("generated-secret", "v1"), vdus=["hss"]).up()
    second = charts.onboard(lab, charts.case("generated-secret", "v2"), ["hss"])
    secret = lab.find(o.secret("hss-db"))
    cnf.update(vnfdId=second).completes()
    assert images(lab.pods()) == ["busybox:1.37"]
    cnf.update(revision=1).completes()
    assert lab.find(secret) == secret
    lab.by_kubectl("patch", "secret/hss-db", '-p={"stringData":{"password":"rotated"}}')
    rotated = lab.find(secret)["data"]
    cnf.update().completes()
    cnf.update(revision=2).completes()
    assert lab.find(secret)["data"] == rotated
    cnf.down()


@shared.needs_shared
@either_source
def test_an_immutable_field_is_refused_until_replace_is_given(lab, source):
    old, new = case("claim-template-label")
    cnf = versions.cnf(lab, source, old).up()
    claims, second = (
        uids(lab.all("PersistentVolumeClaim")),
        versions.package(lab, source, new),
    )
    assert_says(
        cnf.update(vnfdId=second).fails_for_good(),
        f"StatefulSet {lab.namespace}/store",
        "replace",
    )
    assert lab.find(old[0])["data"] == {"schema": "1"}
    cnf.update(vnfdId=second, replace=True).completes()
    assert images(lab.pods()) == ["busybox:1.37"] * 2
    assert uids(lab.all("PersistentVolumeClaim")) == claims
    cnf.down()


@shared.needs_shared
@either_source
def test_a_renamed_service_takes_over_its_node_port(lab, source):
    old, new = case("service-renamed")
    cnf = versions.cnf(lab, source, old).up()
    first = lab.find(old[0])
    for update, port, other in [
        ({"vnfdId": versions.package(lab, source, new)}, 8080, "n2"),
        ({"revision": 1}, 80, "ngap"),
    ]:
        cnf.update(**update).completes()
        now = lab.find(first)
        assert uid(now) == uid(first)
        assert now["spec"]["clusterIP"] == first["spec"]["clusterIP"]
        assert [(p["port"], p["targetPort"]) for p in now["spec"]["ports"]] == [
            (port, port)
        ]
        assert names(lab.all("Service")) == [other, "sbi"]
    cnf.down()


def test_changes_that_trip_a_three_way_merge(lab):
    """Each is a known fault of kubectl apply, Helm or server-side apply."""

    def version(strategy, second_value, service, **spec):
        twice = [{"name": "A", "value": "1"}, {"name": "A", "value": second_value}]
        workload = o.deployment(
            "a", container={"env": twice, **spec.pop("container")}, **spec
        )
        workload["spec"] |= strategy
        ports = [
            {"name": p.lower(), "port": 53, "protocol": p} for p in service.pop("on")
        ]
        return [o.account("own"), workload, o.service("a", ports=ports, **service)]

    old = version(
        {},
        "2",
        {"type": "NodePort", "on": ["TCP"]},
        serviceAccountName="own",
        container={"livenessProbe": {"httpGet": {"port": 80}}},
        volumes=[{"name": "v", "emptyDir": {}}],
    )
    new = version(
        {"strategy": {"type": "Recreate"}},
        "3",
        {"on": ["TCP", "UDP"]},
        container={"livenessProbe": {"exec": {"command": ["true"]}}},
        volumes=[{"name": "v", "downwardAPI": {}}],
    )
    cnf = lab.cnf(old).up()
    cnf.update(vnfdId=lab.package(new)).completes()
    for obj in new[1:]:
        path = lab.api.path_of(obj, lab.namespace, named=False)
        fresh = lab.api.call(
            "POST", path, obj | {"metadata": {"name": "fresh"}}, dryRun="All"
        )
        specs = [
            {k: v for k, v in one["spec"].items() if "clusterIP" not in k}
            for one in (lab.find(obj), fresh)
        ]
        assert specs[0] == specs[1]
    cnf.down()


def test_pods_that_a_strategy_leaves_alone_are_logged(lab):
    def version(image):
        sets = [
            o.workload("StatefulSet", name, image, replicas=2)
            for name in ("manual", "canary")
        ]
        sets[0]["spec"]["updateStrategy"] = {"type": "OnDelete"}
        sets[1]["spec"]["updateStrategy"] = {"rollingUpdate": {"partition": 1}}
        return [*sets, o.workload("DaemonSet", "agent", image), o.pod("bare", image)]

    cnf = lab.cnf(version("v1")).up()
    cnf.update(vnfdId=lab.package(version("v2"))).completes()
    new = [
        name for pod in lab.pods() if images([pod]) == ["v2"] for name in names([pod])
    ]
    assert [name[:6] for name in sorted(new)] == ["agent-", "bare", "canary"]
    said = "its update strategy leaves these Pods as they are"
    assert_says(
        lab.host.log(),
        f"{lab.namespace}/manual: {said}: manual-0, manual-1",
        f"{said}: canary-0\n",
    )
    cnf.down()


@shared.needs_shared
def test_free5gc_restarts_only_the_pods_that_a_new_version_concerns(lab):
    lab.create_crd(defined_in(shared.corpus_set("multus")[0])[0])
    files = [defined_in(file) for file in shared.corpus_set("free5gc")]
    cnf = lab.cnf(*files).up()
    objs = {
        (obj["kind"], obj["metadata"]["name"]): obj for file in files for obj in file
    }
    objs["Deployment", "free5gc-amf"]["spec"]["template"]["spec"]["containers"][0][
        "image"
    ] = "amf:next"
    objs["ConfigMap", "smf-configmap"]["data"]["added.yaml"] = "next: true"
    before = uids(lab.pods())
    cnf.update(vnfdId=lab.package(*files)).completes()
    restarted = names(pod for pod in lab.pods() if uid(pod) not in before)
    assert [name.rsplit("-", 2)[0] for name in restarted] == [
        "free5gc-amf",
        "free5gc-smf",
    ]
    cnf.assert_vnfcs_are_the_pods(len(before))
    cnf.down()
