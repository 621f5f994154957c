"""Whatever happens to a release, no data is lost and no foreign object is touched."""

import base64
import json

import pytest

from sandbox.processes import wait_for
from sandbox.proxy import Reply
from tacker_k8s_driver.rules.ownership import LABEL
from tests import objects as o
from tests import shared
from tests.functional import charts
from tests.functional.charts import chart, helm, helm_cnf, hook, kept, local, web
from tests.functional.lab import assert_says, names, uid, uids

pytestmark = pytest.mark.usefixtures("sandbox_only")


def deleting_claims(stateful_set, when="whenDeleted"):
    stateful_set["spec"]["persistentVolumeClaimRetentionPolicy"] = {when: "Delete"}
    return stateful_set


def assert_stands(lab, obj):
    now = lab.find(obj)
    assert uid(now) == uid(obj)
    assert not now["metadata"].keys() & {"deletionTimestamp", "ownerReferences"}


@shared.needs_shared
def test_a_kept_hook_claim_outlives_its_instance_and_serves_the_next(lab):
    cnf = helm_cnf(lab, charts.case("hook-kept-claim")).up()
    claim = lab.find(o.claim("subscribers"))
    cnf.down(leaving=["PersistentVolumeClaim/subscribers"])
    assert LABEL not in lab.find(claim)["metadata"].get("labels", {})
    cnf.twin().up().down(leaving=["PersistentVolumeClaim/subscribers"])
    assert_stands(lab, claim)


def test_the_keep_policy_holds_on_a_hook_a_claim_template_and_in_any_case(lab):
    database = deleting_claims(o.stateful_set("db"))
    templates = database["spec"]["volumeClaimTemplates"]
    templates[0] = kept(templates[0])
    key = kept(hook(o.secret("key"), "pre-install", policy="hook-succeeded"))
    data = chart(database, key, kept(o.config_map("plan"), "Keep"), o.service("gone"))
    cnf = helm_cnf(lab, data).up()
    lasting = [
        lab.find(obj) for obj in (o.claim("data-db-0"), key, o.config_map("plan"))
    ]
    cnf.instance.heal().completes()
    cnf.down(
        leaving=["PersistentVolumeClaim/data-db-0", "Secret/key", "ConfigMap/plan"]
    )
    for obj in lasting:
        assert_stands(lab, obj)


def test_a_namespace_stays_for_a_kept_object(lab):
    space = o.namespace(name := f"{lab.namespace}-ours")
    cnf = lab.cnf([space, kept(o.secret("key"))], namespace=name).up()
    cnf.down(leaving=[f"Namespace/{name}", "Secret/key"])
    assert lab.find(space)["status"]["phase"] == "Active"
    lab.api.delete(space)


@shared.needs_shared
def test_a_hook_crd_stays_while_somebody_uses_it(lab):
    crd = o.crd(group := "hooked.cases.example.org", "Route")
    cnf = helm_cnf(lab, charts.case("hook-crd-in-use")).up()
    lab.callback(lab.delete, crd)
    theirs = lab.create(o.custom(group, "theirs", kind="Route"))
    cnf.down()
    assert lab.find(theirs) == theirs


def test_a_hook_crd_that_nobody_uses_goes(lab):
    helm_cnf(lab, chart(hook(o.crd(lab.group), "pre-install"))).up().down()
    assert not lab.find(o.crd(lab.group))


@pytest.mark.parametrize("source", ["files", "chart"])
def test_a_rollback_leaves_a_claim_that_a_deleting_set_adopted(lab, source):
    restored = lab.create(o.claim("data-db-0"))
    objs = [deleting_claims(o.stateful_set("db", replicas=2)), o.pod("a", "unready")]
    cnf = lab.cnf(objs) if source == "files" else helm_cnf(lab, chart(*objs))
    operation = cnf.instantiate()
    for name in ("data-db-0", "data-db-1"):
        claim = lab.until_there(o.claim(name))
        wait_for(
            lambda c=claim: lab.find(c)["metadata"].get("ownerReferences"), "its owner"
        )
    lab.delete(objs[1])
    operation.fails()
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone(leaving=["PersistentVolumeClaim/data-db-0"])
    assert_stands(lab, restored)


def test_a_scale_in_leaves_a_claim_that_a_deleting_set_adopted(lab):
    restored = lab.create(o.claim("data-db-1"))
    database = deleting_claims(o.stateful_set("db"), "whenScaled")
    cnf = lab.cnf(database, vdus={"db": 2}).up()
    cnf.instance.scale("IN", "db").completes()
    policy = lab.find(database)["spec"]["persistentVolumeClaimRetentionPolicy"]
    assert policy["whenScaled"] == "Delete"
    cnf.down(leaving=["PersistentVolumeClaim/data-db-1"])
    assert_stands(lab, restored)


@shared.needs_shared
@pytest.mark.usefixtures("either_helm")
def test_a_big_number_keeps_its_digits_through_a_scale(lab):
    data, release = (
        charts.case("big-number-after-scale"),
        local("a", "imsi=999700000000001"),
    )
    cnf = helm_cnf(lab, data, release, vdus=["ue"]).up()
    first = uids(lab.pods())
    cnf.instance.scale("OUT", "ue").completes()
    imsis = [pod["spec"]["containers"][0]["env"][0]["value"] for pod in lab.pods()]
    assert imsis == ["999700000000001"] * 2
    assert first < uids(lab.pods())
    cnf.down()


@shared.needs_shared
def test_a_generated_password_stays_through_a_scale_and_in_the_record(lab):
    cnf = helm_cnf(lab, charts.case("generated-secret", "v1"), vdus=["hss"]).up()
    secret = lab.find(o.secret("hss-db"))
    cnf.instance.scale("OUT", "hss").completes()
    assert lab.find(secret) == secret
    assert secret["data"]["password"].encode() in helm(lab, "get", "manifest", "a")
    cnf.instance.heal().completes()
    assert lab.find(secret)["data"] == secret["data"]
    cnf.down()


def test_a_generated_password_stays_through_a_retry(lab):
    needy = o.deployment(
        "a", container={"envFrom": [{"configMapRef": {"name": "late"}}]}
    )
    password = o.secret("db", password="{{ randAlphaNum 20 }}")
    cnf = helm_cnf(
        lab, chart(needy, password, hook(o.job("once"), "pre-install")), failure_grace=1
    )
    operation = cnf.instantiate()
    operation.fails()
    secret, job = lab.find(password), lab.find(o.job("once"))
    assert charts.history(lab) == ["failed"]
    lab.create(o.config_map("late"))
    operation.retry().completes()
    assert lab.find(secret) == secret
    assert uid(lab.find(job)) == uid(job)
    assert base64.b64decode(secret["data"]["password"]) in helm(
        lab, "get", "manifest", "a"
    )
    assert charts.history(lab) == ["deployed"]
    cnf.down(leaving=["ConfigMap/late"])


@pytest.mark.usefixtures("either_helm")
def test_a_release_that_was_upgraded_by_hand_is_not_scaled(lab):
    cnf = helm_cnf(lab, chart(), vdus="a").up()
    for change, phrases in [
        ([chart(web(), o.service("new"), version="2.0.0")], ["web-2.0.0", "web-1.0.0"]),
        ([chart(), "--set=image=other"], ["web-1.0.0 with other values"]),
    ]:
        helm(lab, "upgrade", "a", *change)
        spec = lab.find(o.deployment("a"))["spec"]
        operation = cnf.instance.scale("OUT", "a")
        assert_says(operation.fails(), f"Release {lab.namespace}/a", *phrases)
        operation.rollback().expect("ROLLED_BACK")
        assert lab.find(o.deployment("a"))["spec"] == spec
    helm(lab, "rollback", "a", "1")
    cnf.instance.scale("OUT", "a").completes()
    helm(lab, "upgrade", "a", chart(web(), o.service("new"), version="2.0.0"))
    cnf.down()


@pytest.mark.parametrize("source", ["files", "chart"])
def test_a_whole_heal_deletes_nothing_beside_a_replaced_deployment(lab, source):
    objs = [o.config_map("a"), o.deployment("b"), o.deployment("c")]
    cnf = (lab.cnf(objs) if source == "files" else helm_cnf(lab, chart(*objs))).up()
    lab.replace(objs[1])
    before = uids(map(lab.find, objs))
    operation = cnf.instance.heal()
    assert_says(operation.fails(), f"Deployment {lab.namespace}/b: already exists")
    operation.retry().fails()
    assert uids(map(lab.find, objs)) == before
    lab.delete(objs[1])
    operation.retry().completes()
    cnf.down()


@pytest.mark.parametrize("refused", ["secrets", "persistentvolumeclaims"])
def test_a_rollback_leaves_a_release_that_somebody_installed_since(lab, refused):
    proxy, data = lab.proxy(), chart(web(), o.claim("data"))
    proxy.rule = lambda r: (
        Reply(400, "no") if r.is_write and refused in r.path else None
    )
    cnf = helm_cnf(lab, data, vim=proxy.vim)
    operation = cnf.instantiate()
    operation.fails()
    proxy.lift()
    helm(lab, "uninstall", "a", "--ignore-not-found")
    helm(lab, "install", "a", data)
    wait_for(lab.pods, "their Pod")
    theirs = lab.contents()
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone(leaving=theirs)
    assert charts.releases(lab) == {"a": "deployed"}


@pytest.mark.parametrize("event", ["pre-install", "pre-delete"])
def test_a_hook_with_the_name_of_another_releases_is_a_conflict(lab, event):
    helm(lab, "install", "theirs", chart(hook(o.config_map("setup"), "pre-install")))
    theirs = lab.find(o.config_map("setup"))
    cnf = helm_cnf(lab, chart(web(), hook(o.config_map("setup"), event)))
    cnf.assert_refused("ConfigMap", "setup: already exists")
    assert lab.find(theirs) == theirs


def test_an_object_that_replaced_a_charts_is_neither_written_nor_deleted(lab):
    counted = o.config_map("counted", peers="{{ .Values.replicaCount }}")
    cnf = helm_cnf(lab, chart(web(), o.config_map("plain"), counted), vdus="a").up()
    theirs = [lab.replace(o.config_map("plain", owner="somebody"))]
    cnf.instance.scale("OUT", "a").completes()
    theirs.append(lab.replace(o.config_map("counted", owner="somebody")))
    operation = cnf.instance.scale("OUT", "a")
    assert_says(operation.fails(), "counted: already exists")
    operation.rollback().expect("ROLLED_BACK")
    assert len(lab.pods()) == 2
    cnf.down(leaving=["ConfigMap/plain", "ConfigMap/counted"])
    assert [lab.find(obj) for obj in theirs] == theirs


@pytest.mark.parametrize(
    "password", ["*hunter2-xyz", "{{hunter2}}", "[hunter2: x]: y", "!!int hunter2"]
)
def test_a_password_that_breaks_a_template_is_masked(lab, password):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n"
    secret += "  key: {{ .Values.db.password }}\n"
    escaped = password.replace("{", r"\{")
    cnf = helm_cnf(lab, chart(secret), local("a", f"db.password={escaped}"))
    detail = cnf.assert_refused("web/templates/1.yaml")
    assert "hunter2" not in detail
    # Tacker itself logs the request.
    ours = [line for line in lab.host.log().splitlines() if "web/templates" in line]
    assert ours
    assert "hunter2" not in json.dumps(ours)


def test_a_whole_heal_keeps_a_claim_that_has_grown(lab):
    growing = o.obj(
        "storage.k8s.io/v1", "StorageClass", lab.namespace, allowVolumeExpansion=True
    )
    lab.create(growing | {"provisioner": "sandbox.invalid/directories"})
    claim = o.claim("data", storageClassName=lab.namespace)
    cnf = helm_cnf(lab, chart(web(), claim)).up()
    lab.patch(claim, {"spec": {"resources": {"requests": {"storage": "5Mi"}}}})
    cnf.instance.heal().completes()
    assert lab.find(claim)["spec"]["resources"]["requests"] == {"storage": "5Mi"}
    assert len(names(lab.pods())) == 1
    cnf.down()
