"""Readiness and patience, for states that the simulated node does not produce."""

import time
from datetime import UTC, datetime

import pytest

from tacker_k8s_driver.model.objects import Pod, view_of
from tacker_k8s_driver.rules import soak
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.diagnosis import (
    STEADY_SECONDS,
    Finding,
    State,
    pod_finding,
)
from tacker_k8s_driver.rules.grace import FailureGrace
from tacker_k8s_driver.rules.readiness import assess
from tests import objects as o

READY = [{"type": "Ready", "status": "True"}]
CRASHED = {"terminated": {"exitCode": 2, "reason": "Error", "message": "password=x"}}


def live(obj, owner=None, **status):
    name = obj["metadata"]["name"]
    owners = {"ownerReferences": [{"uid": owner}]} if owner else {}
    metadata = obj["metadata"] | {"uid": name, "namespace": "n", "generation": 1}
    return view_of(obj | {"metadata": metadata | owners, "status": status})


def pod(name="p", owner=None, conditions=(), **container):
    statuses = [{"name": "main", "state": {"running": {}}, **container}]
    made = o.pod(name, nodeName="node", restartPolicy="Always")
    return live(
        made,
        owner,
        phase="Running",
        conditions=list(conditions),
        containerStatuses=statuses,
    )


def event(number, reason, about="p"):
    metadata = {"uid": f"e{number}", "resourceVersion": str(number)}
    said = {"reason": reason, "message": "m"} if reason else {}
    return view_of(
        o.obj("v1", "Event", "e", metadata, involvedObject={"uid": about}, **said)
    )


def cache_of(*objs, seconds_ago=0):
    cache = ObjectCache()
    for obj in objs:
        cache.put(obj, time.monotonic() - seconds_ago)
    return cache


@pytest.mark.parametrize(
    ("container", "state"),
    [
        ({"state": CRASHED}, State.STUCK),
        ({"state": {"terminated": {"exitCode": 0}}}, State.STUCK),
        ({"lastState": CRASHED, "restartCount": 2}, State.RESTARTED),
        (
            {"state": {"waiting": {"reason": "ErrImageNeverPull"}}, "image": "i"},
            State.UNPULLABLE,
        ),
        ({"state": {"waiting": {"reason": "ContainerCreating"}}}, State.STARTING),
    ],
)
def test_a_container_is_judged_by_its_states(container, state):
    finding = pod_finding(pod(**container), ObjectCache())
    assert (finding.state, "password" in finding.reason) == (state, False)


@pytest.mark.parametrize(
    ("seconds", "state"), [(0, State.RESTARTED), (STEADY_SECONDS, State.UP)]
)
def test_a_restarted_container_must_stay_ready(seconds, state):
    restarted = pod(conditions=READY, ready=True, restartCount=1, lastState=CRASHED)
    assert (
        pod_finding(restarted, cache_of(restarted, seconds_ago=seconds)).state is state
    )


def test_a_restart_long_ago_does_not_count():
    since = [READY[0] | {"lastTransitionTime": "2020-01-01T00:00:00Z"}]
    restarted = pod(conditions=since, ready=True, restartCount=1)
    assert pod_finding(restarted, cache_of(restarted)).state is State.UP


def test_a_failed_mount_is_forgotten_once_the_pull_begins():
    creating = pod(state={"waiting": {"reason": "ContainerCreating"}})
    assert pod_finding(creating, cache_of(event(9, "FailedMount"))).state is State.STUCK
    assert (
        pod_finding(
            creating, cache_of(event(9, "FailedMount"), event(10, "Pulling"))
        ).state
        is State.STARTING
    )


def test_a_pod_whose_volume_is_being_provisioned_is_not_stuck():
    unschedulable = [
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    ]
    waiting = live(
        o.pod("p", volumes=[{"persistentVolumeClaim": {"claimName": "c"}}]),
        conditions=unschedulable,
    )
    claim = live(o.claim("c"), phase="Pending")
    at_work = [
        event(1, "Provisioning", "c"),
        event(2, "ExternalProvisioning", "c"),
    ]
    assert pod_finding(waiting, cache_of(claim, *at_work)).state is State.STARTING
    assert pod_finding(waiting, cache_of(claim, at_work[1])).state is State.STUCK


@pytest.mark.parametrize(
    ("status", "ready"),
    [
        ({"observedGeneration": 1, "availableReplicas": 1}, True),
        ({"observedGeneration": 1, "readyReplicas": 1}, True),
        ({"observedGeneration": 1, "readyReplicas": 1, "availableReplicas": 0}, False),
        ({"availableReplicas": 1}, False),
    ],
)
def test_a_workload_needs_its_controllers_word_and_its_pods(status, ready):
    workload = live(o.workload("StatefulSet", "w"), **status)
    assert assess(workload, cache_of(pod("p", "w", READY))).ready is ready
    assert not assess(workload, cache_of(pod("w-0", "somebody else", READY))).ready


@pytest.mark.parametrize(
    ("status", "ready", "failed"),
    [
        ({}, True, False),
        ({"conditions": "of another shape"}, True, False),
        ({"conditions": READY}, True, False),
        ({"conditions": READY, "observedGeneration": 0}, False, False),
        ({"conditions": [{"type": "Ready", "status": "False"}]}, False, False),
        ({"conditions": [{"type": "Reconciling", "status": "True"}]}, False, False),
        ({"conditions": [{"type": "Stalled", "status": "True"}]}, False, True),
    ],
)
def test_a_custom_resource_goes_by_its_standard_conditions(status, ready, failed):
    found = assess(live(o.custom("g.io", "r"), **status), ObjectCache())
    assert (found.ready, found.failed) == (ready, failed)


def test_a_set_with_no_status_is_stuck_if_it_cannot_create_pods():
    workload = live(o.workload("StatefulSet", "w"))
    [finding] = assess(workload, cache_of(event(1, "FailedCreate", "w"))).findings
    assert finding.state is State.STUCK


def test_a_job_may_try_again_after_a_failed_pod():
    failed = live(o.pod("p"), "j", phase="Failed")
    status = assess(live(o.job("j")), cache_of(failed))
    assert (status.ready, status.failed) == (False, False)


def crashing(attempts, state=State.STUCK, uid="amf"):
    return Finding(uid, state, cause="crash", attempts=attempts)


def first_failure(*timeline):
    """Each entry is a time and its findings. Return when patience runs out."""
    grace = FailureGrace(60)
    return next(
        (now for now, *findings in timeline if grace.exhausted(findings, now)), None
    )


STARTING, UP = Finding("db", State.STARTING), Finding("db", State.UP)


def test_a_stuck_pod_has_its_grace():
    assert first_failure(*((now, crashing(1)) for now in (0, 59, 60))) == 60


def test_a_starting_pod_holds_every_clock_but_that_of_a_pull():
    assert (
        first_failure((0, crashing(1), STARTING), (500, crashing(5), STARTING)) is None
    )
    unpullable = Finding("amf", State.UNPULLABLE)
    assert first_failure((0, unpullable, STARTING), (60, unpullable, STARTING)) == 60


def test_a_crash_loop_gets_one_more_turn_however_long_its_backoff():
    backing_off = [(now, crashing(5), UP) for now in (200, 300, 400)]
    assert (
        first_failure((0, crashing(0), STARTING), *backing_off, (500, crashing(6), UP))
        == 500
    )


def test_two_crash_loops_do_not_excuse_each_other_for_ever():
    def both(now, attempts, state):
        return now, crashing(attempts, state), crashing(attempts, state, "smf")

    turns = [
        both(0, 0, State.STUCK),
        both(40, 0, State.STUCK),
        both(45, 1, State.RESTARTED),
        both(70, 1, State.STUCK),
    ]
    assert first_failure(*turns) == 70


@pytest.mark.parametrize(
    ("created", "ready", "changed", "restarts", "has_faltered"),
    [
        ("11:00", "True", "11:01", 3, False),
        ("11:00", "True", "11:55", 0, True),
        ("11:00", "False", "11:01", 0, True),
        # By a clock that is a little ahead.
        ("11:49", "True", "11:50", 0, False),
        ("11:59", "False", "11:59", 0, False),
        ("11:55", "True", "11:56", 1, True),
    ],
)
def test_a_soak_of_ten_minutes_until_noon(
    created, ready, changed, restarts, has_faltered
):
    condition = {"type": "Ready", "status": ready}
    condition["lastTransitionTime"] = f"2026-01-01T{changed}:30Z"
    status = {
        "conditions": [condition],
        "containerStatuses": [{"restartCount": restarts}],
    }
    metadata = {"creationTimestamp": f"2026-01-01T{created}:00Z"}
    since = soak.start_of(600, datetime(2026, 1, 1, 12, tzinfo=UTC))
    pod = Pod({"metadata": metadata, "status": status})
    assert soak.has_faltered(pod, since) is has_faltered
