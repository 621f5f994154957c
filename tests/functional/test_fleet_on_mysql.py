"""What SQLite cannot show of a fleet: a modify on the v1 API, and two runs at once."""

import pytest

from tests import objects as o
from tests.functional.fleets import Fleet, applying
from tests.functional.test_fleet_file import export_and_take_in

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox_only")]


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    with running_tacker(cluster, mysql=True) as running:
        yield running


def test_what_exists_is_exported_and_taken_in(terminal, lab):
    export_and_take_in(terminal, lab)


def test_a_need_is_dropped_with_no_request_to_the_cluster(terminal):
    fleet = Fleet(terminal, "a")
    fleet.cnfs["db"] = {"package": fleet.chart("db")}
    fleet.cnfs["web"] = {"package": fleet.chart("web"), "needs": ["db"]}
    fleet.apply()
    fleet.forget_requests()
    del fleet.cnfs["web"]["needs"]
    assert (fleet.apply(), fleet.reached()) == ({"a": "changed"}, [])
    terminal("delete", fleet.full("a-db"), "--yes").ok()
    assert fleet.history("a-web") == ["instantiate completed", "modify completed"]


@pytest.mark.both_apis
def test_two_runs_at_once(terminal):
    fleet = Fleet(terminal, "a", "b", "c")
    for name in ("db", "web"):
        fleet.cnfs[name] = {"package": fleet.app(name), "vars": {}}
    for text in ("1", "2", None):
        for cnf in fleet.cnfs.values():
            cnf["vars"]["TEXT"] = text
        fleet.file["cnfs"] = fleet.cnfs if text else {}
        fleet.save()
        with applying(fleet, "--prune") as one, applying(fleet, "--prune") as other:
            said = one.stdout.read() + other.stdout.read()
            assert (one.wait(), other.wait()) == (0, 0), said
        for site in fleet.labs:
            wanted = dict.fromkeys(fleet.file["cnfs"], (o.IMAGE, text))
            assert fleet.runs(site) == wanted
        fleet("diff").ok()
