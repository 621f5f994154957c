"""Helm packages get real releases, under the same rules, on Helm 3 and 4."""

import json

import pytest

from sandbox.processes import wait_for
from sandbox.proxy import Fault
from tests import objects as o
from tests import shared
from tests.functional import charts, scenarios
from tests.functional.charts import chart, helm, helm_cnf, hook, local, releases, web
from tests.functional.lab import Cnf, assert_says, names, uid

pytestmark = pytest.mark.usefixtures("sandbox_only")


@pytest.mark.usefixtures("either_helm")
def test_two_releases_through_their_whole_life(lab):
    url = charts.repository(lab, "far", chart(name="far"))
    cnf = helm_cnf(
        lab, chart(), local("a"), charts.external("b", url, "far"), vdus="ab"
    ).up()
    assert releases(lab) == {"a": "deployed", "b": "deployed"}
    cnf.instance.scale("OUT", "b", 2).completes()
    assert json.loads(helm(lab, "get", "values", "b", "-ojson")) == {"replicaCount": 3}
    cnf.assert_vnfcs_are_the_pods(4)
    cnf.instance.scale("IN", "b").completes()
    for chosen in (lambda: cnf.vnfcs().values(), tuple):
        before = set(cnf.vnfcs())
        cnf.instance.heal(*chosen()).completes()
        cnf.assert_vnfcs_are_the_pods(3)
        assert not before & set(cnf.vnfcs())
    assert releases(lab) == {"a": "deployed", "b": "deployed"}
    cnf.down()
    assert list((lab.host.directory / "tmp").glob("tacker-k8s-helm-*")) == []


def test_hooks_run_and_leave_nothing(lab):
    hooks = [
        hook(o.job(event), event)
        for event in ("pre-install", "post-install", "pre-delete")
    ]
    with scenarios.jobs_run(lab) as ran:
        helm_cnf(lab, chart(web(), *hooks)).up().down()
    assert ran == ["pre-install", "post-install", "pre-delete"]


@pytest.mark.usefixtures("either_helm")
def test_values_arrive_as_data_and_stay_off_the_command_line(lab):
    dump = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: dump}\n"
    dump += "data: {v: {{ toJson .Values.x | quote }}}"
    values = [
        "x.shell=$(touch /tmp/no); `id` --post-renderer=sh",
        r"x.a\.b=one\,two,x.list={3,four}",
        "x.big=10000000,x.on=true,x.zeros=007,x.empty=",
        "x.password=correct-horse",
        "x.again={p,q}",
        "x.again={z},x.huge=1234567890123456789",
    ]
    cnf = helm_cnf(lab, chart(dump), local("a", *values)).up()
    by_helm = helm(
        lab, "template", "a", lab_chart(lab), *(f"--set={value}" for value in values)
    )
    got = lab.find(o.config_map("dump"))["data"]["v"]
    assert json.dumps(got, ensure_ascii=False) in by_helm.decode()
    assert json.loads(got)["list"] == [3, "four"]
    assert json.loads(got)["again"] == ["z"]
    assert json.loads(got)["huge"] == 1234567890123456789
    calls = lab.host.helm_script.with_suffix(".calls").read_text()
    assert [
        text for text in ("correct-horse", "touch", lab.cluster.token) if text in calls
    ] == []
    cnf.down()


def lab_chart(lab):
    found = lab.host.directory.glob(f"packages/*/{charts.PATH}")
    return max(found, key=lambda path: path.stat().st_mtime)


@pytest.mark.parametrize(
    ("release", "phrase"),
    [
        (local("--debug"), "helmreleasename"),
        (local("a", "--debug"), "key=value"),
        (local("a", path="/etc/passwd"), "not an artifact"),
    ],
)
def test_a_request_cannot_pass_a_flag_or_a_path(lab, release, phrase):
    helm_cnf(lab, chart(), release).assert_refused(phrase)


def test_a_bad_image_is_diagnosed_and_rolled_back(lab):
    cnf = helm_cnf(lab, chart(), local("a", "image=missing"), failure_grace=1)
    cnf.assert_fails_and_rolls_back(
        "web/templates/1.yaml:1 Deployment", "ImagePullBackOff"
    )


def test_a_stuck_hook_fails_early_and_a_retry_finishes(lab):
    needy = o.job(
        "prepare", container={"envFrom": [{"configMapRef": {"name": "late"}}]}
    )
    cnf = helm_cnf(lab, chart(web(), hook(needy, "post-install")), failure_grace=1)
    operation = cnf.instantiate()
    assert_says(operation.fails(), "Job", 'configmap "late" not found')
    standing = uid(lab.find(o.deployment("a")))
    lab.create(o.config_map("late"))
    operation.retry().completes()
    assert (releases(lab), uid(lab.find(o.deployment("a")))) == (
        {"a": "deployed"},
        standing,
    )
    cnf.down(leaving=["ConfigMap/late"])


def test_a_failed_hook_rolls_back(lab):
    cnf = helm_cnf(lab, chart(web(), hook(o.job("prepare", "crash"), "pre-install")))
    cnf.assert_fails_and_rolls_back("prepare", "BackoffLimitExceeded")


def test_a_scale_out_under_a_quota_rolls_back(lab):
    lab.set_quota(pods="1")
    cnf = helm_cnf(lab, chart(), vdus="a", failure_grace=1).up()
    operation = cnf.instance.scale("OUT", "a")
    assert "exceeded quota" in operation.fails()
    operation.rollback().expect("ROLLED_BACK")
    assert json.loads(helm(lab, "get", "values", "a", "-ojson")) == {"replicaCount": 1}
    cnf.down()


def test_other_peoples_releases_and_objects_are_safe(lab):
    cnf = helm_cnf(
        lab, chart(web(), o.config_map("b"), hook(o.secret("c"), "pre-install"))
    )
    theirs = lab.create(o.secret("c"))
    cnf.assert_refused("Secret", "c: already exists")
    lab.delete(theirs)
    cnf.up()
    cnf.twin().assert_refused("Release", f"belongs to VNF instance {cnf.id}")
    lab.delete(o.config_map("b"))
    lab.create(o.config_map("b"))
    cnf.down(leaving=["ConfigMap/b"])


def test_a_whole_heal_keeps_data_and_generated_passwords(lab):
    password = o.secret("db", password="{{ randAlphaNum 20 }}")
    resource = o.custom(lab.group, "x")
    data = chart(
        o.stateful_set("db"), o.pod("bare"), password, resource, crds=[o.crd(lab.group)]
    )
    cnf = helm_cnf(lab, data).up()

    def lasting():
        return (
            uid(lab.find(o.claim("data-db-0"))),
            uid(lab.find(resource)),
            lab.find(password)["data"],
        )

    before = lasting()
    for chosen in ([cnf.vnfcs()["bare"]], []):
        old = uid(lab.find(o.pod("bare")))
        cnf.instance.heal(*chosen).completes()
        assert (lasting(), uid(lab.find(o.pod("bare"))) != old) == (before, True)
    cnf.down()
    assert not lab.find(o.crd(lab.group))


def test_a_cancel_stops_an_install_and_rollback_cleans_up(lab):
    proxy = lab.proxy()
    proxy.rule = lambda r: (
        Fault.NEVER_ANSWERED if r.is_write and "deployments" in r.path else None
    )
    cnf = helm_cnf(lab, chart(web(), o.config_map("b")), vim=proxy.vim)
    operation = cnf.instantiate()
    wait_for(
        lambda: any(r.is_write and "deployments" in r.path for r in proxy.requests),
        "the Deployment",
    )
    operation.cancel()
    wait_for(
        lambda: "cancelled" in (operation.wait().error or ""), "the driver to stop"
    )
    assert "ConfigMap/b" in lab.contents()
    proxy.lift()
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone()


def test_a_missing_binary_fails_only_helm_packages(lab):
    script = lab.host.helm_script
    lab.callback(script.rename(script.with_name("away")).rename, script)
    helm_cnf(lab, chart()).assert_refused("has no program", "helm_binary")
    lab.cnf(o.config_map("a")).up().down()


@shared.needs_shared
@pytest.mark.slow
def test_tackers_own_helm_scenarios(lab):
    """The test serves the chart that upstream takes from a public repository."""
    url = charts.repository(lab, "apache", chart(web("vdu2-apache"), name="apache"))
    first = local(
        "vdu1",
        "service.port=8081",
        "service.type=NodePort",
        path="Files/kubernetes/localhelm-0.1.0.tgz",
    )
    cnf = Cnf(
        lab,
        lab.onboard(shared.tacker_sample("test_cnf_helmchart")),
        flavour="helmchart",
        use_helm="true",
        using_helm_install_param=[first, charts.external("vdu2", url, "apache")],
        helm_replica_values={
            "vdu1_aspect": "replicaCount",
            "vdu2_aspect": "replicaCount",
        },
        vdu_mapping={
            "VDU1": {
                "name": "vdu1-localhelm",
                "kind": "Deployment",
                "helmreleasename": "vdu1",
            },
            "VDU2": {
                "name": "vdu2-apache",
                "kind": "Deployment",
                "helmreleasename": "vdu2",
            },
        },
    )
    cnf.request["instantiationLevelId"] = "instantiation_level_2"
    unused = {
        "masternode_ip": ["192.0.2.1"],
        "masternode_username": "u",
        "masternode_password": "p",
    }
    credentials = {"bearer_token": lab.cluster.token, "ssl_ca_cert": lab.api.ca}
    cnf.vim = lab.host.vnfm.register_vim(
        lab.cluster.url, extra={"helm_info": str(unused)}, **credentials
    )
    cnf.up().assert_vnfcs_are_the_pods(6)
    assert lab.find(o.service("vdu1-localhelm"))["spec"]["ports"][0]["port"] == 8081
    for aspect in ("vdu1_aspect", "vdu2_aspect"):
        cnf.instance.scale("IN", aspect, 2).completes()
        cnf.instance.scale("OUT", aspect).completes()
    for chosen in (lambda: cnf.vnfcs().values(), tuple):
        before = set(names(lab.pods()))
        cnf.instance.heal(*chosen()).completes()
        cnf.assert_vnfcs_are_the_pods(4)
        assert not before & set(cnf.vnfcs())
    cnf.down()
