"""Tacker's v2 forms, as plain data."""

import pytest

from tacker_k8s_driver.host.v2 import info, properties
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import v2, v2_updates
from tacker_k8s_driver.package.request import FILES, RELEASES, Request
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.package.vnfd import Flavour, Vdu
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.vnfcs import POD_NOT_FOUND, PodSnapshot, Vnfc

HELM = {"helm_chart_path": "a.tgz", "helm_parameters": {"a.b": 1, "on": True}}
WEB = kinds.DEPLOYMENT.within("core", "web")


def test_tackers_helm_keys_become_a_release():
    names = {"helm_value_names": {"VDU1": {"replica": "count"}, "VDU2": {}}}
    request = Request.parse(v2.own_form(HELM | names | {"namespace": "core"}, "1-2"))
    [release] = request.releases
    assert (release.name, release.chart_file) == ("vnf12", "a.tgz")
    assert release.values == ("a.b=1", "on=True")
    assert (request.creates_namespace, request.vdu_replica_values) == (
        True,
        {"VDU1": "count"},
    )


def test_all_bad_helm_keys_are_named_and_no_value_is():
    with pytest.raises(DriverError) as raised:
        v2.own_form({"helm_chart_path": 1, "helm_parameters": {"a": ["hush"]}}, "1")
    assert [problem.subject for problem in raised.value.problems] == [
        "additionalParams.helm_parameters.a",
        "additionalParams.helm_chart_path",
    ]
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        (
            {"namespace": "a", FILES: ["x"], "tenant": "a"},
            {"namespace": "a", FILES: ["x"]},
        ),
        # A management script has named another file.
        ({v2.PARAMS: {FILES: ["x"]}, FILES: ["y"]}, {FILES: ["y"]}),
        # The package's defaults name them.
        ({v2.PARAMS: {}, FILES: ["y"]}, {}),
    ],
)
def test_stored_parameters(metadata, expected):
    assert v2.stored_params(metadata, {"customize": "ignored then"}, "1") == expected


def test_a_change_keeps_tackers_keys_out_of_the_parameters():
    given = HELM | {"upgrade_type": "RollingUpdate", "vdu_params": [], "replace": True}
    update = v2_updates.of_change("new", given | {FILES: ["auto"], "own": 1}, "web")
    assert (update.vnfd_id, update.replaces, update.problems) == ("new", True, [])
    assert update.params == {"own": 1, "use_helm": True}
    [release] = update.edits.request[RELEASES]
    assert (release["helmreleasename"], release["helmchartfile_path"]) == (
        "web",
        "a.tgz",
    )


def test_only_properties_that_change_a_variable_count():
    site = {"variables": {"SAME": 1, "OTHER": 1, "GONE": 1, "OWN": 1}}
    request = Request.parse({FILES: ["a"], "customize": site})
    given = {"SAME": 1, "OTHER": 2, "GONE": None, "OWN": 2, "stranger": 2}
    asked = Update(params={"customize": {"variables": {"OWN": 3}}})
    edits = properties.added_to(asked, given, lambda _: request).edits
    assert (edits.variables, edits.unset) == ({"OTHER": 2}, ("GONE",))


def test_steps_start_from_the_count_of_the_instantiation_level():
    vdu = Vdu("a", "a", initial=2, steps={"x": 1}, counts={"small": 2})
    flavour = Flavour({"a": vdu}, {"x": 2}, {"small": {"x": 1}}, "small")
    moved = flavour.counted_from(None).vdus["a"]
    assert [moved.replicas({"x": level}) for level in range(3)] == [1, 2, 3]


def test_a_suffix_finds_a_vdu_unless_another_has_the_whole_name():
    flavour = Flavour({name: Vdu(name, name) for name in ("web", "web-db")})
    policy = ReplicaPolicy(flavour, allows_suffix=True)
    found = [policy.vdu_id(WEB.within("", n)) for n in ("web-x", "web-db", "web-x-y")]
    assert found == ["web", "web-db", "web-x-y"]


def seen(before, *members):
    snapshot = PodSnapshot({vnfc.workload.key for vnfc in members} | {WEB.key}, members)
    return info.with_vnfcs(before, info.vnfcs_of(before), snapshot, ReplicaPolicy())


def test_vnfcs_are_named_after_pods_and_the_newest_come_first():
    elsewhere = Vnfc(WEB.within("edge", "web"), "p")
    first = seen({"metadata": {"namespace": "core"}}, Vnfc(WEB, "p"), elsewhere)
    first["vnfcInfo"][0]["vnfcConfigurableProperties"] = {"a": 1}
    second = seen(first, Vnfc(WEB, "q"), elsewhere)
    assert [one["id"] for one in second["vnfcInfo"]] == ["web-q", "web-p.edge"]
    assert second["vnfcInfo"][1]["vnfcConfigurableProperties"] == {"a": 1}
    assert [v.workload for v in info.vnfcs_of(second)] == [elsewhere.workload, WEB]
    assert info.resource_ids(second, ["web-q"]) == {"q"}


def test_a_bare_pod_that_is_gone_can_still_be_named_by_a_heal():
    pod = kinds.POD.within("default", "bare")
    before = seen({}, Vnfc(pod, "bare"))
    gone = PodSnapshot({pod.key}, [])
    after = info.with_vnfcs(before, info.vnfcs_of(before), gone, ReplicaPolicy())
    assert [(v.id, v.pod) for v in info.vnfcs_of(after)] == [("bare", POD_NOT_FOUND)]
