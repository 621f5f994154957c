"""The rules for unhealthy clusters, on plain data."""

import pytest

from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import view_of
from tacker_k8s_driver.rules import deletion, order
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.diagnosis import State, pod_finding
from tacker_k8s_driver.rules.grace import FailureGrace
from tacker_k8s_driver.rules.readiness import assess
from tacker_k8s_driver.rules.refusals import PendingObjects
from tacker_k8s_driver.rules.rollout import Expectation
from tests import objects as o
from tests.unit.test_readiness import CRASHED, cache_of, event, live
from tests.unit.test_readiness import pod as pod_with_container

LONG_AGO, FAR_AHEAD = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
# Phase, Ready, ContainersReady, and when its grace period ends.
PODS = {
    "up": ("Running", "True", "True", None),
    "succeeded": ("Succeeded", "False", "False", None),
    "lost": ("Running", "False", "True", None),
    "stopping": ("Running", "False", "False", FAR_AHEAD),
    "stranded": ("Running", "False", "True", FAR_AHEAD),
    "overdue": ("Running", "False", "False", LONG_AGO),
}


def pod(number, state):
    phase, ready, containers, due = PODS[state]
    metadata = {"deletionTimestamp": due, "deletionGracePeriodSeconds": 30}
    made = o.pod(f"w-{number}", metadata=metadata if due else {}, nodeName="node")
    conditions = [
        {"type": "Ready", "status": ready},
        {"type": "ContainersReady", "status": containers},
    ]
    return live(made, "w", phase=phase, conditions=conditions)


def workload(kind, replicas, available, updated=None, **spec):
    made = o.workload(kind, "w", replicas=replicas)
    made["spec"] |= spec
    counts = {"availableReplicas": available}
    counts["updatedReplicas"] = replicas if updated is None else updated
    return live(made, observedGeneration=1, **counts)


def daemon_set(desired, available, misscheduled):
    return live(
        o.workload("DaemonSet", "w"),
        observedGeneration=1,
        desiredNumberScheduled=desired,
        numberAvailable=available,
        numberMisscheduled=misscheduled,
    )


PLAIN, SPARES_FIRST = Expectation(), Expectation({"w-0"})
SCALES_TO_TWO = Expectation({"w-0"}, 2)
ONE = workload("Deployment", 1, 1)
RECREATING = workload("Deployment", 1, 0, 0, strategy={"type": "Recreate"})
ORDERED = workload("StatefulSet", 2, 0)
PARALLEL = workload("StatefulSet", 2, 1, podManagementPolicy="Parallel")


@pytest.mark.parametrize(
    ("obj", "pods", "expected", "verdict"),
    [
        (ONE, "succeeded up", PLAIN, "ready"),
        (ONE, "stranded up", PLAIN, "ready"),
        (ONE, "overdue up", PLAIN, "ready"),
        (ONE, "stopping up", PLAIN, "SETTLING"),
        (ONE, "lost", PLAIN, "WAITING"),
        (ONE, "up", SCALES_TO_TWO, "FAILED"),
        (workload("Deployment", 2, 1), "lost up", SCALES_TO_TWO, "ready"),
        (RECREATING, "stranded", PLAIN, "STUCK"),
        (ORDERED, "stranded", PLAIN, "FAILED"),
        (ORDERED, "overdue", PLAIN, "STUCK"),
        (ORDERED, "lost", SCALES_TO_TWO, "STUCK"),
        (PARALLEL, "lost up", SCALES_TO_TWO, "ready"),
        (PARALLEL, "stranded up", SCALES_TO_TWO, "FAILED"),
        (PARALLEL, "stranded up", SPARES_FIRST, "ready"),
        (daemon_set(1, 1, 1), "up up", PLAIN, "ready"),
        (daemon_set(1, 1, 1), "stranded up", PLAIN, "ready"),
        (daemon_set(1, 1, 1), "up stopping", PLAIN, "SETTLING"),
        (daemon_set(2, 1, 0), "stranded up", PLAIN, "STUCK"),
        (daemon_set(2, 1, 0), "stranded up", SPARES_FIRST, "ready"),
    ],
)
def test_pods_count_as_their_controller_counts_them(obj, pods, expected, verdict):
    cache = cache_of(*(pod(n, state) for n, state in enumerate(pods.split())))
    status = assess(obj, cache, expected)
    worst = max((finding.state for finding in status.findings), default=State.UP)
    assert ("ready" if status.ready else worst.name) == verdict


@pytest.mark.parametrize(
    ("reasons", "state"),
    [
        ([None], State.STUCK),
        (["TriggeredScaleUp", "FailedScheduling"], State.STARTING),
        (["TriggeredScaleUp", "FailedScaleUp"], State.STUCK),
        (["NotTriggerScaleUp", "TriggeredScaleUp"], State.STARTING),
    ],
)
def test_the_autoscalers_last_word_decides(reasons, state):
    no_node = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    events = (event(number, reason) for number, reason in enumerate(reasons))
    found = pod_finding(live(o.pod("p"), conditions=[no_node]), cache_of(*events))
    assert found.state is state


@pytest.mark.parametrize(
    ("reason", "restarts", "state"),
    [
        ("CrashLoopBackOff", 3, State.WAITING),
        ("CrashLoopBackOff", 4, State.STUCK),
        ("ImagePullBackOff", 3, State.WAITING),
        ("CreateContainerConfigError", 3, State.STUCK),
    ],
)
def test_a_backoff_from_before_this_try_proves_nothing(reason, restarts, state):
    def after(count):
        waiting = {"waiting": {"reason": reason}}
        return pod_with_container(state=waiting, lastState=CRASHED, restartCount=count)

    cache = cache_of(after(3))
    cache.begin_attempt()
    assert pod_finding(after(restarts), cache).state is state


def test_only_a_refusal_from_this_try_makes_a_workload_stuck():
    cache, obj = ObjectCache(), workload("ReplicaSet", 1, 0)
    cache.put(event(1, "FailedCreate", "w"), 0)
    cache.begin_attempt()
    assert assess(obj, cache).findings[0].state is State.WAITING
    cache.put(event(2, "FailedCreate", "w"), 0)
    assert assess(obj, cache).findings[0].state is State.STUCK


def manifest(body):
    return Manifest(o.within("n", body), "file", 1)


def role(*groups):
    return o.obj(o.RBAC, "Role", "r", rules=[{"apiGroups": list(groups)}])


BINDING = o.obj(
    o.RBAC,
    "RoleBinding",
    "r",
    roleRef={"kind": "Role", "name": "r"},
    subjects=[{"kind": "ServiceAccount", "name": "own"}],
)
WITH_ACCOUNT = o.pod("p", serviceAccountName="own")


@pytest.mark.parametrize(
    ("refused", "other", "step", "may_be_cured"),
    [
        (BINDING, role(), 0, True),
        (BINDING, role(), 1, False),
        (BINDING, o.config_map("r"), 0, False),
        (WITH_ACCOUNT, o.account("own"), 0, True),
        (WITH_ACCOUNT, o.account("p"), 0, False),
        (WITH_ACCOUNT, o.obj("v1", "LimitRange", "defaults"), 0, True),
    ],
)
def test_only_what_admission_consults_may_cure(refused, other, step, may_be_cured):
    pending = PendingObjects({manifest(other).ref.key: step})
    assert pending.may_admit(manifest(refused), 1) is may_be_cured


@pytest.mark.parametrize(
    ("pod_fields", "others", "is_operator"),
    [
        ({}, [], False),
        ({}, [o.crd("g.io")], True),
        ({"automountServiceAccountToken": False}, [o.crd("g.io")], False),
        ({"serviceAccountName": "own"}, [], True),
        ({"serviceAccountName": "own"}, [o.account("own")], False),
        ({"serviceAccountName": "own"}, [o.account("own"), BINDING, role("")], False),
        ({"serviceAccountName": "own"}, [o.account("own"), BINDING, role("*")], True),
    ],
)
def test_what_may_be_an_operator(pod_fields, others, is_operator):
    objs = [
        view_of(o.within("n", b)) for b in (o.deployment("d", **pod_fields), *others)
    ]
    resource = manifest(o.custom("g.io", "a")).ref
    found = deletion.possible_operators([resource], {x.ref.key: x for x in objs})
    assert (objs[0].ref.key in found) is is_operator


def test_custom_kinds_take_turns_as_they_are_first_written():
    written = [("a", "Vpc"), ("b", "Subnet"), ("c", "Vpc")]
    waves = order.waves([manifest(o.custom("g.io", n, kind=k)) for n, k in written])
    assert [[m.ref.name for m in wave] for wave in waves] == [["a", "c"], ["b"]]


@pytest.mark.parametrize(
    ("state", "seconds_ago", "available", "gives_up"),
    [
        ("up", 10, 0, False),
        ("up", 100, 1, True),
        ("up", 100, 0, False),
        ("up", 190, 0, True),
        ("stopping", 0, 0, False),
        ("overdue", 0, 0, True),
    ],
)
def test_a_refusal_is_borne_while_a_pod_settles(
    state, seconds_ago, available, gives_up
):
    obj = workload("Deployment", 2, available, minReadySeconds=90)
    cache = cache_of(
        pod(0, state), event(1, "FailedCreate", "w"), seconds_ago=seconds_ago
    )
    findings, grace = assess(obj, cache).findings, FailureGrace(60)
    grace.exhausted(findings, 0)
    assert bool(grace.exhausted(findings, 60)) == gives_up
