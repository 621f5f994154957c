"""Public manifest sets, unedited, against what kubectl makes of the same files."""

import contextlib
import functools
import itertools
import json
import threading

import pytest

from sandbox.api import Refused
from sandbox.processes import wait_for
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.rules.ownership import LABEL
from tests import objects as o
from tests import shared
from tests.functional import scenarios
from tests.functional.lab import defined_in

pytestmark = [shared.needs_shared, pytest.mark.usefixtures("sandbox_only")]
GENERATED = {
    *("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"),
    *("clusterIP", "clusterIPs", "nodePort", "deployment.kubernetes.io/revision"),
    *("controller-uid", "batch.kubernetes.io/controller-uid", "nodeName", LABEL),
}
# Controllers add these a moment after the create.
GENERATED |= {
    *("claimRef", "volumeName", "pv.kubernetes.io/bind-completed"),
    *(
        "pv.kubernetes.io/bound-by-controller",
        "autoscaling.alpha.kubernetes.io/conditions",
    ),
    *(f"volume.{beta}kubernetes.io/storage-provisioner" for beta in ("", "beta.")),
}
# Tacker's samples hold alternatives, so they go in groups that fit together.
SAMPLES = {
    "most kinds": "test_cnf cluster* config-map controller-revision daemon* "
    "deployment* hor* job multiple* namespace pod pod-template role*",
    "storage": "test_cnf replicaset* storage-class persistent* statefulset *_pvc",
    "limits": "test_cnf limit-range resource-quota",
    "scale": "test_cnf_scale deployment* statefulset*",
    "replica set": "test_cnf_scale replicaset*",
    "heal": "test_cnf_heal *",
    "namespaces": "test_cnf_multi_ns namespace* deployment*",
    "url": "test_cnf_ext_artifact *",
}
QUICK = {"free5gc", "multus", "ingress-nginx", "most kinds", "namespaces"}
# What a set's own containers would make.
SECRETS = {
    "metallb": ("metallb-system", "memberlist"),
    "ingress-nginx": ("ingress-nginx", "ingress-nginx-admission"),
}


def comparable(value, written):
    """Drop what the server generated, which is never a key that the author wrote."""
    if isinstance(value, list):
        own = itertools.chain(
            written if isinstance(written, list) else (), itertools.repeat(None)
        )
        return [comparable(item, next(own)) for item in value]
    if not isinstance(value, dict):
        return "(token volume)" if str(value).startswith("kube-api-access-") else value
    written = written if isinstance(written, dict) else {}
    generated = GENERATED - {key for key in written if written[key] is not None}
    kept = {
        k: comparable(v, written.get(k)) for k, v in value.items() if k not in generated
    }
    return {k: v for k, v in kept.items() if v or k not in ("labels", "annotations")}


@contextlib.contextmanager
def playing_the_containers(lab, name):
    """Make the Secret that a set's Job or controller would, and stand in for
    MetalLB's webhook by letting through whatever it is asked about."""
    stop = threading.Event()

    def play():
        stopping = False
        while name in SECRETS and not stopping:
            stopping = stop.wait(0.3)
            with contextlib.suppress(Refused):
                secret, namespace = o.secret(SECRETS[name][1]), SECRETS[name][0]
                path = lab.api.path_of(secret, namespace, named=False)
                lab.api.call("POST", path, secret, fieldManager="its-container")
            for found in webhooks(lab) if name == "metallb" else ():
                ignored = [
                    hook | {"failurePolicy": "Ignore"} for hook in found["webhooks"]
                ]
                with contextlib.suppress(Refused):
                    lab.api.patch(found, {"webhooks": ignored})

    player = threading.Thread(target=play)
    player.start()
    try:
        yield
    finally:
        stop.set()
        player.join()


def stored_by(create, lab, name, defined, namespace):
    """Return what it stores. A Job that has expired counts as it was when created."""
    with (
        scenarios.events_of(lab, "batch/v1", "Job", everywhere=True) as jobs,
        playing_the_containers(lab, name),
    ):
        create()
    first = {obj["metadata"]["name"]: obj for event, obj in jobs if event == "ADDED"}
    stored = {}
    for written in defined:
        is_job = written["kind"] == "Job"
        found = (
            first[written["metadata"]["name"]]
            if is_job
            else lab.api.find(written, namespace)
        )
        stored[Ref.of(written)] = comparable(found | {"status": None}, written)
    return stored


def create_with_kubectl(lab, files, namespace):
    """kubectl waits for neither a CRD nor a webhook, so the test does."""
    flags = ["-n", namespace] if namespace else []
    defines_kinds = [
        b"kind: CustomResourceDefinition" in file.read_bytes() for file in files
    ]
    for has_crds, group in itertools.groupby(
        zip(files, defines_kinds, strict=True), lambda p: p[1]
    ):
        lab.kubectl("create", *flags, *(f"--filename={file}" for file, _ in group))
        if has_crds:
            lab.kubectl("wait", "--for=condition=Established", "crd", "--all")
            wait_for(
                lambda: '"Fail"' not in json.dumps(webhooks(lab)),
                "the webhook's stand-in",
            )
            lab.kubectl("api-resources")


def remove(cnf, namespace):
    api = cnf.lab.api
    for obj in reversed(cnf.defined):
        api.delete(obj, namespace)
    for claim in api.list("v1", "PersistentVolumeClaim", "default"):
        api.delete(claim)
    wait_for(lambda: not any(cnf.stored()), "the set's objects to go")


def webhooks(lab):
    return lab.api.list(
        "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
    )


def leftovers(lab):
    listed = lab.kubectl(
        "get", "pods,pvc,ns,crd,clusterroles,clusterrolebindings", "-A", "-oname"
    )
    return set(listed.decode().split())


def files_of(name):
    if name in shared.SETS:
        return shared.corpus_set(name)
    package, *patterns = SAMPLES[name].split()
    folder = shared.SHARED / "corpus/tacker" / package / "Files/kubernetes"
    return [file for p in patterns for file in sorted(folder.glob(f"{p}.yaml"))]


@pytest.mark.parametrize(
    "name",
    [
        name if name in QUICK else pytest.param(name, marks=pytest.mark.slow)
        for name in [*shared.SETS, *SAMPLES]
    ],
)
def test_a_set_is_stored_as_kubectl_stores_it_and_leaves_nothing(lab, name):
    files, namespace = files_of(name), None
    if name == "free5gc":
        namespace = lab.namespace
        lab.create_crd(defined_in(shared.corpus_set("multus")[0])[0])
    before = leftovers(lab)
    cnf = lab.cnf(*files, namespace=namespace)
    lab.callback(remove, cnf, namespace)
    ours = stored_by(cnf.up, lab, name, cnf.defined, namespace)
    assert len(cnf.rows()) >= len(cnf.defined)
    cnf.down()
    assert leftovers(lab) <= before
    by_kubectl = functools.partial(create_with_kubectl, lab, files, namespace)
    theirs = stored_by(by_kubectl, lab, name, cnf.defined, namespace)
    for ref in ours:
        assert ours[ref] == theirs[ref]
