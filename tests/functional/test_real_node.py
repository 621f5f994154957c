"""Containers that really run, under a kubelet and containerd."""

import collections
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox import real_node
from sandbox.clusters import SandboxCluster
from sandbox.processes import Processes, wait_for
from tests import objects as o
from tests.functional import scenarios, versions
from tests.functional.lab import uid

pytestmark = [
    pytest.mark.usefixtures("sandbox_only"),
    pytest.mark.skipif(bool(why := real_node.unavailable_because()), reason=str(why)),
]
PROBED = {"readinessProbe": {"periodSeconds": 1, "tcpSocket": {"port": 8080}}}


@pytest.fixture(scope="module")
def cluster():
    with Processes() as processes:
        yield SandboxCluster(processes, real_node=True)


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    with running_tacker(cluster) as running:
        yield running


def page(lab, pod):
    return lab.cluster.node.fetch(f"http://{pod['status']['podIP']}:8080/")


def test_the_example_serves_the_values_of_its_config_map(lab):
    pages = []
    scenarios.run_example(
        lab, lambda pods: pages.extend(page(lab, pod) for pod in pods)
    )
    assert pages == ["param0=mild param1=hot\n"] * 2


@pytest.mark.parametrize(
    ("manifest", "phrases"),
    [
        (
            o.deployment("a", "localhost:1/missing:v9"),
            ["container main: ", "Pull", "missing:v9"],
        ),
        (
            o.deployment("a", container={"command": ["sh", "-c", "exit 7"], **PROBED}),
            ["container main: CrashLoopBackOff", "exit code 7"],
        ),
        (o.job("a", command="exit 9"), ["Job", "BackoffLimitExceeded", "exit code 9"]),
        (
            o.pod(
                "a",
                volumes=[{"name": "v", "secret": {"secretName": "absent"}}],
                container={"volumeMounts": [{"name": "v", "mountPath": "/v"}]},
            ),
            ["FailedMount", 'secret "absent" not found'],
        ),
    ],
    ids=["image", "crash-loop", "job", "mount"],
)
def test_a_real_failure_is_diagnosed(lab, manifest, phrases):
    detail = lab.cnf(manifest, failure_grace=4).assert_fails_and_rolls_back(*phrases)
    assert "ready_timeout" not in detail


def test_a_file_on_a_stateful_sets_volume_survives_a_whole_heal(lab):
    script = "cat /proc/sys/kernel/random/uuid >> /data/index.html; "
    script += "trap exit TERM; httpd -f -p 8080 -h /data & wait"
    cnf = lab.cnf(
        o.stateful_set("db", container={"command": ["sh", "-c", script], **PROBED})
    ).up()
    [old] = lab.pods()
    written = page(lab, old).split()
    cnf.instance.heal().completes()
    [new] = lab.pods()
    assert uid(new) != uid(old)
    assert (len(written), page(lab, new).split()[:-1]) == (1, written)
    cnf.down()


def test_no_request_fails_through_an_upgrade_a_failed_one_and_the_way_back(lab):
    """The node has no kube-proxy, so the client picks among the ready endpoints."""

    def version(name, image=o.IMAGE):
        # As any server must, it answers until the endpoints have dropped it.
        script = 'mkdir /www; echo "$key" > /www/index.html; '
        script += "trap 'sleep 2; exit' TERM; httpd -f -p 8080 -h /www & wait"
        container = {"command": ["sh", "-c", script], **PROBED, **versions.uses("c")}
        service = o.service("a", selector={"app": "a"}, ports=[{"port": 8080}])
        return [
            o.config_map("c", key=name),
            service,
            o.deployment("a", image, replicas=2, container=container),
        ]

    def ready_addresses():
        slices = lab.all("EndpointSlice", "discovery.k8s.io/v1")
        endpoints = [endpoint for one in slices for endpoint in one["endpoints"] or ()]
        return [e["addresses"][0] for e in endpoints if e["conditions"]["ready"]]

    def request_until(done):
        while not done.is_set():
            answers.update(client(ready_addresses()) or ["no endpoint"])
            time.sleep(0.02)

    cnf = lab.cnf(version("one"), failure_grace=3).up()
    good, bad = (
        lab.package(version("two")),
        lab.package(version("three", "localhost:1/missing")),
    )
    wait_for(lambda: len(ready_addresses()) == 2, "two endpoints")
    answers, done = collections.Counter(), threading.Event()
    with lab.cluster.node.client(8080) as client, ThreadPoolExecutor(1) as pool:
        requesting = pool.submit(request_until, done)
        try:
            cnf.update(vnfdId=good).completes()
            assert "was restored" in cnf.update(vnfdId=bad).fails_for_good()
            cnf.update(revision=1).completes()
        finally:
            done.set()
        requesting.result()
    print(dict(answers))
    assert set(answers) == {"one", "two"}
    cnf.down()
