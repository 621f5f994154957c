"""Faults that last longer than one request, or that hit a retry or a rollback."""

import itertools
import time

import pytest

from sandbox.processes import wait_for
from sandbox.proxy import Fault, Reply
from tests import objects as o
from tests.functional.lab import assert_says

pytestmark = pytest.mark.usefixtures("sandbox_only")
PACKAGE = [o.config_map("a"), o.deployment("b")]


def test_retry_after_is_obeyed(lab):
    proxy, times = lab.proxy(), []

    def throttle_once(request):
        if request.is_write:
            times.append(time.monotonic())
            return Fault.THROTTLED if len(times) == 1 else None
        return None

    proxy.rule = throttle_once
    cnf = lab.cnf(o.config_map("a"), vim=proxy.vim).up()
    assert times[1] - times[0] >= 1
    cnf.down()


@pytest.mark.core
@pytest.mark.parametrize("fault", [Fault.WATCH_CUT, Fault.WATCH_TOO_OLD])
def test_a_broken_watch_resumes_or_lists_again(lab, fault):
    proxy, count = lab.proxy(), itertools.count()
    proxy.rule = lambda r: (
        fault if r.is_watch and r.path.endswith("/pods") and next(count) < 2 else None
    )
    cnf = lab.cnf(o.deployment("a", "slow-2"), vim=proxy.vim).up()
    reads = [r.is_watch for r in proxy.requests if r.path.endswith("/pods")]
    assert (reads.count(True), reads.count(False)) == (
        3,
        1 if fault is Fault.WATCH_CUT else 3,
    )
    cnf.down()


def test_a_restart_of_the_api_server_during_the_wait(lab):
    cnf = lab.cnf(o.deployment("a", "slow-4"), failure_grace=0)
    operation = cnf.instantiate()
    wait_for(lambda: any(pod["status"].get("podIP") for pod in lab.pods()), "the Pod")
    lab.cluster.processes.kill("kube-apiserver")
    lab.cluster.start_api_server()
    operation.completes()
    cnf.assert_vnfcs_are_the_pods(1)
    cnf.down()


@pytest.mark.parametrize(
    "fault", [Fault.UNAVAILABLE, Fault.LOST_BEFORE, Fault.NEVER_ANSWERED]
)
def test_an_outage_through_the_failure_handler_a_retry_and_a_rollback(lab, fault):
    proxy = lab.proxy()

    def fail_from_the_second_write(request):
        if request.is_write and "deployments" in request.path:
            proxy.rule = lambda _: fault
            return fault
        return None

    proxy.rule = fail_from_the_second_write
    cnf = lab.cnf(PACKAGE, vim=proxy.vim, ready_timeout=2, delete_timeout=2)
    operation = cnf.instantiate()
    assert_says(operation.fails(), "1.yaml:2 Deployment", "ready_timeout (2 s) ran out")
    assert "cannot ask the cluster" in operation.retry().fails()
    assert "delete_timeout" in operation.rollback().fails()
    assert lab.contents() == ["ConfigMap/a"]
    proxy.lift()
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone()


def test_a_retry_that_cannot_read_the_package_still_rolls_back(lab):
    cnf = lab.cnf([o.config_map(lab.namespace), o.job("a", "crash")])
    operation = cnf.instantiate()
    operation.fails()
    files = lab.host.directory.glob("packages/*/Files/kubernetes/1.yaml")
    next(f for f in files if lab.namespace.encode() in f.read_bytes()).unlink()
    assert "no such file" in operation.retry().fails()
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone()


def test_an_outage_of_dry_runs_fails_before_any_write(lab):
    proxy = lab.proxy()
    proxy.rule = lambda r: Fault.UNAVAILABLE if "dryRun" in r.query else None
    lab.cnf(PACKAGE, vim=proxy.vim, ready_timeout=2).assert_refused("HTTP 503")


@pytest.mark.parametrize("fault", [Fault.UNAVAILABLE, Fault.LOST_BEFORE])
def test_a_failed_read_is_not_absence(lab, fault):
    proxy = lab.proxy()
    cnf = lab.cnf(PACKAGE, vim=proxy.vim, delete_timeout=2).up()
    proxy.rule = lambda r: (
        fault if r.method == "GET" and "/namespaces/" in r.path else None
    )
    operation = cnf.instance.terminate()
    operation.fails()
    assert len(cnf.rows()) >= 2
    proxy.lift()
    operation.retry().completes()
    cnf.assert_gone()


def test_a_404_for_everything_is_not_absence(lab):
    proxy = lab.proxy()
    cnf = lab.cnf(PACKAGE, vim=proxy.vim).up()
    proxy.rule = lambda _: Reply(404, "default backend")
    operation = cnf.instance.terminate()
    assert "serves no Kubernetes API" in operation.fails()
    proxy.lift()
    operation.retry().completes()
    cnf.assert_gone()


def test_an_outage_does_not_count_towards_the_grace(lab):
    proxy = lab.proxy()
    needy = o.pod("a", container={"envFrom": [{"configMapRef": {"name": "late"}}]})
    cnf = lab.cnf(needy, vim=proxy.vim, failure_grace=3)
    operation = cnf.instantiate()
    wait_for(lambda: "containerStatuses" in lab.until_there(needy)["status"], "the Pod")
    proxy.rule = lambda _: Fault.UNAVAILABLE
    proxy.cut_watches()
    lab.create(o.config_map("late"))
    time.sleep(4)
    proxy.lift()
    operation.completes()
    cnf.down(leaving=["ConfigMap/late"])
