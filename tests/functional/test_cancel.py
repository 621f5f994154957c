"""Commands that follow a cancel, while the conductor has not yet noticed it.

Tacker shows FAILED_TEMP at once, and writes it again when the driver has stopped.
"""

import contextlib
import signal
import threading
import time

import pytest

from sandbox.processes import wait_for
from sandbox.proxy import Fault
from tests import objects as o
from tests.functional import versions
from tests.functional.lab import assert_says

pytestmark = pytest.mark.usefixtures("sandbox_only")
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    """The API must answer while the conductor stands still."""
    with running_tacker(cluster, mysql=True) as running:
        yield running


def held_at_a_write(proxy, begin):
    """Return the operation that ``begin`` starts, waiting for an answer."""
    is_held = threading.Event()

    def rule(request):
        if request.is_write:
            is_held.set()
            return Fault.NEVER_ANSWERED
        return None

    proxy.rule = rule
    operation = begin()
    assert is_held.wait(60)
    # MySQL may round its start up, and Tacker refuses a cancel before that.
    time.sleep(0.5)
    return operation


def running(lab, kind):
    proxy = lab.proxy()
    cnf = versions.cnf(lab, "files", [o.deployment("a")], "a", vim=proxy.vim)
    if kind != "instantiate":
        cnf.up()
    changed = [o.deployment("a", container={"workingDir": "/"})]
    begin = {
        "instantiate": cnf.instantiate,
        "scale": lambda: cnf.instance.scale("OUT", "a"),
        "heal": lambda: cnf.instance.heal(*cnf.vnfcs().values()),
        "update": lambda: cnf.update(
            vnfdId=versions.package(lab, "files", changed, "a")
        ),
        "terminate": cnf.instance.terminate,
    }
    return cnf, proxy, held_at_a_write(proxy, begin[kind])


@contextlib.contextmanager
def late_conductor(lab, proxy):
    """Stop it for the first two seconds, and let the cluster answer it again."""
    processes, name = lab.host.processes, lab.host.conductor
    processes.send_signal(name, signal.SIGSTOP)
    proxy.rule = lambda _: None
    wake = threading.Timer(2, processes.send_signal, (name, signal.SIGCONT))
    wake.start()
    try:
        yield
    finally:
        wake.join()


@pytest.mark.parametrize(
    ("kind", "action", "state", "pods"),
    [
        ("instantiate", "retry", "COMPLETED", 1),
        ("scale", "retry", "COMPLETED", 2),
        ("scale", "rollback", "ROLLED_BACK", 1),
        pytest.param("instantiate", "rollback", "ROLLED_BACK", 0, marks=slow),
        pytest.param("heal", "retry", "COMPLETED", 1, marks=slow),
        pytest.param("update", "retry", "COMPLETED", 1, marks=slow),
        pytest.param("terminate", "retry", "COMPLETED", 0, marks=slow),
    ],
)
def test_the_result_is_that_of_the_new_attempt(
    terminal, lab, kind, action, state, pods
):
    cnf, proxy, operation = running(lab, kind)
    with late_conductor(lab, proxy):
        operation.cancel()
        terminal("op", action, cnf.id, "--yes").ok(state)
    assert (operation.refresh(), len(lab.pods())) == (state, pods)


def test_what_was_marked_failed_stays_so(terminal, lab):
    cnf, proxy, operation = running(lab, "update")
    start = len(lab.host.log())
    with late_conductor(lab, proxy):
        operation.cancel()
        terminal("op", "fail", cnf.id).ok()
    wait_for(lambda: "was cancelled" in lab.host.log()[start:], "the driver to stop")
    # This waits for the lock of the cancelled attempt, and so for its last write.
    cnf.update().completes()
    assert operation.refresh() == "FAILED"


@slow
def test_delete_after_a_cancelled_scale(terminal, lab):
    cnf, proxy, operation = running(lab, "scale")
    with late_conductor(lab, proxy):
        operation.cancel()
        terminal("delete", cnf.id, "--yes").ok("is deleted")
    assert lab.contents() == []


def test_cancel_returns_once_the_driver_has_stopped(terminal, lab):
    cnf, proxy, operation = running(lab, "heal")
    with late_conductor(lab, proxy):
        done = terminal("op", "cancel", cnf.id, "-ojson").ok("op retry")
    assert done.json["error"] == "the operation was cancelled"

    # Tacker now keeps the text of the first cancel in that of the second.
    held_at_a_write(proxy, operation.retry)
    with late_conductor(lab, proxy):
        done = terminal("op", "cancel", cnf.id, "-ojson").ok()
    assert done.json["error"] == "the operation was cancelled"
    terminal("op", "fail", cnf.id).ok("FAILED")
    told = terminal("op", "follow", cnf.id).exits(1)
    assert told.err == "error: the operation was cancelled\n"


@slow
def test_the_commands_say_that_no_conductor_answers(terminal, lab):
    cnf, proxy, operation = running(lab, "instantiate")
    lab.host.kill_conductor(lab.host.conductor)
    proxy.lift()
    try:
        terminal("op", "cancel", cnf.id).ok("FAILED_TEMP", "No conductor has")
        done = terminal("op", "retry", cnf.id).exits(1)
        assert_says(done.err, "no conductor has taken it yet", "op follow")
    finally:
        lab.host.start_conductor(lab.host.conductor)
    wait_for(lambda: operation.refresh() == "COMPLETED", "the retry that was queued")
    cnf.down()
