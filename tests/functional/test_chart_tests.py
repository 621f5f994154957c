"""run_tests: a chart's test hooks decide an operation."""

import pytest

from tests import objects as o
from tests.functional import charts
from tests.functional.fleets import Fleet
from tests.functional.lab import uid

pytestmark = pytest.mark.usefixtures("sandbox_only")
PROBE = o.pod("probe", "{{ .Values.probe }}", restartPolicy="Never")
TEST = charts.hook(PROBE, "test")


@pytest.mark.both_apis(slow=True)
def test_a_canary_that_is_ready_and_fails_its_test_stops_the_rollout(terminal):
    fleet = Fleet(terminal, "a", "b", waves=[["a"]])
    values = {"probe": o.IMAGE, "text": "1"}
    fleet.cnfs["web"] = {"package": fleet.chart("web", TEST), "set": values}
    fleet.apply("--test", "--site", "*-a")
    assert fleet.labs["a"].find(PROBE)["status"]["phase"] == "Succeeded"

    values.update(probe="crash", text="2")
    assert fleet.apply("--test", code=1) == {"a": "restored", "b": "not reached"}
    assert "a test has failed" in fleet.last.err
    assert fleet.runs("a") == {"web": (o.IMAGE, "1")}
    assert fleet.labs["a"].find(PROBE)["status"]["phase"] == "Failed"


@pytest.mark.slow
@pytest.mark.both_apis
def test_when_tests_run(terminal, lab):
    spent = charts.hook(o.job("spent"), "test-success", policy="hook-succeeded")
    chart = terminal.folder / "web.tgz"
    chart.write_bytes(
        charts.chart(charts.web(), TEST, spent, values={"probe": "crash"})
    )
    terminal.deploy(chart, "--test").exits(1, "a test has failed", "Pod")
    assert lab.contents() == []

    terminal.deploy(chart).ok()
    assert not lab.find(PROBE)
    terminal.on_it("update", "--test").exits(1, "a test has failed")
    terminal.on_it("update", "--set", f"probe={o.IMAGE}").ok()
    charts.helm(lab, "test", "web", "--filter", "name=probe")
    by_helm = uid(lab.find(PROBE))
    terminal.on_it("update", "--test").ok()
    assert (uid(lab.find(PROBE)) != by_helm, lab.find(spent)) == (True, None)
    terminal.on_it("status").ok()
    terminal.on_it("delete", "--yes").ok()
    assert lab.contents() == []


@pytest.mark.slow
def test_a_stored_run_tests_holds_for_updates_and_uses_the_sites_mirror(lab):
    chart = charts.chart(charts.web(), TEST, values={"probe": "checker"})
    mirror = {"images": [{"name": "checker", "new_name": "mirror.example/checker"}]}
    cnf = charts.helm_cnf(lab, chart, run_tests=True, customize=mirror).up()
    assert lab.find(PROBE)["spec"]["containers"][0]["image"] == "mirror.example/checker"
    assert "probe" not in cnf.vnfcs()
    ran = uid(lab.find(PROBE))
    cnf.update().completes()
    assert uid(lab.find(PROBE)) == ran
    failure = cnf.update(edits={"helmparameter": ["probe=crash"]}).fails_for_good()
    assert "was restored" in failure and "a test has failed" in failure
    cnf.down()
