"""An operation outlives its conductor, with no request from anybody."""

import contextlib
import itertools
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox import services
from sandbox.control_plane import start_etcd
from sandbox.processes import Processes, free_port, wait_for
from sandbox.tacker_host import OUR_CONDUCTOR
from tests import objects as o
from tests.functional import interruptions, watching
from tests.functional.interruptions import Instantiate, Scale, Update
from tests.functional.lab import Lab, assert_says, sql
from tests.functional.terminal import Terminal
from tests.functional.versions import uses

pytestmark = [pytest.mark.v2, pytest.mark.usefixtures("sandbox_only")]
slow = pytest.mark.slow
APIS = ("v1", "v2")
RUNNING = ("STARTING", "PROCESSING", "ROLLING_BACK")
# A held request must not be sent again before the conductor dies.
PATIENT = {"request_timeout": 300, "ready_timeout": 600, "delete_timeout": 600}


class Stage(contextlib.ExitStack):
    def __init__(self, cluster, host):
        super().__init__()
        self.cluster, self.host = cluster, host

    def lab(self, api):
        return self.enter_context(Lab(self.cluster, self.host, api))

    def log(self, *conductors):
        names = (self.host.conductor, *conductors)
        return "".join(self.host.processes.log(name).read_text() for name in names)

    def held(self, cases):
        """Start an operation for each case, and return those that are being held."""
        labs = [self.lab(api) for api, *_ in cases]

        def begin(lab, case):
            _, kind, source, number, after = case
            one = kind(lab, source, number, after=after)
            one.begin()
            wait_for(
                lambda: one.is_reached or one.operation.refresh() not in RUNNING,
                str(one),
                timeout=240,
            )
            return one

        with ThreadPoolExecutor(3) as pool:
            return [one for one in pool.map(begin, labs, cases) if one.is_reached]

    def gated(self):
        """Return an instantiate on each API, which runs until its gate is opened."""
        workload = o.deployment("a", container=uses("gate"))
        cnfs = [self.lab(api).cnf(workload, failure_grace=600) for api in APIS]
        started = [(cnf, cnf.instantiate()) for cnf in cnfs]
        for cnf in cnfs:
            wait_for(cnf.lab.pods, "the Pod")
        return started


def finish(gated):
    for cnf, operation in gated:
        cnf.lab.create(o.config_map("gate"))
        operation.completes()
        cnf.assert_vnfcs_are_the_pods(1)
        cnf.down(leaving=["ConfigMap/gate"])


def assert_all_end_well(held):
    def problem(one):
        try:
            one.assert_ended_as_it_would_have()
        except Exception as error:
            return f"{one}: {error!r}"
        return None

    with ThreadPoolExecutor(3) as pool:
        assert list(filter(None, pool.map(problem, held))) == []


def kill_and_resume(stage, cases):
    """Return those of the cases that had so many writes."""
    held = stage.held(cases)
    stage.host.kill()
    for one in held:
        one.release()
    stage.host.revive()
    assert_all_end_well(held)
    return held


def test_each_operation_is_resumed_after_a_kill(cluster, running_tacker):
    cases = [("v1", kind, "files", 0, True) for kind in interruptions.KINDS]
    cases += [
        ("v2", kind, "chart", 1, True) for kind in (Update, interruptions.Rollback)
    ]
    with (
        running_tacker(cluster, driver_options=PATIENT) as host,
        Stage(cluster, host) as stage,
    ):
        assert len(kill_and_resume(stage, cases)) == len(cases)


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    with running_tacker(cluster, mysql=True, driver_options=PATIENT) as running:
        yield running


@pytest.fixture
def stage(cluster, host):
    with Stage(cluster, host) as made:
        yield made


@slow
@pytest.mark.timeout(3000)
@pytest.mark.parametrize("source", ["files", "chart"])
def test_sweep_of_killed_conductors(stage, source, request):
    """Every write, both before and after its effect; or else every third."""
    is_full = request.config.getoption("--full-sweep")
    moments = itertools.cycle((True, False))
    kinds, total = interruptions.KINDS, 0
    for number in itertools.count(0, 1 if is_full else 3):
        cases = [
            (api, kind, source, number, after)
            for kind in kinds
            for api in APIS
            for after in ((True, False) if is_full else [next(moments)])
        ]
        next(moments)
        if not (held := kill_and_resume(stage, cases)):
            break
        kinds, total = list(dict.fromkeys(map(type, held))), total + len(held)
    print(f"{total} operations were resumed")
    assert total > 2 * len(interruptions.KINDS)


@slow
def test_an_operation_whose_message_was_lost_begins_all_the_same(stage):
    cnfs = [stage.lab(api).cnf(o.config_map("a")) for api in APIS]
    stage.host.kill()
    operations = [cnf.instantiate() for cnf in cnfs]
    stage.host.lose_queued_calls()
    stage.host.revive()
    for cnf, operation in zip(cnfs, operations, strict=True):
        operation.completes()
        cnf.down()


def until_resumed(stage, gated, count):
    def times():
        return {stage.log().count(f"{one.id} is resumed") for _, one in gated}

    wait_for(lambda: times() == {count}, "a conductor to take them up", timeout=60)


@slow
def test_three_deaths_fail_an_operation_and_restarts_do_not(stage):
    host, gated = stage.host, stage.gated()
    host.ask_conductor_to_stop()
    time.sleep(5)
    host.processes.kill(host.conductor)  # as systemd does in the end
    host.revive()
    for count in (1, 2, 3):
        until_resumed(stage, gated, count)
        assert {one.refresh() for _, one in gated} == {"PROCESSING"}
        host.kill()
        host.revive()
    for _, operation in gated:
        assert_says(operation.fails(), "3 conductors have stopped")
        operation.retry()
    finish(gated)


@slow
def test_a_command_goes_on_through_a_death_and_an_outage(stage, tmp_path, monkeypatch):
    host, gated = stage.host, stage.gated()
    cnf = gated[0][0]
    terminal = Terminal(cnf.lab, tmp_path, monkeypatch)
    with terminal.at_a_screen("op", "follow", cnf.id) as screen:
        screen.until("waiting for Deployment")
        host.kill()
        host.revive()
        until_resumed(stage, gated, 1)
        with services.mysql_down(host.processes, host.database):
            time.sleep(35)  # longer than a lease lasts
        finish(gated)
        screen.until("COMPLETED")


@pytest.fixture(params=["files", "etcd"])
def pair(request, cluster, running_tacker):
    """Two conductors. With files each has locks of its own, as on two hosts."""
    options, ours = {}, PATIENT | {"check_interval": 3}
    ports = {"tacker-conductor": free_port(), "second": free_port()}
    with Processes() as processes:
        second = {"OS_KUBERNETES_CNF__METRICS_PORT": ports["second"]}
        if request.param == "etcd":
            url = f"etcd3+{start_etcd(processes)}"
            options = {"coordination": {"backend_url": url}}
        else:
            second["OS_COORDINATION__BACKEND_URL"] = f"file://{processes.directory}"
        ours["metrics_port"] = ports["tacker-conductor"]
        with (
            running_tacker(
                cluster, mysql=True, driver_options=ours, options=options
            ) as host,
            Stage(cluster, host) as stage,
        ):
            stage.start_second = lambda: host.start_conductor(
                "second", OUR_CONDUCTOR, **second
            )
            stage.ports = ports
            yield stage


@slow
@pytest.mark.timeout(1200)
def test_two_conductors_share_the_work_and_do_nothing_twice(
    pair, tmp_path, monkeypatch
):
    host, processes = pair.host, pair.host.processes
    labs = [pair.lab(api) for api in APIS * 4]
    cnfs = [lab.cnf(o.service("s"), on_drift="repair") for lab in labs]
    # The first has all of these, and a second that starts leaves them to it.
    held = pair.held(
        [
            (api, k, "files", 0, True)
            for api in APIS
            for k in (Instantiate, Scale, Update)
        ]
    )
    pair.start_second()
    time.sleep(45)
    assert "is resumed" not in pair.log("second")

    processes.send_signal(host.conductor, signal.SIGSTOP)
    for one in held:
        one.release()
    for one in held:
        one.operation.completes()
        one.proxy.requests.clear()
    stored = [one.cnf.instance.show()["instantiatedVnfInfo"] for one in held]
    processes.send_signal(host.conductor, signal.SIGCONT)
    wait_for(lambda: pair.log().count("is left: another") == len(held), "it to notice")
    assert [r.path for one in held for r in one.proxy.requests if r.is_write] == []
    assert [one.cnf.instance.show()["instantiatedVnfInfo"] for one in held] == stored
    resumed = ("tacker_k8s_operations_resumed_total",)
    counts = [watching.metrics(port)[resumed] for port in pair.ports.values()]
    assert counts == [0, len(held)]
    assert_all_end_well(held)

    for cnf in cnfs:
        cnf.up()
    heard = []
    for lab in labs[:2]:
        subscription = {"callbackUri": watching.listener(lab, heard)}
        lab.vnfm.call("POST", f"/vnflcm/{lab.lcm_api}/subscriptions", subscription)
    for count in (1, 2):
        for lab in labs:
            lab.api.delete(o.service("s"), lab.namespace)
        for cnf in cnfs:
            watching.until_repairs(cnf, *["COMPLETED"] * count)
            watching.until_well(cnf)
    told = Counter((n["operationState"], n["isAutomaticInvocation"]) for n in heard)
    states = ("STARTING", "PROCESSING", "COMPLETED")
    assert told == {(state, True): 2 * len(cnfs) for state in states}
    repaired = "tacker_k8s_repairs_total", "completed"
    counts = [watching.metrics(port)[repaired] for port in pair.ports.values()]
    assert (sum(counts), min(counts) > 0) == (2 * len(cnfs), True)
    wait_for(lambda: not sql(host, "SELECT * FROM tacker_k8s_leases"), "no lease")

    terminal = Terminal(labs[0], tmp_path, monkeypatch)
    terminal("status", "--all", "--stored").ok()
    host.kill_conductor("second")
    host.kill()
    wait_for(lambda: terminal("status", cnfs[0].id, "--stored").code, "its expiry", 90)
    terminal("status", cnfs[0].id, "--stored").exits(1, "the checks have stopped")
