"""Retry resumes, rollback undoes, cancel stops, and terminate tells the truth."""

import time

import pytest

from sandbox.processes import wait_for
from sandbox.proxy import Fault, Reply
from tests import objects as o
from tests.functional import scenarios
from tests.functional.lab import assert_says, uid

pytestmark = pytest.mark.usefixtures("sandbox_only")
HELD = {"finalizers": ["example.org/hold"]}
RELEASED = {"metadata": {"finalizers": None}}


@pytest.mark.core
@pytest.mark.both_apis
def test_retry_keeps_what_stands(lab):
    needy = o.deployment(
        "a", container={"envFrom": [{"configMapRef": {"name": "late"}}]}
    )
    unnamed = o.secret(None) | {"metadata": {"generateName": "x-"}}
    port = o.service("a", type="NodePort", ports=[{"port": 80, "nodePort": 30555}])
    cnf = lab.cnf([needy, port, unnamed], failure_grace=1)
    operation = cnf.instantiate()
    operation.fails()
    before = [uid(obj) for obj in cnf.stored()], lab.contents()
    lab.create(o.config_map("late"))
    operation.retry().completes()
    assert [uid(obj) for obj in cnf.stored()] == before[0]
    assert lab.contents() == sorted([*before[1], "ConfigMap/late"])
    assert len(cnf.rows()) == 3
    cnf.down(leaving=["ConfigMap/late"])


@pytest.mark.core
@pytest.mark.parametrize(
    "failing",
    [o.job("a", "after-db"), o.pod("a", "after-db", restartPolicy="Never")],
    ids=["Job", "Pod"],
)
def test_retry_runs_what_failed_again_and_not_what_succeeded(lab, failing):
    cnf = lab.cnf([o.job("done"), failing])
    operation = cnf.instantiate()
    operation.fails()
    done, failed = map(uid, cnf.stored())
    database = lab.create(o.pod("db", metadata={"labels": {"app": "db"}}))
    wait_for(lambda: lab.find(database)["status"]["phase"] == "Running", "the database")
    operation.retry().completes()
    assert uid(cnf.stored()[0]) == done
    assert uid(cnf.stored()[1]) != failed
    cnf.down(leaving=["Pod/db"])


@pytest.mark.parametrize("blocked", ["waiting", "on a silent server"])
def test_cancel_stops_a_live_operation(lab, blocked):
    proxy = lab.proxy()
    if blocked != "waiting":
        proxy.rule = lambda r: (
            Fault.NEVER_ANSWERED if r.is_write and "secrets" in r.path else None
        )
    cnf = lab.cnf(
        o.deployment("a", "unready"), o.secret("b"), o.config_map("c"), vim=proxy.vim
    )
    operation = cnf.instantiate()
    last = "configmaps" if blocked == "waiting" else "secrets"
    wait_for(
        lambda: any(r.is_write and last in r.path for r in proxy.requests), "the write"
    )
    operation.cancel()
    # Far less than request_timeout and ready_timeout, which would also end it.
    stopped = f"{cnf.id}] The operation was cancelled"
    wait_for(lambda: stopped in lab.host.log(), "the driver to stop", timeout=15)
    assert bool(lab.find(o.config_map("c"))) == (blocked == "waiting")
    proxy.lift()
    wait_for(lambda: "cancelled" in (operation.wait().error or ""), "Tacker's handler")
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone()


@pytest.mark.core
@pytest.mark.parametrize(
    ("request_body", "grace"),
    [
        ({"terminationType": "FORCEFUL"}, 1),
        ({"terminationType": "GRACEFUL"}, 20),
        ({"terminationType": "GRACEFUL", "gracefulTerminationTimeout": 7}, 7),
        ({"terminationType": "GRACEFUL", "gracefulTerminationTimeout": 90}, 90),
    ],
    ids=["forceful", "own", "shorter", "longer"],
)
@pytest.mark.both_apis
def test_pods_get_the_requested_grace(lab, request_body, grace):
    spec = {"image": "linger-2", "terminationGracePeriodSeconds": 20}
    cnf = lab.cnf(
        [o.deployment("a", **spec), o.stateful_set("b", **spec), o.pod("c", **spec)]
    ).up()
    with scenarios.events_of(lab, "v1", "Pod") as seen:
        cnf.down(**request_body)
    given = {}
    for _, pod in seen:
        if seconds := pod["metadata"].get("deletionGracePeriodSeconds"):
            given[pod["metadata"]["name"]] = seconds
    assert list(given.values()) == [grace] * 3
    assert lab.all("ControllerRevision", "apps/v1") == []


@pytest.mark.core
def test_terminate_is_content_with_what_is_gone(lab):
    files = [
        o.config_map("a"),
        o.stateful_set("b"),
        o.crd(lab.group),
        o.custom(lab.group, "c"),
    ]
    cnf = lab.cnf(files).up()
    for obj in files[:3]:
        lab.delete(obj)
    cnf.down()


@pytest.mark.core
@pytest.mark.both_apis
def test_terminate_names_a_finalizer_and_a_retry_finishes(lab):
    cnf = lab.cnf([o.config_map("held", HELD), o.secret("free")]).up()
    operation = cnf.instance.terminate(additionalParams={"delete_timeout": 2})
    assert_says(
        operation.fails(), "1.yaml:1 ConfigMap", "held by finalizer example.org/hold"
    )
    assert cnf.instance.show()["instantiationState"] == "INSTANTIATED"
    assert [row["resource_name"] for row in cnf.rows()] == ["held"]
    lab.patch(o.config_map("held"), RELEASED)
    operation.retry().completes()
    cnf.assert_gone()


def test_a_pod_that_outlives_its_workload_holds_up_every_retry(lab):
    cnf = lab.cnf(o.deployment("a"), delete_timeout=2).up()
    [pod] = lab.pods()
    lab.patch(pod, {"metadata": HELD})
    operation = cnf.instance.terminate()
    assert pod["metadata"]["name"] in operation.fails()
    assert lab.contents() == [f"Pod/{pod['metadata']['name']}"]
    assert "example.org/hold" in operation.retry().fails()
    lab.patch(pod, RELEASED)
    operation.retry().completes()
    cnf.assert_gone()


def test_a_refused_delete_is_named_and_the_rest_goes(lab):
    proxy = lab.proxy()
    cnf = lab.cnf(o.secret("free"), o.config_map("kept"), vim=proxy.vim).up()
    proxy.rule = lambda r: (
        Reply(403, "policy forbids it") if r.path.endswith("/kept") else None
    )
    # Unread, it may be marked to be kept, and so may all that it needs.
    operation = cnf.instance.terminate()
    assert_says(operation.fails(), "2.yaml:1 ConfigMap", "policy forbids it")
    assert lab.contents() == ["ConfigMap/kept", "Secret/free"]
    refuse = proxy.rule
    proxy.rule = lambda r: refuse(r) if r.is_write else None
    assert_says(
        operation.retry().fails(),
        "2.yaml:1 ConfigMap",
        "not deleted: policy forbids it",
    )
    assert lab.contents() == ["ConfigMap/kept"]
    proxy.lift()
    operation.retry().completes()
    cnf.assert_gone()


def test_a_custom_resource_goes_while_its_operator_still_runs(lab):
    resource, operator = o.custom(lab.group, "a", HELD), o.deployment("operator")
    cnf = lab.cnf([o.crd(lab.group), resource], operator).up()
    operation = cnf.instance.terminate()
    wait_for(
        lambda: lab.find(resource)["metadata"].get("deletionTimestamp"), "the delete"
    )
    time.sleep(1)
    assert lab.find(operator)
    lab.patch(resource, RELEASED)  # the test plays the operator
    operation.completes()
    cnf.assert_gone()


def test_the_pods_of_what_an_operator_made_are_waited_for(lab):
    cnf = lab.cnf([o.crd(lab.group), o.custom(lab.group, "a")]).up()
    resource = cnf.stored()[1]
    owner = {key: resource[key] for key in ("apiVersion", "kind")} | {
        "name": "a",
        "uid": uid(resource),
    }
    made = o.deployment("made", "linger-2")
    made["metadata"]["ownerReferences"] = [owner]
    lab.create(made)
    wait_for(lab.pods, "its Pod")
    cnf.down(terminationType="GRACEFUL")


def test_a_claim_listed_after_its_user_does_not_block(lab):
    user = o.deployment(
        "a", volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}]
    )
    lab.cnf(user, o.claim("a")).up().down()
