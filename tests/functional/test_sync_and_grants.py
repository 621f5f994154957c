"""A Tacker that asks an NFVO for grants, and synchronizes every second."""

import json
import uuid

import pytest

from sandbox.processes import wait_for
from sandbox.proxy import Fault
from tests import objects as o
from tests.functional.lab import Lab, names, serving, uid

pytestmark = pytest.mark.usefixtures("sandbox_only")
# Tacker's first round comes a minute after it starts.
FIRST_ROUND = 120


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    asked = []

    def grant(handler):
        # Tacker encodes the request twice.
        asked.append(request := json.loads(json.loads(handler.body)))
        handler.status = 201
        kept = {key: request[key] for key in ("vnfInstanceId", "vnfLcmOpOccId")}
        for key in ("addResources", "removeResources", "updateResources"):
            kept[key] = [
                {"resourceDefinitionId": r["id"]} for r in request.get(key, [])
            ]
        return json.dumps({"id": str(uuid.uuid4()), **kept}).encode()

    with serving(grant) as nfvo:
        options = {
            "DEFAULT": {"db_synchronization_interval": 1},
            "connect_grant": {"base_url": nfvo},
        }
        with running_tacker(
            cluster, options=options, driver_options={"sync_timeout": 3}
        ) as running:
            running.grants = asked
            yield running


def test_every_operation_works_with_a_grant(lab):
    cnf = lab.cnf(o.deployment("a"), vdus={"a": 1}).up()
    cnf.instance.scale("OUT", "a", 2).completes()
    pods = names(lab.pods())
    cnf.instance.scale("IN", "a").completes()
    cnf.instance.heal(next(iter(cnf.vnfcs().values()))).completes()
    cnf.instance.heal().completes()
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.down()
    asked = [
        request for request in lab.host.grants if request["vnfInstanceId"] == cnf.id
    ]
    assert [r["operation"] for r in asked] == [
        "INSTANTIATE",
        "SCALE",
        "SCALE",
        "HEAL",
        "HEAL",
        "TERMINATE",
    ]
    assert [(r["type"], r["vduId"]) for r in asked[1]["addResources"]] == [
        ("COMPUTE", "a")
    ] * 2
    [removed] = asked[2]["removeResources"]
    assert removed["resource"]["resourceId"] in pods


def until_synchronized(cnf, count):
    def agree():
        pods = names(cnf.lab.pods())
        return len(pods) == count and sorted(cnf.vnfcs()) == pods

    wait_for(agree, "the VNFCs to be the Pods", FIRST_ROUND, interval=0.5)


def test_an_autoscaler_and_an_eviction_are_followed(lab):
    cnf = lab.cnf(o.deployment("a"), vdus={"a": 1}).up()
    [(pod, vnfc_id)] = cnf.vnfcs().items()
    lab.delete(o.pod(pod))
    until_synchronized(cnf, 1)
    assert list(cnf.vnfcs().values()) == [vnfc_id]
    for replicas in (4, 2):
        lab.patch(cnf.defined[0], {"spec": {"replicas": replicas}})
        until_synchronized(cnf, replicas)
        assert cnf.instance.scale_levels() == {"a": replicas - 1}
    cnf.instance.scale("OUT", "a").completes()
    cnf.assert_vnfcs_are_the_pods(3)
    cnf.down()


def test_a_lost_bare_pod_keeps_a_vnfc_to_heal(lab):
    cnf = lab.cnf(o.pod("bare")).up()
    vnfc_id = cnf.vnfcs()["bare"]
    lab.delete(o.pod("bare"))
    wait_for(
        lambda: cnf.vnfcs() == {"POD_NOT_FOUND": vnfc_id}, "a round", FIRST_ROUND, 0.5
    )
    cnf.instance.heal(vnfc_id).completes()
    assert cnf.vnfcs() == {"bare": vnfc_id}
    cnf.down()


def test_a_round_that_an_operation_overtakes_writes_nothing(lab):
    proxy = lab.proxy()
    cnf = lab.cnf(o.deployment("a"), vdus={"a": 1}, vim=proxy.vim).up()
    scaled = []

    def scale_before_the_round_hears_back():
        scaled.append(cnf.instance.scale("OUT", "a", 3).wait().state)
        # No later round may put right what this one would spoil.
        proxy.rule = lambda _: Fault.TOKEN_EXPIRED

    def overtake(request):
        if request.path.endswith("/deployments"):
            proxy.lift()
            lab.patch(cnf.defined[0], {"spec": {"replicas": 2}})
            return scale_before_the_round_hears_back
        return None

    proxy.rule = overtake
    wait_for(lambda: scaled, "a round", FIRST_ROUND)
    wait_for(lambda: f"{cnf.id}] Not synchronized" in lab.host.log(), "the next round")
    assert (scaled, cnf.instance.scale_levels()) == (["COMPLETED"], {"a": 3})
    cnf.assert_vnfcs_are_the_pods(4)
    proxy.lift()
    cnf.down()


def test_a_failed_operation_is_left_for_its_retry(cluster, lab):
    lab.set_quota(pods="2")
    failed = lab.cnf(o.deployment("a"), vdus={"a": 1}, failure_grace=1).up()
    operation = failed.instance.scale("OUT", "a", 3)
    operation.fails()
    witness = Lab(cluster, lab.host).cnf(o.deployment("a")).up()
    for _ in range(2):
        witness.lab.delete(witness.lab.pods()[0])
        until_synchronized(witness, 1)
    assert (failed.instance.scale_levels(), len(failed.vnfcs())) == ({"a": 0}, 1)
    operation.rollback().expect("ROLLED_BACK")
    failed.down()
    witness.down()


def test_a_silent_cluster_is_waited_for_once(cluster, lab):
    proxy, other = lab.proxy(), Lab(cluster, lab.host)
    silent = [other.cnf(o.deployment(name), vim=proxy.vim).up() for name in "abc"]
    healthy = lab.cnf(o.deployment("a")).up()
    proxy.rule = lambda _: Fault.NEVER_ANSWERED
    for _ in range(3):
        old = uid(lab.pods()[0])
        lab.delete(lab.pods()[0])
        until_synchronized(healthy, 1)
        assert uid(lab.pods()[0]) != old
    assert (
        sum(lab.host.log().count(f"{cnf.id}] Not synchronized") for cnf in silent) == 1
    )
    healthy.down()


@pytest.mark.slow
def test_a_timeout_of_zero_turns_it_off(cluster, running_tacker):
    options = {"DEFAULT": {"db_synchronization_interval": 1, "debug": True}}
    with (
        running_tacker(
            cluster, options=options, driver_options={"sync_timeout": 0}
        ) as host,
        Lab(cluster, host) as lab,
    ):
        proxy = lab.proxy()
        cnf = lab.cnf(o.deployment("a"), vim=proxy.vim).up()
        proxy.requests.clear()
        enough = host.log().count("Ended _sync_db") + 2
        wait_for(
            lambda: host.log().count("Ended _sync_db") >= enough, "rounds", FIRST_ROUND
        )
        assert (proxy.requests, f"{cnf.id}] Not" in host.log()) == ([], False)
        cnf.down()
