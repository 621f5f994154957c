"""Instantiate and terminate, as the specification describes them."""

import pytest

from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.rules.ownership import LABEL
from tests import objects as o
from tests.functional import scenarios
from tests.functional.lab import assert_says, sql

pytestmark = [pytest.mark.core, pytest.mark.both_apis]
AUTHORIZATION = "authorization.k8s.io/v1"


def test_example_on_the_default_vim(lab):
    scenarios.run_example(lab)


def test_vim_with_no_ca_works_and_is_warned_of(lab):
    vim = lab.vim(bearer_token=lab.cluster.token, ssl_ca_cert="None")
    cnf = lab.cnf(o.config_map("a"), vim=vim).up()
    cnf.assert_all_there()
    assert f"[VNF instance {cnf.id}] The VIM has no ssl_ca_cert" in lab.host.log()
    cnf.down()


def test_pods_show_under_their_vdu_or_their_workload(lab):
    workloads = [o.deployment("amf", replicas=2), o.deployment("smf"), o.pod("upf")]
    mapping = {"first": {"kind": "Deployment", "name": "amf"}}
    cnf = lab.cnf(
        [*workloads, o.job("seed")], vdus={"first": 2}, vdu_mapping=mapping
    ).up()
    shown = [
        (v["vduId"], v["computeResource"]["vimLevelResourceType"])
        for v in cnf.instance.vnfcs()
    ]
    assert sorted(shown) == [
        *[("first", "Deployment")] * 2,
        ("smf", "Deployment"),
        ("upf", "Pod"),
    ]
    cnf.assert_vnfcs_are_the_pods(4)
    assert all(LABEL not in pod["metadata"]["labels"] for pod in lab.pods("amf"))
    cnf.down()


def test_rows_names_and_metadata_are_stored(lab):
    cnf = lab.cnf([o.config_map("a"), o.deployment("b")])
    cnf.instance = lab.vnfm.create_instance(cnf.vnfd_id, metadata={"site": "north"})
    cnf.id = cnf.instance.id
    cnf.up()
    rows = {(row["resource_type"], row["resource_name"]) for row in cnf.rows()}
    assert rows == {("v1,ConfigMap", "a"), ("apps/v1,Deployment", "b")}
    shown = cnf.instance.show()
    metadata = shown["metadata"] | shown["instantiatedVnfInfo"].get("metadata", {})
    assert (metadata["site"], metadata["namespace"]) == ("north", lab.namespace)
    if lab.lcm_api == "v1":
        query = "SELECT instance_id FROM vnf WHERE id = :id"
        [stored] = sql(lab.host, query, id=cnf.id)
        names = f"ConfigMap {lab.namespace}/a;Deployment {lab.namespace}/b"
        assert stored["instance_id"] == names
    cnf.down()


def test_an_instance_can_be_instantiated_again(lab):
    cnf = lab.cnf(o.deployment("a")).up()
    cnf.down()
    cnf.up().assert_vnfcs_are_the_pods(1)
    cnf.down()


def every_stored_kind(name):
    rule = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    subjects = [{"kind": "User", "name": "nobody"}]
    volume = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Mi"},
        "hostPath": {"path": "/nowhere"},
    }
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "deployment"}
    attachment = {
        "attacher": "nobody.example.org",
        "nodeName": name,
        "source": {"persistentVolumeName": name},
    }
    group = {
        "group": f"{name}.example.org",
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
    }
    return [
        *(
            o.workload(k, k.lower())
            for k in ("Deployment", "DaemonSet", "ReplicaSet", "StatefulSet")
        ),
        *(o.pod("a"), o.job("a"), o.service("a"), o.config_map("a"), o.secret("a")),
        *(o.account("a"), o.quota(services="9"), o.namespace(f"{name}-other")),
        o.claim("a", storageClassName=name),
        o.obj("v1", "PersistentVolume", name, spec=volume | {"storageClassName": name}),
        o.obj(
            "v1",
            "LimitRange",
            "a",
            spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "1m"}}]},
        ),
        o.obj("v1", "PodTemplate", "a", template={"spec": o.pod_spec()}),
        o.obj(
            "v1",
            "Node",
            name,
            spec={"taints": [{"key": "unused", "effect": "NoSchedule"}]},
        ),
        o.obj("apps/v1", "ControllerRevision", "a", revision=1, data={"any": "thing"}),
        o.obj(
            "apiregistration.k8s.io/v1",
            "APIService",
            f"v1.{name}.example.org",
            spec=group,
        ),
        o.obj(
            "autoscaling/v1",
            "HorizontalPodAutoscaler",
            "a",
            spec={"maxReplicas": 2, "scaleTargetRef": target},
        ),
        o.obj("coordination.k8s.io/v1", "Lease", "a", spec={"holderIdentity": "a"}),
        o.obj("networking.k8s.io/v1", "NetworkPolicy", "a", spec={"podSelector": {}}),
        *(o.obj(o.RBAC, f"{scope}Role", name, rules=rule) for scope in ("", "Cluster")),
        *(
            o.obj(
                o.RBAC,
                f"{kind}Binding",
                name,
                roleRef={"kind": kind, "name": name},
                subjects=subjects,
            )
            for kind in ("Role", "ClusterRole")
        ),
        o.obj("scheduling.k8s.io/v1", "PriorityClass", name, value=1),
        o.obj(
            "storage.k8s.io/v1",
            "StorageClass",
            name,
            provisioner="kubernetes.io/no-provisioner",
        ),
        o.obj("storage.k8s.io/v1", "VolumeAttachment", name, spec=attachment),
    ]


@pytest.mark.usefixtures("sandbox_only")
def test_every_stored_kind_of_the_specification(lab):
    cnf = lab.cnf(every_stored_kind(lab.namespace)).up()
    assert len({obj["kind"] for obj in cnf.defined}) == 29
    # The controller manager removes an attachment that no Pod needs.
    cnf.defined = [obj for obj in cnf.defined if obj["kind"] != "VolumeAttachment"]
    cnf.assert_all_there()
    [attachment] = (
        r for r in cnf.rows() if r["resource_type"].endswith(",VolumeAttachment")
    )
    assert attachment["resource_identifier"]
    cnf.down()
    assert lab.api.list("storage.k8s.io/v1", "VolumeAttachment") == []


@pytest.mark.usefixtures("sandbox_only")
def test_reviews_and_bindings_are_sent_and_never_stored(lab):
    question = {"resourceAttributes": {"namespace": lab.namespace, "verb": "get"}}
    unstored = [
        o.obj("v1", "Binding", "placed", target={"kind": "Node", "name": "simulated"}),
        o.obj("authentication.k8s.io/v1", "TokenReview", spec={"token": "some-token"}),
        o.obj(AUTHORIZATION, "LocalSubjectAccessReview", spec=question | {"user": "a"}),
        o.obj(AUTHORIZATION, "SubjectAccessReview", spec=question | {"user": "a"}),
        o.obj(AUTHORIZATION, "SelfSubjectAccessReview", spec=question),
        o.obj(
            AUTHORIZATION, "SelfSubjectRulesReview", spec={"namespace": lab.namespace}
        ),
    ]
    before = len(lab.cluster.audit_log())
    cnf = lab.cnf([*unstored, o.pod("placed", schedulerName="nobody")]).up()
    assert [row["resource_name"] for row in cnf.rows()] == ["placed"]
    cnf.down()
    seen = [e for e in lab.cluster.audit_log()[before:] if "objectRef" in e]
    for kind in (obj["kind"] for obj in unstored):
        calls = [e for e in seen if e["objectRef"]["resource"] == f"{kind.lower()}s"]
        assert [(e["verb"], e["responseStatus"]["code"]) for e in calls] == [
            ("create", 201)
        ]


@pytest.mark.usefixtures("sandbox_only")
def test_the_server_sees_files_in_order_and_deletions_in_reverse(lab):
    # Neither the kinds' tiers nor the names would give this order.
    files = [
        o.deployment("z"),
        [o.service("y"), o.config_map("x")],
        o.secret("w"),
        o.account("v"),
    ]
    lab.cnf(*files).up().down()

    def order(verb):
        calls = [
            event
            for event in lab.cluster.audit_log()
            if event["verb"] == verb
            and event["objectRef"].get("namespace") == lab.namespace
            and "dryRun" not in event["requestURI"]
            and len(event["objectRef"]["name"]) == 1
        ]
        calls.sort(key=lambda event: event["requestReceivedTimestamp"])
        return "".join(event["objectRef"]["name"] for event in calls)

    assert (order("create"), order("delete")) == ("zxywv", "vwyxz")


GOOD = o.config_map("good")


@pytest.mark.parametrize(
    ("second_file", "phrases"),
    [
        ("kind: ConfigMap\ndata: [1,\nx: : 2", ["2.yaml:3", "invalid YAML"]),
        (
            o.obj("apps/v1", "Deploymnt", "a"),
            ["2.yaml:1 Deploymnt", "did you mean Deployment"],
        ),
        (
            o.obj("nobody.example.org/v1", "Thing", "a"),
            ["2.yaml:1 Thing", "serves no kind"],
        ),
        (o.obj("v1", "Container", "a"), ["2.yaml:1 Container", "has no endpoint"]),
        (o.obj("v1", "Volume", "a"), ["2.yaml:1 Volume", "has no endpoint"]),
        (
            o.obj("v1", "ComponentStatus", "a"),
            ["2.yaml:1 ComponentStatus", "read-only"],
        ),
    ],
    ids=["yaml", "misspelt", "unknown", "container", "volume", "component-status"],
)
def test_a_bad_file_is_named_and_nothing_is_created(lab, second_file, phrases):
    lab.cnf(GOOD, second_file).assert_refused(*phrases)


def test_a_missing_parameter_is_named(lab):
    lab.cnf(GOOD, **{FILES: None}).assert_refused(FILES, "is missing")


def test_a_file_that_is_no_artifact_is_named_with_the_nearest(lab):
    files = ["Files/kubernetes/1.yaml", "Files/kubernetes/1.yml"]
    detail = lab.cnf(GOOD, **{FILES: files}).assert_refused("1.yml: not an artifact")
    assert_says(detail, "the nearest are Files/kubernetes/1.yaml")


def test_changing_connectivity_is_refused_and_changes_nothing(lab):
    cnf = lab.cnf(o.deployment("a")).up()
    before = lab.contents(), cnf.vnfcs()
    port = {"linkPortId": "d"}
    config = [port] if lab.lcm_api == "v1" else {"any": port}
    link = {
        "id": "a",
        "resourceId": "b",
        "extCps": [{"cpdId": "c", "cpConfig": config}],
    }
    operation = cnf.instance.start("change_ext_conn", {"extVirtualLinks": [link]})
    assert "not supported" in operation.fails()
    operation.mark_failed()
    assert (lab.contents(), cnf.vnfcs()) == before
    cnf.down()
