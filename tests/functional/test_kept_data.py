"""What a terminate leaves, and what the next instance takes up."""

import base64
import json

import pytest

from sandbox.processes import wait_for
from tacker_k8s_driver.model import metadata
from tests import objects as o
from tests.functional import charts, versions
from tests.functional.charts import chart, helm_cnf
from tests.functional.lab import assert_says, uid, uids
from tests.functional.versions import either_source, uses

pytestmark = [pytest.mark.usefixtures("sandbox_only"), pytest.mark.both_apis(slow=True)]
KEEP_DATA = {"additionalParams": {"keep_data": True}}
GENERATED = o.secret("db", password="{{ randAlphaNum 20 }}")
CLAIMS = ["PersistentVolumeClaim/data-db-0", "PersistentVolumeClaim/files"]


def database(when_deleted=None, image=o.IMAGE):
    made = o.stateful_set("db", image, container=uses("db", kind="secretRef"))
    if when_deleted:
        made["spec"]["persistentVolumeClaimRetentionPolicy"] = {
            "whenDeleted": when_deleted
        }
    return made


@pytest.mark.parametrize("when_deleted", [None, "Delete"])
def test_the_data_and_its_password_outlive_a_terminate_and_a_failed_deploy(
    lab, when_deleted
):
    def version(image=o.IMAGE):
        fixed = o.secret("fixed")
        return chart(GENERATED, fixed, database(when_deleted, image), o.claim("files"))

    first = helm_cnf(lab, version()).up()
    claims, data = uids(lab.all("PersistentVolumeClaim")), lab.find(GENERATED)["data"]
    first.down(leaving=[*CLAIMS, "Secret/db"], **KEEP_DATA)
    assert_says(first.instance.show()["metadata"][metadata.KEPT], "data-db-0", "Secret")
    failing = helm_cnf(lab, version("INVALID"))
    failing.assert_fails_and_rolls_back(leaving=[*CLAIMS, "Secret/db"])
    second = first.twin().up()
    assert uids(lab.all("PersistentVolumeClaim")) == claims
    assert lab.find(GENERATED)["data"] == data
    second.down()


def test_a_rollback_gives_a_kept_secret_its_data_back(lab):
    first = helm_cnf(lab, chart(GENERATED, database())).up()
    data, kept = lab.find(GENERATED)["data"], [CLAIMS[0], "Secret/db"]
    first.down(leaving=kept, **KEEP_DATA)
    other = o.secret("db", password="of-another-site", root="{{ randAlphaNum 20 }}")
    operation = helm_cnf(lab, chart(other, database(image="INVALID"))).instantiate()
    operation.fails()
    operation.retry().fails()
    assert lab.find(GENERATED)["data"] != data
    operation.rollback().expect("ROLLED_BACK")
    assert (lab.find(GENERATED)["data"], lab.records()) == (data, [])
    first.twin().up().down()


def test_a_password_is_kept_for_a_claim_of_somebody_elses_and_stays_in_every_text(lab):
    uri = "mongodb://root:{{ $pw }}@{{ .Values.host | default `db` }}/core"
    mounted = [{"name": "data", "persistentVolumeClaim": {"claimName": "mine"}}]

    def version(more=""):
        secret = o.secret("db", password="{{ $pw }}", uri=uri)
        objs = secret, o.config_map("a", conf=f"{more}url: {uri}")
        text = "\n---\n".join(["{{ $pw := randAlphaNum 16 }}", *map(json.dumps, objs)])
        return chart(text, o.deployment("a", volumes=mounted))

    def in_use():
        data = lab.find(GENERATED)["data"]
        texts = [base64.b64decode(data[key]).decode() for key in ("password", "uri")]
        return [*texts, lab.find(o.config_map("a"))["data"]["conf"]]

    lab.create(o.claim("mine"))
    first = helm_cnf(lab, version()).up()
    before = password, *_ = in_use()
    moved = {"helmparameter": ["host=db.site-b"]}
    first.update(vnfdId=charts.onboard(lab, version("a: b; ")), edits=moved).completes()
    new = f"mongodb://root:{password}@db.site-b/core"
    assert in_use() == [password, new, f"a: b; url: {new}"]
    first.down(leaving=["PersistentVolumeClaim/mine", "Secret/db"], **KEEP_DATA)
    second = first.twin().up()
    assert in_use() == before
    second.down(leaving=["PersistentVolumeClaim/mine"])


def test_the_password_of_a_dropped_database_is_kept_with_its_claim(lab):
    first = helm_cnf(lab, chart(GENERATED, database())).up()
    data = lab.find(GENERATED)["data"]
    first.update(vnfdId=charts.onboard(lab, chart(o.config_map("a")))).completes()
    first.down(leaving=[CLAIMS[0], "Secret/db"], **KEEP_DATA)
    second = first.twin().up()
    assert lab.find(GENERATED)["data"] == data
    second.down()


def test_the_claim_and_password_that_an_operator_made_are_kept(lab):
    lab.create_crd(o.crd(lab.group))
    resource = o.custom(lab.group, "db")
    cnf = lab.cnf(resource).up()
    owner = {"uid": uid(lab.find(resource)), "name": "db"}
    owned = {
        "ownerReferences": [owner | {k: resource[k] for k in ("apiVersion", "kind")}]
    }
    mounted = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod = o.pod(
        "db", metadata=owned, volumes=mounted, container=uses("db", kind="secretRef")
    )
    for obj in (o.claim("data"), o.secret("db"), o.secret("other"), pod):
        lab.create(obj | {"metadata": obj["metadata"] | owned})
    cnf.down(leaving=["PersistentVolumeClaim/data", "Secret/db"], **KEEP_DATA)
    assert "ownerReferences" not in lab.find(o.claim("data"))["metadata"]


def test_a_claim_that_was_there_first_is_named_as_it_stays(lab):
    lab.create(o.claim("data-db-0"))
    cnf = lab.cnf(o.stateful_set("db")).up()
    cnf.down(leaving=CLAIMS[:1])
    assert "data-db-0" in cnf.instance.show()["metadata"][metadata.KEPT]


def test_a_mistyped_keep_data_deletes_nothing(lab):
    cnf = lab.cnf(o.claim("files")).up()
    for params, phrase in (
        ({"keepData": True}, "did you mean keep_data"),
        ({"keep_data": "yes"}, "must be true or false"),
    ):
        assert (
            phrase in cnf.instance.terminate(additionalParams=params).fails_for_good()
        )
        assert lab.find(o.claim("files"))
    cnf.down()


@either_source
def test_an_explicit_retain_keeps_the_claims(lab, source):
    objs = [o.secret("db"), database("Retain"), o.stateful_set("cache")]
    versions.cnf(lab, source, objs).up().down(leaving=[CLAIMS[0]])


@either_source
def test_a_persons_keep_is_no_drift_and_holds(lab, terminal, source):
    objs = [o.claim("files"), o.secret("key"), o.config_map("a")]
    cnf = versions.cnf(lab, source, objs).up()
    lab.by_kubectl(
        "annotate", "pvc/files", "secret/key", "helm.sh/resource-policy=keep"
    )
    terminal("status", cnf.id).ok()
    second = [*objs[:2], o.config_map("a", key="2")]
    cnf.update(vnfdId=versions.package(lab, source, second)).completes()
    cnf.instance.heal().completes()
    cnf.down(leaving=[CLAIMS[1], "Secret/key"])


def with_own_namespace(lab, *objs):
    name = f"{lab.namespace}-own"
    cnf = lab.cnf([o.namespace(name), *objs], namespace=name).up()
    return cnf, name


def is_going(lab, name):
    found = lab.api.find(o.namespace(name))
    return not found or "deletionTimestamp" in found["metadata"]


def test_a_namespace_stays_for_a_persons_secret(lab):
    cnf, name = with_own_namespace(lab, o.deployment("a"), o.service("a"))
    lab.kubectl("-n", name, "create", "secret", "generic", "theirs")
    cnf.instance.terminate().completes()
    assert lab.api.find(o.secret("theirs"), name)
    assert not is_going(lab, name)
    assert not lab.api.list(
        "v1", "Secret", name, labelSelector="tacker-k8s-driver/record"
    )


def test_a_namespace_with_kept_data_goes_with_the_instance_that_takes_it_up(lab):
    first, name = with_own_namespace(lab, o.claim("files"))
    first.instance.terminate(**KEEP_DATA).completes()
    assert f"Namespace {name}" in first.instance.show()["metadata"][metadata.KEPT]
    terminate = first.twin().up().instance.terminate()
    wait_for(lambda: is_going(lab, name), "the Namespace to be deleted")
    terminate.completes()
