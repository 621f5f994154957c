"""Nobody else's object is changed or deleted."""

import threading

import pytest

from sandbox.processes import wait_for
from tacker_k8s_driver.rules.ownership import LABEL
from tests import objects as o
from tests.functional.lab import names, uid


@pytest.mark.core
@pytest.mark.both_apis
def test_a_taken_name_fails_and_its_object_is_untouched(lab):
    theirs = lab.create(o.config_map("plmn", owner="someone"))
    cnf = lab.cnf([o.config_map("ours"), o.config_map("plmn")])
    cnf.assert_refused(
        "1.yaml:2 ConfigMap", "plmn: already exists and is not this instance's"
    )
    assert lab.find(theirs) == theirs


@pytest.mark.core
def test_an_object_that_replaced_ours_stays(lab):
    cnf = lab.cnf([o.config_map("a"), o.deployment("b")]).up()
    for obj in cnf.defined:
        lab.delete(obj)
    wait_for(lambda: not lab.pods(), "the old Pod to go")
    theirs = [lab.create(obj) for obj in (o.config_map("a"), o.deployment("b"))]
    wait_for(lab.pods, "their Pod")
    cnf.down(leaving=lab.contents())
    assert [uid(obj) for obj in cnf.stored()] == [uid(obj) for obj in theirs]


def test_ours_is_known_by_its_uid_or_by_its_label(lab):
    cnf = lab.cnf([o.config_map("stripped"), o.config_map("restored")]).up()
    stripped = o.within(lab.namespace, o.config_map("stripped", new="data"))
    # As Tacker's container-update management driver replaces it.
    assert (
        "labels"
        not in lab.api.call("PUT", lab.api.path_of(stripped), stripped)["metadata"]
    )
    lab.delete(o.config_map("restored"))
    lab.create(o.config_map("restored", {"labels": {LABEL: cnf.id}}))
    cnf.down()


def test_pods_with_like_names_and_labels_are_not_ours(lab):
    theirs = lab.create(o.pod("a-5d8f9c-x2k", metadata={"labels": {"app": "a"}}))
    cnf = lab.cnf(o.deployment("a")).up()
    assert len(cnf.vnfcs()) == 1
    assert "a-5d8f9c-x2k" not in cnf.vnfcs()
    cnf.down(leaving=["Pod/a-5d8f9c-x2k"])
    assert uid(lab.find(theirs)) == uid(theirs)


@pytest.mark.core
def test_a_claim_that_a_stateful_set_adopted_stays(lab):
    # Restored from a backup, it has the labels that the set's own claims get.
    restored = lab.create(o.claim("data-db-0", {"labels": {"app": "db"}}))
    cnf = lab.cnf(o.stateful_set("db", replicas=2)).up()
    lab.create(o.claim("data-db-7"))
    assert names(lab.all("PersistentVolumeClaim")) == [
        "data-db-0",
        "data-db-1",
        "data-db-7",
    ]
    cnf.instance.heal().completes()
    cnf.down(
        leaving=["PersistentVolumeClaim/data-db-0", "PersistentVolumeClaim/data-db-7"]
    )
    assert (uid(lab.find(restored)), lab.find(restored)["metadata"]["labels"]) == (
        uid(restored),
        {"app": "db"},
    )


@pytest.mark.core
def test_shared_objects_that_were_there_first_are_used_and_kept(lab):
    lab.create_crd(o.crd(lab.group))
    first = [o.namespace(lab.namespace), o.account("default"), o.crd(lab.group)]
    cnf = lab.cnf([*first, o.custom(lab.group, "a")])
    before = [lab.find(obj)["metadata"].get("labels") for obj in first]
    cnf.up()
    assert [row["resource_name"] for row in cnf.rows()] == ["a"]
    cnf.instance.terminate().completes()
    assert [lab.find(obj)["metadata"].get("labels") for obj in first] == before
    assert cnf.stored()[-1] is None


@pytest.mark.both_apis(slow=True)
def test_the_last_instance_deletes_what_they_shared(lab):
    space = f"{lab.namespace}-shared"
    common = [o.namespace(space), o.crd(lab.group)]
    first = lab.cnf([*common, o.custom(lab.group, "one")], namespace=space).up()
    second = lab.cnf([*common, o.config_map("two")], namespace=space).up()
    first.instance.terminate().completes()
    assert all(second.stored())
    assert first.id not in str([obj["metadata"]["labels"] for obj in second.stored()])
    second.down()


@pytest.mark.parametrize("occupant", ["Pod", "claim", "instance"])
def test_our_namespace_stays_while_it_is_in_use(lab, occupant):
    space = o.namespace(name := f"{lab.namespace}-ours")
    cnf = lab.cnf(space, o.config_map("a"), namespace=name).up()
    wait_for(lambda: lab.api.find(o.account("default"), name), "the default account")
    if occupant == "instance":
        lab.cnf(o.secret("b"), namespace=name).up()
    else:
        lab.api.create(o.pod("b") if occupant == "Pod" else o.claim("b"), name)
    cnf.down(leaving=[f"Namespace/{name}"])
    assert lab.find(space)["status"]["phase"] == "Active"
    assert f"Namespace {name} stays, because it holds" in lab.host.log()
    lab.api.delete(space)


def test_a_namespace_that_is_still_terminating_is_waited_for(lab):
    space = o.namespace(name := f"{lab.namespace}-again")
    old = lab.create(space)
    cnf = lab.cnf(space, o.config_map("a"), namespace=name)
    lab.api.delete(space)
    cnf.up().assert_all_there()
    assert uid(lab.find(space)) != uid(old)
    cnf.down()


def test_our_crd_stays_while_it_has_resources(lab):
    crd = o.crd(lab.group)
    cnf = lab.cnf([crd, o.custom(lab.group, "ours")]).up()
    theirs = lab.create(o.custom(lab.group, "theirs"))
    cnf.down(leaving=[f"CustomResourceDefinition/{crd['metadata']['name']}"])
    assert lab.find(theirs) == theirs
    lab.delete(crd)


@pytest.mark.usefixtures("sandbox_only")
def test_of_two_that_race_for_a_name_one_wins(lab):
    proxy, both_past_preflight = lab.proxy(), threading.Barrier(2)

    def hold_the_creates(request):
        if request.is_write and request.path.endswith("/configmaps"):
            both_past_preflight.wait(60)

    proxy.rule = hold_the_creates
    unnamed = o.secret(None) | {"metadata": {"generateName": "own-"}}
    first = lab.cnf(unnamed, o.config_map("prize"), vim=proxy.vim)
    racers = {cnf: cnf.instantiate() for cnf in (first, first.twin())}
    winner, loser = sorted(racers, key=lambda cnf: racers[cnf].wait().state)
    assert racers[winner].state == "COMPLETED"
    assert f"belongs to VNF instance {winner.id}" in racers[loser].fails()
    assert "prize" not in [row["resource_name"] for row in loser.rows()]
    racers[loser].rollback().expect("ROLLED_BACK")
    winner.assert_all_there()
    winner.down()
