"""COMPLETED is true, and a failure comes early and says why."""

import time

import pytest

from sandbox.processes import wait_for
from tacker_k8s_driver.rules.readiness import WAIT_FOR
from tests import objects as o
from tests.functional.lab import assert_says

pytestmark = [pytest.mark.usefixtures("sandbox_only")]
FROM_CONFIG_MAP = {"envFrom": [{"configMapRef": {"name": "absent"}}]}
SECRET_VOLUME = [{"name": "a", "secret": {"secretName": "absent"}}]
NO_CLASS = {"storageClassName": "no-such-class"}
CRASHING_INIT = [{"name": "prepare", "image": "crash"}]

STUCK = {
    "missing image": (
        o.deployment("a", "missing:v9", replicas=2),
        [
            "Deployment",
            "0 of 2 replicas ready: Pod a-",
            "container main: ImagePullBackOff",
            "missing:v9",
        ],
    ),
    "crash loop": (
        o.workload("DaemonSet", "a", "crash"),
        ["DaemonSet", "container main: CrashLoopBackOff", "exit code 3"],
    ),
    "init crash loop": (
        o.deployment("a", initContainers=CRASHING_INIT),
        ["init container prepare: CrashLoopBackOff", "exit code 3"],
    ),
    "missing ConfigMap": (
        o.pod("a", container=FROM_CONFIG_MAP),
        ["container main: CreateContainerConfigError", 'configmap "absent" not found'],
    ),
    "missing Secret": (
        o.deployment("a", volumes=SECRET_VOLUME),
        ["FailedMount", 'secret "absent" not found'],
    ),
    "unschedulable": (
        o.workload("ReplicaSet", "a", nodeSelector={"no": "node"}),
        ["Unschedulable", "0/1 nodes are available"],
    ),
    "missing ServiceAccount": (
        o.workload("StatefulSet", "a", serviceAccountName="absent"),
        ["FailedCreate", 'serviceaccount "absent" not found'],
    ),
    "unbindable claim": (
        o.claim("a", **NO_CLASS),
        ["PersistentVolumeClaim", '"no-such-class" not found'],
    ),
    "unbindable claim of a set": (
        o.stateful_set("a", claim_spec=NO_CLASS),
        ["StatefulSet", "PersistentVolumeClaim data-a-0", '"no-such-class" not found'],
    ),
}
FINAL = {
    "failed Job": (
        o.job("a", "crash"),
        ["Job", "BackoffLimitExceeded", "container main: exit code 3"],
    ),
    "failed Job that is deleted at once": (
        o.job("a", "crash", ttlSecondsAfterFinished=0),
        ["BackoffLimitExceeded"],
    ),
    "failed Pod": (
        o.pod("a", "crash", restartPolicy="Never"),
        ["container main: exit code 3"],
    ),
    "invalid image name": (o.deployment("a", "INVALID"), ["InvalidImageName"]),
}


@pytest.mark.core
@pytest.mark.parametrize("name", STUCK)
def test_a_stuck_object_fails_after_the_grace(lab, name):
    manifest, phrases = STUCK[name]
    cnf = lab.cnf(manifest, failure_grace=1.5)
    detail = cnf.assert_fails_and_rolls_back("1.yaml:1", f"{lab.namespace}/a", *phrases)
    assert "ready_timeout" not in detail


@pytest.mark.core
@pytest.mark.parametrize("name", FINAL)
def test_a_final_state_fails_with_no_grace(lab, name):
    manifest, phrases = FINAL[name]
    detail = lab.cnf(manifest, failure_grace=600).assert_fails_and_rolls_back(*phrases)
    assert "ready_timeout" not in detail


@pytest.mark.core
def test_a_quota_fails_the_workload_that_it_blocks(lab):
    lab.set_quota(pods="1")
    cnf = lab.cnf(o.deployment("a", replicas=2), failure_grace=1)
    detail = cnf.assert_fails_and_rolls_back("1 of 2 replicas ready", "exceeded quota")
    assert "ready_timeout" not in detail


def test_an_admission_refusal_is_quoted(lab):
    enforce = {"pod-security.kubernetes.io/enforce": "baseline"}
    lab.patch(o.namespace(lab.namespace), {"metadata": {"labels": enforce}})
    cnf = lab.cnf(o.deployment("a", hostNetwork=True), failure_grace=1)
    assert "ready_timeout" not in cnf.assert_fails_and_rolls_back(
        "violates PodSecurity"
    )
    lab.cnf(o.pod("a", hostNetwork=True)).assert_refused("violates PodSecurity")


@pytest.mark.core
def test_a_timeout_names_what_is_not_ready(lab):
    cnf = lab.cnf(
        [o.deployment("fine"), o.deployment("a", "unready")],
        ready_timeout=5,
        failure_grace=0,
    )
    detail = cnf.assert_fails_and_rolls_back(
        "1.yaml:2", "ready_timeout (5 s)", "Running, not ready"
    )
    assert "fine" not in detail


def test_a_slow_start_is_waited_for(lab):
    cnf = lab.cnf(o.deployment("a", "slow-3"), failure_grace=0).up()
    assert lab.pods()[0]["status"]["containerStatuses"][0]["ready"]
    cnf.down()


def test_a_crash_loop_that_ends_when_the_database_is_up(lab):
    cnf = lab.cnf(
        o.deployment("db", "slow-6"), o.deployment("amf", "after-db"), failure_grace=2
    ).up()
    [status] = lab.pods("amf")[0]["status"]["containerStatuses"]
    assert status["ready"]
    assert status["restartCount"] >= 4
    cnf.down()


def test_a_pod_may_wait_for_what_a_running_job_makes(lab):
    files = o.job("maker", "slow-9"), o.deployment("a", volumes=SECRET_VOLUME)
    cnf = lab.cnf(*files, failure_grace=1)
    operation = cnf.instantiate()
    lab.until_there(files[1])
    time.sleep(3)
    lab.create(o.secret("absent"))  # the test plays the Job's container
    operation.completes()
    cnf.down(leaving=["Secret/absent"])


def set_condition(lab, obj, **condition):
    lab.patch(lab.until_there(obj), {"status": {"conditions": [condition]}})


def test_a_custom_resource_is_awaited_by_its_conditions(lab):
    resource = o.custom(lab.group, "a", {"annotations": {WAIT_FOR: "Serving"}})
    cnf = lab.cnf(o.crd(lab.group), resource, ready_timeout=5)
    operation = cnf.instantiate()
    assert "it has no Serving condition yet" in operation.fails()
    set_condition(lab, resource, type="Stalled", status="True", reason="NoSpectrum")
    detail = operation.retry().fails()
    assert_says(detail, f"Slice {lab.namespace}/a: Stalled: NoSpectrum")
    operation.retry()
    operation.fails()
    set_condition(lab, resource, type="Serving", status="True")
    operation.retry().completes()
    cnf.down()


def test_what_is_not_awaited(lab):
    on_first_use = o.obj(
        "storage.k8s.io/v1",
        "StorageClass",
        lab.namespace,
        provisioner="kubernetes.io/no-provisioner",
        volumeBindingMode="WaitForFirstConsumer",
    )
    unused = o.claim("a", storageClassName=lab.namespace)
    services = [
        o.service("a", selector={"no": "pod"}),
        o.service("b", type="LoadBalancer"),
    ]
    jobs = [o.job("a", suspend=True), o.job("b", ttlSecondsAfterFinished=0)]
    cnf = lab.cnf(
        [on_first_use, unused, *services, *jobs, o.deployment("none", replicas=0)]
    ).up()
    assert lab.find(unused)["status"]["phase"] == "Pending"
    wait_for(lambda: not lab.find(jobs[1]), "the Job to expire")
    cnf.down()


def test_an_object_deleted_during_the_wait_fails_it(lab):
    cnf = lab.cnf(o.deployment("a", "unready"))
    operation = cnf.instantiate()
    lab.delete(lab.until_there(o.deployment("a")))
    assert "deleted while the operation waited" in operation.fails()
    operation.rollback().expect("ROLLED_BACK")


def test_a_long_error_is_cut_with_a_count(lab):
    cnf = lab.cnf([o.service(f"s{n}", type="Wrong") for n in range(60)])
    detail = cnf.assert_refused()
    *shown, rest = detail.splitlines()
    assert (rest, len(detail) < 4200) == (f"and {60 - len(shown)} more", True)
