"""What each operation asks of the API server, which timing does not change."""

import collections
import time

import pytest

from benchmark import packages
from sandbox.proxy import Reply
from tests import objects as o
from tests.functional import charts

pytestmark = pytest.mark.usefixtures("sandbox_only")

DISCOVERY = {"/api/v1": 1, "/apis/apps/v1": 1}


def purpose(request):
    if request.method != "GET":
        return request.method if request.is_write else "dry run"
    if request.is_watch:
        return "watch"
    if "limit" in request.query:
        return "list"
    return "read" if "/namespaces/" in request.path else request.path


def requests_of(proxy, start):
    """Return the counts of the driver's own requests, and of helm's."""
    proxy.requests.clear()
    start().completes()
    own, helms = collections.Counter(), collections.Counter()
    for request in proxy.requests:
        by_helm = request.headers["User-Agent"].lower().startswith("helm")
        (helms if by_helm else own)[purpose(request)] += 1
    return own, helms


def requests_to_instantiate(lab, *files):
    proxy = lab.proxy()
    cnf = lab.cnf(*files, vim=proxy.vim)
    own, _ = requests_of(proxy, cnf.instantiate)
    cnf.down()
    return own


@pytest.mark.parametrize("count", [5, 100])
def test_two_requests_an_object_and_a_few_for_each_kind(lab, count):
    # Deployments, ReplicaSets, Pods and Events are each listed and watched.
    assert requests_to_instantiate(lab, *packages.mixed(count)) == DISCOVERY | {
        "dry run": count,
        "POST": count + 1,  # the record
        "list": 4,
        "watch": 4,
    }


def test_a_longer_wait_adds_no_request(lab):
    quick, slow = (
        requests_to_instantiate(lab, o.deployment("a", f"slow-{n}")) for n in (1, 5)
    )
    assert quick == slow


def test_watches_that_begin_together_share_a_slow_discovery(lab):
    """No object is of v1, so the watches of Pods and of Events both ask about it."""
    proxy = lab.proxy()
    cnf = lab.cnf(o.deployment("a"), vim=proxy.vim)
    proxy.rule = lambda request: time.sleep(0.5) if request.path in DISCOVERY else None
    own, _ = requests_of(proxy, cnf.instantiate)
    assert {path: own[path] for path in DISCOVERY} == DISCOVERY
    cnf.down()


def test_an_update_and_a_repair_list_each_kind_and_read_no_object(lab):
    proxy, package = lab.proxy(), packages.generated("", packages.mixed(50))
    cnf = lab.cnf(*package.files, vim=proxy.vim).up()
    following = DISCOVERY | {"list": 5 + 4 + 1}
    newer = lab.package(*package.next_version.files)

    update, _ = requests_of(proxy, lambda: cnf.update(vnfdId=newer))
    # The new record is created and then marked as applied, and the old one deleted.
    of_records = {"POST": 1, "PATCH": 1 + 1, "DELETE": 1}
    assert update == following | {"watch": 4, "dry run": 2} | of_records

    repair, _ = requests_of(proxy, cnf.update)
    # With nothing to wait for, it may end before its watches have begun.
    assert repair.pop("watch", 0) <= 4
    assert repair == following
    cnf.down()


def test_an_account_that_may_not_list_a_kind_still_repairs_it(lab):
    proxy, maps = lab.proxy(), [o.config_map("a"), o.config_map("b")]
    cnf = lab.cnf(maps, vim=proxy.vim).up()
    lab.patch(maps[0], {"data": {"key": "edited"}})
    refusal = Reply(403, 'cannot list resource "configmaps" in API group ""')
    proxy.rule = lambda r: refusal if r.path.endswith("/configmaps") else None
    cnf.update().completes()
    assert lab.find(maps[0])["data"] == {"key": "value"}
    proxy.lift()
    cnf.down()


@pytest.mark.usefixtures("either_helm")
def test_a_chart_takes_one_run_of_helm_which_reads_no_object(lab):
    proxy, package = lab.proxy(), packages.generated("", packages.mixed(25))
    cnf = charts.helm_cnf(lab, package.as_chart(), vim=proxy.vim)
    calls = lab.host.helm_script.with_suffix(".calls")
    calls.write_text("")

    own, helms = requests_of(proxy, cnf.instantiate)
    # Beside the instance's record, the release's is listed, created and marked.
    assert own == DISCOVERY | {
        "/api": 1,
        "dry run": 25,
        "POST": 25 + 1 + 1,
        "PATCH": 1,
        "list": 4 + 1,
        "watch": 4,
    }
    assert helms.keys() == {"/version", "/api", "/apis"}
    assert len(calls.read_text().splitlines()) == 1

    repair, helms = requests_of(proxy, cnf.update)
    assert (repair["read"], repair["dry run"], repair["PATCH"], helms) == (0, 0, 0, {})
    assert len(calls.read_text().splitlines()) == 1
    cnf.down()
