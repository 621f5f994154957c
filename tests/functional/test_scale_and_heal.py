"""Scale, and heal of VNFCs and of the whole VNF."""

import pytest

from sandbox.processes import wait_for
from sandbox.proxy import Fault
from tacker_k8s_driver.rules.ownership import LABEL
from tests import objects as o
from tests.functional.lab import assert_says, names, uid

pytestmark = pytest.mark.both_apis(slow="whole_heal_that_fails")
MAKERS = {
    "Deployment": o.deployment,
    "ReplicaSet": lambda name, **options: o.workload("ReplicaSet", name, **options),
    "StatefulSet": o.stateful_set,
}


def assert_at(cnf, level, pods):
    assert cnf.instance.scale_levels() == {"a": level}
    cnf.assert_vnfcs_are_the_pods(pods)
    assert len(cnf.lab.pods()) == pods


@pytest.mark.core
@pytest.mark.parametrize("kind", MAKERS)
def test_scale_out_and_in_by_several_steps(lab, kind):
    cnf = lab.cnf(MAKERS[kind]("a", replicas=5), vdus={"a": 2}).up()
    assert_at(cnf, 1, 2)
    first = cnf.vnfcs()
    cnf.instance.scale("OUT", "a", 2).completes()
    assert_at(cnf, 3, 4)
    assert first.items() < cnf.vnfcs().items()
    cnf.instance.scale("IN", "a", 3).completes()
    assert_at(cnf, 0, 1)
    cnf.down()


@pytest.mark.parametrize("kind", MAKERS)
def test_a_scale_out_under_a_quota_rolls_back_and_retries(lab, kind):
    quota = lab.set_quota(pods="2")
    cnf = lab.cnf(MAKERS[kind]("a"), vdus={"a": 1}, failure_grace=1).up()
    before = lab.contents()
    operation = cnf.instance.scale("OUT", "a", 3)
    assert_says(operation.fails(), f"{kind} {lab.namespace}/a", "exceeded quota")
    operation.rollback().expect("ROLLED_BACK")
    assert_at(cnf, 0, 1)
    assert [n for n in lab.contents() if "Pod/" not in n] == [
        n for n in before if "Pod/" not in n
    ]
    operation = cnf.instance.scale("OUT", "a", 3)
    operation.fails()
    lab.lift_quota(quota)
    # Any change ends the controller's backoff.
    lab.patch(cnf.defined[0], {"spec": {"minReadySeconds": 1}})
    operation.retry().completes()
    assert_at(cnf, 3, 4)
    cnf.down()


def test_an_aspect_with_no_workload_fails_and_rolls_back(lab):
    cnf = lab.cnf(o.deployment("other"), vdus={"a": 1}).up()
    operation = cnf.instance.scale("OUT", "a")
    assert "VDU a: the instance has no scalable workload named a" in operation.fails()
    operation.rollback().expect("ROLLED_BACK")
    cnf.down()


def test_a_workload_that_replaced_ours_is_neither_scaled_nor_healed(lab):
    cnf = lab.cnf(o.workload("StatefulSet", "a"), vdus={"a": 1}).up()
    lab.delete(cnf.defined[0])
    lab.until_gone(o.pod("a-0"))
    theirs = lab.create(o.workload("StatefulSet", "a"))
    pod = lab.until_there(o.pod("a-0"))
    for start in (
        lambda: cnf.instance.scale("OUT", "a"),
        lambda: cnf.instance.heal(*cnf.vnfcs().values()),
    ):
        operation = start()
        assert "is not this instance's" in operation.fails()
        operation.mark_failed()
    assert (lab.find(theirs)["spec"]["replicas"], uid(lab.find(pod))) == (1, uid(pod))


@pytest.mark.usefixtures("sandbox_only")
def test_a_scale_during_an_outage_leaves_an_operation_that_can_be_retried(lab):
    proxy = lab.proxy()
    cnf = lab.cnf(o.deployment("a"), vdus={"a": 1}, vim=proxy.vim).up()
    proxy.rule = lambda _: Fault.LOST_BEFORE
    operation = cnf.instance.scale("OUT", "a", 2, additionalParams={"ready_timeout": 4})
    assert "no answer from" in operation.fails()
    assert_at(cnf, 0, 1)
    proxy.lift()
    operation.retry().completes()
    assert_at(cnf, 2, 3)
    cnf.down()


@pytest.mark.core
def test_heal_replaces_the_chosen_pods_of_any_kind_with_no_vdu(lab):
    workloads = [make(kind.lower(), replicas=2) for kind, make in MAKERS.items()]
    cnf = lab.cnf(
        [*workloads, o.workload("DaemonSet", "daemonset"), o.pod("bare")]
    ).up()
    before, ids = {p["metadata"]["name"]: uid(p) for p in lab.pods()}, cnf.vnfcs()
    chosen = {name.partition("-")[0]: name for name in before}.values()
    assert len(chosen) == 5
    cnf.instance.heal(*(ids[name] for name in chosen)).completes()
    survivors = set(before.values()) & {uid(pod) for pod in lab.pods()}
    assert survivors == {before[name] for name in before if name not in chosen}
    if lab.lcm_api == "v1":  # v2 names a VNFC after its Pod
        assert set(cnf.vnfcs().values()) == set(ids.values())
    assert all(cnf.vnfcs()[name] == ids[name] for name in before if name not in chosen)
    cnf.assert_vnfcs_are_the_pods(len(before))
    cnf.assert_all_there()
    cnf.down()


def test_heal_of_pods_that_are_gone_already(lab):
    cnf = lab.cnf([o.deployment("a"), o.pod("bare")]).up()
    for pod in lab.pods():
        lab.delete(pod)
    cnf.instance.heal(*cnf.vnfcs().values()).completes()
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.down()


@pytest.mark.usefixtures("sandbox_only")
def test_heal_fails_if_the_replacement_does_and_ignores_other_sick_pods(lab):
    settings = lab.create(o.config_map("settings"))
    needy = o.deployment(
        "a", replicas=2, container={"envFrom": [{"configMapRef": {"name": "settings"}}]}
    )
    cnf = lab.cnf(needy, failure_grace=1).up()
    healed, other = lab.pods()
    sick = {"conditions": [{"type": "Ready", "status": "False"}]}
    lab.patch(other, {"status": sick}, "/status")
    lab.delete(settings)
    operation = cnf.instance.heal(cnf.vnfcs()[healed["metadata"]["name"]])
    assert 'configmap "settings" not found' in operation.fails()
    lab.create(o.config_map("settings"))
    operation.retry().completes()
    assert uid(lab.find(other)) == uid(other)
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.down(leaving=["ConfigMap/settings"])


def lasting_package(lab):
    database = o.stateful_set("db")
    if lab.cluster.minor >= 27:
        database["spec"]["persistentVolumeClaimRetentionPolicy"] = {
            "whenDeleted": "Delete"
        }
    kept = [o.crd(lab.group), o.custom(lab.group, "x"), o.claim("own"), o.job("seed")]
    return kept, [
        o.deployment("a"),
        database,
        o.config_map("lost"),
        o.secret("renewed"),
    ]


@pytest.mark.core
def test_a_whole_heal_keeps_scale_and_data_and_restores_the_rest(lab):
    kept, renewed = lasting_package(lab)
    cnf = lab.cnf(kept + renewed, vdus={"a": 1}).up()
    cnf.instance.scale("OUT", "a").completes()
    kept.append(o.claim("data-db-0"))
    before = [uid(lab.find(obj)) for obj in kept + renewed]
    old_pods = {uid(pod) for pod in lab.pods("a") + lab.pods("db")}
    lab.delete(o.config_map("lost"))
    cnf.instance.heal().completes()
    same = [
        uid(lab.find(obj)) == old
        for obj, old in zip(kept + renewed, before, strict=True)
    ]
    assert same == [True] * len(kept) + [False] * len(renewed)
    assert not old_pods & {uid(pod) for pod in lab.pods()}
    assert cnf.instance.scale_levels() == {"a": 1}
    assert lab.find(kept[-1])["metadata"]["labels"][LABEL] == cnf.id
    cnf.assert_vnfcs_are_the_pods(3)
    cnf.assert_all_there()
    cnf.down()


@pytest.mark.usefixtures("sandbox_only")
@pytest.mark.parametrize("failing", ["GET", "DELETE", "POST"])
def test_a_whole_heal_that_fails_is_retried_whole_at_the_same_scale(lab, failing):
    proxy = lab.proxy()
    cnf = lab.cnf(
        [o.deployment("a"), o.claim("own")], vdus={"a": 1}, vim=proxy.vim
    ).up()
    cnf.instance.scale("OUT", "a").completes()
    old_pods, claim = names(lab.pods()), uid(lab.find(o.claim("own")))
    proxy.rule = lambda r: Fault.TOKEN_EXPIRED if r.method == failing else None
    operation = cnf.instance.heal()
    operation.fails()
    operation.retry().fails()
    proxy.lift()
    operation.retry().completes()
    assert_at(cnf, 1, 2)
    assert not set(old_pods) & set(names(lab.pods()))
    assert uid(lab.find(o.claim("own"))) == claim
    cnf.down()


@pytest.mark.usefixtures("sandbox_only")
def test_a_pod_that_a_failed_whole_heal_orphaned_is_still_replaced(lab):
    proxy = lab.proxy()
    cnf = lab.cnf(o.stateful_set("db"), vim=proxy.vim).up()
    [old] = lab.pods()
    proxy.rule = lambda r: Fault.TOKEN_EXPIRED if r.path.endswith("/db-0") else None
    operation = cnf.instance.heal()
    operation.fails()
    proxy.lift()
    operation.retry().completes()
    assert (uid(lab.find(old)) != uid(old), len(cnf.rows())) == (True, 2)
    cnf.down()


@pytest.mark.usefixtures("sandbox_only")
def test_what_an_abandoned_whole_heal_kept_is_still_terminated(lab):
    proxy = lab.proxy()
    cnf = lab.cnf([o.stateful_set("db"), o.claim("own")], vim=proxy.vim).up()
    proxy.rule = lambda r: Fault.TOKEN_EXPIRED if r.method == "POST" else None
    operation = cnf.instance.heal()
    operation.fails()
    operation.mark_failed()
    wait_for(lambda: len(lab.contents()) == 2, "only the claims to be left")
    proxy.lift()
    cnf.down()


def test_an_unreadable_package_stops_a_whole_heal_only_with_no_record(lab):
    cnf = lab.cnf(o.deployment(lab.namespace)).up()
    files = lab.host.directory.glob("packages/*/Files/kubernetes/1.yaml")
    next(f for f in files if lab.namespace.encode() in f.read_bytes()).unlink()
    cnf.instance.heal().completes()
    lab.delete(*lab.records())
    before = lab.contents()
    operation = cnf.instance.heal()
    assert "no such file" in operation.fails()
    assert lab.contents() == before
    operation.mark_failed()
    cnf.down()
