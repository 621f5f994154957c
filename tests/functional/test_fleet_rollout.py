"""tacker-k8s fleet apply: waves, failures, silent sites, and runs that are cut off."""

import signal
import time

import pytest

from sandbox.api import unless_status
from sandbox.processes import wait_for
from sandbox.proxy import Fault
from tests import objects as o
from tests.functional.fleets import Fleet, applying
from tests.functional.lab import names

pytestmark = pytest.mark.usefixtures("sandbox_only")
OLD = (o.IMAGE, "1")


def made(terminal, *sites, cnfs=("web",), **rollout):
    fleet = Fleet(terminal, *sites)
    for name in cnfs:
        fleet.cnfs[name] = {"package": fleet.app(name), "vars": {"TEXT": "1"}}
    fleet.apply()
    fleet.file["rollout"] |= rollout
    fleet.forget_requests()
    return fleet


@pytest.mark.both_apis(slow=True)
def test_a_failed_canary_is_restored_as_a_whole(terminal):
    fleet = made(terminal, "a", "b", cnfs=("db", "web"), waves=[["a"]])
    fleet.cnfs["db"]["vars"]["TEXT"] = "2"
    fleet.cnfs["web"]["package"] = fleet.app("web", "INVALID", "2")
    assert fleet.apply(code=1) == {"a": "restored", "b": "not reached"}
    assert "max_failed is 0" in fleet.last.json["stopped"]
    assert "InvalidImageName" in fleet.last.err
    assert (fleet.runs("a"), fleet.reached()) == ({"db": OLD, "web": OLD}, ["a"])
    assert fleet.history("a-web") == ["instantiate completed", "update restored"]

    fleet.cnfs["db"]["vars"]["TEXT"] = "1"
    fleet.cnfs["web"]["package"] = fleet.app("web")
    assert fleet.apply() == {"a": "unchanged", "b": "unchanged"}


@pytest.mark.both_apis(slow=True)
def test_a_silent_site_is_passed_over_and_stays_usable(terminal):
    fleet = made(terminal, "a", "b", waves=[["a"]])
    fleet.cnfs["web"]["vars"]["TEXT"] = "2"
    fleet.silence("a")
    assert fleet.apply(code=1) == {"a": "passed over", "b": "not reached"}
    fleet.file["rollout"] |= {"waves": [], "parallel": 1}
    assert fleet.apply(code=1) == {"a": "passed over", "b": "changed"}
    fleet.proxies["a"].lift()
    terminal("update", fleet.full("a-web"), "--yes").ok()
    assert fleet.history("a-web")[1:] == [
        *["update unreachable"] * 2,
        "repair completed",
    ]


@pytest.mark.slow
@pytest.mark.both_apis
def test_a_silent_site_gets_no_instance_and_loses_none(terminal):
    fleet = made(terminal, "a")
    fleet.silence("a")
    web = fleet.cnfs.pop("web")
    assert fleet.apply("--prune", code=1) == {"a": "passed over"}
    fleet.cnfs.update(web=web, db={"package": fleet.chart("db")})
    assert fleet.apply(code=1) == {"a": "passed over"}
    terminal("history", fleet.full("a-db")).fails_in_one_line("no VNF instances")
    fleet.proxies["a"].lift()
    web["vars"]["TEXT"] = "2"
    fleet.apply()
    assert fleet.runs("a")["web"] == (o.IMAGE, "2")


def restart_pods(lab):
    """As a kubelet reports a container that has crashed, and is up again."""
    stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 10))
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": stamp}
    for name in names(lab.pods()):
        with unless_status(404):  # the old version's may just be going
            lab.patch(o.pod(name), {"status": {"conditions": [ready]}}, "/status")


@pytest.mark.both_apis(slow=True)
def test_a_canary_must_stay_ready(terminal):
    fleet = made(terminal, "a", "b", waves=[["a"]], soak="3s")
    fleet.cnfs["web"]["package"] = fleet.app("web", "busybox:2", "2")

    def crash_before_the_check(request):
        if request.path == "/api" and fleet.runs("a")["web"] != OLD:
            restart_pods(fleet.labs["a"])
            fleet.proxies["a"].lift()

    fleet.proxies["a"].rule = crash_before_the_check
    assert fleet.apply(code=1) == {"a": "restored", "b": "not reached"}
    assert "was unready during the soak" in fleet.last.err
    assert (fleet.runs("a"), fleet.reached()) == ({"web": OLD}, ["a"])
    assert fleet.history("a-web")[2:] == ["soak failed", "update completed"]


@pytest.mark.slow
def test_an_interrupted_soak_is_not_skipped(terminal):
    fleet = made(terminal, "a", "b", waves=[["a"]], soak="5s")
    fleet.cnfs["web"]["vars"]["TEXT"] = "2"
    with terminal.at_a_screen("fleet", "apply", fleet.save()) as screen:
        screen.until("[y/N]").type("y\n").until("at work").until("Wave 1 soaks")
        screen.process.send_signal(signal.SIGINT)
        screen.until("1 changed").until("Not reached")
        assert screen.process.wait(30) == 130
    assert fleet.reached() == ["a"]

    assert fleet.apply() == {"a": "unchanged", "b": "changed"}
    fleet.at("b")["web"] = {"vars": {"TEXT": "3"}}
    fleet.apply()
    assert fleet.history("a-web")[1:] == ["update completed", "soak completed"]


@pytest.mark.slow
@pytest.mark.both_apis
def test_the_next_run_settles_what_a_killed_one_left(terminal):
    fleet = made(terminal, "a", "b")
    fleet.at("a")["web"] = {"package": fleet.app("web", "slow-3", "2")}
    bad = terminal.write("bad", o.job("bad", "slow-3"), o.job("worse", "crash"))
    fleet.cnfs["bad"], fleet.at("a")["bad"] = {"package": bad.name}, None
    fleet.save()
    with applying(fleet):
        proxies = fleet.proxies.values()
        wait_for(
            lambda: all(any(r.is_write for r in p.requests) for p in proxies), "writes"
        )
    fleet.cnfs["bad"] = {
        "package": fleet.app("bad", version="2"),
        "vars": {"TEXT": "1"},
    }
    fleet.apply()
    assert fleet.runs("a") == {"web": ("slow-3", "1")}
    assert fleet.runs("b") == {"web": OLD, "bad": OLD}
    assert fleet.labs["b"].all("Job", "batch/v1") == []


@pytest.mark.slow
@pytest.mark.both_apis
def test_a_half_done_update_is_repaired_after_a_revert(terminal):
    fleet = made(terminal, "a")
    proxy, web = fleet.proxies["a"], fleet.cnfs["web"]
    web["request"] = {"additionalParams": {"ready_timeout": 10}}
    fleet.apply()
    before = dict(web)
    web.update(package=fleet.app("web", "busybox:2", "2"), vars={"TEXT": "2"})

    def die_after_the_first_change(request):
        if request.is_write and "/configmaps/" in request.path:
            fleet.silence("a")
        is_second = request.is_write and "/deployments/" in request.path
        return Fault.LOST_BEFORE if is_second else None

    proxy.rule = die_after_the_first_change
    assert fleet.apply(code=1) == {"a": "failed"}
    assert fleet.runs("a") == {"web": (o.IMAGE, "2")}
    web.update(before)
    fleet("diff").exits(1, "settle")
    assert fleet.apply(code=1) == {"a": "failed"}
    fleet("diff").exits(1, "settle")
    proxy.lift()
    assert fleet.apply() == {"a": "changed"}
    assert fleet.runs("a") == {"web": OLD}
    fleet("diff").ok()


@pytest.mark.slow
def test_a_persons_failed_operation_is_left_to_them(terminal):
    fleet = made(terminal, "a", "b", max_failed=1)
    bad = terminal.folder / fleet.app("web", "INVALID", "2")
    terminal("update", fleet.full("a-web"), bad, "--keep", "--yes").exits(1)
    fleet.cnfs["web"]["vars"]["TEXT"] = "2"
    assert fleet.apply(code=1) == {"a": "failed", "b": "changed"}
    assert "is busy" in fleet.last.err
    assert fleet.runs("a")["web"][0] == "INVALID"


@pytest.mark.slow
def test_a_second_run_prunes_nothing_before_the_soak_has_passed(terminal):
    fleet = made(terminal, "a", cnfs=("old",), soak="3s")
    del fleet.cnfs["old"]
    fleet.cnfs["new"] = {"package": fleet.app("new"), "vars": {"TEXT": "1"}}

    def crash(request):
        if request.path == "/api" and "new" in fleet.runs("a"):
            restart_pods(fleet.labs["a"])

    fleet.proxies["a"].rule = crash
    for _ in range(2):
        assert fleet.apply("--prune", code=1) == {"a": "failed"}
    assert fleet.runs("a") == {"old": OLD, "new": OLD}


@pytest.mark.slow
def test_a_canary_that_is_lost_after_its_update_has_failed(terminal):
    fleet = made(terminal, "a", "b", "c", waves=[["a", "b"]], soak="2s")
    fleet.cnfs["web"]["vars"]["TEXT"] = "2"
    fleet.file["rollout"]["connect_timeout"] = 3

    def die_once_updated(request):
        is_lost = request.path == "/api" and fleet.runs("a")["web"] != OLD
        return Fault.LOST_BEFORE if is_lost else None

    fleet.proxies["a"].rule = die_once_updated
    assert fleet.apply(code=1) == {"a": "failed", "b": "changed", "c": "not reached"}


@pytest.mark.slow
@pytest.mark.v2
def test_a_site_that_is_renamed_or_moved_keeps_running(terminal):
    fleet = Fleet(terminal, "a", "b")
    fleet.cnfs["web"] = {"package": fleet.app("web"), "vars": {"TEXT": "1"}}
    a, b = fleet.file["sites"].values()
    fleet.file["sites"] = {"a": a}
    fleet.apply()

    fleet.file["sites"] = {"renamed": a}
    name = fleet.full("a-web")
    fleet("apply", "--yes", "--prune").exits(1, f"give `name: {name}`")
    a["cnfs"] = {"web": {"name": name}}
    assert fleet.apply("--prune") == {"renamed": "changed"}

    fleet.file["sites"] = {"b": b}
    fleet.silence("b")
    assert fleet.apply("--prune", code=1)["renamed"] == "not reached"
    assert fleet.runs("a") == {"web": OLD}
    fleet.proxies["b"].lift()
    fleet.apply("--prune")
    assert (fleet.runs("a"), fleet.runs("b")) == ({}, {"web": OLD})


@pytest.mark.both_apis(slow=True)
def test_true_is_no_one_and_what_cannot_be_is_refused_first(terminal, lab):
    fleet = Fleet(terminal, "a")
    fleet.cnfs["db"] = {"package": fleet.chart("db")}
    for value, text in ((1, "1"), (True, "true")):
        fleet.cnfs["db"]["values"] = [{"text": value}]
        fleet.apply()
        assert fleet.runs("a")["db"][1] == text

    fleet.forget_requests()
    name = fleet.full("a-web")
    vnfd_id = lab.cnf(o.config_map("a")).instance.show()["vnfdId"]
    theirs = lab.vnfm.create_instance(vnfd_id, vnfInstanceName=name)
    fleet.cnfs["web"] = {"package": fleet.chart("web")}
    del fleet.file["sites"]["a"]["namespace"]
    fleet("apply", "--yes").exits(1, "is of no fleet", "is in the namespace")
    assert (theirs.show()["vnfInstanceName"], fleet.reached()) == (name, [])
