"""For a chart too, COMPLETED is true, nothing leaks, and every operation can end."""

import collections
import json

import pytest

from sandbox.proxy import Fault
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.rules.ownership import LABEL
from tests import objects as o
from tests import shared
from tests.functional import charts, scenarios
from tests.functional.charts import chart, helm_cnf, hook, kept, local, web
from tests.functional.lab import assert_says, names, run, uids

pytestmark = pytest.mark.usefixtures("sandbox_only")


def image_of(obj):
    return obj["spec"]["template"]["spec"]["containers"][0]["image"]


def brief(job):
    """The driver adds a Pod's grace period to delete_timeout."""
    job["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 0
    return job


def abandon(cnf, **params):
    operation = cnf.instantiate()
    operation.fails()
    operation.mark_failed()
    cnf.request["additionalParams"] |= params


@pytest.mark.core
def test_other_files_take_the_place_of_an_abandoned_try(lab):
    port = {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30556}]}
    extra = {"env": [{"name": "OLD", "value": "1"}]}
    relabelled = o.deployment("c")
    relabelled["spec"]["selector"]["matchLabels"]["version"] = "2"
    old = [o.config_map("a", old="1"), o.service("old", **port), o.deployment("c")]
    old += [
        o.deployment("b", "missing", container=extra),
        o.stateful_set("d", "missing"),
    ]
    new = [o.config_map("a", new="2"), o.service("new", **port), relabelled]
    new += [o.deployment("b"), o.stateful_set("d")]
    cnf = lab.cnf(old, new, failure_grace=1)
    first, second = cnf.request["additionalParams"][FILES]
    cnf.request["additionalParams"][FILES] = [first]
    abandon(cnf, **{FILES: [second], "failure_grace": 30})
    cnf.up().assert_vnfcs_are_the_pods(3)
    assert lab.find(new[0])["data"] == {"new": "2"}
    assert names(lab.all("Service")) == ["new"]
    assert "env" not in lab.pods("b")[0]["spec"]["containers"][0]
    assert lab.pods("c")[0]["metadata"]["labels"]["version"] == "2"
    cnf.down()


def test_other_values_and_releases_take_the_place_of_an_abandoned_try(lab):
    releases = [local("a", "image=missing"), local("b")]
    cnf = helm_cnf(lab, chart(), *releases, failure_grace=1)
    abandon(cnf, using_helm_install_param=[local("a", "image=other")])
    cnf.up().assert_vnfcs_are_the_pods(1)
    assert image_of(lab.find(o.deployment("a"))) == "other"
    assert charts.releases(lab) == {"a": "deployed"}
    cnf.down()


def test_a_retry_leaves_what_was_mended_by_hand(lab):
    cnf = lab.cnf(o.deployment("a", "missing"), failure_grace=1)
    operation = cnf.instantiate()
    operation.fails()
    lab.by_kubectl("set", "image", "deployment/a", "main=mended")
    operation.retry().completes()
    assert image_of(lab.find(o.deployment("a"))) == "mended"
    cnf.down()


def test_a_kept_workload_is_awaited(lab):
    cnf = helm_cnf(lab, chart(kept(o.deployment("a", "missing"))), failure_grace=1)
    assert_says(cnf.instantiate().fails(), f"Deployment {lab.namespace}/a", "ImagePull")


def test_a_scale_changes_only_what_the_count_changes_and_awaits_it(lab):
    follower = o.deployment(
        "b", "{{ ternary `missing` `fine` (eq (int .Values.replicaCount) 3) }}"
    )
    follower["spec"]["template"]["metadata"]["annotations"] = {
        "peers": "{{ .Values.replicaCount }}"
    }
    restless = o.deployment("c")
    restless["spec"]["template"]["metadata"]["annotations"] = {
        "roll": "{{ randAlphaNum 5 }}",
        "revision": "{{ .Release.Revision }}",
    }
    cnf = helm_cnf(
        lab, chart(web(), follower, restless), vdus="a", failure_grace=1
    ).up()
    untouched, old = lab.find(restless), uids(lab.pods("b"))
    cnf.instance.scale("OUT", "a").completes()
    cnf.assert_vnfcs_are_the_pods(4)
    assert not old & uids(lab.pods("b"))
    operation = cnf.instance.scale("OUT", "a")
    assert_says(operation.fails(), f"Deployment {lab.namespace}/b", "ImagePullBackOff")
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_vnfcs_are_the_pods(4)
    assert image_of(lab.find(follower)) == "fine"
    assert lab.find(restless) == untouched
    assert charts.history(lab) == ["superseded", "superseded", "failed", "deployed"]
    cnf.down()


def test_files_come_first_and_then_the_releases(lab):
    space = f"{lab.namespace}-mixed"
    seen = "{{ (lookup `v1` `ConfigMap` .Release.Namespace `site`).data.mcc }}"
    data = chart(web(), o.config_map("seen", mcc=seen))
    files = [[o.namespace(space), o.config_map("site", mcc="001"), o.deployment("own")]]
    cnf = helm_cnf(lab, data, files=files, vdus=["a", "own"], namespace=space)
    cnf.request["additionalParams"]["helm_replica_values"] = {"a": "replicaCount"}
    cnf.up()
    assert lab.api.find(o.config_map("seen"), space)["data"] == {"mcc": "001"}
    for aspect in ("own", "a"):
        cnf.instance.scale("OUT", aspect).completes()
    cnf.instance.heal().completes()
    assert len(lab.api.list("v1", "Pod", space)) == len(cnf.vnfcs()) == 4
    cnf.down()
    assert not lab.find(o.namespace(space))


def test_an_object_of_both_a_file_and_a_chart_is_refused(lab):
    cnf = helm_cnf(lab, chart(o.secret("a")), files=[o.secret("a")])
    cnf.assert_refused("web/templates/1.yaml:1 Secret", "also defined at Files/")


@shared.needs_shared
@pytest.mark.usefixtures("either_helm")
def test_crd_files_with_no_separator_are_all_created(lab):
    crds = [o.crd("unparted.cases.example.org", kind) for kind in ("Cell", "Sector")]
    cnf = helm_cnf(lab, charts.case("crds-without-separator")).up()
    assert all(map(lab.find, crds))
    cnf.down()
    assert not any(map(lab.find, crds))


@pytest.mark.usefixtures("either_helm")
def test_a_subchart_that_is_switched_off_brings_no_crd(lab):
    crds = {name: o.crd(lab.group, name.title()) for name in ("used", "unused")}
    subcharts = {
        n: chart(o.config_map(n), name=n, crds=[crd]) for n, crd in crds.items()
    }
    data = chart(o.custom(lab.group, "x", kind="Used"), subcharts=subcharts)
    cnf = helm_cnf(lab, data, local("a", "unused.enabled=false")).up()
    assert lab.find(crds["used"])
    assert not lab.find(crds["unused"])
    lab.delete(crds["used"])
    cnf.instance.heal().completes()
    assert lab.find(o.custom(lab.group, "x", kind="Used"))
    cnf.down()


@shared.needs_shared
@pytest.mark.usefixtures("either_helm")
def test_a_release_uses_the_crd_of_an_earlier_one(lab):
    folders = ("1-operator", "2-pools")
    data = {
        f"Files/charts/{f}.tgz": charts.case("crd-from-earlier-release", f)
        for f in folders
    }
    cnf = helm_cnf(
        lab, data, *(local(n, path=p) for n, p in zip("ab", data, strict=True))
    ).up()
    assert lab.find(o.custom("layered.cases.example.org", "user-plane", kind="Pool"))
    assert charts.releases(lab) == {"a": "deployed", "b": "deployed"}
    cnf.down()
    assert not lab.find(o.crd("layered.cases.example.org", "Pool"))


@pytest.mark.parametrize("ending", ["terminate", "rollback"])
def test_hooks_named_by_revision_or_at_random_leave_nothing(lab, ending):
    events = "pre-install,pre-upgrade,pre-delete,post-delete"
    unnamed = o.job(None) | {"metadata": {"generateName": "generated-"}}
    jobs = [
        o.job("r{{ .Release.Revision }}"),
        o.job("x{{ randAlpha 5 | lower }}"),
        unnamed,
    ]
    data = chart(web(), *(hook(job, events) for job in jobs))
    if ending == "rollback":
        cnf = helm_cnf(lab, data, local("a", "image=missing"), failure_grace=1)
        cnf.assert_fails_and_rolls_back("ImagePullBackOff")
    else:
        cnf = helm_cnf(lab, data, vdus="a").up()
        cnf.instance.scale("OUT", "a").completes()
        assert len(lab.all("Job", "batch/v1")) == 5
        cnf.down()


def test_an_object_for_each_replica_comes_and_goes_with_it(lab):
    data = chart(web(), charts.for_each_replica(o.service("peer-{{ $i }}")))
    cnf = helm_cnf(lab, data, vdus="a").up()
    first = lab.find(o.service("peer-0"))
    cnf.instance.scale("OUT", "a", 2).completes()
    ours = lab.all("Service", labelSelector=f"{LABEL}={cnf.id}")
    assert names(ours) == ["peer-0", "peer-1", "peer-2"]
    assert uids(ours) < {row["resource_identifier"] for row in cnf.rows()}
    cnf.instance.scale("IN", "a", 2).completes()
    assert lab.all("Service") == [first]
    assert "peer-1" not in [row["resource_name"] for row in cnf.rows()]
    cnf.down()


@shared.needs_shared
def test_a_stuck_delete_hook_stops_only_a_graceful_terminate(lab):
    cnf = helm_cnf(lab, charts.case("pre-delete-hook-stuck"), failure_grace=1).up()
    operation = cnf.instance.terminate(terminationType="GRACEFUL")
    assert_says(
        operation.fails(), f"Job {lab.namespace}/drain", "Unschedulable", "FORCEFUL"
    )
    assert lab.find(o.deployment("upf"))
    operation.mark_failed()
    cnf.down()
    logged = (
        f"{lab.namespace}/a goes on without its pre-delete hook: upf/templates/drain"
    )
    assert logged in lab.host.log()


@pytest.mark.parametrize("image", ["missing", "unready"])
def test_a_rollback_goes_on_without_a_delete_hook_that_cannot_end(lab, image):
    data = chart(web(), hook(brief(o.job("drain", image)), "pre-delete,post-delete"))
    cnf = helm_cnf(
        lab, data, local("a", "image=missing"), failure_grace=1, delete_timeout=4
    )
    cnf.assert_fails_and_rolls_back("ImagePullBackOff")


@shared.needs_shared
def test_a_delete_hook_runs_beside_a_crd(lab):
    cnf = helm_cnf(lab, charts.case("delete-hook-beside-crd")).up()
    with scenarios.jobs_run(lab) as ran:
        cnf.down()
    assert ran == ["deregister"]
    assert not lab.find(o.crd("guarded.cases.example.org", "Rule"))


def test_a_pre_delete_hook_that_has_run_is_not_run_again_by_a_retry(lab):
    held = o.config_map("held", {"finalizers": ["example.org/hold"]})
    cnf = helm_cnf(
        lab, chart(held, hook(brief(o.job("drain")), "pre-delete")), delete_timeout=3
    ).up()
    with scenarios.jobs_run(lab) as ran:
        operation = cnf.instance.terminate(terminationType="GRACEFUL")
        assert "example.org/hold" in operation.fails()
        lab.patch(held, {"metadata": {"finalizers": None}})
        operation.retry().completes()
    assert ran == ["drain"]
    cnf.assert_gone()


def test_terminate_completes_when_a_kind_is_no_longer_served(lab):
    crd = o.crd(lab.group)
    lab.create_crd(crd)
    data = chart(web(), o.custom(lab.group, "x"), hook(o.job("drain"), "pre-delete"))
    cnf = helm_cnf(lab, data).up()
    lab.delete(crd)
    cnf.down(terminationType="GRACEFUL")


def test_a_scale_follows_kubectl_scale(lab):
    cnf = helm_cnf(lab, chart(), vdus="a").up()
    lab.by_kubectl("scale", "deployment/a", "--replicas=4")
    cnf.instance.scale("OUT", "a").completes()
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.down()


@pytest.mark.parametrize("fault", [Fault.UNAVAILABLE, Fault.LOST_AFTER])
def test_an_install_outlasts_a_fault_on_the_first_try_of_every_request(lab, fault):
    proxy, tries = lab.proxy(), collections.Counter()

    def rule(request):
        name = request.method, request.path, request.is_watch, request.body
        tries[name] += 1
        return fault if tries[name] == 1 else None

    proxy.rule = rule
    data = chart(web(), hook(o.job("prepare"), "pre-install"))
    cnf = helm_cnf(lab, data, vim=proxy.vim).up()
    assert charts.history(lab) == ["deployed"]
    cnf.down()


@pytest.fixture
def command(lab, tmp_path):
    """Run tacker-k8s on a package of one chart."""

    def on(data, name, *flags):
        package, _ = packer.package_files("a", {charts.PATH: data})
        (tmp_path / "a.zip").write_bytes(packer.zipped(package))
        params = {"use_helm": True, "using_helm_install_param": [local("a")]}
        request = {"flavourId": "simple", "additionalParams": params}
        (tmp_path / "a.request.json").write_text(json.dumps(request))
        if name != "lint":
            flags += ("--kubeconfig", lab.cluster.kubeconfig)
        path = {"PATH": str(lab.host.helm.parent)}
        return run(
            "tacker-k8s",
            name,
            tmp_path / "a.zip",
            "-n",
            lab.namespace,
            *flags,
            env=path,
        )

    return on


def test_lint_plan_and_try_take_a_chart(lab, command):
    data = chart(
        web(),
        o.custom(lab.group, "x"),
        hook(o.job("first"), "pre-install"),
        crds=[o.crd(lab.group)],
    )
    assert command(data, "lint").returncode == 0
    for flags in ([], ["--offline"]):
        planned = json.loads(command(data, "plan", "-ojson", *flags).stdout)
        assert planned["problems"] == []
        assert [(step["kind"], step["hook"]) for step in planned["objects"]] == [
            ("CustomResourceDefinition", None),
            ("Job", "pre-install"),
            ("Deployment", None),
            ("Slice", None),
        ]
    tried = command(data, "try")
    assert_says(tried.stdout, f"Job {lab.namespace}/first: ready", "/a: deleted")
    assert tried.returncode == 0
    assert lab.contents() == []


def test_lint_and_plan_name_a_charts_mistake(command):
    linted = command(chart("{{ .Values.a.b }}"), "lint")
    assert_says(linted.stdout, "error: Release", "web/templates/1.yaml")
    planned = command(chart(o.service("a", typo=1)), "plan")
    assert_says(planned.stdout, "web/templates/1.yaml:1: error: Service", "spec.typo")


def test_status_compares_a_release_with_its_record(lab):
    password = o.secret("db", password="{{ randAlphaNum 20 }}")
    cnf = helm_cnf(lab, chart(web(), password, o.config_map("c")), vdus="a").up()
    cnf.instance.scale("OUT", "a").completes()
    lab.patch(o.config_map("c"), {"data": {"key": "other"}})
    config = ("--config-file", lab.host.config_file)
    found = json.loads(run("tacker-k8s", "status", cnf.id, *config, "-ojson").stdout)
    assert {e["name"]: e["changed"] for e in found} == {
        "a": [],
        "db": [],
        "c": ["data.key"],
    }
    cnf.down()
