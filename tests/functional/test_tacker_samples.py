"""The scenarios of Tacker's own v1 Kubernetes tests, over its sample packages."""

import pytest

from sandbox import provisioner
from tacker_k8s_driver.package.request import FILES
from tests import objects as o
from tests import shared
from tests.functional.lab import Cnf, defined_in, uid

pytestmark = [
    shared.needs_shared,
    pytest.mark.usefixtures("sandbox_only"),
    pytest.mark.slow,  # Tacker parses the ETSI type files again in each operation
]
ALONE = [
    *(
        "clusterrole_clusterrolebinding_SA",
        "config-map",
        "controller-revision",
        "daemon-set",
    ),
    *(
        "deployment",
        "horizontal-pod-autoscaler",
        "job",
        "limit-range",
        "namespace",
        "pod",
    ),
    *("pod-template", "resource-quota", "role_rolebinding_SA", "subject-access-review"),
    *("token-review", "replicaset_service_secret"),
]
TOGETHER = [
    "multiple_yaml_priority-class multiple_yaml_lease multiple_yaml_network-policy",
    "local-subject-access-review "
    "self-subject-access-review_and_self-subject-rule-review",
    "storage-class persistent-volume-0 persistent-volume-1 statefulset "
    "storage-class_pv_pvc",
]
_onboarded = {}


def sample(lab, package, listed, flavour="simple", namespace=None, **params):
    if (lab.host, package) not in _onboarded:
        _onboarded[lab.host, package] = lab.onboard(shared.tacker_sample(package))
    files = [f"Files/kubernetes/{name}.yaml" for name in listed.split()]
    defined = defined_in(
        *(shared.SHARED / "corpus/tacker" / package / f for f in files)
    )
    params |= {FILES: files, "namespace": namespace, "flavour": flavour}
    return Cnf(lab, _onboarded[lab.host, package], defined, **params)


def pods_in(lab, namespace="default"):
    return {
        pod["metadata"]["name"]: uid(pod)
        for pod in lab.api.list("v1", "Pod", namespace)
    }


def down(cnf):
    cnf.down()
    assert (
        pods_in(cnf.lab),
        cnf.lab.api.list("v1", "PersistentVolumeClaim", "default"),
    ) == ({}, [])


@pytest.mark.parametrize("listed", ALONE + TOGETHER)
def test_instantiate_and_terminate(lab, listed):
    cnf = sample(lab, "test_cnf", listed).up()
    assert cnf.instance.show()["instantiationState"] == "INSTANTIATED"
    if cnf.defined:
        cnf.assert_all_there()
    down(cnf)


def test_a_binding_of_a_pod_that_waits_for_one(lab):
    waiting = lab.api.create(o.pod("curry-endpoint-test001", schedulerName="nobody"))
    cnf = sample(lab, "test_cnf", "bindings").up()
    assert lab.api.find(waiting)["spec"]["nodeName"] == "k8-worker2"
    lab.api.delete(waiting, gracePeriodSeconds=0)
    down(cnf)


def test_rollback_of_a_set_whose_claims_cannot_bind(lab):
    cnf = sample(lab, "test_cnf", "statefulset_fail", failure_grace=1)
    cnf.assert_fails_and_rolls_back("www-vdu2-fail-0", "curry-sc-local-fail")
    assert lab.api.list("v1", "PersistentVolumeClaim", "default") == []


def test_an_external_artifact(lab):
    data = (
        shared.SHARED
        / "corpus/tacker/test_cnf_ext_artifact/Files/kubernetes/storage-class-url.yaml"
    ).read_bytes()
    url = lab.serve(lambda _: data) + "/storage-class-url.yaml"
    package = shared.with_artifacts(
        shared.tacker_sample("test_cnf_ext_artifact"), {url: data}
    )
    cnf = Cnf(lab, lab.onboard(package), defined_in(data), **{FILES: [url]}).up()
    cnf.assert_all_there()
    cnf.down()


@pytest.mark.parametrize(
    ("listed", "requested", "lands_in"),
    [
        (
            "deployment_has_namespace namespace01",
            "multi-namespace01",
            "multi-namespace01",
        ),
        ("deployment_has_namespace namespace02", None, "multi-namespace02"),
        ("deployment_no_namespace", None, "default"),
    ],
)
def test_namespaces(lab, listed, requested, lands_in):
    cnf = sample(lab, "test_cnf_multi_ns", listed, namespace=requested)
    cnf.defined[0] = o.within(lands_in, cnf.defined[0])
    cnf.up().assert_all_there()
    assert cnf.instance.show()["metadata"]["namespace"] == lands_in
    aspect = f"{cnf.defined[0]['metadata']['name']}_aspect"
    cnf.instance.scale("OUT", aspect).completes()
    cnf.instance.heal(*cnf.vnfcs().values()).completes()
    assert (set(cnf.vnfcs()), len(cnf.vnfcs())) == (set(pods_in(lab, lands_in)), 2)
    down(cnf)


def scale_out_and_in(cnf, steps, pods_after):
    cnf.instance.scale("OUT", "vdu1_aspect", steps).completes()
    assert (cnf.instance.scale_levels()["vdu1_aspect"], len(cnf.vnfcs())) == (
        steps,
        pods_after,
    )
    assert set(cnf.vnfcs()) <= set(pods_in(cnf.lab))
    cnf.instance.scale("IN", "vdu1_aspect", steps).completes()
    assert (cnf.instance.scale_levels()["vdu1_aspect"], len(cnf.vnfcs())) == (0, 1)


@pytest.mark.parametrize(
    ("listed", "flavour", "steps", "pods"),
    [
        ("statefulset_scale", "simple", 1, 2),
        ("replicaset_scale", "simple", 1, 2),
        ("deployment_scale", "scalingsteps", 2, 5),
    ],
)
def test_scale(lab, listed, flavour, steps, pods):
    cnf = sample(lab, "test_cnf_scale", listed, flavour).up()
    scale_out_and_in(cnf, steps, pods)
    down(cnf)


def test_rollback_of_a_scale_out_that_runs_out_of_volumes(lab):
    lab.delete(provisioner.STORAGE_CLASS)  # the package brings two volumes
    lab.callback(lab.create, provisioner.STORAGE_CLASS)
    cnf = sample(lab, "test_cnf_scale", "statefulset_scale", failure_grace=3).up()
    operation = cnf.instance.scale("OUT", "vdu1_aspect", 2)
    assert "PersistentVolumeClaim www-vdu1-scale-2" in operation.fails()
    operation.rollback().expect("ROLLED_BACK")
    assert (cnf.instance.scale_levels(), list(pods_in(lab))) == (
        {"vdu1_aspect": 0},
        ["vdu1-scale-0"],
    )
    down(cnf)


def test_an_instantiation_level_sets_the_replicas(lab):
    cnf = sample(lab, "test_cnf_scale", "deployment_scale", "scalingsteps")
    cnf.request["instantiationLevelId"] = "instantiation_level_2"
    cnf.up()
    assert (cnf.instance.scale_levels(), len(pods_in(lab))) == ({"vdu1_aspect": 2}, 5)
    down(cnf)


def test_two_instances_with_their_own_vdu_mappings(lab):
    cnfs = []
    for name in ("vdumap1", "vdumap2"):
        mapping = {"VDU1": {"name": name, "kind": "Deployment"}}
        cnfs.append(
            sample(
                lab, "test_cnf", f"deployment_{name}", "vdumap", vdu_mapping=mapping
            ).up()
        )
    for cnf, other in (cnfs, reversed(cnfs)):
        scale_out_and_in(cnf, 1, 2)
        cnf.instance.heal(*cnf.vnfcs().values()).completes()
        cnf.instance.heal().completes()
        assert set(pods_in(lab)) == {*cnf.vnfcs(), *other.vnfcs()}
    cnfs[0].down()
    down(cnfs[1])


def test_heal_of_a_bare_pod_and_one_replica(lab):
    cnf = sample(
        lab, "test_cnf_heal", "deployment_heal_complex pod_heal", "complex"
    ).up()
    cnf.instance.scale("OUT", "vdu1_aspect").completes()
    before, ids = pods_in(lab), cnf.vnfcs()
    [bare] = (obj["metadata"]["name"] for obj in cnf.defined if obj["kind"] == "Pod")
    healed, spared = (name for name in before if name != bare)
    cnf.instance.heal(ids[bare], ids[healed]).completes()
    after = pods_in(lab)
    [replacement] = after.keys() - before.keys()
    assert cnf.vnfcs() == {
        bare: ids[bare],
        replacement: ids[healed],
        spared: ids[spared],
    }
    assert (after[bare] != before[bare], after[spared]) == (True, before[spared])
    down(cnf)


def test_a_scale_keeps_to_the_vdus_bounds(lab):
    cnf = sample(lab, "test_cnf_heal", "deployment_heal_simple").up()
    cnf.instance.scale("OUT", "vdu1_aspect").completes()
    operation = cnf.instance.scale("IN", "vdu1_aspect")
    assert "1 replicas are outside its vdu_profile (2 to 3)" in operation.fails()
    operation.mark_failed()
    assert len(pods_in(lab)) == 2
    down(cnf)


def test_a_whole_heal_gives_new_pods_and_new_vnfcs(lab):
    cnf = sample(lab, "test_cnf_heal", "deployment_heal_simple").up()
    cnf.instance.scale("OUT", "vdu1_aspect").completes()
    before = cnf.vnfcs()
    cnf.instance.heal().completes()
    after = cnf.vnfcs()
    assert len(after) == len(before) == 2
    assert not {*before, *before.values()} & {*after, *after.values()}
    assert set(after) == set(pods_in(lab))
    down(cnf)
