"""Pods are counted as their controllers count them, on nodes that are dead or shut."""

import pytest

from sandbox.spare_node import PREFERS_SPARE, SpareNode
from tests import objects as o
from tests.functional.lab import assert_says, names, uid, uids

pytestmark = pytest.mark.usefixtures("sandbox_only")
# An operation that waits for a dead node fails, and soon.
SHORT = {"ready_timeout": 30, "delete_timeout": 30}
ANYWHERE = {"tolerations": [{"operator": "Exists"}]}


@pytest.fixture(scope="module")
def spare_node(cluster):
    with SpareNode(cluster) as node:
        yield node


@pytest.fixture
def node(spare_node):
    spare_node.revive()
    return spare_node


def on(node, lab):
    """Return the name of the lab's one Pod on that node."""
    [name] = names(p for p in lab.pods() if p["spec"].get("nodeName") == node.name)
    return name


def assert_stranded_and_logged(cnf, node, name):
    assert "deletionTimestamp" in cnf.lab.find(o.pod(name))["metadata"]
    assert name not in cnf.vnfcs()
    logged = f"{name}: it stays Terminating, as its node {node.name} does not answer"
    assert logged in cnf.lab.host.log()


@pytest.mark.parametrize(
    "hurry",
    [True, pytest.param(False, marks=pytest.mark.slow)],
    ids=["told", "noticed"],
)
def test_heal_and_scale_pass_over_a_pod_on_a_dead_node(lab, node, hurry):
    cnf = lab.cnf(o.deployment("web", **PREFERS_SPARE), vdus={"web": 1}, **SHORT).up()
    lost = on(node, lab)
    vnfc_id = cnf.vnfcs()[lost]
    node.kill(hurry=hurry)
    cnf.instance.heal(vnfc_id).completes()
    assert_stranded_and_logged(cnf, node, lost)
    assert list(cnf.vnfcs().values()) == [vnfc_id]
    cnf.instance.scale("OUT", "web").completes()
    assert len(cnf.vnfcs()) == 2
    cnf.instance.scale("IN", "web").completes()
    assert len(cnf.vnfcs()) == 1
    node.revive()
    cnf.down()


def test_a_whole_heal_passes_over_a_pod_on_a_dead_node(lab, node):
    cnf = lab.cnf(o.deployment("web", **PREFERS_SPARE), **SHORT).up()
    lost = on(node, lab)
    node.kill()
    cnf.instance.heal().completes()
    assert_stranded_and_logged(cnf, node, lost)
    assert len(cnf.vnfcs()) == 1
    node.revive()
    lab.until_gone(o.pod(lost))
    cnf.down()


@pytest.mark.parametrize("whole", [False, True], ids=["vnfc", "whole"])
def test_a_stateful_sets_pod_on_a_dead_node_is_never_forced(lab, node, whole):
    cnf = lab.cnf(o.stateful_set("db", **PREFERS_SPARE), **SHORT).up()
    before = lab.find(o.pod(on(node, lab)))
    node.kill()
    operation = cnf.instance.heal(*([] if whole else cnf.vnfcs().values()))
    detail = operation.fails()
    assert_says(detail, "db-0", f"{node.name} does not answer", "deleted by force")
    assert "_timeout" not in detail
    assert uid(lab.find(before)) == uid(before)
    node.revive()
    operation.retry().completes()
    assert uid(lab.find(before)) != uid(before)
    cnf.down()


def set_with_its_first_pod_lost(lab, node, policy):
    made = o.workload("StatefulSet", "db", **PREFERS_SPARE)
    made["spec"]["podManagementPolicy"] = policy
    cnf = lab.cnf(made, vdus={"db": 1}, failure_grace=1, **SHORT).up()
    node.taint("full")
    cnf.instance.scale("OUT", "db").completes()
    assert on(node, lab) == "db-0"
    node.kill()
    return cnf


def test_an_ordered_set_loses_no_pod_that_it_could_not_make_again(lab, node):
    cnf = set_with_its_first_pod_lost(lab, node, "OrderedReady")
    before = uids(lab.pods())
    operation = cnf.instance.heal(cnf.vnfcs()["db-1"])
    assert_says(operation.fails(), "db-0", "does not answer", "db-1")
    assert uids(lab.pods()) == before
    operation.mark_failed()
    detail = cnf.instance.scale("OUT", "db").fails()
    assert_says(detail, "db-0", "does not answer")
    assert "ready_timeout" not in detail


def test_a_parallel_set_heals_beside_a_stranded_pod(lab, node):
    cnf = set_with_its_first_pod_lost(lab, node, "Parallel")
    lab.api.delete(o.pod("db-0"), lab.namespace)  # as an eviction does
    before = lab.find(o.pod("db-1"))
    cnf.instance.heal(cnf.vnfcs()["db-1"]).completes()
    assert uid(lab.find(before)) != uid(before)
    node.revive()
    cnf.down()


def test_a_daemon_set_heals_beside_a_tainted_node_and_a_dead_one(lab, node):
    made = o.workload("DaemonSet", "agent", tolerations=PREFERS_SPARE["tolerations"])
    cnf = lab.cnf(made, **SHORT).up()
    stray = on(node, lab)
    [other] = cnf.vnfcs().keys() - {stray}
    node.taint("maintenance")
    cnf.instance.heal(cnf.vnfcs()[other]).completes()
    assert other not in cnf.vnfcs()
    cnf.assert_vnfcs_are_the_pods(2)
    node.kill()
    cnf.instance.heal(cnf.vnfcs()[stray]).completes()
    assert_stranded_and_logged(cnf, node, stray)
    node.revive()
    cnf.down()


def test_a_daemon_pod_that_only_a_dead_node_can_replace_fails_early(lab, node):
    made = o.workload("DaemonSet", "agent", **ANYWHERE)
    cnf = lab.cnf(made, failure_grace=1, **SHORT).up()
    lost = on(node, lab)
    node.kill()
    operation = cnf.instance.heal(cnf.vnfcs()[lost])
    detail = operation.fails()
    assert_says(detail, lost, "does not answer")
    assert "ready_timeout" not in detail
    node.revive()
    operation.retry().completes()
    cnf.down()


def test_a_terminate_waits_for_a_dead_node_and_names_it(lab, node):
    cnf = lab.cnf(o.deployment("web", **PREFERS_SPARE), delete_timeout=1).up()
    lost = on(node, lab)
    node.kill()
    operation = cnf.instance.terminate()
    assert_says(operation.fails(), lost, f"node {node.name} has not reported")
    node.revive()
    operation.retry().completes()
    cnf.assert_gone()
