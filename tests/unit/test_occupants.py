"""What keeps a Namespace from being deleted."""

import pytest

from tacker_k8s_driver.rules.occupants import Makers, holds_namespace
from tacker_k8s_driver.rules.ownership import KEPT_BY, LABEL, Owner
from tests import objects as o
from tests.unit.live import live

BEFORE, DURING, AFTER = (f"2025-01-01T00:00:0{second}Z" for second in "159")


def package(resources=("secrets",), role="maker"):
    rule = {"apiGroups": [""], "resources": list(resources), "verbs": ["create"]}
    subject = {"kind": "ServiceAccount", "name": "maker"}
    bound = {"subjects": [subject], "roleRef": {"kind": "Role", "name": role}}
    job = o.job("certgen") | {"status": {"completionTime": "2025-01-01T00:00:06Z"}}
    job["spec"]["template"]["spec"]["serviceAccountName"] = "maker"
    objs = [
        o.obj(o.RBAC, "Role", "maker", rules=[rule]),
        o.obj(o.RBAC, "RoleBinding", "maker", **bound),
        job,
    ]
    made = (
        live(o.within("n", obj), creationTimestamp="2025-01-01T00:00:04Z")
        for obj in objs
    )
    return Makers.of(made, {})


def secret(*managers, created=AFTER, **metadata):
    obj = o.secret("s")
    return live(
        obj, dict.fromkeys(managers, obj), creationTimestamp=created, **metadata
    )


CASES = {
    "a person's": (secret("kubectl-create"), package(), True),
    "a script's": (secret("python-requests"), package(), True),
    "another Helm release's": (secret("helm"), package(), True),
    "of an old server, which names nobody": (secret(), package(), True),
    "of the package's controller": (secret("operator"), package(), False),
    "of a controller with other rights": (secret("operator"), package(["pods"]), True),
    "of one that may do anything": (secret("operator"), package([], "admin"), False),
    "of a package with no controller": (secret("operator"), Makers(), True),
    "of kubectl in the package's Job": (
        secret("kubectl", created=DURING),
        package(),
        False,
    ),
    "of kubectl before that": (secret("kubectl", created=BEFORE), package(), True),
    "of the Job, and edited": (
        secret("kubectl", "k9s", created=DURING),
        package(),
        True,
    ),
    "with an owner": (secret("x", ownerReferences=[{"uid": "u"}]), Makers(), False),
    "of the control plane": (secret("kube-controller-manager"), Makers(), False),
    "in every namespace": (live(o.account("default"), {}), Makers(), False),
    "of this instance": (secret("x", labels={LABEL: "i"}), Makers(), False),
    "of another instance": (secret("operator", labels={LABEL: "j"}), package(), True),
    "kept": (secret("operator", annotations={KEPT_BY: "i"}), package(), True),
    "on its way out": (secret("kubectl", deletionTimestamp=AFTER), Makers(), False),
    "a controller's claim": (live(o.claim("c")), package(["*"]), True),
}


@pytest.mark.parametrize(("obj", "makers", "holds"), CASES.values(), ids=CASES)
def test_what_holds_a_namespace(obj, makers, holds):
    plural = f"{obj.ref.kind.lower()}s"
    assert holds_namespace(obj, plural, Owner("i"), makers) is holds
