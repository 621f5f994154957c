"""The cases in ../shared/cases, each with the result that its README gives."""

import pytest
import yaml

from sandbox.processes import wait_for
from sandbox.proxy import Fault
from tacker_k8s_driver.package.request import FILES
from tests import shared
from tests.functional.lab import Cnf, defined_in, names
from tests.functional.test_manifests import is_refused

pytestmark = [shared.needs_shared, pytest.mark.usefixtures("sandbox_only")]


def template(workload):
    return workload["spec"]["template"]["spec"]


def modes(volume):
    return [volume["defaultMode"], *(item["mode"] for item in volume["items"])]


def schema(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]


COMPLETING = {
    "empty-documents": (names, ["first", "second"]),
    "bare-equals": (
        lambda s: (s[0]["data"]["equal"], schema(s[1])["operator"]["enum"]),
        ("=", ["=", "=~"]),
    ),
    "mac-address": (
        lambda s: s[0]["data"],
        {
            "mac": "12:34:56:00:11:22",
            "ports": "2152:22",
            "window": "23:30",
            "since": "2024-05-01",
        },
    ),
    "octal-modes": (
        lambda s: modes(template(s[1])["volumes"][0]["configMap"]),
        [420, 256, 288],
    ),
    "keyword-fields": (
        lambda s: (
            template(s[0])["containers"][0]["readinessProbe"]["exec"],
            s[1]["spec"]["ingress"][0]["from"][0]["ipBlock"]["except"],
        ),
        ({"command": ["true"]}, ["192.0.2.128/25"]),
    ),
    "crd-and-resource": (lambda s: s[1]["spec"], {"sst": 1, "dnnList": ["internet"]}),
    "dead-apiservice": (lambda s: s[1]["spec"], {"band": 78}),
    "service-without-endpoints": (names, ["no-pods-yet", "no-selector", "outside"]),
    "claim-waits-for-consumer": (lambda s: s[1]["status"]["phase"], "Pending"),
    "job-ttl-zero": (
        lambda s: [job for job in s if job and "succeeded" not in job["status"]],
        [],
    ),
}
FAILING = {
    "ondelete-not-ready": [
        "StatefulSet",
        "/manual",
        "didn't match Pod's node affinity/selector",
    ],
    "rollback-unbindable-claim": [
        "2.yaml:1",
        "data-store-0",
        '"no-such-class" not found',
    ],
}


def prepared(lab, name, **params):
    before = shared.case_folder(name) / "before.yaml"
    lab.theirs = before.exists() and lab.create(yaml.safe_load(before.read_text()))
    if lab.theirs:
        lab.callback(lab.delete, lab.theirs)
    return lab.cnf(*shared.case(name), **params)


@pytest.mark.parametrize("name", COMPLETING)
def test_a_case_that_completes(lab, name):
    look, expected = COMPLETING[name]
    cnf = prepared(lab, name).up()
    assert look(cnf.stored()) == expected
    cnf.down()


@pytest.mark.parametrize("name", FAILING)
def test_a_case_that_fails(lab, name):
    prepared(lab, name, failure_grace=1).assert_fails_and_rolls_back(*FAILING[name])


def test_name_taken(lab):
    cnf = prepared(lab, "name-taken")
    cnf.assert_fails_and_rolls_back("plmn: already exists", leaving=["ConfigMap/plmn"])
    assert lab.find(lab.theirs) == lab.theirs


@pytest.mark.parametrize("in_time", [True, False])
def test_webhook_not_answering(lab, in_time):
    proxy = lab.proxy()
    cnf = prepared(
        lab, "webhook-not-answering", vim=proxy.vim, ready_timeout=60 if in_time else 5
    )
    webhook, checked = cnf.defined

    def creates():
        return sum(
            r.is_write and r.path.endswith("/configmaps") for r in proxy.requests
        )

    def let_the_webhook_take_effect(_request):
        if creates() == 1:
            wait_for(lambda: is_refused(lab, checked), "the webhook")

    proxy.rule = let_the_webhook_take_effect
    if not in_time:
        cnf.assert_fails_and_rolls_back(
            "ConfigMap", "/checked", "silent.cases.example.org"
        )
        return
    operation = cnf.instantiate()
    wait_for(lambda: creates() >= 3, "the create to be retried")
    lab.patch(
        webhook, {"webhooks": [webhook["webhooks"][0] | {"failurePolicy": "Ignore"}]}
    )
    operation.completes()
    cnf.down()


@pytest.mark.parametrize("fault", [Fault.UNAVAILABLE, Fault.LOST_BEFORE])
def test_read_error_is_not_absence(lab, fault):
    proxy = lab.proxy()
    cnf = prepared(
        lab, "read-error-is-not-absence", vim=proxy.vim, delete_timeout=2
    ).up()
    proxy.rule = lambda request: fault if request.method == "GET" else None
    operation = cnf.instance.terminate()
    operation.fails()
    proxy.lift()
    operation.retry().completes()
    cnf.assert_gone()


def test_heal_after_scale(lab):
    [file], path = shared.case("heal-after-scale"), "Files/kubernetes/main.yaml"
    package = shared.with_artifacts(
        shared.tacker_sample("test_cnf_scale"), {path: file.read_bytes()}
    )
    cnf = Cnf(lab, lab.onboard(package), defined_in(file), **{FILES: [path]}).up()
    cnf.instance.scale("OUT", "vdu1_aspect").completes()
    old = set(cnf.vnfcs())
    cnf.instance.heal().completes()
    cnf.assert_vnfcs_are_the_pods(2)
    assert (cnf.instance.scale_levels(), old & set(cnf.vnfcs())) == (
        {"vdu1_aspect": 1},
        set(),
    )
    cnf.down()
