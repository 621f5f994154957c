"""Terminate finishes and leaves nothing, where operators hold finalizers."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.api import unless_status
from tests import objects as o
from tests import shared
from tests.functional.lab import uid

pytestmark = pytest.mark.usefixtures("sandbox_only")
GROUP = "nested.cases.example.org"
LINK = o.custom(GROUP, "backhaul", kind="Link")
OPERATOR = o.deployment("link-operator")
HELD = {"finalizers": ["example.org/hold"]}
CHILDREN = {
    "Link": o.custom(GROUP, "child", kind="Link"),
    "Leg": o.custom(GROUP, "child", kind="Leg"),
    "ConfigMap": o.config_map("child"),
}


def slow(value):
    """The server takes five seconds to make and delete a CRD."""
    return pytest.param(value, marks=pytest.mark.slow)


@contextlib.contextmanager
def finalizing(lab, objs, may_let_go):
    """Play a controller that takes a while to drop each object's finalizer."""
    ended = threading.Event()

    def work():
        while not ended.wait(0.5):
            for obj in objs:
                found = lab.find(obj)
                if found and "deletionTimestamp" in found["metadata"] and may_let_go():
                    with unless_status(404):
                        lab.patch(obj, {"metadata": {"finalizers": None}})
                    break

    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        try:
            yield
        finally:
            ended.set()
            working.result()


def with_child(lab, child, delete_timeout):
    cnf = lab.cnf(*shared.case("operator-made-child"), delete_timeout=delete_timeout)
    cnf.up()
    parent = lab.patch(LINK, {"metadata": HELD})
    owner = {"apiVersion": LINK["apiVersion"], "kind": "Link", "name": "backhaul"}
    owned = HELD | {"ownerReferences": [owner | {"uid": uid(parent)}]}
    lab.create(child | {"metadata": child["metadata"] | owned})
    return cnf


@shared.needs_shared
@pytest.mark.parametrize("kind", ["Leg", slow("Link"), slow("ConfigMap")])
def test_an_operators_child_goes_before_the_operator(lab, kind):
    cnf = with_child(lab, CHILDREN[kind], delete_timeout=20)
    with finalizing(lab, [LINK, CHILDREN[kind]], lambda: lab.find(OPERATOR)):
        cnf.down()
    assert lab.find(CHILDREN[kind]) is None


@pytest.mark.slow
@shared.needs_shared
def test_a_retry_keeps_the_operator_for_a_child_whose_parent_is_gone(lab):
    child = CHILDREN["Leg"]
    cnf = with_child(lab, child, delete_timeout=3)
    with finalizing(lab, [LINK], lambda: True):
        operation = cnf.instance.terminate()
        assert "Leg" in operation.fails()
    with finalizing(lab, [child], lambda: lab.find(OPERATOR)):
        operation.retry().completes()
    cnf.assert_gone()


@pytest.mark.parametrize("with_operator", [False, True], ids=["alone", "beside-one"])
def test_a_finalizer_that_waits_for_the_packages_pods(lab, with_operator):
    lab.create_crd(o.crd(lab.group, "Subnet"))
    subnet = o.custom(lab.group, "n3", HELD, kind="Subnet")
    package, held = [subnet, o.deployment("upf")], []
    if with_operator:
        group = f"own.{lab.group}"
        held = [o.custom(group, "a", HELD)]
        package += [o.crd(group), OPERATOR, *held]
    cnf = lab.cnf(package, delete_timeout=15).up()
    with (
        finalizing(lab, [subnet], lambda: not lab.pods("upf")),
        finalizing(lab, held, lambda: lab.find(OPERATOR)),
    ):
        cnf.down()


def test_a_name_that_ends_in_a_space_is_deleted(lab):
    theirs = lab.create(o.obj(o.RBAC, "Role", "reader"))
    cnf = lab.cnf(o.obj(o.RBAC, "Role", "reader ")).up()
    cnf.instance.terminate().completes()
    assert lab.all("Role", o.RBAC) == [theirs]
