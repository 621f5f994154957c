"""Any manifest that kubectl takes, and a clear refusal of the rest."""

import json

import pytest
import yaml

from sandbox.processes import wait_for
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.rules.ownership import LABEL
from tests import objects as o
from tests import shared
from tests.functional.lab import RECORD, Cnf, as_bytes, assert_says, names

FIRST = "Files/kubernetes/1.yaml"


@pytest.mark.core
def test_custom_resources_with_their_crd_in_a_later_file(lab):
    wide = o.custom(lab.group, "wide", kind="Cell")
    first = [o.custom(lab.group, "a", spec={"n": 1, "list": [None, 1.5]}), wide]
    cnf = lab.cnf(first, [o.crd(lab.group), o.crd(lab.group, "Cell", "Cluster")]).up()
    cnf.assert_all_there()
    assert cnf.stored()[0]["spec"] == {"n": 1, "list": [None, 1.5]}
    cnf.down()


@pytest.mark.core
@pytest.mark.usefixtures("sandbox_only")
def test_the_body_on_the_wire_is_the_manifest(lab):
    container = {
        "resources": {"limits": {"cpu": 1}},
        "readinessProbe": {"exec": {"command": ["true"]}},
        "args": [],
        "workingDir": None,
    }
    written = o.deployment(
        "a", container=container, securityContext={"supplementalGroups": [1]}
    )
    proxy = lab.proxy()
    cnf = lab.cnf(written, vim=proxy.vim).up()
    sent, record = (r for r in proxy.requests if r.is_write)
    assert RECORD.encode() in record.body
    metadata = {"name": "a", "namespace": lab.namespace, "labels": {LABEL: cnf.id}}
    assert json.loads(sent.body) == written | {"metadata": metadata}
    assert (sent.query, sent.headers["Content-Type"]) == (
        {"fieldValidation": "Strict"},
        "application/json",
    )
    cnf.down()


def test_kinds_that_the_built_in_driver_refuses(lab):
    backend = {"service": {"name": "a", "port": {"number": 80}}}
    schedule = {"schedule": "0 3 * * *", "jobTemplate": {"spec": o.job("a")["spec"]}}
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}
    cnf = lab.cnf(
        [
            o.obj(
                "networking.k8s.io/v1", "Ingress", "a", spec={"defaultBackend": backend}
            ),
            o.obj("batch/v1", "CronJob", "a", spec=schedule),
            o.obj(
                "policy/v1", "PodDisruptionBudget", "a", spec={"minAvailable": "50%"}
            ),
            o.obj(
                "autoscaling/v2",
                "HorizontalPodAutoscaler",
                "a",
                spec={"maxReplicas": 2, "scaleTargetRef": target},
            ),
        ]
    ).up()
    cnf.assert_all_there()
    cnf.down()


def test_files_as_people_save_them(lab):
    def text(name):
        head = f"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n"
        return head + "data:\n  k: |\n    é\n---\n"

    typed_list = {
        "apiVersion": "v1",
        "kind": "ConfigMapList",
        "items": [{"metadata": {"name": "d"}, "data": {"k": "é\n"}}],
    }
    files = [
        text("a").replace("\n", "\r\n"),
        text("b").encode("utf-16"),
        text("c").encode("utf-8-sig"),
    ]
    cnf = lab.cnf(*files, json.dumps(typed_list, indent="\t")).up()
    assert [found["data"] for found in cnf.stored()] == [{"k": "é\n"}] * 4
    cnf.down()


def test_an_export_of_another_instance_is_created_anew(lab):
    first = lab.cnf([o.deployment("a"), o.config_map("a")]).up()
    export = lab.kubectl(
        "get",
        "-n",
        lab.namespace,
        "deployment/a",
        "configmap/a",
        "-oyaml",
        "--show-managed-fields",
    )
    first.down()
    second = lab.cnf(export).up()
    second.assert_all_there()
    second.down()


@pytest.mark.core
def test_generated_names(lab):
    unnamed = o.config_map(None, {"generateName": "run-"})
    cnf = lab.cnf([unnamed, unnamed]).up()
    made = names(lab.all("ConfigMap", labelSelector=LABEL))
    assert made == sorted(row["resource_name"] for row in cnf.rows())
    assert [(name[:4], len(name)) for name in made] == [("run-", 9)] * 2
    cnf.down()


@pytest.mark.parametrize(
    "files", [FIRST, [f"./{FIRST}"], [FIRST, FIRST]], ids=["one", "dot", "twice"]
)
def test_requests_as_people_type_them(lab, files):
    cnf = lab.cnf([o.config_map("a"), o.config_map("a")], **{FILES: files}).up()
    assert len(cnf.rows()) == 1
    cnf.down()


def test_two_definitions_that_differ_name_both_places(lab):
    cnf = lab.cnf(o.config_map("a"), [o.secret("a"), o.config_map("a", other="data")])
    cnf.assert_refused("2.yaml:2 ConfigMap", f"defined differently at {FIRST}:1")


def test_three_mistakes_in_three_files_are_reported_at_once(lab):
    misspelt = o.deployment("a")
    misspelt["spec"]["replicaz"] = 2
    removed = o.obj("extensions/v1beta1", "Ingress", "old")
    detail = lab.cnf(
        [o.config_map("fine"), misspelt], "a: 1\n b: [\n", removed
    ).assert_refused()
    assert len(detail.splitlines()) == 3
    assert_says(
        detail,
        f"1.yaml:2 Deployment {lab.namespace}/a:",
        'unknown field "spec.replicaz"',
        "2.yaml:2: invalid YAML",
        f"3.yaml:1 Ingress {lab.namespace}/old:",
        "use networking.k8s.io/v1",
    )


@pytest.mark.core
def test_a_mistake_in_a_namespace_yet_to_be_made_is_found_first(lab):
    new = f"{lab.namespace}-new"
    cnf = lab.cnf(o.namespace(new), o.service("a", type="Wrong"), namespace=new)
    cnf.assert_refused(f"2.yaml:1 Service {new}/a", "Unsupported value")
    assert not lab.find(o.namespace(new))


@pytest.mark.core
def test_a_namespace_that_nothing_makes(lab):
    cnf = lab.cnf(o.config_map("a"), namespace="no-such-place")
    cnf.assert_refused('namespaces "no-such-place" not found')


@pytest.mark.core
def test_what_a_bare_pod_needs_moves_ahead_of_it(lab):
    new = f"{lab.namespace}-new"
    pods = [o.pod("a", serviceAccountName="own", priorityClassName=new), o.pod("b")]
    priority = o.obj("scheduling.k8s.io/v1", "PriorityClass", new, value=1)
    cnf = lab.cnf(
        pods, [o.account("own"), priority], o.namespace(new), namespace=new
    ).up()
    cnf.assert_all_there()
    cnf.down()


def test_a_refusal_that_an_earlier_object_cures_is_not_final(lab):
    lab.set_quota(**{"limits.cpu": "10"})
    defaults = {"limits": [{"type": "Container", "default": {"cpu": "10m"}}]}
    lab.cnf(o.pod("a")).assert_refused("must specify limits.cpu")
    files = (
        o.obj("v1", "LimitRange", "a", spec=defaults),
        o.account("own"),
        o.pod("a", serviceAccountName="own"),
    )
    lab.cnf(*files).up().down()


def test_the_requests_namespace_replaces_the_packages_one(lab):
    cnf = lab.cnf([o.within("theirs", o.config_map("a")), o.config_map("b")]).up()
    assert lab.contents() == ["ConfigMap/a", "ConfigMap/b"]
    assert f"namespace {lab.namespace} replaces theirs" in lab.host.log()
    cnf.down()


def test_several_namespaces_are_kept_or_found_ambiguous(lab):
    files = [
        o.within(lab.namespace, o.config_map("a")),
        o.within("default", o.config_map(lab.namespace)),
    ]
    cnf = lab.cnf(files).up()
    cnf.assert_all_there()
    cnf.down()
    cnf.twin(namespace="third").assert_refused("third is ambiguous")


@pytest.mark.usefixtures("sandbox_only")
def test_somebodys_dead_api_service_harms_nothing(lab):
    spec = {
        "group": f"dead.{lab.group}",
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
    }
    spec["service"] = {"namespace": "default", "name": "nobody"}
    dead = lab.create(
        o.obj(
            "apiregistration.k8s.io/v1", "APIService", f"v1.dead.{lab.group}", spec=spec
        )
    )
    lab.callback(lab.delete, dead)
    lab.cnf([o.crd(lab.group), o.custom(lab.group, "a"), o.config_map("a")]).up().down()


@pytest.mark.usefixtures("sandbox_only")
def test_a_create_waits_for_the_packages_webhook(lab):
    webhook = o.silent_webhook(lab.namespace)
    checked = o.config_map("checked", {"labels": {lab.namespace: "true"}})
    proxy = lab.proxy()

    def let_the_webhook_take_effect(request):
        if request.is_write and request.path.endswith("/configmaps"):
            wait_for(lambda: is_refused(lab, checked), "the webhook")
            proxy.lift()

    proxy.rule = let_the_webhook_take_effect
    cnf = lab.cnf(webhook, checked, vim=proxy.vim, ready_timeout=5)
    operation = cnf.instantiate()
    assert_says(
        operation.fails(),
        "ConfigMap",
        "checked",
        f'webhook "{lab.namespace}.example.org"',
    )
    lab.patch(
        webhook, {"webhooks": [webhook["webhooks"][0] | {"failurePolicy": "Ignore"}]}
    )
    operation.retry().completes()
    cnf.down()


def is_refused(lab, obj):
    try:
        lab.api.call(
            "POST", lab.api.path_of(obj, lab.namespace, named=False), obj, dryRun="All"
        )
    except Exception as refusal:
        return "webhook" in str(refusal)
    return False


def test_a_file_that_changed_after_onboarding_is_refused(lab):
    cnf = lab.cnf(o.config_map(lab.namespace))
    [file] = (
        f
        for f in lab.host.directory.glob(f"packages/*/{FIRST}")
        if lab.namespace in f.read_text()
    )
    file.write_bytes(as_bytes(o.config_map("other")))
    cnf.assert_refused(FIRST, "does not match its SHA-256 hash")


def test_an_artifact_that_is_a_url_is_fetched_and_checked(lab):
    served = {"now": yaml.safe_dump(o.config_map("far")).encode()}
    url = lab.serve(lambda _: served["now"]) + "/far.yaml"
    package, _ = packer.package_files(lab.namespace, {})
    vnfd_id = lab.onboard(shared.with_artifacts(package, {url: served["now"]}))
    cnf = Cnf(lab, vnfd_id, [o.config_map("far")], **{FILES: [url]}).up()
    cnf.assert_all_there()
    cnf.down()
    served["now"] += b"# changed\n"
    cnf.assert_refused(url, "does not match")


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("a: " + "[" * 200_000, "max_nesting"),
        ('{"a":' * 200_000, "max_nesting"),
        (
            "a0: &a0 x\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "max_alias_size",
        ),
        ("---\na: 1\n" * 20_001, "max_objects"),
        ("#" * (32 * 1024 * 1024 + 1), "max_file_size"),
    ],
    ids=["deep-yaml", "deep-json", "aliases", "objects", "size"],
)
def test_past_a_limit_the_conductor_refuses_and_lives(lab, text, option):
    package, _ = packer.package_files(lab.namespace, {FIRST: text.encode()})
    Cnf(lab, lab.onboard(package), **{FILES: FIRST}).assert_refused(FIRST, option)
