"""The preflight refuses nothing that kubectl can create."""

import itertools
import sys
import threading

import pytest

from sandbox.clusters import account_token
from sandbox.processes import wait_for
from sandbox.proxy import Edit, Reply
from sandbox.webhook import AdmissionWebhook
from tacker_k8s_driver.cli.main import main
from tests import objects as o
from tests.functional.lab import as_bytes

pytestmark = pytest.mark.usefixtures("sandbox_only")
READS_PODS = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]


def binding(name, role, account, kind="RoleBinding", role_kind="Role", **subject):
    subjects = [{"kind": "ServiceAccount", "name": account, **subject}]
    role_ref = {"kind": role_kind, "name": role}
    return o.obj(o.RBAC, kind, name, roleRef=role_ref, subjects=subjects)


@pytest.fixture
def vim_that_cannot_bind(lab):
    here = {"role_kind": "ClusterRole", "namespace": lab.namespace}
    account = lab.create(o.account("tacker"))
    verbs = ["create", "delete", "get", "list", "patch", "watch"]
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]
    lab.create(o.obj(o.RBAC, "Role", "tacker", rules=rules))
    lab.create(binding("tacker", "tacker", "tacker"))
    # Tacker lists namespaces as it registers a VIM, and never again.
    wide = binding(
        lab.namespace, "cluster-admin", "tacker", "ClusterRoleBinding", **here
    )
    lab.create(wide)
    vim = lab.vim(bearer_token=account_token(lab.api, account))
    lab.delete(wide)
    return vim


def test_a_role_and_its_binding_share_a_name(lab, vim_that_cannot_bind):
    role = o.obj(o.RBAC, "Role", "amf", rules=READS_PODS)
    cnf = lab.cnf([role, binding("amf", "amf", "default")], vim=vim_that_cannot_bind)
    cnf.up().assert_all_there()
    cnf.down(leaving=["ServiceAccount/tacker"])
    roleless = lab.cnf(binding("amf", "amf", "default"), vim=vim_that_cannot_bind)
    roleless.assert_refused("RoleBinding", "not found")


@pytest.mark.parametrize("pod_name", ["session-manager", "other"])
def test_an_account_whose_name_is_also_a_pods_or_a_secret_value(lab, pod_name):
    name = "session-manager"
    pod = o.pod(pod_name, serviceAccountName=name)
    lab.cnf([o.secret("login", user=name), o.account(name), pod]).up().down()


@pytest.mark.parametrize(
    "user", ["Pod", pytest.param("Subnet", marks=pytest.mark.slow)]
)
def test_a_webhook_wants_a_resource_that_is_written_earlier(lab, user):
    for kind in {"NetworkAttachmentDefinition", user} - {"Pod"}:
        lab.create_crd(o.crd(lab.group, kind))
    network = o.custom(lab.group, "n3", kind="NetworkAttachmentDefinition")
    later = o.pod("upf") if user == "Pod" else o.custom(lab.group, "upf", kind=user)
    with AdmissionWebhook(lab.cluster, lab.namespace, ["pods", "subnets"]) as webhook:
        webhook.rule = lambda _: None if lab.find(network) else "no such network"
        lab.cnf([network, later]).up().down()
        lab.cnf(later).assert_refused("no such network")


def serve_without(proxy, group, *verbs):
    def drop_verbs(listing):
        for resource in listing["resources"]:
            resource["verbs"] = sorted(set(resource["verbs"]) - set(verbs))

    def rule(request):
        if request.path == f"/apis/{group}/v1":
            return Edit(drop_verbs)
        is_list = request.method == "GET" and request.path.endswith("/slices")
        if is_list and ("watch" if request.is_watch else "list") in verbs:
            return Reply(405, "the server does not allow this method")
        return None

    proxy.rule = rule


def test_a_kind_that_cannot_be_watched_is_polled(lab):
    lab.create_crd(o.crd(lab.group))
    proxy = lab.proxy()
    serve_without(proxy, lab.group, "watch")
    marks = {"annotations": {"tacker-k8s-driver/wait-for": "Ready"}}
    resource = o.custom(lab.group, "a", marks | {"finalizers": ["example.org/hold"]})
    cnf = lab.cnf(resource, vim=proxy.vim, ready_timeout=20, delete_timeout=20)
    operation = cnf.instantiate()
    ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    lab.patch(lab.until_there(resource), ready)
    operation.completes()
    operation = cnf.instance.terminate()
    wait_for(
        lambda: lab.find(resource)["metadata"].get("deletionTimestamp"), "a delete"
    )
    lab.patch(resource, {"metadata": {"finalizers": None}})
    operation.completes()
    cnf.assert_gone()


def test_a_kind_that_cannot_be_listed_is_ready_once_it_is_made(lab):
    lab.create_crd(o.crd(lab.group))
    proxy = lab.proxy()
    serve_without(proxy, lab.group, "list", "watch")
    lab.cnf(o.custom(lab.group, "a"), vim=proxy.vim).up().down()


def calls_to_plan(lab, path, count):
    """Count the calls that the driver's own code makes, on every thread."""
    refused = [o.secret(f"Not_A_Name_{n}", key=f"value-{n:06}") for n in range(count)]
    path.write_bytes(as_bytes(refused))
    arguments = ["plan", str(path), f"--kubeconfig={lab.cluster.kubeconfig}"]
    calls = itertools.count()

    def note(frame, _event, _argument):
        if frame.f_globals.get("__name__", "").startswith("tacker_k8s_driver."):
            next(calls)

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        assert main([*arguments, "-n", lab.namespace]) == 1
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    return next(calls)


def test_the_work_for_refused_secrets_grows_as_their_number_does(lab, tmp_path, capsys):
    calls_to_plan(lab, tmp_path / "a.yaml", 1)  # the first run also imports
    few, many = (calls_to_plan(lab, tmp_path / "a.yaml", n) for n in (25, 200))
    assert many < 8.5 * few
    assert "Not_A_Name_0" in "".join(capsys.readouterr())
