"""Containers that really run, under a kubelet and containerd."""

import pytest

from sandbox import real_node
from sandbox.clusters import SandboxCluster
from sandbox.processes import Processes
from tests import objects as o
from tests.functional import scenarios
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
