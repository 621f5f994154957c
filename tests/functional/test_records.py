"""The cluster's record of a revision, and Tacker's."""

import base64
import contextlib
import random
import threading

import pytest

from sandbox.processes import wait_for
from sandbox.proxy import Reply
from tacker_k8s_driver.engine import revision_records
from tacker_k8s_driver.model.applied import AppliedRevision
from tacker_k8s_driver.model.objects import view_of
from tacker_k8s_driver.rules import revisions
from tests import objects as o
from tests.functional import versions
from tests.functional.lab import assert_says, sql
from tests.functional.versions import images

pytestmark = pytest.mark.usefixtures("sandbox_only")
# Tacker's side of these is the same for a chart.
either_source = pytest.mark.parametrize(
    "source", ["files", pytest.param("chart", marks=pytest.mark.slow)]
)


@pytest.mark.core
def test_a_record_that_passes_a_secrets_size_is_split(lab, terminal):
    def noise(seed):
        return base64.b64encode(random.Random(seed).randbytes(500_000)).decode()

    cnf = lab.cnf([o.config_map(name, key=noise(name)) for name in "abc"]).up()
    assert len(lab.records()) == 2
    lab.delete(o.config_map("c"))
    lab.host.vnfm.disable_package(*lab.host.vnfm.packages(cnf.vnfd_id))
    terminal("status", cnf.id).exits(1, "missing")
    cnf.update().completes()
    assert lab.find(o.config_map("c"))["data"] == {"key": noise("c")}
    cnf.down()


def test_an_account_without_secrets_does_all_but_update(lab):
    proxy = lab.proxy()

    def refuse(request):
        verb = {"GET": "list", "POST": "create"}.get(request.method, "delete")
        message = f'cannot {verb} resource "secrets" in API group ""'
        return Reply(403, message) if "/secrets" in request.path else None

    proxy.rule = refuse
    cnf = lab.cnf([o.stateful_set("a"), o.pod("b")], vdus={"a": 1}, vim=proxy.vim).up()
    cnf.instance.scale("OUT", "a").completes()
    cnf.instance.heal(*cnf.vnfcs().values()).completes()
    cnf.instance.heal().completes()
    second = lab.package([o.stateful_set("a", "v2")], vdus={"a": 1})
    detail = cnf.update(vnfdId=second).fails_for_good()
    assert_says(detail, "nothing was changed", "grant the verb list on secrets")
    proxy.rule = lambda request: refuse(request) if request.is_write else None
    detail = cnf.update(vnfdId=second).fails_for_good()
    assert_says(detail, "nothing was changed", "grant the verb create on secrets")
    assert images(lab.pods()) == [o.IMAGE] * 3
    proxy.rule = refuse
    cnf.down()


def test_a_forged_record_is_not_applied(lab):
    cnf = lab.cnf(o.config_map("a")).up()
    [real] = map(view_of, lab.records())
    current = revision_records.CurrentRevision(1, cnf.vnfd_id, lab.namespace)
    revision = revision_records.of_secrets([real], current).applied.revision
    forged = {"body": o.within(lab.namespace, o.account("mine")), "wave": 0}
    made = AppliedRevision(revision.raw | {"stages": [{"objects": [forged]}]})
    [secret] = revision_records.as_secrets(cnf.id, lab.namespace, 1, made)
    lab.patch(secret, {"data": secret["data"]})
    cnf.update().completes()
    assert lab.contents() == ["ConfigMap/a"]
    cnf.down()


def usage(lab, *vnfd_ids):
    return [package["usageState"] for package in lab.host.vnfm.packages(*vnfd_ids)]


@either_source
def test_the_running_updates_package_and_the_previous_one_are_in_use(lab, source):
    cnf = versions.cnf(lab, source, [o.deployment("a")]).up()
    second, third, bad = (
        versions.package(lab, source, [o.deployment("a", image)])
        for image in ("slow-1", "v3", "INVALID")
    )
    running = cnf.update(vnfdId=second)
    wait_for(lambda: "slow-1" in images(lab.pods()), "the new Pod")
    with pytest.raises(RuntimeError, match="409"):
        lab.host.vnfm.remove_package(*lab.host.vnfm.packages(second))
    running.completes()
    assert usage(lab, cnf.vnfd_id, second) == ["IN_USE", "IN_USE"]
    cnf.update(vnfdId=bad).fails_for_good()
    cnf.update(vnfdId=third).completes()
    everything = cnf.vnfd_id, second, third, bad
    assert usage(lab, *everything) == ["NOT_IN_USE", "IN_USE", "IN_USE", "NOT_IN_USE"]
    cnf.down()
    lab.host.vnfm.send("DELETE", cnf.instance.path)
    assert usage(lab, *everything) == ["NOT_IN_USE"] * 4


def nested(depth):
    return {"in": nested(depth - 1)} if depth else "it"


@either_source
def test_what_tacker_could_not_store_is_refused_first(lab, source):
    cnf = versions.cnf(lab, source, [o.config_map("a")]).up()
    second = versions.package(lab, source, [o.config_map("a", key="2")])
    large = {str(n): "x" * 1000 for n in range(3600)}
    for params, limit in (
        (nested(30), f"at most {revisions.DEEPEST} deep"),
        ({"notes": large}, f"at most {revisions.LARGEST}"),
    ):
        detail = cnf.update(vnfdId=second, params=params).fails_for_good()
        assert_says(detail, "nothing was changed", limit)
    assert lab.find(o.config_map("a"))["data"] == {"key": "value"}
    cnf.update(vnfdId=second, params=nested(revisions.DEEPEST)).completes()
    cnf.update(revision=1).completes()
    cnf.down()


@contextlib.contextmanager
def both_accepted(lab, cnf, proxy):
    """Have Tacker accept a second request while the first waits for the cluster.

    It does so by itself for two requests of the same instant.
    """
    go_on, is_held = threading.Event(), threading.Event()

    def hold(_request):
        is_held.set()
        go_on.wait(60)

    def accept_another():
        assert is_held.wait(60)
        for statement in (
            "UPDATE vnf_instances SET task_state = NULL WHERE id = :id",
            "UPDATE vnf SET status = 'ACTIVE' WHERE id = :id",
        ):
            sql(lab.host, statement, id=cnf.id)

    [before] = sql(lab.host, "SELECT status FROM vnf WHERE id = :id", id=cnf.id)
    assert before["status"] == "ACTIVE"
    proxy.rule = hold
    try:
        yield (
            accept_another,
            lambda status: sql(
                lab.host,
                "UPDATE vnf SET status = :s WHERE id = :id",
                s=status,
                id=cnf.id,
            ),
        )
    finally:
        proxy.rule = lambda _request: None
        go_on.set()


@either_source
@pytest.mark.parametrize(
    "order", ["update,update", "update,scale", "scale,update", "scale,scale"]
)
def test_two_requests_of_one_instant_undo_nothing_of_each_other(lab, source, order):
    proxy, first, second = lab.proxy(), *order.split(",")
    cnf = versions.cnf(lab, source, [o.deployment("a")], "a", vim=proxy.vim).up()
    newer = versions.package(lab, source, [o.deployment("a", "v2")], "a")
    updates = iter([{"vnfdId": newer}, {"params": {"note": "kept"}}])
    start = {
        "update": lambda: cnf.update(**next(updates)),
        "scale": lambda: cnf.instance.scale("OUT", "a"),
    }
    with both_accepted(lab, cnf, proxy) as (accept_another, set_status):
        one = start[first]()
        accept_another()
        other = start[second]()
        set_status("PENDING_HEAL" if first == "update" else "PENDING_SCALE_OUT")
    one.completes()
    if order == "scale,scale":
        assert "another operation has changed the aspect a" in other.fails()
        other.retry()
    other.completes()
    shown, level = cnf.instance.show(), order.count("scale")
    image = "v2" if "update" in order else o.IMAGE
    assert shown["vnfdId"] == (newer if "update" in order else cnf.vnfd_id)
    assert (cnf.instance.scale_levels(), images(lab.pods())) == (
        {"a": level},
        [image] * (level + 1),
    )
    if order == "update,update":
        assert [r["revision"] for r in cnf.instance.revisions()] == [1, 2, 3]
        assert shown["instantiatedVnfInfo"]["additionalParams"]["note"] == "kept"
    cnf.assert_vnfcs_are_the_pods(level + 1)
    cnf.down()


@either_source
def test_a_fail_straight_after_a_cancel_is_final(lab, terminal, source):
    cnf = versions.cnf(lab, source, [o.deployment("a")]).up()
    second = [o.deployment("a", "unready"), o.config_map("of-v2")]
    operation = cnf.update(vnfdId=versions.package(lab, source, second))
    wait_for(lambda: "unready" in images(lab.pods()), "the new Pod")
    operation.cancel().mark_failed()
    stopped = f"[VNF instance {cnf.id}] The operation was cancelled"
    wait_for(lambda: stopped in lab.host.log(), "the driver to stop")
    shown = terminal("status", cnf.id).exits(1, "an update is half done", "of-v2")
    assert "is no part of the present revision" in shown.out
    cnf.update().completes()
    assert operation.refresh() == "FAILED"
    terminal("status", cnf.id).ok()
    cnf.down()
